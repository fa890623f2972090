// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "openconnect/cstp.h"
#include "openconnect/error.h"
#include "util/clock.h"
#include "vpn/record.h"

#define MAGIC "STF\1"
/* A server's way to say goodbye when it stops */
#define TYPE_TERMINATE 9
/* The reason of a goodbye after which the client will not be back */
#define GOODBYE_LOGOUT 0xb0
/* One send() takes about so much, and no packet is read while more waits. */
#define BATCH_BYTES 49152
#define READ_BUDGET 64
/* Below AES-GCM's limit in RFC 8446, 5.5, if each record counts two blocks more than it has */
#define KEY_LIMIT (UINT64_C(1) << 37)
#define RECORD_COST 32

/* The wire format. The stock programs need each frame in a TLS record of its own. */
struct frame_header {
	char magic[4];
	uint16_t len;
	uint8_t type;
	uint8_t zero;
};

struct frame {
	struct frame_header header;
	uint8_t payload[DTLS_MAX_RECORD];
};

static void send_frame(struct cstp *cstp, struct frame_header *header, uint8_t type, size_t len)
{
	*header = (struct frame_header){ .len = htons(len), .type = type };
	memcpy(header->magic, MAGIC, sizeof(header->magic));
	stream_write(cstp->stream, header, sizeof(*header) + len);
	cstp->sent += len + RECORD_COST;
}

static void send_empty(struct cstp *cstp, uint8_t type)
{
	struct frame_header header;

	if (stream_backlog(cstp->stream) < 2 * BATCH_BYTES)
		send_frame(cstp, &header, type, 0);
}

void cstp_open(struct cstp *cstp, struct stream *stream, int packets, int64_t keepalive,
	       uint64_t rekey_after)
{
	int64_t now = kdtls_now_us();

	*cstp = (struct cstp){
		.stream = stream,
		.packets = packets,
		.keepalive = keepalive,
		.key_limit = MIN(rekey_after ?: KEY_LIMIT, KEY_LIMIT),
		.liveness = { .keepalive_sent_at = now, .last_rx_at = now },
	};
}

bool cstp_is_worn(const struct cstp *cstp)
{
	return MAX(cstp->sent, cstp->received) >= cstp->key_limit / 4 * 3;
}

void cstp_close(struct cstp *cstp, bool logs_out)
{
	struct frame goodbye;

	goodbye.payload[0] = GOODBYE_LOGOUT;
	if (logs_out)
		send_frame(cstp, &goodbye.header, TYPE_GOODBYE, 1);
	stream_free(cstp->stream);
	close(cstp->packets);
	*cstp = (struct cstp){ .packets = -1 };
}

static void handle_frame(struct cstp *cstp, uint8_t type, const uint8_t *payload, size_t len)
{
	struct kdtls_error *error = &cstp->stream->error;

	switch (type) {
	case TYPE_DATA:
		/* The device counts what it drops, and its hang-up comes as an event. */
		if (write(cstp->packets, payload, len) < 0)
			return;
		break;
	case TYPE_PROBE:
		send_empty(cstp, TYPE_REPLY);
		break;
	case TYPE_REPLY:
	case TYPE_KEEPALIVE:
		break;
	case TYPE_GOODBYE:
	case TYPE_TERMINATE:
		cstp->is_logout = type == TYPE_GOODBYE && len && *payload == GOODBYE_LOGOUT;
		set_error(error, KDTLS_ERROR_NETWORK, EPIPE, "the peer has ended the tunnel");
		break;
	default:
		set_error(error, KDTLS_ERROR_PROTOCOL, EPROTO,
			  "the peer has sent a frame of type %u, which was not agreed on", type);
	}
}

static void handle_frames(struct cstp *cstp)
{
	struct stream *stream = cstp->stream;
	struct frame_header header;
	size_t at = 0, len;

	while (stream->input_len - at >= sizeof(header) && !stream_has_ended(stream)) {
		memcpy(&header, stream->input + at, sizeof(header));
		len = ntohs(header.len);
		if (memcmp(header.magic, MAGIC, sizeof(header.magic)) || header.zero ||
		    len > sizeof(stream->input) - sizeof(header)) {
			set_error(&stream->error, KDTLS_ERROR_PROTOCOL, EPROTO,
				  "the peer has sent a malformed frame");
			break;
		}
		if (stream->input_len - at - sizeof(header) < len)
			break;
		handle_frame(cstp, header.type, stream->input + at + sizeof(header), len);
		at += sizeof(header) + len;
		cstp->received += len + RECORD_COST;
	}
	stream_consume(stream, at);
}

void cstp_serve_stream(struct cstp *cstp)
{
	int reads = 0;

	/* The first frames may have come along with the HTTP message. */
	do
		handle_frames(cstp);
	while (reads < READ_BUDGET && stream_read(cstp->stream) && ++reads);
	if (reads)
		cstp->liveness.last_rx_at = kdtls_now_us();
	stream_flush(cstp->stream);
}

short cstp_packet_events(const struct cstp *cstp)
{
	return stream_backlog(cstp->stream) < BATCH_BYTES ? POLLIN : 0;
}

void cstp_serve_packets(struct cstp *cstp, short events)
{
	struct stream *stream = cstp->stream;
	struct frame frame;
	ssize_t len;

	while (cstp_packet_events(cstp) && !stream_has_ended(stream) &&
	       (len = read(cstp->packets, frame.payload, sizeof(frame.payload))) > 0)
		send_frame(cstp, &frame.header, TYPE_DATA, len);
	stream_flush(stream);
	if (events & POLLHUP && !stream_has_ended(stream))
		set_error(&stream->error, KDTLS_ERROR_SYSTEM, ENODEV,
			  "the device has dropped the connection");
}

void cstp_tick(struct cstp *cstp)
{
	int64_t now = kdtls_now_us();

	if (liveness_keepalive_is_due(&cstp->liveness, cstp->keepalive, now)) {
		send_empty(cstp, TYPE_PROBE);
		stream_flush(cstp->stream);
	}
	if (stream_has_ended(cstp->stream))
		return;
	if (MAX(cstp->sent, cstp->received) >= cstp->key_limit)
		set_error(&cstp->stream->error, KDTLS_ERROR_PROTOCOL, EKEYEXPIRED,
			  "the TLS key is used up, so the client must connect anew");
	else if (liveness_judge(&cstp->liveness, cstp->keepalive, now) == PEER_DEAD)
		set_error(&cstp->stream->error, KDTLS_ERROR_TIMEOUT, ETIMEDOUT,
			  "the peer does not answer");
}
