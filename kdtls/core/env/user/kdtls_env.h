/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What core/ needs from its surroundings, in user space. */
#ifndef _KDTLS_ENV_H
#define _KDTLS_ENV_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

static inline u64 kdtls_get_be(const u8 *bytes, unsigned int len)
{
	u64 value = 0;

	while (len--)
		value = value << 8 | *bytes++;
	return value;
}

static inline void kdtls_put_be(u64 value, u8 *bytes, unsigned int len)
{
	for (; len--; value >>= 8)
		bytes[len] = (u8)value;
}

#define get_unaligned_be16(bytes) ((u16)kdtls_get_be(bytes, 2))
#define get_unaligned_be24(bytes) ((u32)kdtls_get_be(bytes, 3))
#define get_unaligned_be48(bytes) kdtls_get_be(bytes, 6)
#define get_unaligned_be64(bytes) kdtls_get_be(bytes, 8)
#define put_unaligned_be16(value, bytes) kdtls_put_be(value, bytes, 2)
#define put_unaligned_be24(value, bytes) kdtls_put_be(value, bytes, 3)
#define put_unaligned_be48(value, bytes) kdtls_put_be(value, bytes, 6)
#define put_unaligned_be64(value, bytes) kdtls_put_be(value, bytes, 8)

#endif /* _KDTLS_ENV_H */
