// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "handshake/fail.h"
#include "handshake/output.h"
#include "handshake/retransmit.h"
#include "util/clock.h"
#include "util/limits.h"

/* RFC 9147 4.4 advises two or three. */
#define TRIES_BEFORE_SHRINKING 2

static int configured_timeout(const struct kdtls_session *session)
{
	return session->config->retransmit_ms ?: KDTLS_DEFAULT_RETRANSMIT_MS;
}

/* RFC 9147 5.8.2. Loss can inflate a measurement, which must not use up the deadline. */
static int first_timeout(const struct kdtls_session *session)
{
	return MAX(configured_timeout(session),
		   MIN(session->timer.round_trip_ms * 3 / 2, kdtls_stall_ms(session->config) / 2));
}

/*
 * Doubling all the way would leave too few tries for a lossy path. But the gaps must keep
 * growing, since some peers shrink their own flight only in a long gap.
 */
static int next_timeout(const struct kdtls_session *session)
{
	int timeout = session->timer.timeout_ms, configured = configured_timeout(session);
	int step = timeout < 3 * configured ? timeout : MIN(howmany(timeout, 8), configured);

	return MIN(timeout + step, KDTLS_MAX_RETRANSMIT_MS);
}

size_t kdtls_path_datagram_size(const struct kdtls_session *session)
{
	socklen_t len = sizeof(int);
	int size;

	if (kdtls_kernel_get(session->fd, DTLS_MAX_PAYLOAD, &size, &len))
		return session->flight.datagram_size;
	return MIN(session->flight.datagram_size, (size_t)MAX(size, KDTLS_MIN_DATAGRAM));
}

static bool awaits_first_answer(const struct kdtls_session *session)
{
	return !kdtls_session_is_server(session) && !session->rx.next_message;
}

static void note_transmission(struct kdtls_session *session)
{
	struct kdtls_retransmit_timer *timer = &session->timer;

	timer->sent_at = kdtls_now_ms();
	if (awaits_first_answer(session) && timer->hello_count < KDTLS_TIMED_HELLOS) {
		timer->hellos[timer->hello_count].seq = session->flight.plain_seq;
		timer->hellos[timer->hello_count++].sent_at = timer->sent_at;
	}
}

static void choose_size(struct kdtls_session *session)
{
	size_t *size = &session->flight.datagram_size;

	/* A device with a max_fragment_length has a buffer to match, for the whole datagram. */
	*size = MIN(*size, kdtls_record_limit(session));
	/* The kernel repeats the last flight of DTLS 1.2 as it is, so that starts small. */
	if (session->state == KDTLS_STATE_FINISHING && session->version == DTLS_PROTOCOL_1_2)
		*size = MIN(*size, KDTLS_SMALL_DATAGRAM);
}

int kdtls_retransmit_start(struct kdtls_session *session)
{
	/* A spoofed hello must draw one cookie and no retransmissions. */
	bool no_timer = session->has_cookie && !session->validated;

	choose_size(session);
	if (!kdtls_hs_flight_close(&session->flight))
		return kdtls_session_fail_nomem(session);
	session->answered_seq = session->rx.next_message;
	session->timer.timeout_ms = no_timer ? 0 : first_timeout(session);
	note_transmission(session);
	return 0;
}

/* Up to an eighth is added, so that devices that started together drift apart. */
int64_t kdtls_retransmit_due(const struct kdtls_session *session)
{
	const struct kdtls_retransmit_timer *timer = &session->timer;
	u8 random = session->client_random[~session->flight.retransmissions % KDTLS_RANDOM_LEN];

	if (!timer->timeout_ms)
		return INT64_MAX;
	return timer->sent_at + timer->timeout_ms + timer->timeout_ms * random / (8 * 256);
}

static int shrink(struct kdtls_session *session, size_t size)
{
	if (!kdtls_hs_flight_shrink(&session->flight, size))
		return kdtls_session_fail_nomem(session);
	note_transmission(session);
	return 0;
}

static bool may_be_too_large(const struct kdtls_hs_flight *flight)
{
	return flight->retransmissions + 1 >= TRIES_BEFORE_SHRINKING && !flight->unsent &&
	       MIN(flight->datagram_size, kdtls_hs_flight_bytes(flight)) > KDTLS_SMALL_DATAGRAM;
}

static int retransmit(struct kdtls_session *session)
{
	if (may_be_too_large(&session->flight)) {
		session->path_is_narrow = true;
		return shrink(session, KDTLS_SMALL_DATAGRAM);
	}
	kdtls_hs_flight_retransmit(&session->flight);
	note_transmission(session);
	return 0;
}

int kdtls_retransmit_on_timeout(struct kdtls_session *session)
{
	session->timer.timeout_ms = next_timeout(session);
	return retransmit(session);
}

/* A cookie has the record number of the hello that drew it: RFC 6347 4.2.1. */
static int64_t hello_sent_at(const struct kdtls_retransmit_timer *timer, u64 seq)
{
	unsigned int index = timer->hello_count - 1;

	while (index && timer->hellos[index].seq > seq)
		index--;
	return timer->hellos[index].sent_at;
}

/*
 * On a slow link, each early copy of the first hello draws a cookie. A server with state numbers
 * its records itself, so the numbers are believed only if two cookies are spaced as their hellos.
 */
static void time_second_cookie(struct kdtls_session *session, u64 seq)
{
	struct kdtls_retransmit_timer *timer = &session->timer;
	int64_t sent_at = hello_sent_at(timer, seq);
	int64_t gap = sent_at - timer->answered_hello_at;

	if (gap <= 0 || llabs(kdtls_now_ms() - session->progress_at - gap) > gap / 4)
		return;
	timer->round_trip_ms = kdtls_now_ms() - sent_at;
	timer->timeout_ms = MAX(timer->timeout_ms, first_timeout(session));
}

/* Retransmits once for the peer's whole flight, and not if the two flights crossed. */
int kdtls_retransmit_on_repeat(struct kdtls_session *session, const struct kdtls_plaintext *record)
{
	const struct kdtls_retransmit_timer *timer = &session->timer;
	int crossed_ms = configured_timeout(session) / 4;

	session->peer_retransmitted_at = kdtls_now_ms();
	if (kdtls_session_awaits_server_hello(session)) {
		time_second_cookie(session, record->seq);
		return 0;
	}
	/* A server's measurement includes the time that the client spent on lost hellos. */
	if (!kdtls_session_is_server(session))
		crossed_ms = MAX(crossed_ms, timer->round_trip_ms / 2);
	if (session->peer_retransmitted_at - timer->sent_at < crossed_ms ||
	    kdtls_hs_flight_acked(&session->flight))
		return 0;
	return retransmit(session);
}

void kdtls_retransmit_on_progress(struct kdtls_session *session)
{
	struct kdtls_retransmit_timer *timer = &session->timer;

	timer->timeout_ms = MIN(timer->timeout_ms, first_timeout(session));
}

/* A collision only makes a new fragment pass for a repeated one. */
static bool is_new(struct kdtls_retransmit_timer *timer, const struct kdtls_fragment *fragment)
{
	u8 bit = ((u32)fragment->message_seq << 16 ^ fragment->offset) * 0x9e3779b1U >> 24;

	if (isset(timer->fragments, bit))
		return false;
	setbit(timer->fragments, bit);
	return true;
}

void kdtls_retransmit_on_answer(struct kdtls_session *session, const struct kdtls_plaintext *record,
				const struct kdtls_fragment *fragment)
{
	struct kdtls_retransmit_timer *timer = &session->timer;

	/* Whichever copy was answered, the round trip is at least the time since the last. */
	if (awaits_first_answer(session)) {
		timer->round_trip_ms = kdtls_now_ms() - timer->sent_at;
		timer->answered_hello_at = hello_sent_at(timer, record->seq);
	}
	if (is_new(timer, fragment))
		kdtls_retransmit_on_progress(session);
}

int kdtls_retransmit_smaller(struct kdtls_session *session)
{
	size_t size = kdtls_path_datagram_size(session);

	if (size == session->flight.datagram_size || !session->flight.closed)
		return 0;
	return shrink(session, size);
}
