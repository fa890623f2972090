/* SPDX-License-Identifier: MIT */
/*
 * Continues a finished DTLS 1.2 session of OpenSSL as a kernel socket: see
 * kdtls_offload_openssl(3). Only that function, at the end, is for programs to call.
 */
#ifndef KDTLS_OPENSSL_H
#define KDTLS_OPENSSL_H

#include <errno.h>
#include <string.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

#if !defined(OPENSSL_VERSION_MAJOR) || OPENSSL_VERSION_MAJOR < 3
#error "kdtls-openssl.h needs OpenSSL 3.0 or later"
#endif

#include <kdtls-glue.h>

static inline int kdtls_openssl_cipher(const struct ssl_cipher_st *suite)
{
	int short_tag = !!strstr(SSL_CIPHER_get_name(suite), "CCM8");

	switch (SSL_CIPHER_get_cipher_nid(suite)) {
	case NID_aes_128_gcm:
		return DTLS_CIPHER_AES_128_GCM;
	case NID_aes_256_gcm:
		return DTLS_CIPHER_AES_256_GCM;
	case NID_chacha20_poly1305:
		return DTLS_CIPHER_CHACHA20_POLY1305;
	case NID_aes_128_ccm:
		return short_tag ? DTLS_CIPHER_AES_128_CCM_8 : DTLS_CIPHER_AES_128_CCM;
	case NID_aes_256_ccm:
		return short_tag ? DTLS_CIPHER_AES_256_CCM_8 : DTLS_CIPHER_AES_256_CCM;
	default:
		return 0;
	}
}

static inline int kdtls_openssl_bio_read(BIO *bio, char *data, int size)
{
	ssize_t len = kdtls_glue_pull(data, (size_t)size);

	BIO_clear_retry_flags(bio);
	if (len < 0)
		BIO_set_retry_read(bio);
	return (int)len;
}

static inline int kdtls_openssl_bio_write(BIO *bio, const char *data, int len)
{
	(void)bio;
	return (int)kdtls_glue_push(data, (size_t)len);
}

static inline long kdtls_openssl_bio_ctrl(BIO *bio, int command, long number, void *pointer)
{
	(void)bio;
	(void)number;
	(void)pointer;
	return command == BIO_CTRL_FLUSH;
}

static inline ssize_t kdtls_openssl_result(SSL *ssl, int len)
{
	int alert;

	if (len > 0)
		return len;
	/* A fatal error puts it back in that state. */
	if (SSL_in_init(ssl)) {
		alert = ERR_GET_REASON(ERR_peek_last_error()) - SSL_AD_REASON_OFFSET;
		return KDTLS_GLUE_ALERT(alert > 0 && alert < 256 ? alert : SSL_AD_INTERNAL_ERROR);
	}
	return SSL_get_shutdown(ssl) ? KDTLS_GLUE_ALERT(SSL_AD_CLOSE_NOTIFY) : 0;
}

/* This is called only once the kernel has the session, which must then read on whatever comes. */
static inline ssize_t kdtls_openssl_read(void *session, void *data, size_t size)
{
	SSL *ssl = (SSL *)session;

	SSL_set_options(ssl, SSL_OP_NO_RENEGOTIATION);
	SSL_set_shutdown(ssl, 0);
	return kdtls_openssl_result(ssl, SSL_read(ssl, data, (int)size));
}

static inline ssize_t kdtls_openssl_peek(void *session)
{
	char byte;

	return kdtls_openssl_result((SSL *)session, SSL_peek((SSL *)session, &byte, 1));
}

static inline void kdtls_openssl_write(void *session)
{
	SSL_write((SSL *)session, "", 1);
}

/* Any other BIO may hold or change bytes, which the kernel would not know of. */
static inline int kdtls_openssl_socket(BIO *bio)
{
	int type = bio ? BIO_method_type(bio) : BIO_TYPE_NONE;

	return type == BIO_TYPE_DGRAM || type == BIO_TYPE_SOCKET ? (int)BIO_get_fd(bio, NULL) : -1;
}

static inline int kdtls_openssl_describe(SSL *ssl, struct kdtls_glue_openssl *glue)
{
	const SSL_CIPHER *suite = SSL_get_current_cipher(ssl);
	const SSL_SESSION *session = SSL_get_session(ssl);
	struct kdtls_glue *common = &glue->common;
	int fragment;

	if (!SSL_is_init_finished(ssl) || SSL_renegotiate_pending(ssl) || !suite)
		return KDTLS_GLUE_HANDSHAKE;
	if (SSL_get_shutdown(ssl))
		return KDTLS_GLUE_CLOSED;
	if (SSL_get_current_compression(ssl))
		return KDTLS_GLUE_COMPRESSED;
	common->udp_fd = kdtls_openssl_socket(SSL_get_rbio(ssl));
	if (common->udp_fd < 0 || common->udp_fd != kdtls_openssl_socket(SSL_get_wbio(ssl)))
		return KDTLS_GLUE_TRANSPORT;

	common->version = SSL_version(ssl) == DTLS1_2_VERSION ? DTLS_PROTOCOL_1_2 : 0;
	common->version_name = SSL_get_version(ssl);
	common->cipher = kdtls_openssl_cipher(suite);
	common->cipher_name = SSL_CIPHER_standard_name(suite);
	common->suite = SSL_CIPHER_get_protocol_id(suite);
	common->is_server = SSL_is_server(ssl);
	common->is_resumed = SSL_session_reused(ssl);
	fragment = SSL_SESSION_get_max_fragment_length(session);
	common->record_limit = DTLS_MAX_RECORD;
	if (fragment >= TLSEXT_max_fragment_length_512 &&
	    fragment <= TLSEXT_max_fragment_length_4096)
		common->record_limit = 256U << fragment;

	glue->hash = EVP_MD_get0_name(SSL_CIPHER_get_handshake_digest(suite));
	SSL_SESSION_get_master_key(session, glue->master, sizeof(glue->master));
	SSL_get_server_random(ssl, glue->randoms[0], sizeof(glue->randoms[0]));
	SSL_get_client_random(ssl, glue->randoms[1], sizeof(glue->randoms[1]));
	return KDTLS_GLUE_NONE;
}

/* Runs the offload with @bio in place of the session's own. */
static inline int kdtls_openssl_run(SSL *ssl, BIO *bio, const struct kdtls_glue_openssl *glue,
				    struct kdtls_error *err)
{
	BIO *rbio = SSL_get_rbio(ssl), *wbio = SSL_get_wbio(ssl);
	long mode = SSL_get_mode(ssl);
	int fd;

	BIO_set_init(bio, 1);
	BIO_up_ref(rbio);
	BIO_up_ref(wbio);
	BIO_up_ref(bio);
	SSL_set_bio(ssl, bio, bio);
	SSL_clear_mode(ssl, SSL_MODE_ASYNC);
	fd = kdtls_glue_offload_openssl(glue, err);
	SSL_set_mode(ssl, mode);
	SSL_set0_rbio(ssl, rbio);
	SSL_set0_wbio(ssl, wbio);

	if (fd >= 0) {
		SSL_set_quiet_shutdown(ssl, 1);
		SSL_set_shutdown(ssl, SSL_SENT_SHUTDOWN | SSL_RECEIVED_SHUTDOWN);
	}
	return fd;
}

/*
 * Returns an established socket for the session. After a failure, -1, the session goes on as
 * before. After a success, only free it and close its UDP socket.
 */
static inline int kdtls_offload_openssl(SSL *ssl, struct kdtls_error *err)
{
	struct kdtls_glue_openssl glue;
	BIO_METHOD *method;
	BIO *bio = NULL;
	int fd, errnum;

	ERR_set_mark();
	memset(&glue, 0, sizeof(glue));
	glue.common.session = ssl;
	glue.common.read = kdtls_openssl_read;
	glue.common.obstacle = kdtls_openssl_describe(ssl, &glue);
	glue.peek = kdtls_openssl_peek;
	glue.write = kdtls_openssl_write;

	method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "kdtls");
	if (method && BIO_meth_set_read(method, kdtls_openssl_bio_read) &&
	    BIO_meth_set_write(method, kdtls_openssl_bio_write) &&
	    BIO_meth_set_ctrl(method, kdtls_openssl_bio_ctrl))
		bio = BIO_new(method);
	if (!bio)
		glue.common.obstacle = KDTLS_GLUE_MEMORY;

	fd = glue.common.obstacle ? kdtls_glue_offload_openssl(&glue, err) :
				    kdtls_openssl_run(ssl, bio, &glue, err);
	errnum = errno;
	OPENSSL_cleanse(&glue, sizeof(glue));
	BIO_free(bio);
	BIO_meth_free(method);
	ERR_pop_to_mark();
	errno = errnum;
	return fd;
}

#endif /* KDTLS_OPENSSL_H */
