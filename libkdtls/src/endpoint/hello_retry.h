/* SPDX-License-Identifier: MIT */
/*
 * A listener's stateless cookie exchange: HelloRetryRequest in DTLS 1.3, and HelloVerifyRequest
 * in DTLS 1.2. A temporary session answers a first hello that may be of DTLS 1.3. A second hello
 * with a valid cookie is handed back to the kernel, so that whichever process accepts the peer
 * finds all that it needs in the socket.
 */
#ifndef LIBKDTLS_ENDPOINT_HELLO_RETRY_H
#define LIBKDTLS_ENDPOINT_HELLO_RETRY_H

#include "wire/reassembly.h"
#include "handshake/cookie.h"

/**
 * struct kdtls_hello_retry - the state of a listener's cookie exchange
 * @config: the listener's configuration; borrowed
 * @socket: the listener's socket, which has DTLS_LISTEN_VALIDATE; borrowed
 * @secret: what cookies are derived from; forked processes share it, and OpenSSL's
 * @pool: reassembles fragmented hellos
 * @may_admit: asks for a handshake slot; gets the hello's random only if the address is not
 *       validated
 * @report: reports a rejected hello
 * @arg: passed to @may_admit, @report and @route
 * @route: chooses the listener for a hello, or else sets an alert; may be NULL
 * @old_config: a reference to the configuration that @config replaced, or NULL
 * @old_secret: the secret of its cookies, which OpenSSL accepts under no other configuration
 * @old_until: when the last of those cookies expires
 * @select: the application's callback that chooses a configuration, or NULL
 * @select_arg: passed to @select
 * @buffers: too large for the caller's stack
 *
 * It is embedded in its listener, is used by the same one thread at a time, and has no lock.
 */
struct kdtls_hello_retry {
	struct kdtls_config *config;
	int socket;
	struct kdtls_cookie_secret secret;
	struct kdtls_hello_reasm *pool;
	bool (*may_admit)(void *arg, const struct sockaddr *peer, const u8 *random);
	kdtls_failure_fn *report;
	void *arg;
	struct kdtls_hello_retry *(*route)(void *arg, const struct kdtls_offer *offer, int *alert);
	struct kdtls_config *old_config;
	struct kdtls_cookie_secret old_secret;
	int64_t old_until;
	kdtls_select_fn *select;
	void *select_arg;
	struct kdtls_hello_buffers *buffers;
};

/* Call it once the other members are set. */
int kdtls_hello_retry_init(struct kdtls_hello_retry *retry, struct kdtls_error *err);
void kdtls_hello_retry_destroy(struct kdtls_hello_retry *retry);
/* Switches to @config. On success, takes over the caller's reference to the old one. */
int kdtls_hello_retry_set_config(struct kdtls_hello_retry *retry, struct kdtls_config *config,
				 struct kdtls_error *err);
/* Processes a batch of waiting hellos. Returns true as soon as its socket has a peer to accept. */
bool kdtls_hello_retry_run(struct kdtls_hello_retry *retry);
/* Makes the session of the accepted socket @fd, which goes on after any cookie exchange. */
struct kdtls_session *kdtls_hello_retry_hand_over(struct kdtls_hello_retry *retry, int fd,
						  const struct sockaddr *peer, socklen_t peer_len,
						  struct kdtls_error *err);

#endif /* LIBKDTLS_ENDPOINT_HELLO_RETRY_H */
