// SPDX-License-Identifier: MIT
/* Expanded keys and transforms are cached, and a key that loses its place gets another. */
#include "support/peer.h"

/* With four keys each, they overflow both a CPU's cache and the crypto API's transforms. */
#define PAIRS 270

TEST(more_keys_than_places_take_turns_on_both_cpus, ONCE)
{
	static const size_t lens[] = { 20, 1200, 300 };
	struct pair pairs[PAIRS];

	for (size_t i = 0; i < PAIRS; i++)
		pairs[i] = loopback_pair();
	for (size_t round = 0; round < ARRAY_SIZE(lens); round++) {
		use_cpu(round / 2);
		for (size_t i = 0; i < PAIRS; i++) {
			send_pattern(pairs[i].client, i, lens[round]);
			expect_pattern(pairs[i].server, i, lens[round]);
			send_pattern(pairs[i].server, i, lens[round]);
			expect_pattern(pairs[i].client, i, lens[round]);
		}
		restart_watchdog();
	}
}
