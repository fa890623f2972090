// SPDX-License-Identifier: MIT
/* Each piece is read as an ACK, and as fragments of post-handshake messages. */
#include "fuzz.h"

#define LONGEST_KEPT 16384

/* @written marks each byte of @body that has arrived, as an independent check. */
struct message {
	struct kdtls_assembly progress;
	u8 *body, *written;
};

static void check_ack(struct kdtls_ack_list *list, const u8 *content, size_t len)
{
	int count = kdtls_ack_parse(content, len);
	u8 *written;

	if (count < 0)
		return;
	assert_int_equal(KDTLS_ACK_LEN(count), len);
	for (int i = 0; i < count; i++) {
		struct kdtls_record_number number = kdtls_ack_number(content, i);

		kdtls_ack_add(list, number);
		assert_true(memmem(list->numbers, list->count * sizeof(number), &number,
				   sizeof(number)) ||
			    (list->count == KDTLS_ACK_CAPACITY &&
			     kdtls_record_number_before(number, list->numbers[0])));
	}
	written = malloc(KDTLS_ACK_LEN(list->count));
	len = kdtls_ack_write(written, list, list->count);
	assert_int_equal(kdtls_ack_parse(written, len), list->count);
	for (unsigned int i = 1; i < list->count; i++)
		assert_true(kdtls_record_number_before(kdtls_ack_number(written, i - 1),
						       kdtls_ack_number(written, i)));
	free(written);
}

static void check_new_cids(const u8 *body, size_t len)
{
	struct kdtls_new_cids cids;
	const u8 *at;

	if (kdtls_new_cids_parse(&cids, body, len))
		return;
	for (at = cids.first; cids.count--;)
		at += 1 + *at;
	assert_ptr_equal(at, body + len - 1);
}

static void forget(struct message *message)
{
	free(message->body);
	free(message->written);
	*message = (struct message){};
}

static void assemble(struct message *message, const struct kdtls_fragment *fragment)
{
	u32 len = fragment->message_len;
	int missing;

	if (!message->body) {
		if (len > LONGEST_KEPT)
			return;
		*message =
			(struct message){ { fragment->type, len, 0 }, malloc(len), calloc(1, len) };
	}
	missing = kdtls_assembly_add(&message->progress, fragment, message->body);
	if (missing < 0)
		return;
	assert_memory_equal(message->body + fragment->offset, fragment->body, fragment->len);
	memset(message->written + fragment->offset, 1, fragment->len);
	assert_int_equal(len - strnlen((char *)message->written, len), missing);
	if (missing)
		return;
	check_new_cids(message->body, len);
	forget(message);
}

static void check_fragments(struct message *message, const u8 *content, size_t len)
{
	struct kdtls_fragment fragment;

	for (int size; (size = kdtls_fragment_parse(&fragment, content, len)) > 0;
	     content += size, len -= size) {
		u8 *written = malloc(size);

		assert_true((size_t)size <= len);
		assert_int_equal(kdtls_fragment_write(written, &fragment), size);
		assert_memory_equal(written, content, size);
		free(written);
		assemble(message, &fragment);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	struct kdtls_ack_list list = {};
	struct message message = {};

	while (input.len) {
		size_t len;
		u8 *content = take_piece(&input, &len);

		check_ack(&list, content, len);
		check_new_cids(content, len);
		check_fragments(&message, content, len);
		free(content);
	}
	forget(&message);
	return 0;
}
