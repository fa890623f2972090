// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "conn_pool.h"
#include "must.h"

#define PORT 4433
#define FIRST_ADDRESS 0x7f010000
#define ID_LEN 8
#define HELLO_LEN (13 + 12 + 35)
/* Higher than any descriptor that the program opens or inherits from a shell */
#define LISTENER_FD 300
#define MAX_FILES (1 << 20)

void enter_private_loopback(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	must(unshare(CLONE_NEWNET), "unshare");
	fd = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
	must(ioctl(fd, SIOCSIFFLAGS, &loopback), "raising the loopback device");
	close(fd);
}

static int renumber(int fd, int wanted)
{
	if (must(fcntl(fd, F_DUPFD, wanted), "F_DUPFD") != wanted)
		errx(1, "descriptor %d is taken", wanted);
	close(fd);
	return wanted;
}

void conn_pool_listen(struct conn_pool *pool)
{
	struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	/* A lost record must end the run, not hang it. */
	struct timeval timeout = { .tv_sec = 20 };
	int fd;

	must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MAX_FILES, MAX_FILES }), "setrlimit");
	enter_private_loopback();
	fd = must(socket(AF_INET, SOCK_DGRAM, IPPROTO_DTLS), "socket");
	must(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)), "SO_RCVTIMEO");
	must(bind(fd, (struct sockaddr *)&any, sizeof(any)), "bind");
	must(listen(fd, 1), "listen");
	pool->listener = renumber(fd, LISTENER_FD);
	pool->raw_socket = must(socket(AF_INET, SOCK_RAW, IPPROTO_RAW), "a raw socket");
}

/* The hello's source port is the listener's own, so only a raw socket can send it. */
static void send_hello(const struct conn_pool *pool, unsigned int number)
{
	struct sockaddr_in to = { AF_INET, 0, { htonl(FIRST_ADDRESS + number) }, {} };
	struct {
		struct iphdr ip;
		struct udphdr udp;
		__u8 hello[HELLO_LEN];
	} packet = {
		.ip = { .version = 4, .ihl = 5, .ttl = 1, .protocol = IPPROTO_UDP },
		.udp = { .source = htons(PORT), .dest = htons(PORT) },
		/* The headers of a record and of a ClientHello, and the version */
		.hello = { 22, 0xfe, 0xfd, [12] = 12 + 35, 1, [16] = 35, [24] = 35, 0xfe, 0xfd },
	};

	packet.ip.saddr = htonl(FIRST_ADDRESS + (number ^ 1));
	packet.ip.daddr = to.sin_addr.s_addr;
	packet.udp.len = htons(sizeof(packet.udp) + HELLO_LEN);
	must(sendto(pool->raw_socket, &packet, sizeof(packet), 0, (struct sockaddr *)&to,
		    sizeof(to)),
	     "sending a hello");
}

static void accept_one(struct conn_pool *pool)
{
	unsigned int number = pool->count++;
	char hello[HELLO_LEN];
	int fd;

	send_hello(pool, number);
	fd = must(accept(pool->listener, NULL, NULL), "accept");
	must(recv(fd, hello, sizeof(hello), MSG_DTLS_HANDSHAKE), "reading the hello");
	renumber(fd, conn_pool_socket(pool, number));
}

static void share_cid(int owner, int peer)
{
	struct dtls_cid id = { .len = ID_LEN, .random_len = ID_LEN };
	socklen_t len = sizeof(id);

	must(setsockopt(owner, SOL_DTLS, DTLS_RX_CID, &id, len), "setting DTLS_RX_CID");
	must(getsockopt(owner, SOL_DTLS, DTLS_RX_CID, &id, &len), "getting DTLS_RX_CID");
	id.random_len = 0;
	id.flags = DTLS_CID_PATH_CHECKS;
	must(setsockopt(peer, SOL_DTLS, DTLS_TX_CID, &id, len), "DTLS_TX_CID");
}

static void transfer_record(const struct conn_pool *pool, unsigned int from)
{
	unsigned int got;

	must(send(conn_pool_socket(pool, from), &from, sizeof(from), 0), "send");
	if (must(recv(conn_pool_socket(pool, from ^ 1), &got, sizeof(got), 0), "recv") !=
		    sizeof(got) ||
	    got != from)
		errx(1, "the record of connection %u is altered", from);
}

void conn_pool_exchange(const struct conn_pool *pool, unsigned int number)
{
	transfer_record(pool, number);
	transfer_record(pool, number ^ 1);
}

void conn_pool_grow(struct conn_pool *pool, unsigned int count)
{
	for (unsigned int number = pool->count; number < count; number += 2) {
		int one = conn_pool_socket(pool, number), other = one + 1;

		accept_one(pool);
		accept_one(pool);
		if (pool->with_ids) {
			share_cid(one, other);
			share_cid(other, one);
		}
		establish(one, pool->suite, DTLS_ROLE_SERVER, number);
		establish(other, pool->suite, DTLS_ROLE_SERVER, number + 1);
		conn_pool_exchange(pool, number);
	}
}
