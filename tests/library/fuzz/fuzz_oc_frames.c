// SPDX-License-Identifier: MIT
/* The frames of kdtls-openconnect's TLS connection, on a stream that reads the input in steps. */
#include <sys/mman.h>

#include "fuzz.h"
#include "openconnect/cstp.h"
#include "util/clock.h"
#include "vpn/record.h"

#define HEADER_LEN 8

static struct input unread;
static size_t step, replies;

int64_t kdtls_now_us(void)
{
	return 1;
}

bool stream_read(struct stream *stream)
{
	size_t room = sizeof(stream->input) - stream->input_len;
	size_t len = MIN(MIN(step, unread.len), room);

	if (stream_has_ended(stream))
		return false;
	assert_true(room);
	memcpy(stream->input + stream->input_len, unread.data, len);
	stream->input_len += len;
	unread = (struct input){ unread.data + len, unread.len - len };
	return len;
}

void stream_consume(struct stream *stream, size_t len)
{
	assert_true(len <= stream->input_len);
	stream->input_len -= len;
	memmove(stream->input, stream->input + len, stream->input_len);
}

void stream_write(struct stream *stream, const void *bytes, size_t len)
{
	assert_int_equal(len, HEADER_LEN);
	assert_memory_equal(bytes, "STF\1\0\0\4\0", HEADER_LEN);
	replies++;
}

size_t stream_backlog(const struct stream *stream)
{
	return 0;
}

void stream_flush(struct stream *stream)
{
}

void stream_free(struct stream *stream)
{
	free(stream);
}

/* Reads the input a second way, and returns whether it ends the connection. */
static bool check_frames(struct input input, const struct cstp *cstp)
{
	static u8 packet[DTLS_MAX_RECORD];

	while (input.len >= HEADER_LEN) {
		unsigned int magic = take_number(&input, 4), len = take_number(&input, 2);
		unsigned int type = take_number(&input, 1), zero = take_number(&input, 1);

		if (magic != 0x53544601 || zero || len > DTLS_MAX_RECORD)
			return true;
		if (len > input.len)
			break;
		if (type == TYPE_DATA) {
			assert_int_equal(read(cstp->packets, packet, len), len);
			assert_memory_equal(packet, input.data, len);
		} else if (type == TYPE_PROBE) {
			replies--;
		} else if (type != TYPE_REPLY && type != TYPE_KEEPALIVE) {
			assert_int_equal(cstp->is_logout,
					 type == TYPE_GOODBYE && len && *input.data == 0xb0);
			return true;
		}
		input = (struct input){ input.data + len, input.len - len };
	}
	assert_false(cstp->is_logout);
	return false;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	struct cstp cstp;
	u8 extra;

	step = 1 + take_number(&input, 2);
	unread = input;
	cstp_open(&cstp, calloc(1, sizeof(struct stream)), memfd_create("packets", 0), 1, 0);
	while (unread.len && !stream_has_ended(cstp.stream))
		cstp_serve_stream(&cstp);
	lseek(cstp.packets, 0, SEEK_SET);
	assert_int_equal(stream_has_ended(cstp.stream), check_frames(input, &cstp));
	assert_int_equal(read(cstp.packets, &extra, 1), 0);
	assert_int_equal(replies, 0);
	cstp_close(&cstp, false);
	return 0;
}
