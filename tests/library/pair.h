/* SPDX-License-Identifier: MIT */
/* A client and a server on the model's two sockets. */
#ifndef TESTS_LIBRARY_PAIR_H
#define TESTS_LIBRARY_PAIR_H

#include "model.h"

struct end {
	struct kdtls_config *config;
	struct kdtls_session *session;
	struct kdtls_error error;
	int result;
};

extern struct end client, server;

/* Frees what the ends had, and gives them these configurations. */
void pair_configure(struct kdtls_config *for_client, struct kdtls_config *for_server);
/* A server with the certificate "server", and a client that trusts it. */
void pair_configure_usual(void);
/* Resets the model and makes new sessions. The client expects @name. */
void pair_start(const char *name);
/* The client's ticket, whose data is to be freed. */
struct kdtls_blob pair_copy_ticket(void);
void pair_start_with_ticket(const char *name, struct kdtls_blob ticket);
/* The DER of the certificates in pki(@name, ".pem"), which lasts until the next call. */
const struct kdtls_der *read_chain(const char *name, size_t *count);
/* Steps both until each has succeeded or failed. */
void pair_run(void);
/* Runs, and asserts that both are established with keys that match. */
void pair_finish(void);
/* Starts with the name "localhost", and finishes. */
void pair_connect(void);
/* Runs, and asserts that @end fails so, and that neither socket can carry data. */
void pair_expect_failure(const struct end *end, int kind, const char *words);

#endif /* TESTS_LIBRARY_PAIR_H */
