/* SPDX-License-Identifier: MIT */
/* A running kdtlsd, and sockets on ::1 that use it. */
#ifndef TESTS_AGENT_RIG_H
#define TESTS_AGENT_RIG_H

#include "keyring.h"
#include "live.h"

extern pid_t agent;

/* Adds the keys "server", "second", "client", "ca", "other-ca" and "psk", and runs @tests. */
int rig_run(const struct CMUnitTest *tests, size_t count);
/* Leaves the agent running with the CA ca.pem and the test's protocol. */
void agent_reset(void);
void agent_start(void);
void agent_kill(void);
/* Writes the protocol and then @lines to the agent's file, signals it, and waits for @words. */
void agent_reload(const char *lines, const char *words);
/* Waits for them in what it has logged since the last such call. */
void agent_logs(const char *words);
/* The entries of /proc/PID/@folder. */
int agent_count(const char *folder);
void await_agent_count(const char *folder, int least, int most);

#define LOCALHOST DTLS_PEER_NAME, "localhost"
#define SERVER DTLS_IDENTITY, "server"

/* A socket with the options that follow, as pairs of a number and a string, up to a 0. */
int socket_with(int option, ...);
/* These have the longest time-out, for an emulated CPU under load. */
int patient_socket(const char *identity, const char *peer_name);
struct kdtls_config *patient_config(struct kdtls_config *config);
/* Binds @fd to the port of @sibling, or to a new one if that is -1; listens; and returns @fd. */
int listening(int fd, int sibling);
/* A UDP socket that never answers. */
int silent_peer(void);
/* These return 0 or the errno. */
int connect_plainly(int fd, int listener);
void begin_connect(int fd, int listener);
int end_connect(int fd);

bool is_readable(int fd, int timeout_ms);
int accept_plainly(int listener);
/* Connects @fd through the port of @listener, where it must arrive, then talks and closes. */
void reaches(int fd, int listener);
/* Connecting @fd to the port of @peer gives @errnum. Closes @fd. */
void fails(int fd, int peer, int errnum);
void assert_text_fact(int fd, int option, const char *value);

/* A client of the library's that has sent its first hello to @listener. */
struct stepped {
	int fd;
	struct kdtls_session *session;
};

struct stepped step_first(struct kdtls_config *config, int listener, const void *ticket,
			  size_t len);
/* Waits for the server's answer, and takes one step, which must not end the handshake. */
void step_again(struct stepped client);
/* Finishes the handshake, talks with @listener's next connection, and frees @client. */
void step_to_end(struct stepped client, int listener);

#endif /* TESTS_AGENT_RIG_H */
