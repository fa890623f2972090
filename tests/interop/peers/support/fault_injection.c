// SPDX-License-Identifier: MIT
#include "fault_injection.h"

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

/*
 * Identifies a datagram, so that its retransmissions get the same value. A record that could
 * not be decrypted is identified by its epoch and length.
 */
static u64 kind_of(const struct datagram *datagram)
{
	const struct record *first = &datagram->records[0];
	const struct kdtls_fragment *fragment = &first->fragment;

	if (!first->type)
		return mix(first->epoch, datagram->len);
	return mix(mix(mix(first->type, first->epoch), fragment->message_seq), fragment->offset);
}

static int position_of(struct sender *sender, const struct datagram *datagram)
{
	u64 kind = kind_of(datagram);

	if (datagram->records[0].type == KDTLS_APPLICATION_DATA)
		return 0;
	for (int i = 0; i < sender->count; i++) {
		if (sender->kinds[i] == kind)
			return i + 1;
	}
	if (sender->count < FAULT_KINDS)
		sender->kinds[sender->count++] = kind;
	return sender->count;
}

static enum verdict random_verdict(const struct faults *faults, u64 hash)
{
	int second = hash / 100 % 100;

	if ((int)(hash % 100) < faults->loss_percent)
		return VERDICT_DROP;
	if (second < DELAY_PERCENT)
		return VERDICT_DELAY;
	return second < DELAY_PERCENT + DUPLICATE_PERCENT ? VERDICT_DUPLICATE : VERDICT_PASS;
}

static enum verdict filter(struct fixture *fixture, const struct datagram *datagram)
{
	struct faults *faults = fixture->filter_state;
	struct sender *sender = &faults->senders[datagram->from];
	int position = position_of(sender, datagram), copy = sender->copies[position]++;
	enum verdict verdict = VERDICT_PASS;

	if (faults->loss_percent)
		verdict =
			random_verdict(faults,
				       mix(mix(mix(faults->seed, datagram->from), position), copy));
	else if (position && !copy && position == faults->drop_position &&
		 datagram->from == faults->drop_from)
		verdict = VERDICT_DROP;
	if (verdict == VERDICT_DROP && faults->spare_client_finished && datagram->from == CLIENT &&
	    datagram_message(datagram, KDTLS_FINISHED))
		verdict = VERDICT_DELAY;
	faults->lost += verdict == VERDICT_DROP;
	return verdict;
}

void inject_faults(struct fixture *fixture, struct faults *faults)
{
	fixture->filter = filter;
	fixture->filter_state = faults;
}
