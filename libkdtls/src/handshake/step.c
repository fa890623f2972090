// SPDX-License-Identifier: MIT
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "handshake/cid.h"
#include "handshake/conninfo.h"
#include "handshake/cookie.h"
#include "handshake/explain.h"
#include "handshake/fail.h"
#include "handshake/hooks.h"
#include "handshake/input.h"
#include "handshake/keys.h"
#include "handshake/output.h"
#include "handshake/raw_key.h"
#include "handshake/retransmit.h"
#include "handshake/skip_share.h"
#include "handshake/step.h"
#include "util/clock.h"

/* So that a flooding peer cannot starve the caller's other work. */
#define RECORDS_PER_STEP 64
/* So that an ACK fits the smallest datagram. */
#define NUMBERS_PER_ACK 12

static bool add_ack(struct kdtls_session *session, const struct kdtls_ack_list *numbers)
{
	u8 ack[KDTLS_ACK_LEN(NUMBERS_PER_ACK)];
	struct kdtls_plaintext plain = {
		.type = KDTLS_ACK,
		.epoch = KDTLS_EPOCH_APPLICATION,
		.content = ack,
		.len = kdtls_ack_write(ack, numbers, numbers->count),
	};

	return kdtls_hs_flight_add(&session->flight, &plain, DTLS_PROTOCOL_1_2);
}

static int add_final_acks(struct kdtls_session *session)
{
	const struct kdtls_ack_list *received = &session->received;

	for (unsigned int i = 0; i < received->count; i += NUMBERS_PER_ACK) {
		struct kdtls_ack_list some = { .count = MIN(received->count - i, NUMBERS_PER_ACK) };

		memcpy(some.numbers, received->numbers + i, some.count * sizeof(*some.numbers));
		if (!add_ack(session, &some))
			return kdtls_session_fail_nomem(session);
	}
	return 0;
}

static int install_both(struct kdtls_session *session)
{
	if (kdtls_secrets_install(session, &session->tx))
		return -1;
	return kdtls_secrets_install(session, &session->rx);
}

static int advance_1_3(struct kdtls_session *session, bool done)
{
	if (session->tx.handshake.cipher)
		session->alert_epoch = KDTLS_EPOCH_HANDSHAKE;
	if (!session->finished_written)
		return 0;
	session->alert_epoch = KDTLS_EPOCH_APPLICATION;
	if (!kdtls_session_is_server(session)) {
		session->state = KDTLS_STATE_AWAITING_ACK;
		return install_both(session);
	}
	if (!done)
		return 0;
	session->state = KDTLS_STATE_FINISHING;
	if (install_both(session) || kdtls_secrets_install_epoch_2(session))
		return -1;
	return add_final_acks(session);
}

static int advance_1_2(struct kdtls_session *session, bool done)
{
	OSSL_HANDSHAKE_STATE state = SSL_get_state(session->ssl);

	if ((state == TLS_ST_SR_CHANGE || state == TLS_ST_CR_CHANGE) &&
	    kdtls_secrets_install(session, &session->rx))
		return -1;
	if (!session->finished_written)
		return 0;
	session->alert_epoch = KDTLS_EPOCH_1_2;
	if (done) {
		session->state = KDTLS_STATE_FINISHING;
		/* The peer's Finished answers a flight that went out before it. */
		if (session->flight.closed)
			kdtls_hs_flight_clear(&session->flight);
	}
	if (kdtls_secrets_install(session, &session->tx))
		return -1;
	return done ? kdtls_session_validate_address(session) : 0;
}

int kdtls_step_openssl(struct kdtls_session *session)
{
	int result = SSL_do_handshake(session->ssl);
	bool done = result == 1;

	kdtls_skip_share_end(session);
	if (!done && SSL_get_error(session->ssl, result) != SSL_ERROR_WANT_READ)
		return kdtls_explain_openssl(session);
	if (session->error.kind || kdtls_output_collect(session))
		return -1;
	if (session->hello_seen)
		session->version = SSL_version(session->ssl);
	if (session->version == DTLS_PROTOCOL_1_3 ? advance_1_3(session, done) :
						    advance_1_2(session, done))
		return -1;
	return kdtls_hs_flight_is_open(&session->flight) ? kdtls_retransmit_start(session) : 0;
}

/*
 * ICMP can be forged, so its errors are fatal only until the peer has responded. Returns 0 if
 * the handshake continues.
 */
static int handle_socket_error(struct kdtls_session *session, int errnum)
{
	if (errnum == EMSGSIZE)
		return kdtls_retransmit_smaller(session);
	if (kdtls_is_icmp_error(errnum) && session->peer_responded)
		return 0;
	return kdtls_explain_errno(session, errnum);
}

/* Asks for POLLOUT if the rest of the flight is waiting for buffer space. */
static int send_flight(struct kdtls_session *session)
{
	bool last = session->state == KDTLS_STATE_FINISHING &&
		    session->version == DTLS_PROTOCOL_1_2;
	u32 kind = last ? DTLS_HANDSHAKE_LAST_FLIGHT : DTLS_HANDSHAKE_DATAGRAM;
	size_t size = session->flight.datagram_size;
	int result = kdtls_hs_flight_send(&session->flight, session->fd, kind,
					  &session->tx.handshake);

	if (result == -EAGAIN)
		session->events |= POLLOUT;
	/*
	 * EDQUOT is the amplification limit, which rises when the peer sends again. ENOBUFS is a
	 * full device queue, which is just packet loss.
	 */
	if (!result || result == -EAGAIN || result == -EDQUOT || result == -ENOBUFS)
		return 0;
	if (handle_socket_error(session, -result))
		return -1;
	return session->flight.datagram_size < size ? send_flight(session) : 0;
}

/* Returns 1 if there may be more to receive. */
static int receive_record(struct kdtls_session *session, u8 *record)
{
	ssize_t len = kdtls_kernel_receive(session->fd, record, KDTLS_RECORD_SIZE);

	if (len == -EAGAIN)
		return 0;
	if (len < 0)
		return handle_socket_error(session, -len) ?: 1;
	if (!len)
		return kdtls_explain_alert(session, KDTLS_ALERT_CLOSE_NOTIFY);
	return kdtls_input_record(session, record, len) ?: 1;
}

static int establish(struct kdtls_session *session)
{
	int result;

	if (kdtls_hs_conninfo_collect(session) || kdtls_hs_cid_restrict_migration(session))
		return -1;
	result = kdtls_kernel_set_int(session->fd, DTLS_ESTABLISH, 1);
	if (result)
		return kdtls_explain_errno(session, -result);
	session->state = KDTLS_STATE_ESTABLISHED;
	return 1;
}

static int run_timers(struct kdtls_session *session)
{
	int64_t now = kdtls_now_ms();

	if (now >= session->deadline)
		return kdtls_explain_timeout(session);
	if (kdtls_explain_wrong_psk(session))
		return -1;
	if (now >= kdtls_retransmit_due(session) &&
	    (kdtls_retransmit_on_timeout(session) || send_flight(session)))
		return -1;
	session->timeout_ms = MAX(MIN(session->deadline, kdtls_retransmit_due(session)) - now, 0);
	return 0;
}

static int advance(struct kdtls_session *session)
{
	u8 *record __cleanup(kdtls_free) = malloc(KDTLS_RECORD_SIZE);
	int more = 1;

	if (!record)
		return kdtls_session_fail_nomem(session);
	if (session->state == KDTLS_STATE_NEW) {
		session->state = KDTLS_STATE_RUNNING;
		session->progress_at = kdtls_now_ms();
		if (!session->deadline)
			session->deadline = session->progress_at + session->config->timeout_ms;
		if (kdtls_step_openssl(session))
			return -1;
	}
	for (int count = 0; more && count < RECORDS_PER_STEP; count++) {
		session->events = 0;
		if (send_flight(session))
			return -1;
		if (session->state == KDTLS_STATE_FINISHING && !session->flight.unsent)
			return establish(session);
		session->events |= POLLIN;
		more = receive_record(session, record);
		if (more < 0)
			return -1;
	}
	if (run_timers(session))
		return -1;
	/* Work is left that no socket event may announce. */
	if (more || (session->state == KDTLS_STATE_FINISHING && !session->flight.unsent))
		session->timeout_ms = 0;
	return 0;
}

/* The peer's records stay in the socket, but an error is taken, or it would end every poll(). */
static int await_hook(struct kdtls_session *session)
{
	int64_t left = session->deadline - kdtls_now_ms();
	ssize_t len;
	u8 unused;

	if (left <= 0)
		return kdtls_explain_timeout(session);
	session->events = 0;
	session->timeout_ms = left;
	len = kdtls_kernel_peek(session->fd, &unused, sizeof(unused));
	return len < 0 && len != -EAGAIN ? handle_socket_error(session, -len) : 0;
}

/* Best effort, since alerts are never retransmitted. */
static void send_alert(struct kdtls_session *session)
{
	u8 alert[KDTLS_ALERT_LEN] = { KDTLS_ALERT_FATAL, session->alert_out };
	struct kdtls_plaintext plain = { KDTLS_ALERT, session->alert_epoch, 0, alert,
					 sizeof(alert) };

	session->error.alert = session->alert_out;
	if (plain.epoch == KDTLS_EPOCH_APPLICATION && kdtls_secrets_install(session, &session->tx))
		return;
	kdtls_hs_flight_clear(&session->flight);
	kdtls_hs_flight_add(&session->flight, &plain, DTLS_PROTOCOL_1_2);
	kdtls_hs_flight_close(&session->flight);
	kdtls_hs_flight_send(&session->flight, session->fd, DTLS_HANDSHAKE_DATAGRAM,
			     &session->tx.handshake);
}

int kdtls_session_step(struct kdtls_session *session, short *events, int *timeout_ms,
		       struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	int result;

	if (!session || !events || !timeout_ms)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a step needs a session, and room for the events and the timeout");
	*events = 0;
	*timeout_ms = 0;
	if (session->state == KDTLS_STATE_ESTABLISHED)
		return 1;
	if (session->state == KDTLS_STATE_FAILED)
		return kdtls_error_copy(err, &session->error);

	/* Two processes with the same secrets would reuse a nonce. */
	if (session->owner != getpid())
		result = kdtls_session_fail(
			session, KDTLS_ERROR_USAGE, EPERM,
			"a handshake cannot go on in the child of a fork; fork before the session is made or after it ends");
	else
		result = kdtls_hooks_run(session, advance);
	if (!result && session->call)
		result = await_hook(session);
	if (!result) {
		*events = session->events;
		*timeout_ms = session->timeout_ms;
		return 0;
	}

	if (result < 0)
		kdtls_raw_key_explain(session);
	if (result < 0 && session->alert_out >= 0)
		send_alert(session);
	if (result < 0)
		session->state = KDTLS_STATE_FAILED;
	kdtls_session_release_handshake(session);
	return result < 0 ? kdtls_error_copy(err, &session->error) : 1;
}

struct pollfd kdtls_step_pollfd(const struct kdtls_session *session)
{
	if (session->call)
		return (struct pollfd){ .fd = kdtls_hooks_fd(session), .events = POLLIN };
	return (struct pollfd){ .fd = session->fd, .events = session->events };
}

int kdtls_session_run(struct kdtls_session *session, struct kdtls_error *err)
{
	struct pollfd socket;
	int result, timeout_ms;

	while (!(result = kdtls_session_step(session, &socket.events, &timeout_ms, err))) {
		socket = kdtls_step_pollfd(session);
		if (poll(&socket, 1, timeout_ms) < 0 && errno != EINTR)
			return kdtls_error_errno(err, "cannot wait for the peer");
	}
	return result < 0 ? -1 : 0;
}
