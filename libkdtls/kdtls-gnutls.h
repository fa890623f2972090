/* SPDX-License-Identifier: MIT */
/*
 * Continues a finished DTLS 1.2 session of GnuTLS as a kernel socket: see kdtls_offload_gnutls(3).
 * Only that function, at the end, is for programs to call.
 */
#ifndef KDTLS_GNUTLS_H
#define KDTLS_GNUTLS_H

#include <errno.h>
#include <string.h>

#include <gnutls/dtls.h>
#include <gnutls/gnutls.h>

#include <kdtls-glue.h>

static inline ssize_t kdtls_gnutls_pull(gnutls_transport_ptr_t transport, void *data, size_t size)
{
	(void)transport;
	return kdtls_glue_pull(data, size);
}

static inline int kdtls_gnutls_pull_timeout(gnutls_transport_ptr_t transport, unsigned int ms)
{
	(void)transport;
	(void)ms;
	return 1;
}

static inline ssize_t kdtls_gnutls_push(gnutls_transport_ptr_t transport, const giovec_t *parts,
					int count)
{
	ssize_t total = 0;

	(void)transport;
	for (; count; count--, parts++) {
		if (kdtls_glue_push(parts->iov_base, parts->iov_len) < 0)
			return -1;
		total += (ssize_t)parts->iov_len;
	}
	return total;
}

static inline int kdtls_gnutls_errno(gnutls_transport_ptr_t transport)
{
	(void)transport;
	return errno;
}

static inline void kdtls_gnutls_detach(void *opaque)
{
	gnutls_session_t session = (gnutls_session_t)opaque;

	gnutls_transport_set_vec_push_function(session, kdtls_gnutls_push);
	gnutls_transport_set_pull_function(session, kdtls_gnutls_pull);
	gnutls_transport_set_pull_timeout_function(session, kdtls_gnutls_pull_timeout);
	gnutls_transport_set_errno_function(session, kdtls_gnutls_errno);
}

static inline ssize_t kdtls_gnutls_read(void *opaque, void *data, size_t size)
{
	gnutls_session_t session = (gnutls_session_t)opaque;
	ssize_t len = gnutls_record_recv(session, data, size);

	if (!len)
		return KDTLS_GLUE_ALERT(GNUTLS_A_CLOSE_NOTIFY);
	if (len == GNUTLS_E_FATAL_ALERT_RECEIVED)
		return KDTLS_GLUE_ALERT((int)gnutls_alert_get(session));
	if (len == GNUTLS_E_INVALID_SESSION)
		return KDTLS_GLUE_ALERT(GNUTLS_A_INTERNAL_ERROR);
	return len < 0 ? 0 : len;
}

static inline int kdtls_gnutls_state(void *session, int receiving, struct kdtls_glue_state *state)
{
	gnutls_datum_t iv, key;

	if (gnutls_record_get_state((gnutls_session_t)session, receiving != 0, NULL, &iv, &key,
				    state->number))
		return -1;
	state->key = key.data;
	state->key_len = key.size;
	state->iv = iv.data;
	state->iv_len = iv.size;
	return 0;
}

static inline unsigned int kdtls_gnutls_discarded(void *session)
{
	return gnutls_record_get_discarded((gnutls_session_t)session);
}

static inline unsigned int kdtls_gnutls_timeout_ms(void *session)
{
	return gnutls_dtls_get_timeout((gnutls_session_t)session);
}

static inline int kdtls_gnutls_cipher(gnutls_cipher_algorithm_t cipher)
{
	/* In the order of enum dtls_cipher */
	static const gnutls_cipher_algorithm_t known[] = {
		GNUTLS_CIPHER_AES_128_GCM,	 GNUTLS_CIPHER_AES_256_GCM,
		GNUTLS_CIPHER_CHACHA20_POLY1305, GNUTLS_CIPHER_AES_128_CCM,
		GNUTLS_CIPHER_AES_256_CCM,	 GNUTLS_CIPHER_AES_128_CCM_8,
		GNUTLS_CIPHER_AES_256_CCM_8,
	};
	int id = (int)(sizeof(known) / sizeof(known[0]));

	while (id && known[id - 1] != cipher)
		id--;
	return id;
}

static inline int kdtls_gnutls_suite(gnutls_session_t session)
{
	const char *name = gnutls_cipher_suite_get_name(gnutls_kx_get(session),
							gnutls_cipher_get(session),
							gnutls_mac_get(session));
	unsigned char id[2];
	const char *each;
	size_t i;

	for (i = 0; name && (each = gnutls_cipher_suite_info(i, id, NULL, NULL, NULL, NULL)); i++) {
		/* Only this one has the prefix. */
		if (!strcmp(each + strlen("TLS_"), name))
			return id[0] << 8 | id[1];
	}
	return 0;
}

/* GnuTLS has no call for the role, but only a server may ask for the name that was requested. */
static inline int kdtls_gnutls_is_server(gnutls_session_t session)
{
	unsigned int type;
	size_t size = 0;
	char name;

	return gnutls_server_name_get(session, &name, &size, &type, 0) != GNUTLS_E_INVALID_REQUEST;
}

/* gnutls_record_get_max_size() has this end's limit. The peer's shows in how data is split. */
static inline size_t kdtls_gnutls_record_limit(gnutls_session_t session)
{
	gnutls_range_st whole = { DTLS_MAX_RECORD, DTLS_MAX_RECORD }, first = whole, rest;
	unsigned int mtu = gnutls_dtls_get_mtu(session), room;

	gnutls_dtls_set_mtu(session, DTLS_MAX_RECORD);
	room = gnutls_dtls_get_data_mtu(session);
	gnutls_range_split(session, &whole, &first, &rest);
	gnutls_dtls_set_mtu(session, mtu);
	return first.high < room ? first.high : DTLS_MAX_RECORD;
}

/* The end of a handshake sets both to -1. */
static inline int kdtls_gnutls_is_in_handshake(gnutls_session_t session)
{
	return (int)gnutls_handshake_get_last_in(session) >= 0 ||
	       (int)gnutls_handshake_get_last_out(session) >= 0;
}

/* DTLS refuses a record that is too long, and changes nothing. But it checks the session first. */
static inline int kdtls_gnutls_is_closed(gnutls_session_t session)
{
	static char too_long[DTLS_MAX_RECORD + 1];

	return gnutls_record_send(session, too_long, sizeof(too_long)) == GNUTLS_E_INVALID_SESSION;
}

static inline int kdtls_gnutls_describe(gnutls_session_t session, struct kdtls_glue *glue)
{
	gnutls_protocol_t version = gnutls_protocol_get_version(session);
	char *description = gnutls_session_get_desc(session);

	/* There is none before the first handshake has ended. */
	if (!description)
		return KDTLS_GLUE_HANDSHAKE;
	gnutls_free(description);
	if (kdtls_gnutls_is_in_handshake(session))
		return KDTLS_GLUE_HANDSHAKE;
	if (version == GNUTLS_DTLS1_2 && kdtls_gnutls_is_closed(session))
		return KDTLS_GLUE_CLOSED;

	glue->version = version == GNUTLS_DTLS1_2 ? DTLS_PROTOCOL_1_2 : 0;
	glue->version_name = gnutls_protocol_get_name(version);
	glue->cipher = kdtls_gnutls_cipher(gnutls_cipher_get(session));
	glue->cipher_name = gnutls_cipher_get_name(gnutls_cipher_get(session));
	glue->suite = kdtls_gnutls_suite(session);
	glue->is_server = kdtls_gnutls_is_server(session);
	glue->is_resumed = gnutls_session_is_resumed(session);
	glue->record_limit = kdtls_gnutls_record_limit(session);
	return gnutls_record_check_corked(session) ? KDTLS_GLUE_CORKED : KDTLS_GLUE_NONE;
}

/*
 * Returns an established socket for the session that runs on @udp_fd. After a failure, -1, the
 * session goes on as before. After a success, only free the session and close @udp_fd.
 */
static inline int kdtls_offload_gnutls(gnutls_session_t session, int udp_fd,
				       struct kdtls_error *err)
{
	static const unsigned char last[8] = { 0, 1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };
	struct kdtls_glue_gnutls glue;
	int fd;

	memset(&glue, 0, sizeof(glue));
	glue.common.session = session;
	glue.common.udp_fd = udp_fd;
	glue.common.read = kdtls_gnutls_read;
	glue.common.obstacle = kdtls_gnutls_describe(session, &glue.common);
	glue.state = kdtls_gnutls_state;
	glue.detach = kdtls_gnutls_detach;
	glue.discarded = kdtls_gnutls_discarded;
	glue.timeout_ms = kdtls_gnutls_timeout_ms;

	fd = kdtls_glue_offload_gnutls(&glue, err);
	/* With its numbers used up, it sends nothing more on any transport, not even an alert. */
	if (fd >= 0)
		gnutls_record_set_state(session, 0, last);
	return fd;
}

#endif /* KDTLS_GNUTLS_H */
