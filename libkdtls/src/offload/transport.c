// SPDX-License-Identifier: MIT
#include "offload/transport.h"

/* Not in the session's transport pointer, which another thread's send may be using. */
static __thread struct kdtls_handover *current;

void kdtls_transport_enter(struct kdtls_handover *handover)
{
	handover->outer = current;
	current = handover;
	kdtls_transport_offer(handover, 0);
}

void kdtls_transport_leave(struct kdtls_handover *handover)
{
	current = handover->outer;
}

void kdtls_transport_offer(struct kdtls_handover *handover, size_t len)
{
	handover->input_len = len;
	handover->input_taken = !len;
	handover->starved = false;
	handover->trace = KDTLS_TRACE_NONE;
}

static enum kdtls_trace find_trace(const struct kdtls_handover *handover, const void *buffer)
{
	if (!handover->input_len || memcmp(buffer, handover->input, KDTLS_CLASSIC_HEADER_LEN))
		return KDTLS_TRACE_NONE;
	return memcmp(buffer, handover->input, handover->input_len) ? KDTLS_TRACE_OVERWRITTEN :
								      KDTLS_TRACE_INTACT;
}

static ssize_t fail(int errnum)
{
	errno = errnum;
	return -1;
}

ssize_t kdtls_glue_pull(void *datagram, size_t size)
{
	struct kdtls_handover *handover = current;

	if (!handover)
		return fail(EPIPE);
	if (size < handover->input_len)
		return fail(EMSGSIZE);
	if (!handover->input_taken) {
		handover->input_taken = true;
		memcpy(datagram, handover->input, handover->input_len);
		return handover->input_len;
	}
	if (handover->wants_trace && !handover->starved)
		handover->trace = find_trace(handover, datagram);
	handover->starved = true;
	return fail(EAGAIN);
}

ssize_t kdtls_glue_push(const void *records, size_t len)
{
	struct kdtls_handover *handover = current;

	if (!handover)
		return fail(EPIPE);
	if (len > sizeof(handover->output) - handover->output_len)
		handover->output_closed = true;
	if (!handover->output_closed) {
		memcpy(handover->output + handover->output_len, records, len);
		handover->output_len += len;
	}
	return len;
}

ssize_t kdtls_transport_read(struct kdtls_handover *handover)
{
	const struct kdtls_glue *glue = handover->glue;

	return glue->read(glue->session, handover->content, sizeof(handover->content));
}

bool kdtls_transport_feed(struct kdtls_handover *handover, u8 type, u64 seq, const void *content,
			  size_t len)
{
	struct kdtls_plaintext plain = { type, KDTLS_EPOCH_1_2, seq, content, len };
	int size = kdtls_hs_encrypt(&handover->rx, &plain, NULL, handover->input);

	if (size < 0)
		return false;
	kdtls_transport_offer(handover, size);
	kdtls_transport_read(handover);
	return handover->input_taken;
}

void kdtls_transport_clear(struct kdtls_handover *handover)
{
	handover->output_len = 0;
	handover->output_closed = false;
}

u8 *kdtls_transport_next(struct kdtls_handover *handover, size_t *offset,
			 struct kdtls_header *header)
{
	u8 *record = handover->output + *offset;

	if (*offset == handover->output_len ||
	    kdtls_header_parse(header, record, handover->output_len - *offset, 0) ||
	    header->unified)
		return NULL;
	*offset += header->len + header->body_len;
	return record;
}
