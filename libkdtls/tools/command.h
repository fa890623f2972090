/* SPDX-License-Identifier: MIT */
/* What the parts of the kdtls command share. A fault that ends the program is reported at once. */
#ifndef KDTLS_COMMAND_H
#define KDTLS_COMMAND_H

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "perf/wire.h"
#include "tunnel/settings.h"

#define EXIT_USAGE 2
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define __printf(string, first) __attribute__((format(printf, string, first)))

#define MICROSECONDS_A_MS 1000
#define MICROSECONDS_A_SECOND 1000000
#define ADDRESS_TEXT_SIZE 80
/* A short record costs its receiver about as much as one of this size. */
#define LEAST_COST 256

/* As bits, so that an option can name those that take it. */
enum command {
	CLIENT = 1,
	SERVER = 2,
	LIST = 4,
	STATS = 8,
	DOCTOR = 16,
	PERF = 32,
	KEY = 64,
	TUNNEL = 128,
};

enum key_action {
	KEY_ADD,
	KEY_LIST,
	KEY_REVOKE,
};

/* @use is DTLS_IDENTITY or DTLS_TRUST. @keyring and @user are as given, or NULL. */
struct key_options {
	enum key_action action;
	const char *name;
	int use;
	const char *keyring;
	const char *user;
};

/*
 * @config is NULL for list, stats, doctor, key list and key revoke. Times are in microseconds.
 * With @listen, @plan holds the most that a client of perf may ask for.
 */
struct options {
	const char *host;
	const char *port;
	struct kdtls_config *config;
	const char *send_file;
	const char *ticket_file;
	int64_t wait;
	int64_t idle;
	double rate;
	struct plan plan;
	struct key_options key;
	struct tunnel_settings tunnel;
	bool listen;
	bool echo;
	bool json;
};

/* A socket's counters, by enum dtls_stat. */
struct link_stats {
	uint64_t of[__DTLS_STAT_COUNT];
};

/* main.c */
_Noreturn __printf(1, 2) void usage_error(const char *fmt, ...);
/* Prints the sentence, and exits with the status that fits its kind. */
_Noreturn void fail(const struct kdtls_error *error);
/* Returns @memory, or exits if it is NULL. */
void *allocated(void *memory);
/* Returns a signalfd of SIGINT and SIGTERM, which then no longer end the program. */
int catch_signals(void);
/* Reads that descriptor, which must be readable. Returns how many signals have come so far. */
unsigned int take_signal(int signals);

/* options.c: @argv starts with the command's name. */
void options_parse(struct options *options, enum command command, int argc, char **argv);

/* Each returns the exit status. */
int run_client(const struct options *options);
int run_server(const struct options *options);
int run_key(const struct options *options);
int run_list(const struct options *options);
int run_stats(const struct options *options);
int run_doctor(const struct options *options);
int run_perf_client(const struct options *options);
int run_perf_server(const struct options *options);
int run_tunnel_client(const struct options *options);
int run_tunnel_server(const struct options *options);

/* stats.c: says so if the module is not loaded, which explains an empty result. */
void note_missing_module(void);

/* listen.c */
/* Listens as @options say, frees their configuration, and reports failed handshakes. */
struct kdtls_listener *start_listening(const struct options *options);
/* Returns a new client's socket, or -1 with *@session NULL if none is ready. */
int accept_next(struct kdtls_listener *listener, struct kdtls_session **session);
/* Allows as many descriptors as the hard limit does, and returns how many those are. */
size_t raise_file_limit(void);
/* Whether @errnum tells of a lack of descriptors or memory, which may pass. */
bool is_shortage(int errnum);
/* The same, but returns how many clients may have one. */
size_t most_clients(int newest_fd);

/* ticket_file.c */
/* Returns the content, to be freed, or NULL if the file is missing or empty. */
void *ticket_load(const char *path, size_t *len);
bool ticket_save(const char *path, const void *ticket, size_t len);

/* clock.c */
int64_t now_us(void);
/* As poll(), until a time of now_us(). INT64_MAX is for ever. */
void poll_until(struct pollfd *fds, size_t count, int64_t until);

/* format.c: text for messages and listings. */
void format_address(const struct sockaddr *address, socklen_t len, char text[ADDRESS_TEXT_SIZE]);
void format_peer(int fd, char text[ADDRESS_TEXT_SIZE]);
/* All of @text, through kdtls_escape(). The next call overwrites the result. */
const char *escaped(const char *text, const char *also);

/* link.c: an established connection, for either role. */
/* Makes @fd non-blocking and roomy, and has it report moves. */
void link_prepare(int fd);
/* The same, and prints what @session agreed with @peer. */
void link_start(int fd, const char *peer, const struct kdtls_session *session);
/*
 * For POLLPRI: reports a move and updates @peer. Returns false if the event will stay,
 * as the key is wearing out; then stop polling for it, and call this at each other event.
 */
bool link_note_move(int fd, char peer[ADDRESS_TEXT_SIZE]);
/* DTLS_MAX_PAYLOAD, or 0 with errno set. */
size_t link_max_payload(int fd);
/* If the kernel does not tell, the state is DTLS_STATE_FAILED and the rest 0. */
struct dtls_info link_info(int fd);
/* Whether the connection has ended, and the error was not just an ICMP message. */
bool link_is_dead(int fd);
void link_report_error(int fd, const char *peer, int errnum);
struct link_stats link_stats(int fd);
/* The packets and records that the socket had no room for. */
uint64_t link_overruns(int fd);

/* output.c: a queue in front of standard output, so that a slow reader holds up nothing else. */
bool output_has_room(void);
size_t output_pending(void);
void output_add(const void *data, size_t len);
/* Writes what can be written without blocking. */
void output_flush(void);
/*
 * Writes the rest, or reports it as lost and returns false. It waits for a slow reader, but after
 * one signal not for one that has stalled, and after two not at all.
 */
bool output_finish(int signals, unsigned int signal_count);

#endif /* KDTLS_COMMAND_H */
