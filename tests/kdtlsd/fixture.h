/* SPDX-License-Identifier: MIT */
/* A running kdtlsd, and sockets on ::1 that use it. */
#ifndef TESTS_KDTLSD_FIXTURE_H
#define TESTS_KDTLSD_FIXTURE_H

#include "keyring.h"
#include "live.h"

extern pid_t agent;

/* Adds the keys "server", "second", "client", "ca", "other-ca" and "psk", and runs @tests. */
int fixture_run(const struct CMUnitTest *tests, size_t count);
/* Starts or reloads the agent, with ca.pem as its CA and the DTLS version under test. */
void agent_reset(void);
void agent_start(void);
void agent_kill(void);
/* Writes the DTLS version and @lines to the agent's file, sends SIGHUP, and waits for @words. */
void agent_reload(const char *lines, const char *words);
/* Waits for @words in the agent's log, after the previous match. */
void await_agent_log(const char *words);
/* Counts the entries of the agent's /proc/PID/@folder. */
int agent_count(const char *folder);
void await_agent_count(const char *folder, int least, int most);
/* Stores a part of @config as kdtls key add does, and frees @config. */
void store_payload(const char *name, struct kdtls_config *config, int option);

#define LOCALHOST DTLS_PEER_NAME, "localhost"
#define SERVER DTLS_IDENTITY, "server"

/* A socket with the options that follow, as pairs of a number and a string, up to a 0. */
int socket_with(int option, ...);
/* These use the longest handshake timeout, since an emulated CPU under load is slow. */
int long_timeout_socket(const char *identity, const char *peer_name);
struct kdtls_config *long_timeout_config(struct kdtls_config *config);
/* Binds @fd to the port of @sibling, or to a new one if that is -1; listens; and returns @fd. */
int start_listening(int fd, int sibling);
/* A UDP socket that never answers. */
int silent_peer(void);
/* These return 0 or the errno. */
int connect_errno(int fd, int listener);
void begin_connect(int fd, int listener);
int end_connect(int fd);

bool is_readable(int fd, int timeout_ms);
int assert_accept(int listener);
/* Connects @fd to @listener's port, checks that @listener accepts it, sends data, and closes. */
void assert_reaches(int fd, int listener);
/* Checks that connecting @fd to @peer's port fails with @errnum. Closes @fd. */
void assert_connect_fails(int fd, int peer, int errnum);
void assert_text_option(int fd, int option, const char *value);

/*
 * A libkdtls client that the test advances one step at a time. step_first() sends its first
 * ClientHello to @listener.
 */
struct stepped_client {
	int fd;
	struct kdtls_session *session;
};

struct stepped_client step_first(struct kdtls_config *config, int listener, const void *ticket,
				 size_t len);
/* Waits for the server's answer, and takes one step, which must not end the handshake. */
void step_again(struct stepped_client client);
/* Finishes the handshake, exchanges data with @listener's next connection, and frees @client. */
void step_to_end(struct stepped_client client, int listener);
/* Finishes the handshake, and returns a ticket, which lasts as long as the session. */
const void *step_to_ticket(struct stepped_client client, size_t *len);
/* Connects with @ticket, and tells whether that resumed. Closes @listener. */
bool resumes(struct kdtls_config *config, int listener, const void *ticket, size_t len);

#endif /* TESTS_KDTLSD_FIXTURE_H */
