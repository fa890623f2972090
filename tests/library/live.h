/* SPDX-License-Identifier: MIT */
/* What the library's tests on real sockets share. */
#ifndef TESTS_LIBRARY_LIVE_H
#define TESTS_LIBRARY_LIVE_H

#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>

#include "support.h"

/* Only a test that fails waits this long. */
#define PATIENCE_MS 60000

extern struct kdtls_error error;

/* A kdtls_dial() in a thread of its own. */
struct caller {
	pthread_t thread;
	struct kdtls_config *config;
	const char *host;
	char port[8];
	struct kdtls_error error;
	int fd;
};

struct sockaddr_in6 address_of(int fd);
/* The port is at the same place in both families' addresses. */
void port_of(int fd, char port[8]);
void bind_loopback(int fd);
void connect_to(int fd, int other);
int count_descriptors(void);
/* Frees @config, which the listener must survive. */
struct kdtls_listener *listen_with(struct kdtls_config *config, const char *address);
void start_call(struct caller *caller, struct kdtls_config *config, const char *host,
		const struct kdtls_listener *listener);
int end_call(struct caller *caller);
int accept_one(struct kdtls_listener *listener);
/* Both are plain, blocking and close-on-exec; data passes both ways, and so does the close. */
void talk_and_close(int near, int far);
void serve_one_call(struct kdtls_listener *listener, const char *host);
struct kdtls_session *new_session(struct kdtls_config *config, int fd, enum dtls_role role);
void interrupt_every(int microseconds);

#endif /* TESTS_LIBRARY_LIVE_H */
