/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* One epoch's replay window: RFC 9147 4.5.1. */
#ifndef _KDTLS_CORE_REPLAY_H
#define _KDTLS_CORE_REPLAY_H

#include <kdtls_env.h>

#define KDTLS_REPLAY_WORDS 32
/* One word of the ring is being recycled at any time. */
#define KDTLS_REPLAY_WINDOW ((KDTLS_REPLAY_WORDS - 1) * 64)

/**
 * struct kdtls_replay - a replay window; all zeros is the empty one
 * @next: one more than the highest number accepted
 * @seen: a ring with one bit for each number
 */
struct kdtls_replay {
	u64 next;
	u64 seen[KDTLS_REPLAY_WORDS];
};

bool kdtls_replay_accept_any(struct kdtls_replay *replay, u64 seq);

/*
 * Accepts @seq once, if it is above or among the KDTLS_REPLAY_WINDOW numbers
 * below @replay->next. Call it only for records that have authenticated.
 */
static inline bool kdtls_replay_accept(struct kdtls_replay *replay, u64 seq)
{
	/* The usual number is the next one, and neither the first nor the last of its word. */
	if (seq != replay->next || (seq + 1) % 64 < 2)
		return kdtls_replay_accept_any(replay, seq);
	replay->seen[seq / 64 % KDTLS_REPLAY_WORDS] |= 1ULL << seq % 64;
	replay->next = seq + 1;
	return true;
}

/* Accepts the @count numbers from @replay->next on, which must not reach the highest one. */
void kdtls_replay_accept_next(struct kdtls_replay *replay, unsigned int count);
/* Counts each number below @next as accepted, except @next - 1 - n if @missing has bit n. */
void kdtls_replay_start(struct kdtls_replay *replay, u64 next, u64 missing);
/* Whether @seq has been accepted and is still in the window. */
bool kdtls_replay_has(const struct kdtls_replay *replay, u64 seq);
/* How many numbers between @seq, which is in the window, and the highest one are unseen. */
unsigned int kdtls_replay_missing_after(const struct kdtls_replay *replay, u64 seq);

#endif /* _KDTLS_CORE_REPLAY_H */
