/* SPDX-License-Identifier: MIT */
/* What the targets share. Each checks its parser's results, and not only that it survives. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <sys/param.h>

#include "pair.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* What is left of the input. Past its end, numbers are 0 and pieces are empty. */
struct input {
	const u8 *data;
	size_t len;
};

static inline unsigned int take_number(struct input *input, unsigned int bytes)
{
	unsigned int len = MIN(bytes, input->len), number = kdtls_get_be(input->data, len);

	input->data += len;
	input->len -= len;
	return number;
}

/*
 * Takes a length-prefixed piece. It is in its own allocation, so that ASan sees any overread.
 * The caller frees it.
 */
static inline u8 *take_piece(struct input *input, size_t *len)
{
	u8 *piece;

	*len = take_number(input, 2);
	*len = MIN(*len, input->len);
	piece = memcpy(malloc(*len), input->data, *len);
	input->data += *len;
	input->len -= *len;
	return piece;
}

#endif /* TESTS_FUZZ_H */
