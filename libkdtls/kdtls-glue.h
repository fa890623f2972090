/* SPDX-License-Identifier: MIT */
/*
 * What <kdtls-gnutls.h> and <kdtls-openssl.h> tell libkdtls. Programs do not use it directly.
 *
 * Those headers make all the calls into the program's own TLS library, so libkdtls is linked
 * with neither. Their code is compiled into programs, so nothing here may change.
 */
#ifndef KDTLS_GLUE_H
#define KDTLS_GLUE_H

#include <sys/types.h>

#include <kdtls.h>

#ifdef __cplusplus
extern "C" {
#endif

enum kdtls_glue_obstacle {
	KDTLS_GLUE_NONE,
	KDTLS_GLUE_HANDSHAKE, /* one is under way */
	KDTLS_GLUE_CLOSED,
	KDTLS_GLUE_CORKED,
	KDTLS_GLUE_COMPRESSED,
	KDTLS_GLUE_TRANSPORT, /* it does not read and write one socket directly */
	KDTLS_GLUE_MEMORY
};

/* What a read returns if an alert has ended the session */
#define KDTLS_GLUE_ALERT(description) (-1 - (description))

/**
 * struct kdtls_glue - a library's session
 * @session: the argument of each function
 * @read: returns the length of a record's content, 0 if it has none, or KDTLS_GLUE_ALERT()
 * @version_name: for messages
 * @cipher_name: for messages
 * @obstacle: enum kdtls_glue_obstacle. If there is one, the rest need not be set
 * @udp_fd: its socket
 * @version: DTLS_PROTOCOL_1_2, or else 0
 * @suite: the IANA number of its cipher suite
 * @cipher: enum dtls_cipher, or 0
 * @is_server: its role
 * @is_resumed: whether its handshake was abbreviated
 * @record_limit: the most content that the peer takes in a record
 */
struct kdtls_glue {
	void *session;
	ssize_t (*read)(void *session, void *data, size_t size);
	const char *version_name;
	const char *cipher_name;
	int obstacle;
	int udp_fd;
	int version;
	int suite;
	int cipher;
	int is_server;
	int is_resumed;
	size_t record_limit;
};

/* One direction of a GnuTLS session. @number is an epoch and a sequence number, big-endian. */
struct kdtls_glue_state {
	const unsigned char *key;
	const unsigned char *iv;
	size_t key_len;
	size_t iv_len;
	unsigned char number[8];
};

/**
 * struct kdtls_glue_gnutls - a GnuTLS session
 * @common: the rest of it
 * @state: gives the state of receiving, or of sending. Returns 0, or else fails
 * @detach: makes kdtls_glue_pull() and kdtls_glue_push() its transport, for good
 * @discarded: how many records it has refused
 * @timeout_ms: how long it is until it would resend its last flight
 */
struct kdtls_glue_gnutls {
	struct kdtls_glue common;
	int (*state)(void *session, int receiving, struct kdtls_glue_state *state);
	void (*detach)(void *session);
	unsigned int (*discarded)(void *session);
	unsigned int (*timeout_ms)(void *session);
};

/**
 * struct kdtls_glue_openssl - an OpenSSL session, on kdtls_glue_pull() and kdtls_glue_push()
 * @common: the rest of it
 * @peek: as a read of one byte that leaves it there
 * @write: sends a record
 * @hash: the name of the PRF's hash
 * @master: the master secret
 * @randoms: the server's random, and then the client's
 */
struct kdtls_glue_openssl {
	struct kdtls_glue common;
	ssize_t (*peek)(void *session);
	void (*write)(void *session);
	const char *hash;
	unsigned char master[48];
	unsigned char randoms[2][32];
};

int kdtls_glue_offload_gnutls(const struct kdtls_glue_gnutls *glue, struct kdtls_error *err);
int kdtls_glue_offload_openssl(const struct kdtls_glue_openssl *glue, struct kdtls_error *err);

/* As recv() and send(), in the thread that is in one of those. Elsewhere they give EPIPE. */
ssize_t kdtls_glue_pull(void *datagram, size_t size);
ssize_t kdtls_glue_push(const void *records, size_t len);

#ifdef __cplusplus
}
#endif

#endif /* KDTLS_GLUE_H */
