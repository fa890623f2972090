/* SPDX-License-Identifier: MIT */
/* One thread drives both ends of a flow between two network namespaces. */
#ifndef BENCH_H
#define BENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "../scale/must.h"

/* As in link.sh */
#define SENDER_NAMESPACE "/run/netns/sender"
#define RECEIVER_NAMESPACE "/run/netns/receiver"
#define LINK_NETWORK "192.0.2."
#define TUNNEL_NETWORK "198.51.100."

/* A round sends this many messages and then receives them. */
#define ROUND_MESSAGES 32
#define MAX_MESSAGE 1200
#define MAX_BATCH 65536

/* A bulk round sends this many bytes. Its cost is given per MAX_MESSAGE. */
#define ROUND_BYTES (512 * 1024)
#define BULK_MESSAGES ((double)ROUND_BYTES / MAX_MESSAGE)

/**
 * struct flow - messages of one size, in one direction
 * @sender: a connected socket
 * @receiver: its peer
 * @size: bytes in a message
 * @variant: what follows a slash in the row's name, or NULL
 * @sent: messages made so far
 * @received: messages checked so far
 * @state: whatever else the case needs
 */
struct flow {
	int sender;
	int receiver;
	size_t size;
	const char *variant;
	uint64_t sent;
	uint64_t received;
	void *state;
};

/**
 * struct bench_case - one row of the table; each runs in a process of its own
 * @name: as in CASES
 * @messages: in a round; the figures are for one of them
 * @open: connects the flow
 * @round: sends, receives and checks one round
 */
struct bench_case {
	const char *name;
	double messages;
	void (*open)(struct flow *flow);
	void (*round)(struct flow *flow);
};

/* Each ends with a NULL name. */
extern const struct bench_case udp_cases[], openssl_cases[], evp_cases[], ktls_cases[];
extern const struct bench_case kdtls_cases[], crowd_cases[], handshake_cases[];

/* link.c */
void enter_namespace(const char *path);
/* As fork(), but the child is in that namespace and dies with its parent. */
pid_t fork_into(const char *namespace);
void connect_datagrams(struct flow *flow, int protocol);
void connect_through_wireguard(struct flow *flow);
void connect_stream(struct flow *flow);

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
/* Returns false if nothing came. */
bool receive_batch(int fd, struct batch *batch);
size_t next_datagram(int fd, struct batch *batch, uint8_t **data);
void single_round(struct flow *flow);
void echo_round(struct flow *flow);
void mmsg_round(struct flow *flow);
void batch_round(struct flow *flow);
size_t write_size(const struct flow *flow, size_t usual);
void send_stream(struct flow *flow, size_t call_size);
void receive_stream(struct flow *flow);

/* udp.c */
void use_udp_batches(struct flow *flow, size_t segment);

/* clock.c */
const char *machine_kind(void);
uint64_t read_number(const char *path, const char *label);
uint64_t now_ns(void);
uint64_t last_idle_ns(void);
uint64_t busy_ns(void);
/* @pid is 0 for this process, or -1 for all on the first CPU. */
int count_syscalls(pid_t pid);
uint64_t read_counter(int fd);

/* measure.c; all are per message */
double measure_instructions(const struct bench_case *bench, struct flow *flow);
double measure_time(const struct bench_case *bench, struct flow *flow);
double measure_syscalls(const struct bench_case *bench, struct flow *flow);
void mark_for_profile(const struct bench_case *bench, struct flow *flow);
void print_maps(pid_t pid);

/* tun.c */
void start_tun_tunnel(bool batches, pid_t ends[2]);

/* iperf.c: returns false if there is no such action. */
bool run_iperf(const char *action, const char *name);

#endif
