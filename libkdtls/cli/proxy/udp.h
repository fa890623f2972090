/* SPDX-License-Identifier: MIT */
/* The plain side of a proxy: many datagrams in one system call, on a non-blocking UDP socket. */
#ifndef KDTLS_PROXY_UDP_H
#define KDTLS_PROXY_UDP_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "common/batch.h"

union udp_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/**
 * struct udp_path - both ends of a datagram on an unconnected socket; it has no padding
 * @peer: where it came from
 * @local: where it was sent to, with IPv4 mapped; zero if that is a multicast or broadcast address
 */
struct udp_path {
	union udp_address peer;
	struct in6_addr local;
};

/**
 * struct udp_batch - the result of a receive
 * @datagrams: in static buffers, which the next receive overwrites. One that is longer than
 *	DTLS_MAX_RECORD has its real length, but not all of its data
 * @paths: of each, if they were asked for
 * @count: how many there are
 */
struct udp_batch {
	struct iovec datagrams[BATCH_RECORDS];
	struct udp_path paths[BATCH_RECORDS];
	unsigned int count;
};

/**
 * struct udp_target - how to send the datagrams of one flow
 * @fd: the socket
 * @path: NULL if @fd is connected
 * @header: precedes each datagram, unless its length is 0
 * @refused_segment: the least size for which the route has refused GSO, or 0
 */
struct udp_target {
	int fd;
	const struct udp_path *path;
	struct iovec header;
	size_t refused_segment;
};

/* Returns the IP address, with IPv4 mapped. */
struct in6_addr udp_mapped(const union udp_address *address);
/* True for IPv4's limited broadcast too. */
bool udp_is_multicast(const union udp_address *address);

/*
 * Returns a socket, or -1 with errno set, which is EAGAIN if the local @port is not free. If @port
 * is 0, the kernel chooses it.
 */
int udp_connect(const union udp_address *address, uint16_t port);
/* Returns a socket that can report paths, or -1 with errno set. */
int udp_bind(const union udp_address *address);
uint16_t udp_local_port(int fd);
/* Returns how many datagrams the socket has dropped, mostly because its buffer was full. */
uint32_t udp_overruns(int fd);

/* Returns false, with errno set, if there is no datagram. */
bool udp_receive(int fd, struct udp_batch *batch, bool wants_paths);
/* Sends up to BATCH_RECORDS datagrams, and returns how many. If that is 0, errno says why. */
unsigned int udp_send(struct udp_target *target, const struct iovec *datagrams, unsigned int count);

#endif /* KDTLS_PROXY_UDP_H */
