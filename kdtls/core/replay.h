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

/*
 * Accepts @seq once, if it is above or among the KDTLS_REPLAY_WINDOW numbers
 * below @replay->next. Call it only for records that have authenticated.
 */
bool kdtls_replay_accept(struct kdtls_replay *replay, u64 seq);

#endif /* _KDTLS_CORE_REPLAY_H */
