// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "message.h"

int kdtls_fragment_parse(struct kdtls_fragment *fragment, const u8 *content, size_t len)
{
	if (len < KDTLS_FRAGMENT_HEADER_LEN)
		return -EBADMSG;

	fragment->type = content[0];
	fragment->message_len = get_unaligned_be24(content + 1);
	fragment->message_seq = get_unaligned_be16(content + 4);
	fragment->offset = get_unaligned_be24(content + 6);
	fragment->len = get_unaligned_be24(content + 9);
	fragment->body = content + KDTLS_FRAGMENT_HEADER_LEN;
	if (fragment->len > len - KDTLS_FRAGMENT_HEADER_LEN ||
	    fragment->offset + fragment->len > fragment->message_len)
		return -EBADMSG;
	return KDTLS_FRAGMENT_HEADER_LEN + (int)fragment->len;
}

unsigned int kdtls_fragment_write(u8 *content, const struct kdtls_fragment *fragment)
{
	content[0] = fragment->type;
	put_unaligned_be24(fragment->message_len, content + 1);
	put_unaligned_be16(fragment->message_seq, content + 4);
	put_unaligned_be24(fragment->offset, content + 6);
	put_unaligned_be24(fragment->len, content + 9);
	memcpy(content + KDTLS_FRAGMENT_HEADER_LEN, fragment->body, fragment->len);
	return KDTLS_FRAGMENT_HEADER_LEN + fragment->len;
}

int kdtls_assembly_add(struct kdtls_assembly *message, const struct kdtls_fragment *fragment,
		       u8 *body)
{
	if (fragment->offset > message->have)
		return -EAGAIN;
	if (fragment->type != message->type || fragment->message_len != message->len)
		return -EBADMSG;

	if (body)
		memcpy(body + fragment->offset, fragment->body, fragment->len);
	if (message->have < fragment->offset + fragment->len)
		message->have = fragment->offset + fragment->len;
	return (int)(message->len - message->have);
}

void kdtls_ack_add(struct kdtls_ack_list *list, struct kdtls_record_number number)
{
	struct kdtls_record_number *numbers = list->numbers;
	unsigned int at = 0;

	while (at < list->count && kdtls_record_number_before(numbers[at], number))
		at++;
	if (at < list->count && !kdtls_record_number_before(number, numbers[at]))
		return;

	if (list->count < KDTLS_ACK_CAPACITY) {
		memmove(numbers + at + 1, numbers + at, (list->count - at) * sizeof(number));
		numbers[at] = number;
		list->count++;
	} else if (at) {
		memmove(numbers, numbers + 1, (at - 1) * sizeof(number));
		numbers[at - 1] = number;
	}
}

unsigned int kdtls_ack_write(u8 *content, const struct kdtls_ack_list *list, unsigned int count)
{
	const struct kdtls_record_number *numbers = list->numbers + list->count - count;
	unsigned int i;

	put_unaligned_be16(KDTLS_ACK_LEN(count) - 2, content);
	for (i = 0; i < count; i++) {
		put_unaligned_be64(numbers[i].epoch, content + KDTLS_ACK_LEN(i));
		put_unaligned_be64(numbers[i].seq, content + KDTLS_ACK_LEN(i) + 8);
	}
	return KDTLS_ACK_LEN(count);
}

int kdtls_ack_parse(const u8 *content, size_t len)
{
	if (len < 2 || get_unaligned_be16(content) != len - 2 || (len - 2) % 16)
		return -EBADMSG;
	return (int)(len / 16);
}

struct kdtls_record_number kdtls_ack_number(const u8 *content, unsigned int index)
{
	const u8 *entry = content + KDTLS_ACK_LEN(index);
	struct kdtls_record_number number = {
		.epoch = get_unaligned_be64(entry),
		.seq = get_unaligned_be64(entry + 8),
	};

	return number;
}

int kdtls_new_cids_parse(struct kdtls_new_cids *cids, const u8 *body, size_t len)
{
	size_t at = 2;

	if (len < KDTLS_NEW_CIDS_LEN(0, 0) ||
	    get_unaligned_be16(body) != len - KDTLS_NEW_CIDS_LEN(0, 0))
		return -EBADMSG;

	cids->first = body + at;
	cids->usage = body[len - 1];
	for (cids->count = 0; at < len - 1; cids->count++)
		at += 1 + body[at];
	return at == len - 1 ? 0 : -EBADMSG;
}

void kdtls_new_cids_frame(u8 *body, unsigned int len, enum kdtls_cid_usage usage)
{
	put_unaligned_be16(len - KDTLS_NEW_CIDS_LEN(0, 0), body);
	body[len - 1] = usage;
}

bool kdtls_hello_sniff(const u8 *datagram, size_t len, const u8 **random)
{
	struct kdtls_fragment fragment;
	struct kdtls_header header;

	if (!len || datagram[0] != KDTLS_HANDSHAKE)
		return false;
	if (kdtls_header_parse(&header, datagram, len, 0) || header.epoch)
		return false;
	if (kdtls_fragment_parse(&fragment, datagram + header.len, header.body_len) < 0 ||
	    fragment.type != KDTLS_CLIENT_HELLO || !fragment.len)
		return false;

	/* The random follows the two bytes of the version. */
	if (!fragment.offset && fragment.len >= 2 + KDTLS_RANDOM_LEN)
		*random = fragment.body + 2;
	else
		*random = NULL;
	return true;
}
