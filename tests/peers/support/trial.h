/* SPDX-License-Identifier: MIT */
/*
 * Two endpoints with a tapped relay between them, run by one thread. The first
 * failure sticks: from then on all functions return false.
 */
#ifndef PEERS_TRIAL_H
#define PEERS_TRIAL_H

#include <limits.h>

#include "../programs/protocol.h"
#include "relay.h"
#include "stacks.h"
#include "wiretap.h"

#define TRIAL_TIMER_MS 200
#define TRIAL_CA PEERS_BUILD "/certificates/ca.pem"
#define TRIAL_CERTIFICATE(name) PEERS_BUILD "/certificates/" name ".pem"

/* An endpoint, and what it has reported of its present connection. */
struct end {
	enum stack stack;
	int control;
	bool ready;
	bool ticket;
	bool closed;
	char facts[PEER_MESSAGE_SIZE];
	char data[PEER_MESSAGE_SIZE];
	char status[PEER_MESSAGE_SIZE];
	int data_count;
	int moves;
	bool echoes;
};

struct trial;

/* Decides what the relay does with a datagram. */
typedef enum fate judge_fn(struct trial *trial, const struct datagram *datagram);

struct trial {
	struct end ends[2];
	enum side ours;
	struct relay relay;
	struct wiretap tap;
	judge_fn *judge;
	void *judge_state;
	/* A descriptor of the caller's that ends trial_pump() when readable, or -1 */
	int also_wake_on;
	bool unsupported;
	char failure[512];
	int exchanges;
	int64_t started;
	int64_t deadline;
	char keylog[PATH_MAX];
	FILE *log;
	char *log_text;
	size_t log_len;
};

/* kdtls takes the side @ours, and @peer the other. */
struct trial *trial_new(enum side ours, enum stack peer);
/* Writes the datagrams and events to @diagnosis if it failed, and returns whether it did not. */
bool trial_end(struct trial *trial, FILE *diagnosis);

static inline bool trial_ok(const struct trial *trial)
{
	return !trial->failure[0];
}

/* Fails the trial with this message unless @holds. */
bool trial_check(struct trial *trial, bool holds, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
bool trial_command(struct trial *trial, enum side side, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Makes the endpoint of @side. Without one, set the relay's port for it by hand. */
bool trial_add_end(struct trial *trial, enum side side, const char *settings);
bool trial_start_end(struct trial *trial, enum side side, bool resume);

/* Relays datagrams and notes events for a moment. Fails, naming @awaited, at the deadline. */
bool trial_pump(struct trial *trial, const char *awaited);
/* Whether it has failed and @side says @words, even if the other end spoke first. */
bool trial_failed_saying(struct trial *trial, enum side side, const char *words);
/* Moves the deadline on, after progress. */
void trial_renew(struct trial *trial);

/* The value of @name in the "established" event of @side, in @value. */
void trial_fact(const struct trial *trial, enum side side, const char *name,
		char value[PEER_MESSAGE_SIZE]);
/* Asks kdtls for its status, and returns the number @name in that. */
int trial_status(struct trial *trial, const char *name);

#endif /* PEERS_TRIAL_H */
