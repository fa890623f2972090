/* SPDX-License-Identifier: MIT */
/*
 * Moving another library's session into the kernel.
 *
 * No library has a call for its replay window, its unread records or its last flight. But we have
 * the peer's key, so we become the library's transport, play the peer, and watch what it does.
 * These records never leave the process.
 *
 * Up to kdtls_handover_begin() nothing is done that would keep the library from going on.
 */
#ifndef LIBKDTLS_OFFLOAD_HANDOVER_H
#define LIBKDTLS_OFFLOAD_HANDOVER_H

#include "kdtls-glue.h"
#include "util/error.h"
#include "wire/record.h"

#define KDTLS_LAST_SEQ ((1ULL << 48) - 1)
/* How far below its highest number a library still tells a new record from a replay */
#define KDTLS_LIBRARY_WINDOW 64

/* What has become of the datagram that the library was given, in its own buffer */
enum kdtls_trace {
	KDTLS_TRACE_NONE,
	KDTLS_TRACE_INTACT,
	KDTLS_TRACE_OVERWRITTEN, /* its header is there, but not its body */
};

/**
 * struct kdtls_handover - one call's state, which only its thread uses
 * @glue: the session
 * @cipher: its AEAD
 * @outer: the hand-over whose callback has started this one, or NULL
 * @fd: the DTLS socket
 * @begin: the first step of DTLS_ADOPT
 * @finish: the last one
 * @tx: the library's send key
 * @rx: its receive key
 * @input: the datagram that it reads next, or has read last
 * @input_len: of that
 * @input_taken: whether it has read it
 * @starved: it has asked for a datagram when there was none
 * @wants_trace: its buffer is known to be the same from one read to the next
 * @trace: what it had made of @input by then
 * @has_flight: the kernel has its last flight
 * @output_len: of @output
 * @output_closed: @output has overflowed
 * @output: the records that it has sent
 * @content: room for one that it has received
 */
struct kdtls_handover {
	const struct kdtls_glue *glue;
	const struct kdtls_cipher *cipher;
	struct kdtls_handover *outer;
	int fd;
	struct dtls_adopt begin;
	struct dtls_adopt finish;
	struct kdtls_traffic_keys tx;
	struct kdtls_traffic_keys rx;
	u8 input[KDTLS_RECORD_OVERHEAD + 32];
	size_t input_len;
	bool input_taken;
	bool starved;
	bool wants_trace;
	enum kdtls_trace trace;
	bool has_flight;
	size_t output_len;
	bool output_closed;
	u8 output[2 * DTLS_MAX_RECORD];
	u8 content[DTLS_MAX_RECORD];
};

/* Whether the library would take a record with this number as new */
typedef bool kdtls_is_new_fn(struct kdtls_handover *handover, u64 seq);

/* Checks the session, and makes the socket. The caller then fills in the secrets of @begin. */
struct kdtls_handover *kdtls_handover_new(const struct kdtls_glue *glue, struct kdtls_error *err);
/* Frees it. Returns the socket, or closes that and returns -1 if @failed. It keeps errno. */
int kdtls_handover_end(struct kdtls_handover *handover, int failed);
int kdtls_handover_refuse(enum kdtls_glue_obstacle obstacle, struct kdtls_error *err);
int kdtls_handover_load_keys(struct kdtls_handover *handover, struct kdtls_error *err);

/* @number is the epoch and sequence number that the library would send next. */
int kdtls_handover_set_number(struct kdtls_handover *handover, u64 number, struct kdtls_error *err);
int kdtls_handover_begin(struct kdtls_handover *handover, struct kdtls_error *err);
/* Moves the library's unread records. Returns false if an alert has ended the session. */
bool kdtls_handover_drain(struct kdtls_handover *handover);
/* Sets the window in @finish. @known was received, and is within the library's window. */
void kdtls_handover_scan(struct kdtls_handover *handover, u64 known, kdtls_is_new_fn *is_new);
/* Has the library resend its last flight, for the kernel to keep. */
void kdtls_handover_ask_flight(struct kdtls_handover *handover);
int kdtls_handover_finish(struct kdtls_handover *handover, struct kdtls_error *err);

static inline bool kdtls_handover_sent_last_flight(const struct kdtls_handover *handover)
{
	return !handover->glue->is_server != !handover->glue->is_resumed;
}

#endif /* LIBKDTLS_OFFLOAD_HANDOVER_H */
