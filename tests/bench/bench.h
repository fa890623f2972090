/* SPDX-License-Identifier: MIT */
/* One thread drives both ends of a flow between two network namespaces. */
#ifndef BENCH_H
#define BENCH_H

#include <err.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A round sends this many messages and then receives them. */
#define ROUND_MESSAGES 32
#define MAX_MESSAGE 1200
#define MAX_BATCH 65536

/* A bulk round sends this many bytes. Its cost is given per MAX_MESSAGE. */
#define ROUND_BYTES (512 * 1024)

/**
 * struct flow - messages of one size, in one direction
 * @sender: a connected socket
 * @receiver: its peer
 * @size: bytes in a message
 * @sent: messages made so far
 * @received: messages checked so far
 * @state: whatever else the case needs
 */
struct flow {
	int sender;
	int receiver;
	size_t size;
	uint64_t sent;
	uint64_t received;
	void *state;
};

/**
 * struct bench_case - one row of the table; each runs in a process of its own
 * @name: as in CASES
 * @bulk: a round is ROUND_BYTES of a stream, not ROUND_MESSAGES messages
 * @open: connects the flow
 * @round: sends, receives and checks one round
 */
struct bench_case {
	const char *name;
	bool bulk;
	void (*open)(struct flow *flow);
	void (*round)(struct flow *flow);
};

extern const struct bench_case udp_case, udp_gso_case;
extern const struct bench_case openssl_case, openssl_gso_case, evp_gso_case;
extern const struct bench_case ktls_case, ktls_bulk_case;
extern const struct bench_case kdtls_case, kdtls_mmsg_case, kdtls_gso_case;
extern const struct bench_case kdtls_bulk_case, kdtls_sendfile_case;

static inline ssize_t must(ssize_t result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

/* link.c */
void connect_datagrams(struct flow *flow, int protocol);
void connect_stream(struct flow *flow);
void set_option(int fd, int level, int name, int value);

/* payload.c */
extern uint8_t payload[ROUND_BYTES];
void payload_init(void);
const uint8_t *next_messages(struct flow *flow);
void check_message(struct flow *flow, const uint8_t *data, size_t len);
void check_stream(size_t offset, const uint8_t *data, size_t len);

/* rounds.c: what works on any socket */

/**
 * struct batch - datagrams that one receive returned
 * @next: the first that is not yet taken
 * @left: bytes from there on
 * @segment: the size of all but the last
 * @data: their bytes
 */
struct batch {
	uint8_t *next;
	size_t left;
	size_t segment;
	uint8_t data[MAX_BATCH];
};

void send_all(int fd, const void *data, size_t len);
size_t next_datagram(int fd, struct batch *batch, uint8_t **data);
void single_round(struct flow *flow);
void mmsg_round(struct flow *flow);
void batch_round(struct flow *flow);
void send_stream(struct flow *flow, size_t call_size);
void receive_stream(struct flow *flow);

/* udp.c */
void use_udp_batches(struct flow *flow, size_t segment);

/* measure.c; both are per message */
double measure_instructions(const struct bench_case *bench, struct flow *flow);
double measure_syscalls(const struct bench_case *bench, struct flow *flow);

#endif
