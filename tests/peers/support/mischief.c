// SPDX-License-Identifier: MIT
#include "mischief.h"

#define DELAY_PERCENT 10
#define DUPLICATE_PERCENT 10

static u64 mix(u64 state, u64 value)
{
	for (int round = 0; round < 3; round++) {
		state = (state ^ value) * 0x9e3779b97f4a7c15ULL + 1;
		state ^= state >> 31;
	}
	return state;
}

/* The same for a retransmission. Of a record that did not open, only the length tells. */
static u64 kind_of(const struct datagram *datagram)
{
	const struct record *first = &datagram->records[0];
	const struct kdtls_fragment *fragment = &first->fragment;

	if (!first->type)
		return mix(first->epoch, datagram->len);
	return mix(mix(mix(first->type, first->epoch), fragment->message_seq), fragment->offset);
}

static int place_of(struct sender *sender, const struct datagram *datagram)
{
	u64 kind = kind_of(datagram);

	if (datagram->records[0].type == KDTLS_APPLICATION_DATA)
		return 0;
	for (int i = 0; i < sender->count; i++) {
		if (sender->kinds[i] == kind)
			return i + 1;
	}
	if (sender->count < MISCHIEF_KINDS)
		sender->kinds[sender->count++] = kind;
	return sender->count;
}

static enum fate roll(const struct mischief *mischief, u64 dice)
{
	int second = dice / 100 % 100;

	if ((int)(dice % 100) < mischief->loss_percent)
		return FATE_DROP;
	if (second < DELAY_PERCENT)
		return FATE_DELAY;
	return second < DELAY_PERCENT + DUPLICATE_PERCENT ? FATE_DUPLICATE : FATE_PASS;
}

static enum fate judge(struct trial *trial, const struct datagram *datagram)
{
	struct mischief *mischief = trial->judge_state;
	struct sender *sender = &mischief->senders[datagram->from];
	int place = place_of(sender, datagram), copy = sender->copies[place]++;
	enum fate fate = FATE_PASS;

	if (mischief->loss_percent)
		fate = roll(mischief, mix(mix(mix(mischief->seed, datagram->from), place), copy));
	else if (place && !copy && place == mischief->victim &&
		 datagram->from == mischief->victim_from)
		fate = FATE_DROP;
	if (fate == FATE_DROP && mischief->spare_client_finished && datagram->from == CLIENT &&
	    datagram_message(datagram, KDTLS_FINISHED))
		fate = FATE_DELAY;
	mischief->lost += fate == FATE_DROP;
	return fate;
}

void mischief_begin(struct trial *trial, struct mischief *mischief)
{
	trial->judge = judge;
	trial->judge_state = mischief;
}
