/* SPDX-License-Identifier: MIT */
/* A mock handshake agent, which does only what a test tells it to, and the keyring. */
#ifndef SOCKET_AGENT_H
#define SOCKET_AGENT_H

#include <sys/syscall.h>

#include <linux/kdtls_netlink.h>
#include <linux/keyctl.h>

#include "peer.h"

#define PEER_NAME "example.org"
#define CANCELED (POLLIN | POLLERR | POLLHUP)

#define keyctl(...) syscall(SYS_keyctl, __VA_ARGS__)

/* Joins a new session keyring. Only the keys of the user keyring remain visible. */
void join_new_keyring(void);
int try_add_key(const char *name, const void *payload, size_t len, int keyring);
/* Adds a key to the session keyring, and returns its serial number. */
int add_text_key(const char *name, const char *payload);
bool key_exists(int serial);
/*
 * Adds a key whose payload is its name, sets it as DTLS_IDENTITY or DTLS_TRUST, and returns
 * its serial number.
 */
int name_new_key(int fd, int option, const char *name);

int try_set_text(int fd, int option, const char *text);
void set_text(int fd, int option, const char *text);
int try_get(int fd, int option);
void expect_option(int fd, int option, const char *text);

/**
 * struct agent - a netlink socket
 * @fd: its descriptor
 * @family: the number of the kdtls family
 * @version: the version that it registers with, by default the newest
 * @events: REQUEST_READY events that were read and not yet waited for
 */
struct agent {
	int fd, family, version, events;
};

struct named_key {
	int serial;
	const char *name;
	u64 version;
};

struct named_keys {
	size_t count;
	struct named_key each[DTLS_MAX_NAMED_KEYS];
};

/* The attributes of a request. Those that are absent are zero. */
struct request {
	int fd, role;
	u32 uid, timeout_ms;
	u64 port;
	const char *peer_name, *alpn, *server_names;
	struct named_keys identities, trusted;
};

struct agent *agent_open(void);
int try_register(struct agent *agent);
struct agent *agent_registered(void);
/* Joins a new keyring, and returns a registered agent. */
struct agent *agent_start(void);
int try_take(struct agent *agent, struct request *request);
/* Waits for an event, and takes the only request. */
struct request *agent_take(struct agent *agent);
void expect_no_request(struct agent *agent);

int try_verdict(int handle, int error);
/* Returns the payload's length. */
int try_read_key(int handle, int serial, void *payload, socklen_t room);
void expect_payload(int handle, int serial, const char *text);
/* Installs the keys that @peer expects through @handle, and reports success. */
void agent_finish(int handle, struct peer *peer);
void expect_canceled(int handle);

/* A client. The peer's dtls is the application's socket, which has not connected yet. */
struct peer *named_client(void);
int try_dial(struct peer *peer);
/* Starts a nonblocking connect(), and then restores the socket's flags. */
void start_dialing(struct peer *peer);
/* Calls start_dialing(), and returns the handle that the agent gets. */
int dial_agent(struct agent *agent, struct peer *peer);
/* Checks that the agent reads @payload when a new client uses the identity @name. */
void expect_identity(struct agent *agent, const char *name, const char *payload);

/* A socket on the loopback device with a new identity, that does not listen yet. */
int named_server(const char *identity);
/* Reads @peer's hello from a listener's handle. */
struct dtls_path agent_read_hello(int handle, struct peer *peer);
ssize_t try_admit(int handle, struct dtls_path path, struct peer *peer);
/* Reads @peer's hello and admits it. Returns the new connection's handle. */
int agent_admit(int handle, struct peer *peer);
/* A new peer, whose connection then waits for the application to accept it. */
struct peer *agent_serve(int handle);
void accept_established(struct peer *peer, int listener);

#endif /* SOCKET_AGENT_H */
