// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "crowd.h"
#include "must.h"

#define PORT 4433
#define FIRST_ADDRESS 0x7f010000
#define ID_LEN 8
#define HELLO_LEN (13 + 12 + 35)
/* Above any descriptor that the program opens, or gets from a shell */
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

void crowd_listen(struct crowd *crowd)
{
	struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	/* A lost record must end the run, not hang it. */
	struct timeval patience = { .tv_sec = 20 };
	int fd;

	must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MAX_FILES, MAX_FILES }), "setrlimit");
	enter_private_loopback();
	fd = must(socket(AF_INET, SOCK_DGRAM, IPPROTO_DTLS), "socket");
	must(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), "SO_RCVTIMEO");
	must(bind(fd, (struct sockaddr *)&any, sizeof(any)), "bind");
	must(listen(fd, 1), "listen");
	crowd->listener = renumber(fd, LISTENER_FD);
	crowd->caller = must(socket(AF_INET, SOCK_RAW, IPPROTO_RAW), "a raw socket");
}

/* The caller's port is the listener's own, so only a raw socket can send from it. */
static void send_hello(const struct crowd *crowd, unsigned int number)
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
	must(sendto(crowd->caller, &packet, sizeof(packet), 0, (struct sockaddr *)&to, sizeof(to)),
	     "sending a hello");
}

static void accept_one(struct crowd *crowd)
{
	unsigned int number = crowd->count++;
	char hello[HELLO_LEN];
	int fd;

	send_hello(crowd, number);
	fd = must(accept(crowd->listener, NULL, NULL), "accept");
	must(recv(fd, hello, sizeof(hello), MSG_DTLS_HANDSHAKE), "reading the hello");
	renumber(fd, crowd_socket(crowd, number));
}

static void tell_id(int owner, int peer)
{
	struct dtls_cid id = { .len = ID_LEN, .random_len = ID_LEN };
	socklen_t len = sizeof(id);

	must(setsockopt(owner, SOL_DTLS, DTLS_RX_CID, &id, len), "setting DTLS_RX_CID");
	must(getsockopt(owner, SOL_DTLS, DTLS_RX_CID, &id, &len), "getting DTLS_RX_CID");
	id.random_len = 0;
	id.flags = DTLS_CID_PATH_CHECKS;
	must(setsockopt(peer, SOL_DTLS, DTLS_TX_CID, &id, len), "DTLS_TX_CID");
}

static void carry(const struct crowd *crowd, unsigned int from)
{
	unsigned int got;

	must(send(crowd_socket(crowd, from), &from, sizeof(from), 0), "send");
	if (must(recv(crowd_socket(crowd, from ^ 1), &got, sizeof(got), 0), "recv") !=
		    sizeof(got) ||
	    got != from)
		errx(1, "the record of connection %u is altered", from);
}

void crowd_exchange(const struct crowd *crowd, unsigned int number)
{
	carry(crowd, number);
	carry(crowd, number ^ 1);
}

void crowd_grow(struct crowd *crowd, unsigned int count)
{
	for (unsigned int number = crowd->count; number < count; number += 2) {
		int one = crowd_socket(crowd, number), other = one + 1;

		accept_one(crowd);
		accept_one(crowd);
		if (crowd->with_ids) {
			tell_id(one, other);
			tell_id(other, one);
		}
		establish(one, crowd->suite, DTLS_ROLE_SERVER, number);
		establish(other, crowd->suite, DTLS_ROLE_SERVER, number + 1);
		crowd_exchange(crowd, number);
	}
}
