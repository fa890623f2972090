// SPDX-License-Identifier: MIT
/* A client's tickets. kdtls_session_ticket(3) describes the format. */
#include <poll.h>
#include <sys/param.h>
#include <time.h>

#include "handshake/fail.h"
#include "handshake/hello_id.h"
#include "handshake/input.h"
#include "handshake/keys.h"
#include "handshake/session.h"
#include "handshake/ssl_ctx.h"
#include "handshake/ticket_keys.h"
#include "handshake/verify.h"
#include "util/clock.h"

#define MAGIC "KDTLSTKT"
/* Format 1 is the same without the intermediate certificates. */
#define FORMAT 2
#define SLEEP_MS 20

/* What precedes the DER of the SSL_SESSION and of the server's intermediate certificates. */
struct ticket_header {
	char magic[sizeof(MAGIC) - 1];
	u8 format;
	u8 policy_digest[KDTLS_DIGEST_LEN];
};

static int fail_ticket(struct kdtls_error *err)
{
	return kdtls_error_set(
		err, KDTLS_ERROR_USAGE, EBADMSG,
		"the ticket is damaged, or is no ticket of libkdtls; connect without it");
}

/* The roots or the CRLs may have changed since, so the server's chain is checked again. */
static int offer_session(struct kdtls_session *session, const u8 *der, const u8 *end,
			 struct kdtls_error *err)
{
	SSL_SESSION *saved = d2i_SSL_SESSION(NULL, &der, end - der);
	struct stack_st_X509 *issuers = sk_X509_new_null();
	int failed = 0;

	if (!issuers)
		failed = kdtls_error_nomem(err);
	else if (!saved || !kdtls_certs_read(issuers, der, end))
		failed = fail_ticket(err);
	else if (time(NULL) < kdtls_resumption_expiry(saved) &&
		 kdtls_config_offers(session->config, SSL_SESSION_get0_cipher(saved)) &&
		 kdtls_verify_saved_session(session, saved, issuers))
		failed = SSL_set_session(session->ssl, saved) ? 0 : kdtls_error_nomem(err);
	kdtls_certs_free(issuers);
	SSL_SESSION_free(saved);
	return failed;
}

int kdtls_session_resume(struct kdtls_session *session, const void *ticket, size_t ticket_len,
			 struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	const struct ticket_header *header = ticket;

	if (!session || kdtls_session_is_server(session) || session->state != KDTLS_STATE_NEW)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "only a client can offer a ticket, before its first step");
	if (session->hello_id_len)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL, KDTLS_ID_OR_TICKET);
	if (!ticket || ticket_len < sizeof(*header) || ticket_len > INT_MAX ||
	    memcmp(header->magic, MAGIC, sizeof(header->magic)))
		return fail_ticket(err);
	session->ticket_given = true;
	/* A ticket only saves time, so one that does not apply is no error. */
	if (!header->format || header->format > FORMAT ||
	    memcmp(header->policy_digest, session->policy_digest, KDTLS_DIGEST_LEN))
		return 0;
	return offer_session(session, (const u8 *)(header + 1), (const u8 *)ticket + ticket_len,
			     err);
}

static int fail_no_ticket(struct kdtls_error *err)
{
	return kdtls_error_set(
		err, KDTLS_ERROR_PROTOCOL, ENODATA,
		"the server gave no ticket, so the next handshake will be a full one");
}

/*
 * A pending ICMP error is left for the application to read. Until it does, poll() returns at
 * once, so sleep between polls.
 */
static int wait_on(struct pollfd *socket, int timeout_ms)
{
	if (!(socket->revents & POLLERR))
		return poll(socket, 1, timeout_ms);
	if (timeout_ms < 0 || timeout_ms > SLEEP_MS)
		timeout_ms = SLEEP_MS;
	return poll(NULL, 0, timeout_ms) ?: poll(socket, 1, 0);
}

/* Returns the length of a NewSessionTicket body, or -1. */
static int wait_for_body(int fd, int timeout_ms, u8 *body, socklen_t size, struct kdtls_error *err)
{
	struct pollfd socket = { .fd = fd, .events = POLLIN | POLLMSG | POLLRDHUP };
	int64_t deadline = kdtls_now_ms() + timeout_ms;

	for (;;) {
		int left = timeout_ms < 0 ? -1 : MAX(deadline - kdtls_now_ms(), 0);
		socklen_t len = size;
		int result = kdtls_kernel_get(fd, DTLS_TICKET, body, &len);

		if (!result)
			return len;
		if (result == -ERANGE || socket.revents & (POLLRDHUP | POLLHUP))
			return fail_no_ticket(err);
		if (result != -EAGAIN)
			return kdtls_error_errno(err, "cannot read the ticket from the socket");
		if (!left)
			return kdtls_error_set(err, KDTLS_ERROR_AGAIN, EAGAIN,
					       "the server has sent no ticket yet");
		if (wait_on(&socket, left) < 0)
			return kdtls_error_set(err,
					       errno == EINTR ? KDTLS_ERROR_AGAIN :
								KDTLS_ERROR_SYSTEM,
					       errno, "cannot wait for the ticket: %m");
		/* POLLIN wakes us as a packet arrives, but unread data would keep reporting it. */
		socket.events &= ~(socket.revents & POLLIN);
	}
}

/* The kernel has reassembled and acknowledged the message; OpenSSL turns it into a session. */
static int fetch_ticket_1_3(struct kdtls_session *session, int timeout_ms, struct kdtls_error *err)
{
	u8 *body __cleanup(kdtls_free) = malloc(DTLS_MAX_RECORD), unused;
	int len = body ? wait_for_body(session->fd, timeout_ms, body, DTLS_MAX_RECORD, err) :
			 kdtls_error_nomem(err);
	struct kdtls_fragment fragment = {
		.type = KDTLS_NEW_SESSION_TICKET,
		.message_seq = session->rx.next_message,
		.message_len = len,
		.len = len,
		.body = body,
	};
	int result;

	if (len < 0)
		return -1;
	if (!kdtls_secrets_derive_ssl_rx_keys(session))
		return kdtls_error_nomem(err);
	do {
		if (!kdtls_input_write_fragment(session, &fragment, KDTLS_EPOCH_APPLICATION,
						DTLS_PROTOCOL_1_2))
			return kdtls_error_nomem(err);
		result = SSL_read(session->ssl, &unused, sizeof(unused));
	} while (fragment.len);

	if (SSL_get_error(session->ssl, result) != SSL_ERROR_WANT_READ ||
	    session->rx.next_message == fragment.message_seq)
		return kdtls_error_set(err, KDTLS_ERROR_PROTOCOL, ENODATA,
				       "the server's ticket is faulty (%s); connect without one",
				       kdtls_openssl_reason());
	return 0;
}

/* Returns the length of what follows the header, or 0. Unless @der is NULL, writes it too. */
static int write_body(const struct kdtls_session *session, u8 **der)
{
	int len = i2d_SSL_SESSION(SSL_get_session(session->ssl), der);

	/* The SSL_SESSION has the leaf, and the trust anchor must be looked up again. */
	for (int i = 1; len > 0 && i < sk_X509_num(session->chain) - 1; i++) {
		int more = i2d_X509(sk_X509_value(session->chain, i), der);

		len = more > 0 ? len + more : 0;
	}
	return len;
}

static int serialize(struct kdtls_session *session, struct kdtls_error *err)
{
	int len = write_body(session, NULL);
	struct ticket_header *header;
	u8 *der;

	if (!SSL_SESSION_is_resumable(SSL_get_session(session->ssl)) || len <= 0)
		return fail_no_ticket(err);
	header = OPENSSL_malloc(sizeof(*header) + len);
	if (!header)
		return kdtls_error_nomem(err);
	memcpy(header->magic, MAGIC, sizeof(header->magic));
	header->format = FORMAT;
	memcpy(header->policy_digest, session->policy_digest, sizeof(header->policy_digest));
	der = (u8 *)(header + 1);
	write_body(session, &der);
	session->ticket = (struct kdtls_blob){ (u8 *)header, sizeof(*header) + len };
	return 0;
}

static int make_ticket(struct kdtls_session *session, int timeout_ms, struct kdtls_error *err)
{
	/* Such a ticket would replace the key, but be bound to neither it nor its identity. */
	if (kdtls_session_fact(session, KDTLS_FACT_PSK_IDENTITY))
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, ENODATA,
				       "a connection made with a pre-shared key has no ticket");
	if (session->config->verify_hook)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, ENODATA,
			"a connection made with a verify hook has no ticket, as resuming would skip the hook");
	if (session->version == DTLS_PROTOCOL_1_3 && fetch_ticket_1_3(session, timeout_ms, err))
		return -1;
	kdtls_traffic_keys_clear(&session->ssl_rx_keys);
	explicit_bzero(session->ssl_rx_secret, sizeof(session->ssl_rx_secret));
	kdtls_resumption_keep_expiry(session);
	return serialize(session, err);
}

const void *kdtls_session_ticket(struct kdtls_session *session, int timeout_ms, size_t *len,
				 struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();

	if (kdtls_session_check_established(session, err))
		return NULL;
	if (kdtls_session_is_server(session) || !len) {
		kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				"only a client has a ticket, and it needs room for the length");
		return NULL;
	}
	if (!session->ticket.data && make_ticket(session, timeout_ms, err))
		return NULL;
	*len = session->ticket.len;
	return session->ticket.data;
}
