/* SPDX-License-Identifier: MIT */
/*
 * What the kernel asks of the agent, and the answers: see kdtls-agent(7).
 *
 * A socket's owner can make any call on its handle wait for ever. So only a thread that
 * works for that user alone makes one, and holds no lock meanwhile. close() never waits.
 */
#ifndef KDTLSD_REQUEST_H
#define KDTLSD_REQUEST_H

#include <kdtls.h>

#include "log.h"

struct nlmsghdr;

struct named_key {
	int32_t serial;
	uint64_t version;
	const char *name;
};

struct key_list {
	unsigned int count;
	struct named_key keys[DTLS_MAX_NAMED_KEYS];
};

/**
 * struct request - belongs to one thread at a time
 * @next: in its holder's list
 * @fd: the handle, or -1 once another owns it
 * @role: a client is connected, and a server listens
 * @uid: the socket's owner
 * @port: the same for listeners that share one
 * @timeout_ms: of a handshake
 * @peer_name: DTLS_PEER_NAME, or NULL
 * @alpn: DTLS_ALPN, or NULL
 * @server_names: DTLS_SERVER_NAME, or NULL
 * @identities: DTLS_IDENTITY
 * @trust: DTLS_TRUST
 * @message: the kernel's, which the strings point into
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
	struct key_list identities;
	struct key_list trust;
	uint32_t message[];
};

/* From a reply to REQUEST_TAKE. On failure closes the handle, sets errno and returns NULL. */
struct request *request_new(const struct nlmsghdr *reply);
void request_free(struct request *request);

/* Makes an error of the agent's own, whose verdict is @errnum. Returns -1. */
__printf(3, 4) int request_error(struct kdtls_error *err, int errnum, const char *fmt, ...);
/* The errno that the socket's owner gets for @err. */
int request_verdict(const struct kdtls_error *err);

/* Ends the request of the handle @fd with the verdict for @err. */
void handle_refuse(int fd, const struct kdtls_error *err);
/* Gives the socket @session's facts, and establishes it. */
int handle_establish(int fd, const struct kdtls_session *session, struct kdtls_error *err);

#define ADDRESS_TEXT_SIZE 80
/* Such as "[::1]:4433". Returns @text. */
const char *address_text(const struct sockaddr *address, socklen_t len,
			 char text[ADDRESS_TEXT_SIZE]);
/* The same for the peer's address if @role is DTLS_ROLE_CLIENT, and else for the handle's own. */
const char *handle_address(int fd, enum dtls_role role, char text[ADDRESS_TEXT_SIZE]);

#endif /* KDTLSD_REQUEST_H */
