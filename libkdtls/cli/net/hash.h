/* SPDX-License-Identifier: MIT */
/* FNV-1a. Its results are left in the kernel for the next run, so it must never change. */
#ifndef KDTLS_NET_HASH_H
#define KDTLS_NET_HASH_H

#include <stdint.h>

static inline uint32_t hash_text(const char *text)
{
	uint32_t hash = 2166136261;

	while (*text)
		hash = (hash ^ (unsigned char)*text++) * 16777619;
	return hash;
}

#endif /* KDTLS_NET_HASH_H */
