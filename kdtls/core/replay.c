// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "replay.h"

static void kdtls_replay_advance(struct kdtls_replay *replay, u64 seq)
{
	u64 word = replay->next / 64 + (replay->next % 64 != 0);
	u64 last = seq / 64;

	if (last >= word + KDTLS_REPLAY_WORDS)
		word = last - KDTLS_REPLAY_WORDS + 1;
	for (; word <= last; word++)
		replay->seen[word % KDTLS_REPLAY_WORDS] = 0;
	replay->next = seq + 1;
}

bool kdtls_replay_accept_any(struct kdtls_replay *replay, u64 seq)
{
	u64 *word = &replay->seen[seq / 64 % KDTLS_REPLAY_WORDS];
	u64 bit = 1ULL << seq % 64;

	/* The highest number is refused, since replay->next would wrap. */
	if (seq + 1 == 0)
		return false;
	if (seq >= replay->next)
		kdtls_replay_advance(replay, seq);
	else if (replay->next - seq > KDTLS_REPLAY_WINDOW || (*word & bit))
		return false;
	*word |= bit;
	return true;
}

void kdtls_replay_accept_next(struct kdtls_replay *replay, unsigned int count)
{
	while (count) {
		u64 *word = &replay->seen[replay->next / 64 % KDTLS_REPLAY_WORDS];
		unsigned int first = replay->next % 64;
		unsigned int bits = count < 64 - first ? count : 64 - first;

		/* A word is cleared as the window enters it. */
		*word = (first ? *word : 0) | ~0ULL >> (64 - bits) << first;
		replay->next += bits;
		count -= bits;
	}
}

void kdtls_replay_start(struct kdtls_replay *replay, u64 next, u64 missing)
{
	u64 seq;

	replay->next = next;
	memset(replay->seen, 0xff, sizeof(replay->seen));
	replay->seen[next / 64 % KDTLS_REPLAY_WORDS] = (1ULL << next % 64) - 1;
	for (seq = next - 1; missing; seq--, missing >>= 1)
		replay->seen[seq / 64 % KDTLS_REPLAY_WORDS] &= ~((missing & 1) << seq % 64);
}

bool kdtls_replay_has(const struct kdtls_replay *replay, u64 seq)
{
	return seq < replay->next && replay->next - seq <= KDTLS_REPLAY_WINDOW &&
	       replay->seen[seq / 64 % KDTLS_REPLAY_WORDS] >> seq % 64 & 1;
}

unsigned int kdtls_replay_missing_after(const struct kdtls_replay *replay, u64 seq)
{
	unsigned int missing = 0;

	while (++seq < replay->next)
		missing += !kdtls_replay_has(replay, seq);
	return missing;
}
