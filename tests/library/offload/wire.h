/* SPDX-License-Identifier: MIT */
/* Two ends of one library, between which the test carries each datagram by hand. */
#ifndef TESTS_OFFLOAD_WIRE_H
#define TESTS_OFFLOAD_WIRE_H

#include "end.h"

#define PATIENCE_MS 60000

struct datagram {
	size_t len;
	uint8_t bytes[4096];
};

/* What a test is run for */
struct variant {
	const struct library *library;
	bool is_server;
};

/* @ours is offloaded. @near is the socket that it talks to, and @far that of @peer. */
struct wire {
	struct end ours;
	struct end peer;
	int near;
	int far;
};

extern const struct suite suites[], cbc_suite;
extern const size_t suite_count;

void await(int fd);
/* A bound socket on the loopback device, which does not block */
int udp_socket(int family);
void connect_to(int fd, int other);

/* Starts both ends. AF_UNSPEC is IPv4 on IPv6 sockets. */
void wire_open(struct wire *wire, const struct variant *variant, int family,
	       struct settings settings);
/* Carries what waits in both directions, and otherwise waits a moment. */
void wire_pump(struct wire *wire);
void wire_handshake(struct wire *wire);
/* Both, and then one record each way */
void wire_establish(struct wire *wire, const struct variant *variant, struct settings settings);
void wire_close(struct wire *wire);

struct datagram take(int fd);
void give(int fd, const struct datagram *datagram);
uint64_t sequence_number(const struct datagram *datagram);
/* The peer's next record, which holds @number */
struct datagram peer_record(struct wire *wire, int number);

/* These wait for a record, and return the number in it, or -1 after close_notify. */
int library_number(struct end *end);
int socket_number(int fd);

/* One record each way, through our library or through the socket @fd */
void exchange_by_library(struct wire *wire);
void exchange_by_socket(struct wire *wire, int fd);
int offload(struct end *end);

#endif /* TESTS_OFFLOAD_WIRE_H */
