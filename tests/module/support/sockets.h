/* SPDX-License-Identifier: MIT */
/* Socket calls that must succeed, in the running test's suite and family. */
#ifndef SOCKET_SOCKETS_H
#define SOCKET_SOCKETS_H

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <linux/sock_diag.h>
#include <linux/sockios.h>

#include "harness.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

union address address_of(const char *text, u16 port);
union address wildcard_address(u16 port);
union address local_address(int fd);
union address peer_address(int fd);
u16 port_of(union address address);
void expect_address(union address got, union address wanted);

/*
 * Sends and receives on these sockets fail with EAGAIN after WAIT_LIMIT_MS. Their
 * retransmission timer is so long that it fires only in tests that shorten it.
 */
int dtls_socket(void);
int udp_socket_at(union address address);
int loopback_udp_socket(void);
int dtls_socket_at(union address address);
int loopback_dtls_socket(void);
/* With SO_REUSEPORT, and not bound. */
int reusing_socket(void);
int listener_at(union address address, int backlog);
int loopback_listener(int backlog);

int try_bind(int fd, union address address);
int try_connect(int fd, union address address);
void connect_to(int fd, union address address);

int try_set_int(int fd, int level, int name, int value);
void set_int(int fd, int level, int name, int value);
/* The value must fill exactly @size bytes. */
void get_option(int fd, int level, int name, void *value, socklen_t size);
int get_int(int fd, int level, int name);
void set_timeout(int fd, int name, long ms);
void set_nonblocking(int fd);
int queued_bytes(int fd, unsigned long request);
/* @index is one of SK_MEMINFO_*. */
u32 socket_memory(int fd, unsigned int index);

/* What a datagram holds on a path with this MTU. */
size_t udp_payload(int mtu);
int max_payload(int fd);

struct dtls_info info_of(int fd);
u64 counter(int fd, enum dtls_stat which);
/* Waits for the counter to reach @value, which it must not pass. */
void expect_counter(int fd, enum dtls_stat which, u64 value);
/* Whether DTLS_INFO has this flag. */
bool has_flag(int fd, u32 flag);
void set_limits(int fd, u64 blocks, u64 forgeries);
struct dtls_key_limits limits_of(int fd);

/* Returns a key with a new random secret. */
struct dtls_key fresh_key(enum dtls_role role);
/*
 * A new key for a server's epoch 2, in which the library encrypts and decrypts by itself in
 * DTLS 1.3.
 */
struct dtls_key handshake_key(void);
int try_key(int fd, int direction, struct dtls_key key);
void establish(int fd, struct dtls_key tx, struct dtls_key rx);

/* Two established sockets. */
struct pair {
	int client, server;
};

/* Connects two bound sockets to each other and establishes them. */
struct pair pair_of(int client, int server);
struct pair loopback_pair(void);

/* Those of POLLIN, POLLOUT, POLLPRI, POLLRDHUP, POLLMSG, POLLERR and POLLHUP that hold now. */
int events_of(int fd);
void wait_for_event(int fd, short event);

void send_text(int fd, const char *text);
void send_pattern(int fd, size_t offset, size_t len);
/* The next receive must give exactly this. */
void expect_bytes(int fd, int flags, const void *bytes, size_t len);
void expect_text(int fd, const char *text);
void expect_pattern(int fd, size_t offset, size_t len);
/* Receives and discards. */
ssize_t try_receive(int fd, int flags);
ssize_t try_send(int fd, int flags);

struct control {
	int level, type;
	const void *value;
	size_t len;
};

#define INT_CONTROL(level, type, value) \
	((struct control){ level, type, &(int){ value }, sizeof(int) })

ssize_t send_with(int fd, const void *data, size_t len, struct control control);
ssize_t send_with_all(int fd, const void *data, size_t len, const struct control *controls,
		      size_t count);
ssize_t send_segments(int fd, size_t offset, size_t len, u16 segment);
/* From a UDP socket, as one GSO packet, which loopback delivers as GRO would. */
void send_batch(int udp, const void *data, size_t len, u16 segment);
ssize_t send_handshake(int fd, u32 kind, const void *data, size_t len);
ssize_t send_on_path(int fd, struct dtls_path path, u32 kind, const void *data, size_t len);

/* What one recvmsg() gave. */
struct message {
	size_t len;
	struct msghdr header;
	union address from;
	max_align_t controls[16];
	u8 data[1 << 17];
};

/* The result lasts until the next call. */
struct message *receive_message(int fd, size_t room, int flags);
/* The control message must be there. */
const void *find_control(struct message *message, int level, int type);
/* The value of a control message of one byte or an int, or -1 if it is absent. */
int control_value(struct message *message, int level, int type);
struct dtls_path path_of(struct message *message);

#endif /* SOCKET_SOCKETS_H */
