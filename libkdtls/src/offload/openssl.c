// SPDX-License-Identifier: MIT
/* Taking over from the program's OpenSSL, which gives only its master secret. */
#include "offload/transport.h"
#include "wire/key_block.h"

/* More records than a key that has explicit nonces may encrypt */
#define MAX_RECORDS (1ULL << 36)
#define PROBE_LEN 16

static const struct kdtls_glue_openssl *glue_of(const struct kdtls_handover *handover)
{
	return (const struct kdtls_glue_openssl *)handover->glue;
}

static ssize_t peek(struct kdtls_handover *handover)
{
	return glue_of(handover)->peek(handover->glue->session);
}

/*
 * OpenSSL drops a replay before it decrypts, and it decrypts in the buffer that it reads into. So
 * a record with a wrong tag is overwritten only if its number is new, and changes no state.
 */
static enum kdtls_trace probe(struct kdtls_handover *handover, u64 seq)
{
	size_t len = handover->cipher->explicit_len + PROBE_LEN + handover->cipher->tag_len;

	kdtls_classic_write(handover->input, KDTLS_APPLICATION_DATA, KDTLS_EPOCH_1_2, seq, len);
	memset(handover->input + KDTLS_CLASSIC_HEADER_LEN, 0xa5, len);
	kdtls_transport_offer(handover, KDTLS_CLASSIC_HEADER_LEN + len);
	handover->wants_trace = true;
	peek(handover);
	handover->wants_trace = false;
	return handover->trace;
}

static bool is_new(struct kdtls_handover *handover, u64 seq)
{
	return probe(handover, seq) == KDTLS_TRACE_OVERWRITTEN;
}

/* Fails unless OpenSSL shows both answers, so that another way of decrypting cannot mislead. */
static bool find_window(struct kdtls_handover *handover)
{
	u64 low = 0, high = KDTLS_LAST_SEQ, step = 1;

	if (!is_new(handover, high))
		return false;
	while (probe(handover, low) != KDTLS_TRACE_INTACT) {
		if (++low == KDTLS_LIBRARY_WINDOW)
			return false;
	}
	/* Any refused number that has a new one after it is in the window, or just below it. */
	while (high - low > 1) {
		u64 middle = low + (step < (high - low) / 2 ? step : (high - low) / 2);

		if (is_new(handover, middle)) {
			high = middle;
		} else {
			low = middle;
			step *= 2;
		}
	}
	kdtls_handover_scan(handover, low, is_new);
	return true;
}

static int derive_keys(struct kdtls_handover *handover, struct kdtls_error *err)
{
	const struct kdtls_glue_openssl *glue = glue_of(handover);

	if (!kdtls_key_block_secret(handover->cipher, glue->hash, glue->master, glue->randoms,
				    glue->common.is_server, handover->begin.tx_key.secret) ||
	    !kdtls_key_block_secret(handover->cipher, glue->hash, glue->master, glue->randoms,
				    !glue->common.is_server, handover->begin.rx_key.secret))
		return kdtls_error_set(err, KDTLS_ERROR_SYSTEM, ENOKEY,
				       "cannot derive the session's keys: %s",
				       kdtls_openssl_reason());
	return kdtls_handover_load_keys(handover, err);
}

/* With GCM, OpenSSL counts its nonces from a random start, and the kernel uses record numbers. */
static bool nonces_could_meet(u64 nonce, u64 number)
{
	return nonce != number && nonce - number + MAX_RECORDS < 2 * MAX_RECORDS;
}

/* Has a record written and not sent. Its number counts as the next, since the peer expects it. */
static int find_tx_number(struct kdtls_handover *handover, struct kdtls_error *err)
{
	struct kdtls_plaintext plain;
	struct kdtls_header header;
	size_t offset = 0;
	u8 *record;
	u64 number;

	kdtls_transport_clear(handover);
	glue_of(handover)->write(handover->glue->session);
	record = kdtls_transport_next(handover, &offset, &header);
	if (!record || !kdtls_hs_decrypt_1_2(&handover->tx, &header, record, &plain))
		return kdtls_error_set(err, KDTLS_ERROR_SYSTEM, ENOKEY,
				       "OpenSSL does not send with the keys of its master secret");
	number = kdtls_number_1_2(header.epoch, header.seq);
	if (handover->cipher->explicit_len &&
	    nonces_could_meet(get_unaligned_be64(record + header.len), number))
		return kdtls_error_set(err, KDTLS_ERROR_PROTOCOL, EOPNOTSUPP,
				       "by chance, OpenSSL's nonces are too near the kernel's");
	return kdtls_handover_set_number(handover, number, err);
}

static int take_over(struct kdtls_handover *handover, struct kdtls_error *err)
{
	ssize_t unread;

	do
		unread = peek(handover);
	while (!unread && !handover->starved);
	if (unread < 0)
		return kdtls_handover_refuse(unread == KDTLS_GLUE_ALERT(0) ? KDTLS_GLUE_CLOSED :
									     KDTLS_GLUE_HANDSHAKE,
					     err);
	if (derive_keys(handover, err) || find_tx_number(handover, err))
		return -1;
	/* Unread data stands in the way of the probes, and can be moved only later. */
	if (!unread && !find_window(handover))
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EPIPE,
			"the session has been offloaded before, or this OpenSSL hides its replay window");
	if (kdtls_handover_begin(handover, err))
		return -1;

	if (!unread || (kdtls_handover_drain(handover) && find_window(handover)))
		kdtls_handover_ask_flight(handover);
	return kdtls_handover_finish(handover, err);
}

/* The header protects the program's error queue, and reads it. */
int kdtls_glue_offload_openssl(const struct kdtls_glue_openssl *glue, struct kdtls_error *err)
{
	struct kdtls_handover *handover = kdtls_handover_new(&glue->common, err);

	return handover ? kdtls_handover_end(handover, take_over(handover, err)) : -1;
}
