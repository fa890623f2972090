/* SPDX-License-Identifier: MIT */
/*
 * The test fixture: two endpoints with a relay and a wire tap between them, run by one thread.
 * The first failure is sticky: from then on all functions return false.
 */
#ifndef PEERS_FIXTURE_H
#define PEERS_FIXTURE_H

#include <limits.h>

#include "../programs/protocol.h"
#include "relay.h"
#include "stacks.h"
#include "wiretap.h"

#define FIXTURE_TIMER_MS 200
#define FIXTURE_CA PEERS_BUILD "/certificates/ca.pem"
#define FIXTURE_CERTIFICATE(name) PEERS_BUILD "/certificates/" name ".pem"

/* An endpoint, and what it has reported of its present connection. */
struct end {
	enum stack stack;
	int control;
	bool ready;
	bool ticket;
	bool closed;
	char conninfo[PEER_MESSAGE_SIZE];
	char data[PEER_MESSAGE_SIZE];
	char status[PEER_MESSAGE_SIZE];
	int data_count;
	int moves;
	bool echoes;
};

struct fixture;

/* Decides what the relay does with a datagram. */
typedef enum verdict filter_fn(struct fixture *fixture, const struct datagram *datagram);

struct fixture {
	struct end ends[2];
	enum side ours;
	struct relay relay;
	struct wiretap tap;
	filter_fn *filter;
	void *filter_state;
	/* An extra descriptor that wakes fixture_poll() when it is readable, or -1 */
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
struct fixture *fixture_new(enum side ours, enum stack peer);
/*
 * Frees the fixture and returns whether it passed. If it failed, writes the datagrams and
 * events to @diagnosis.
 */
bool fixture_end(struct fixture *fixture, FILE *diagnosis);

static inline bool fixture_ok(const struct fixture *fixture)
{
	return !fixture->failure[0];
}

/* Records a failure with this message, unless @holds is true. */
bool fixture_check(struct fixture *fixture, bool holds, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
bool fixture_command(struct fixture *fixture, enum side side, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Makes the endpoint of @side. Without one, set the relay's port for it by hand. */
bool fixture_add_end(struct fixture *fixture, enum side side, const char *settings);
bool fixture_start_end(struct fixture *fixture, enum side side, bool resume);

/* Relays datagrams and notes events for a moment. Fails, naming @awaited, at the deadline. */
bool fixture_poll(struct fixture *fixture, const char *awaited);
/* Whether the test has failed and @side reports @words, even if the other end failed first. */
bool fixture_failed_saying(struct fixture *fixture, enum side side, const char *words);
/* Restarts the time limit. Call it after progress. */
void fixture_extend_deadline(struct fixture *fixture);

/* The value of @name in the "established" event of @side, in @value. */
void fixture_conninfo(const struct fixture *fixture, enum side side, const char *name,
		      char value[PEER_MESSAGE_SIZE]);
/* Asks kdtls for its status, and returns the number @name in that. */
int fixture_status(struct fixture *fixture, const char *name);

#endif /* PEERS_FIXTURE_H */
