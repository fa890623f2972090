// SPDX-License-Identifier: MIT
/* Creating and freeing a session. */
#include <limits.h>
#include <unistd.h>

#include "handshake/conninfo.h"
#include "handshake/hooks.h"
#include "handshake/input.h"
#include "handshake/raw_key.h"
#include "handshake/retransmit.h"
#include "handshake/session.h"
#include "handshake/ssl_ctx.h"
#include "handshake/verify.h"

/* OpenSSL need not fragment, as the flight does that. */
#define OPENSSL_MTU 65535

/* OpenSSL's own timer follows the wall clock and gives up after 12 tries, so it is not used. */
static unsigned int never_expire(SSL *ssl, unsigned int previous_us)
{
	return UINT_MAX;
}

static int make_ssl(struct kdtls_session *session, struct kdtls_error *err)
{
	BIO *in = BIO_new(BIO_s_mem()), *out = BIO_new(BIO_s_mem());
	SSL *ssl = SSL_new(session->config->ctx);

	session->ssl = ssl;
	if (!ssl || !in || !out || !SSL_set_app_data(ssl, session)) {
		BIO_free(in);
		BIO_free(out);
		return kdtls_error_nomem(err);
	}
	SSL_set_bio(ssl, in, out);
	SSL_set_mtu(ssl, OPENSSL_MTU);
	DTLS_set_timer_cb(ssl, never_expire);
	(kdtls_session_is_server(session) ? SSL_set_accept_state : SSL_set_connect_state)(ssl);
	/* That call returns nothing, but without memory it leaves an SSL that crashes when used. */
	if (!SSL_in_before(ssl))
		return kdtls_error_nomem(err);
	if (!kdtls_session_is_server(session))
		return 0;
	if (!session->config->skip_cookie)
		SSL_set_options(ssl, SSL_OP_COOKIE_EXCHANGE);
	if (!session->config->tickets)
		SSL_set_options(ssl, SSL_OP_NO_TICKET);
	return 0;
}

static int prepare_socket(struct kdtls_session *session, struct kdtls_error *err)
{
	int retransmit_ms = session->config->retransmit_ms, fd = session->fd;
	struct dtls_info info;

	if (kdtls_kernel_get_info(fd, &info, err) ||
	    kdtls_config_probe_ciphers(session->config, fd, err))
		return -1;
	kdtls_config_limit_versions(session->config, session->ssl);
	if (info.state == DTLS_STATE_UNCONNECTED || info.state == DTLS_STATE_LISTENING)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, ENOTCONN,
				       "the socket has no peer; call connect() or accept() first");
	if (info.state != DTLS_STATE_HANDSHAKE || info.version)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EISCONN,
				       "the socket has had its handshake; use a new one");

	session->flight.datagram_size = kdtls_path_datagram_size(session);
	if (retransmit_ms && kdtls_kernel_set_int(fd, DTLS_RETRANSMIT_MS, retransmit_ms))
		return kdtls_error_errno(err, "cannot set the socket's retransmission timer");
	return 0;
}

/* Takes over the reference to @config, which is NULL if getting that has failed. */
static struct kdtls_session *alloc(struct kdtls_config *config, enum dtls_role role,
				   const char *peer_name, struct kdtls_error *err)
{
	struct kdtls_session *session;

	if (!config)
		return NULL;
	session = calloc(1, sizeof(*session));
	if (!session) {
		kdtls_config_free(config);
		kdtls_error_nomem(err);
		return NULL;
	}
	session->fd = -1;
	session->role = role;
	session->owner = getpid();
	session->peer_name_given = peer_name;
	session->alert_out = -1;
	session->config = config;
	if (make_ssl(session, err) || kdtls_raw_key_init_session(session, err) ||
	    kdtls_verify_init_session(session, peer_name ?: session->config->peer_name, err)) {
		kdtls_session_free(session);
		return NULL;
	}
	session->flight.datagram_size = session->config->datagram_size ?: KDTLS_DEFAULT_DATAGRAM;
	session->path_is_narrow = session->flight.datagram_size < KDTLS_DEFAULT_DATAGRAM;
	return session;
}

struct kdtls_session *kdtls_session_alloc(struct kdtls_config *config, enum dtls_role role,
					  const char *peer_name, struct kdtls_error *err)
{
	return alloc(kdtls_config_acquire(config, role, err), role, peer_name, err);
}

struct kdtls_session *kdtls_session_alloc_verifier(struct kdtls_config *config, enum dtls_role role,
						   const char *peer_name, struct kdtls_error *err)
{
	return alloc(kdtls_config_acquire_trust(config, role, err), role, peer_name, err);
}

struct kdtls_session *kdtls_session_new(struct kdtls_config *config, int fd, enum dtls_role role,
					const char *peer_name, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_session *session = kdtls_session_alloc(config, role, peer_name, err);

	if (!session)
		return NULL;
	session->fd = fd;
	if (!prepare_socket(session, err))
		return session;
	kdtls_session_free(session);
	return NULL;
}

static void wipe_direction(struct kdtls_direction *direction)
{
	u16 next_message = direction->next_message;

	kdtls_traffic_keys_clear(&direction->handshake);
	explicit_bzero(direction, sizeof(*direction));
	direction->next_message = next_message;
}

void kdtls_session_release_handshake(struct kdtls_session *session)
{
	bool established = session->state == KDTLS_STATE_ESTABLISHED;

	kdtls_hooks_release(session);
	kdtls_hs_flight_clear(&session->flight);
	kdtls_input_drop_buffered(session);
	OPENSSL_clear_free(session->last_psk, sizeof(*session->last_psk));
	session->last_psk = NULL;
	wipe_direction(&session->tx);
	wipe_direction(&session->rx);
	kdtls_traffic_keys_clear(&session->ssl_rx_keys);
	if (!established) {
		explicit_bzero(session->ssl_rx_secret, sizeof(session->ssl_rx_secret));
		SSL_free(session->ssl);
		session->ssl = NULL;
	}
}

void kdtls_session_free(struct kdtls_session *session)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	int errnum = errno;

	if (!session)
		return;
	/* OpenSSL drops a session from its cache unless the connection was shut down. */
	if (session->state == KDTLS_STATE_ESTABLISHED)
		SSL_set_shutdown(session->ssl, SSL_SENT_SHUTDOWN | SSL_RECEIVED_SHUTDOWN);
	session->state = KDTLS_STATE_FAILED;
	kdtls_session_release_handshake(session);
	kdtls_hs_conninfo_free(session);
	explicit_bzero(&session->looked_up_psk, sizeof(session->looked_up_psk));
	kdtls_certs_free(session->chain);
	OPENSSL_clear_free(session->ticket.data, session->ticket.len);
	kdtls_config_free(session->config);
	free(session);
	errno = errnum;
}
