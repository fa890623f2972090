// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "replay.h"

static void advance(struct kdtls_replay *replay, u64 seq)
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

	/* No record has the last number, and next could not follow it. */
	if (seq + 1 == 0)
		return false;
	if (seq >= replay->next)
		advance(replay, seq);
	else if (replay->next - seq > KDTLS_REPLAY_WINDOW || (*word & bit))
		return false;
	*word |= bit;
	return true;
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
