/* SPDX-License-Identifier: MIT */
/* The interface between serve.c and the file of one DTLS stack. */
#ifndef PEERS_ENDPOINT_H
#define PEERS_ENDPOINT_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

#include "protocol.h"

/* The settings of protocol.h. Text that was not given is NULL, and @cid_len then -1. */
struct job {
	int control;
	bool server;
	bool tickets;
	bool path_checks;
	int cid_len;
	int timer_ms;
	const char *version;
	const char *suite;
	const char *groups;
	const char *cert;
	const char *ca;
	const char *psk;
	const char *alpn;
	const char *keylog;
};

struct conninfo {
	bool is_1_3;
	unsigned int suite;
	char peer[64];
	char alpn[64];
	unsigned char exporter[PEER_EXPORTER_LEN];
	char more[128];
};

void report(const struct job *job, const char *format, ...) __attribute__((format(printf, 2, 3)));
void report_established(const struct job *job, const struct conninfo *conninfo);
bool job_allows(const struct job *job, const char *version);
/* Copies the key if @identity is the known one, and returns its length or 0. */
unsigned int job_psk(const struct job *job, const char *identity, unsigned char *key, size_t size);

struct endpoint;

/* On failure, reports the reason and returns NULL. */
struct endpoint *endpoint_new(const struct job *job);
void endpoint_free(struct endpoint *endpoint);
/* Returns the socket. */
int endpoint_start(struct endpoint *endpoint, int port, bool resume);
/* Does what can be done without blocking. Fills @wait, and returns a timeout for poll(). */
int endpoint_run(struct endpoint *endpoint, struct pollfd *wait);
/* These return false if they must be retried after the next endpoint_run(). */
bool endpoint_send(struct endpoint *endpoint, const char *text);
bool endpoint_rekey(struct endpoint *endpoint);
bool endpoint_close(struct endpoint *endpoint);
/* Optional: handles commands that only some stacks have. Returns false for an unknown one. */
bool endpoint_command(struct endpoint *endpoint, const char *command) __attribute__((weak));

#endif /* PEERS_ENDPOINT_H */
