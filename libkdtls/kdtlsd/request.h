/* SPDX-License-Identifier: MIT */
/* A handshake request from the kernel, and the errno that answers it: see kdtls-agent(7). */
#ifndef KDTLSD_REQUEST_H
#define KDTLSD_REQUEST_H

#include <stdint.h>

#include <kdtls.h>

#include "log.h"

struct nlmsghdr;

struct named_key {
	int32_t serial;
	uid_t owner;
	uint64_t version;
	const char *name;
};

struct key_list {
	unsigned int count;
	struct named_key keys[DTLS_MAX_NAMED_KEYS];
};

/**
 * struct request - owned by one thread at a time, so it has no lock
 * @next: in its owner's list
 * @fd: the handle, or -1 once its ownership has passed on
 * @role: client for a connecting socket, server for a listening one
 * @uid: the socket's owner
 * @port: an identifier that is equal for listeners that share a port
 * @timeout_ms: DTLS_HANDSHAKE_TIMEOUT_MS
 * @peer_name: DTLS_PEER_NAME, or NULL
 * @alpn: DTLS_ALPN, or NULL
 * @server_names: DTLS_SERVER_NAME, or NULL
 * @client_addresses: DTLS_CLIENT_ADDRESSES, or NULL
 * @identities: DTLS_IDENTITY
 * @trust: DTLS_TRUST
 * @message: a copy of the netlink message, which the strings point into
 */
struct request {
	struct request *next;
	int fd;
	enum dtls_role role;
	uid_t uid;
	uint64_t port;
	int timeout_ms;
	const char *peer_name;
	const char *alpn;
	const char *server_names;
	const char *client_addresses;
	struct key_list identities;
	struct key_list trust;
	uint32_t message[];
};

/* Parses a reply to REQUEST_TAKE. On failure, closes the handle, sets errno and returns NULL. */
struct request *request_new(const struct nlmsghdr *reply);
void request_free(struct request *request);

/* Fills @err with an error of the agent's own. Returns -1. */
__printf(3, 4) int request_set_error(struct kdtls_error *err, int errnum, const char *fmt, ...);
/* The errno that the socket's owner gets for @err. */
int request_verdict(const struct kdtls_error *err);

#endif /* KDTLSD_REQUEST_H */
