/* SPDX-License-Identifier: MIT */
/* One end of a DTLS session in GnuTLS or OpenSSL, with a pre-shared key. No call blocks. */
#ifndef TESTS_OFFLOAD_END_H
#define TESTS_OFFLOAD_END_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <kdtls.h>

#define KEY "0123456789abcdef"

/* Each is NULL or 0 for the usual. */
struct settings {
	const struct suite *suite;
	unsigned int retransmit_ms;
	unsigned int record_limit;
	bool dtls_1_3;
	bool allows_replays;
	const struct end *resumes;
};

struct suite {
	const char *gnutls;
	const char *openssl;
	int number;
	int cipher;
};

struct end {
	const struct library *library;
	void *session;
	void *credentials;
	int udp;
};

/* @read returns 0 after close_notify, and -1 if it has nothing. */
struct library {
	void (*start)(struct end *end, bool is_server, const struct settings *settings);
	bool (*handshake)(struct end *end);
	void (*renegotiate)(struct end *end);
	ssize_t (*read)(struct end *end, void *data, size_t size);
	bool (*write)(struct end *end, const void *data, size_t len);
	void (*shutdown)(struct end *end);
	/* Gives it @end->udp anew, and undoes whatever can be undone of its shutdown. */
	void (*revive)(struct end *end);
	int (*offload)(struct end *end, struct kdtls_error *err);
	void (*free)(struct end *end);
};

extern const struct library gnutls, openssl;

/* For a server that has a listening socket. Returns whether @peer has proved its address. */
bool openssl_listen(struct end *end, struct sockaddr_storage *peer);
bool openssl_has_dtls_1_3(void);
void send_fatal_alert_by_gnutls(struct end *end);

#endif /* TESTS_OFFLOAD_END_H */
