// SPDX-License-Identifier: MIT
#include "support.h"

#include <sanitizer/asan_interface.h>

int reseed(void **state)
{
	const char *seed = getenv("TEST_SEED");

	srand48(seed ? atol(seed) : 1);
	return 0;
}

u64 random_u64(void)
{
	u64 high = (u32)mrand48();

	return high << 32 | (u32)mrand48();
}

u64 random_below(u64 bound)
{
	return random_u64() % bound;
}

static u8 *exact_buffer(size_t len)
{
	u8 *buffer = malloc(len ? len : 1);

	assert_non_null(buffer);
	/* The sanitizer rounds an empty allocation up to one usable byte. */
	if (!len)
		ASAN_POISON_MEMORY_REGION(buffer, 1);
	return buffer;
}

u8 *exact_copy(const void *bytes, size_t len)
{
	return memcpy(exact_buffer(len), bytes, len);
}

u8 *exact_random(size_t len)
{
	u8 *buffer = exact_buffer(len);

	while (len--)
		buffer[len] = (u8)(mrand48() >> 16);
	return buffer;
}
