/* SPDX-License-Identifier: MIT */
/* One thread drives both ends of a flow between two network namespaces. */
#ifndef BENCH_H
#define BENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "../support/must.h"

/* These must match link.sh and tunnels.sh. */
#define SENDER_NAMESPACE "/run/netns/sender"
#define RECEIVER_NAMESPACE "/run/netns/receiver"
#define LINK_NETWORK "192.0.2."
#define TUNNEL_NETWORK "198.51.100."
#define PROXY_PORT 5000
#define SERVICE_PORT 7000
#define MAX_PEERS 64

/* A round sends a number of messages and then receives them. */
#define USUAL_MESSAGES 32
#define MAX_MESSAGES 64
#define MAX_MESSAGE 1400
#define MAX_BATCH 65536

/* The most that a datagram holds without being fragmented, and that UDP accepts in one call */
#define PATH_PAYLOAD (1500 - 28)
#define MAX_DATAGRAM (UINT16_MAX - 28)

/* A DTLS 1.3 record: a unified header with a length, content, its type, and a tag */
#define RECORD_HEADER 5
#define RECORD_TAG 16
#define RECORD_OVERHEAD (RECORD_HEADER + 1 + RECORD_TAG)
#define APPLICATION_DATA 23

/* A bulk round sends this many bytes. Its cost is given per BULK_UNIT. */
#define ROUND_BYTES (512 * 1024)
#define BULK_UNIT 1200
#define BULK_MESSAGES ((double)ROUND_BYTES / BULK_UNIT)
/* In place of a case's number of messages: as many as the command line asks for */
#define CHOSEN_MESSAGES 0

/**
 * struct flow - messages of one size, in one direction
 * @sender: a connected socket
 * @receiver: its peer
 * @size: bytes in a message
 * @count: messages in a round, for a case with CHOSEN_MESSAGES
 * @name: the row's
 * @variant: what follows a slash in the row's name, or NULL
 * @sent: messages made so far
 * @received: messages checked so far
 * @expected: the message that must arrive next
 * @excluded_ns: time that the rounds have spent on work that is not charged
 * @helper: another process that does some of the work, or 0
 * @state: whatever else the case needs
 */
struct flow {
	int sender;
	int receiver;
	size_t size;
	int count;
	const char *name;
	const char *variant;
	uint64_t sent;
	uint64_t received;
	const uint8_t *expected;
	uint64_t excluded_ns;
	pid_t helper;
	void *state;
};

/**
 * struct bench_case - one row of the table; each runs in a process of its own
 * @name: as in CASES. A leading * stands for the DTLS library that the program is linked with
 * @messages: in a round; the figures are for one of them
 * @open: connects the flow; may be NULL
 * @round: sends, receives and checks one round
 */
struct bench_case {
	const char *name;
	double messages;
	void (*open)(struct flow *flow);
	void (*round)(struct flow *flow);
};

/*
 * Adds a file's cases, which end with a NULL name, to those of the program. Each program links a
 * different set of files.
 */
#define ADD_CASES(list)                                   \
	static const struct bench_case *const added_cases \
		__attribute__((used, section("case_lists"))) = list

/* The linker defines these around what ADD_CASES() adds. */
extern const struct bench_case *const __start_case_lists[], *const __stop_case_lists[];

/* main.c: exits unless @text is a number in that range. */
int parse_number(const char *text, int low, int high, const char *what);

/* link.c */
void enter_namespace(const char *path);
/* As fork(), but the child is in that namespace and dies with its parent. */
pid_t fork_into(const char *namespace);
void connect_to(int fd, int peer);
void bind_loopback(int fd);
void connect_loopback(int fd);
void connect_datagrams(struct flow *flow, int protocol);
/* The number after a slash in the name of a tunnel's row, or 1 */
int count_peers(const char *name);
/* The address of @peer, from 0, or the one that it talks to. The next call overwrites it. */
const char *tunnel_address(const char *name, int peer, bool at_server);
void connect_peer(struct flow *flow, int peer);
void connect_through_tunnel(struct flow *flow);
void connect_through_proxy(struct flow *flow);
void connect_stream(struct flow *flow);

/* payload.c */
extern uint8_t payload[ROUND_BYTES];
void payload_init(void);
const uint8_t *next_messages(struct flow *flow);
void check_message(struct flow *flow, const uint8_t *data, size_t len);
void write_header(uint8_t *record, uint64_t number, size_t size);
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
uint8_t *next_piece(int fd, struct batch *batch, size_t len);
void single_round(struct flow *flow);
void echo_message(struct flow *flow, int client, int server, const uint8_t *message);
void echo_round(struct flow *flow);
void mmsg_round(struct flow *flow);
void batch_round(struct flow *flow);
void packed_round(struct flow *flow);
size_t write_size(const struct flow *flow, size_t usual);
void send_stream(struct flow *flow, size_t call_size);
void receive_stream(struct flow *flow);
void make_file(struct flow *flow);
void sendfile_round(struct flow *flow);

/* udp.c */
void use_udp_batches(struct flow *flow, size_t segment);
size_t records_per_datagram(size_t record_len);

/* clock.c */
const char *machine_kind(void);
uint64_t read_number(const char *path, const char *label);
uint64_t now_ns(void);
uint64_t thread_ns(void);
uint64_t last_idle_ns(void);
uint64_t busy_ns(void);
/* @pid is 0 for this process, or -1 for all on the first CPU. */
int count_syscalls(pid_t pid);
uint64_t read_counter(int fd);

/* measure.c; all are per message */
double measure_instructions(const struct bench_case *bench, struct flow *flow);
double measure_time(const struct bench_case *bench, struct flow *flow);
double measure_cpu_time(const struct bench_case *bench, struct flow *flow);
double measure_syscalls(const struct bench_case *bench, struct flow *flow);
void mark_for_profile(const struct bench_case *bench, struct flow *flow);
void print_maps(pid_t pid);

/* tun.c */
void start_tun_tunnel(bool batches, pid_t ends[2]);

/* iperf.c: returns false if there is no such action. */
bool run_iperf(const char *action, const char *name);

#endif
