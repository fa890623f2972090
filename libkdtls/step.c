// SPDX-License-Identifier: MIT
/* The course of a handshake, and its timers. */
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "session.h"

#define DEFAULT_RETRANSMIT_MS 400
/* The deadline already bounds the traffic. Longer gaps would leave too few tries within it. */
#define MAX_BACKOFF 4
/* So that a peer that floods cannot keep the caller's other work waiting. */
#define RECORDS_A_STEP 64

static int first_interval(const struct kdtls_session *session)
{
	return session->config->retransmit_ms ?: DEFAULT_RETRANSMIT_MS;
}

static void start_flight(struct kdtls_session *session)
{
	/* Whoever forges a hello must get one cookie for it, and no more. */
	bool only_on_request = session->has_cookie && !session->validated;

	session->answered = session->rx.next_message;
	session->sent_at = kdtls_now();
	session->interval_ms = only_on_request ? 0 : first_interval(session);
}

static void repeat_flight(struct kdtls_session *session)
{
	kdtls_flight_repeat(&session->flight);
	session->sent_at = kdtls_now();
}

void kdtls_step_peer_repeated(struct kdtls_session *session)
{
	session->repeated_at = kdtls_now();
	/* Once for all the records of the peer's flight, and not if the two crossed. */
	if (session->repeated_at - session->sent_at >= first_interval(session) / 4 &&
	    !kdtls_flight_acknowledged(&session->flight))
		repeat_flight(session);
}

static int add_final_ack(struct kdtls_session *session)
{
	u8 ack[KDTLS_ACK_LEN(KDTLS_ACK_CAPACITY)];
	struct kdtls_plain plain = {
		.type = KDTLS_ACK,
		.epoch = KDTLS_EPOCH_APPLICATION,
		.content = ack,
		.len = kdtls_ack_write(ack, &session->received, session->received.count),
	};

	if (!kdtls_flight_add(&session->flight, &plain, DTLS_PROTOCOL_1_2))
		return kdtls_session_fail_memory(session);
	return 0;
}

static int install_both(struct kdtls_session *session)
{
	if (kdtls_keys_install(session, &session->tx))
		return -1;
	return kdtls_keys_install(session, &session->rx);
}

static int advance_1_3(struct kdtls_session *session, bool done)
{
	if (session->tx.handshake.cipher)
		session->alert_epoch = KDTLS_EPOCH_HANDSHAKE;
	if (!session->finished_written)
		return 0;
	session->alert_epoch = KDTLS_EPOCH_APPLICATION;
	if (!kdtls_is_server(session)) {
		session->state = KDTLS_STATE_CONFIRMING;
		return install_both(session);
	}
	if (!done)
		return 0;
	session->state = KDTLS_STATE_FINISHING;
	if (install_both(session) || kdtls_keys_install_epoch_2(session))
		return -1;
	return add_final_ack(session);
}

static int advance_1_2(struct kdtls_session *session, bool done)
{
	OSSL_HANDSHAKE_STATE state = SSL_get_state(session->ssl);

	if ((state == TLS_ST_SR_CHANGE || state == TLS_ST_CR_CHANGE) &&
	    kdtls_keys_install(session, &session->rx))
		return -1;
	if (!session->finished_written)
		return 0;
	session->alert_epoch = KDTLS_EPOCH_1_2;
	if (done) {
		session->state = KDTLS_STATE_FINISHING;
		/* The peer's Finished answers a flight that went out before it. */
		if (session->flight.closed)
			kdtls_flight_clear(&session->flight);
	}
	if (kdtls_keys_install(session, &session->tx))
		return -1;
	return done ? kdtls_session_validate(session) : 0;
}

int kdtls_step_openssl(struct kdtls_session *session)
{
	int result = SSL_do_handshake(session->ssl);
	bool done = result == 1;

	if (!done && SSL_get_error(session->ssl, result) != SSL_ERROR_WANT_READ)
		return kdtls_explain_openssl(session);
	if (session->error.kind || kdtls_output_collect(session))
		return -1;
	if (session->hello_seen)
		session->version = SSL_version(session->ssl);
	if (session->version == DTLS_PROTOCOL_1_3 ? advance_1_3(session, done) :
						    advance_1_2(session, done))
		return -1;
	if (kdtls_flight_close(&session->flight))
		start_flight(session);
	return 0;
}

/*
 * ICMP can be forged, so it counts only while it is all that is known of the peer.
 * Returns 0 if the handshake goes on.
 */
static int judge_socket_error(struct kdtls_session *session, int errnum)
{
	if (errnum == EMSGSIZE || (kdtls_is_icmp_error(errnum) && session->heard))
		return 0;
	return kdtls_explain_errno(session, errnum);
}

/* Adds POLLOUT to *@events if that is what the rest of the flight waits for. */
static int send_flight(struct kdtls_session *session, short *events)
{
	bool last = session->state == KDTLS_STATE_FINISHING &&
		    session->version == DTLS_PROTOCOL_1_2;
	u32 kind = last ? DTLS_HANDSHAKE_LAST_FLIGHT : DTLS_HANDSHAKE_DATAGRAM;
	int result = kdtls_flight_send(&session->flight, session->fd, kind, &session->tx.handshake);

	if (result == -EAGAIN)
		*events |= POLLOUT;
	/* More is allowed once the peer sends again, and a full device queue is a loss. */
	if (!result || result == -EAGAIN || result == -EDQUOT || result == -ENOBUFS)
		return 0;
	return judge_socket_error(session, -result);
}

/* Returns 1 if there may be more to receive. */
static int receive_record(struct kdtls_session *session)
{
	u8 record[KDTLS_RECORD_SIZE];
	ssize_t len = kdtls_kernel_receive(session->fd, record, sizeof(record));

	if (len == -EAGAIN)
		return 0;
	if (len < 0)
		return judge_socket_error(session, -len) ?: 1;
	if (!len)
		return kdtls_explain_alert(session, KDTLS_ALERT_CLOSE_NOTIFY);
	return kdtls_input_record(session, record, len) ?: 1;
}

static int establish(struct kdtls_session *session)
{
	int result;

	if (kdtls_facts_gather(session) || kdtls_cids_guard_moves(session))
		return -1;
	result = kdtls_kernel_set_int(session->fd, DTLS_ESTABLISH, 1);
	if (result)
		return kdtls_explain_errno(session, -result);
	session->state = KDTLS_STATE_ESTABLISHED;
	kdtls_session_settle(session);
	return 1;
}

static int run_timers(struct kdtls_session *session, short *events, int *timeout_ms)
{
	int64_t now = kdtls_now(), next = session->deadline;

	if (now >= session->deadline)
		return kdtls_explain_timeout(session);
	if (session->interval_ms && now >= session->sent_at + session->interval_ms) {
		session->interval_ms = MIN(2 * session->interval_ms,
					   MAX_BACKOFF * first_interval(session));
		repeat_flight(session);
		if (send_flight(session, events))
			return -1;
	}
	if (session->interval_ms)
		next = MIN(next, session->sent_at + session->interval_ms);
	*timeout_ms = next - now;
	return 0;
}

static int advance(struct kdtls_session *session, short *events, int *timeout_ms)
{
	int more = 1;

	if (session->state == KDTLS_STATE_NEW) {
		session->state = KDTLS_STATE_RUNNING;
		session->progress_at = kdtls_now();
		if (!session->deadline)
			session->deadline = session->progress_at + session->config->timeout_ms;
		if (kdtls_step_openssl(session))
			return -1;
	}
	for (int count = 0; more && count < RECORDS_A_STEP; count++) {
		*events = 0;
		if (send_flight(session, events))
			return -1;
		if (session->state == KDTLS_STATE_FINISHING && !session->flight.unsent)
			return establish(session);
		*events |= POLLIN;
		more = receive_record(session);
		if (more < 0)
			return -1;
	}
	if (run_timers(session, events, timeout_ms))
		return -1;
	/* No event need follow for the work that is left. */
	if (more || (session->state == KDTLS_STATE_FINISHING && !session->flight.unsent))
		*timeout_ms = 0;
	return 0;
}

/* One try, as alerts are never repeated. */
static void send_alert(struct kdtls_session *session)
{
	u8 alert[KDTLS_ALERT_LEN] = { KDTLS_ALERT_FATAL, session->alert_out };
	struct kdtls_plain plain = { KDTLS_ALERT, session->alert_epoch, 0, alert, sizeof(alert) };

	session->error.alert = session->alert_out;
	if (plain.epoch == KDTLS_EPOCH_APPLICATION && kdtls_keys_install(session, &session->tx))
		return;
	kdtls_flight_clear(&session->flight);
	kdtls_flight_add(&session->flight, &plain, DTLS_PROTOCOL_1_2);
	kdtls_flight_close(&session->flight);
	kdtls_flight_send(&session->flight, session->fd, DTLS_HANDSHAKE_DATAGRAM,
			  &session->tx.handshake);
}

int kdtls_session_step(struct kdtls_session *session, short *events, int *timeout_ms,
		       struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	int result;

	if (!session || !events || !timeout_ms)
		return kdtls_fail(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a step needs a session, and room for the events and the timeout");
	*events = 0;
	*timeout_ms = 0;
	if (session->state == KDTLS_STATE_ESTABLISHED)
		return 1;
	if (session->state == KDTLS_STATE_FAILED)
		return kdtls_fail_as(err, &session->error);

	/* Two processes with the same secrets would seal different records under one nonce. */
	if (session->owner != getpid())
		result = kdtls_session_fail(session, KDTLS_ERROR_USAGE, EPERM, "%s; %s",
					    "a handshake cannot go on in the child of a fork",
					    "fork before the session is made or after it ends");
	else
		result = advance(session, events, timeout_ms);
	if (result >= 0)
		return result;

	if (session->alert_out >= 0)
		send_alert(session);
	session->state = KDTLS_STATE_FAILED;
	kdtls_session_settle(session);
	return kdtls_fail_as(err, &session->error);
}

int kdtls_session_run(struct kdtls_session *session, struct kdtls_error *err)
{
	struct pollfd socket;
	int result, timeout_ms;

	while (!(result = kdtls_session_step(session, &socket.events, &timeout_ms, err))) {
		socket.fd = session->fd;
		if (poll(&socket, 1, timeout_ms) < 0 && errno != EINTR)
			return kdtls_fail_errno(err, "wait for the peer");
	}
	return result < 0 ? -1 : 0;
}
