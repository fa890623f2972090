// SPDX-License-Identifier: MIT
#include "util/rendezvous.h"

/* One round of a multiplicative hash. */
static uint64_t mix(uint64_t state, uint64_t input)
{
	state = (state ^ input) * 0x9e3779b97f4a7c15;
	return state ^ state >> 29;
}

uint64_t kdtls_rendezvous_score(uint64_t candidate, const void *key, size_t len)
{
	const unsigned char *bytes = key;
	uint64_t score = mix(0, candidate);

	for (size_t i = 0; i < len; i++)
		score = mix(score, bytes[i]);
	return score;
}
