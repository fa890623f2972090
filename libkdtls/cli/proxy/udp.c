// SPDX-License-Identifier: MIT
#include <errno.h>
#include <netinet/udp.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>
#include <linux/sock_diag.h>

#include "common/batch.h"
#include "common/socket.h"
#include "proxy/udp.h"

/* What fits one IP packet, with the longest headers */
#define MAX_GSO_BYTES 65000
#define CONTROL_BYTES \
	(CMSG_SPACE(sizeof(struct in6_pktinfo)) + CMSG_SPACE(sizeof(struct in_pktinfo)))

/* Room for the control messages of either direction, aligned as struct cmsghdr is */
struct control {
	size_t words[CONTROL_BYTES / sizeof(size_t)];
};

/**
 * struct send_plan - the arguments of one sendmmsg()
 * @messages: each is one datagram, or a run of them with UDP_SEGMENT
 * @runs: the number of datagrams in each message
 * @controls: their control messages
 * @pieces: a header and a payload for each datagram
 * @count: how many messages there are
 */
struct send_plan {
	struct mmsghdr messages[BATCH_RECORDS];
	unsigned int runs[BATCH_RECORDS];
	struct control controls[BATCH_RECORDS];
	struct iovec pieces[2 * BATCH_RECORDS];
	unsigned int count;
};

static struct in6_addr map_ipv4(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

struct in6_addr udp_mapped(const union udp_address *address)
{
	return address->any.sa_family == AF_INET ? map_ipv4(address->v4.sin_addr) :
						   address->v6.sin6_addr;
}

bool udp_is_multicast(const union udp_address *address)
{
	struct in6_addr mapped = udp_mapped(address);
	uint32_t v4 = ntohl(mapped.s6_addr32[3]);

	if (IN6_IS_ADDR_V4MAPPED(&mapped))
		return IN_MULTICAST(v4) || v4 == INADDR_BROADCAST;
	return IN6_IS_ADDR_MULTICAST(&mapped);
}

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int open_socket(int family)
{
	int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	socket_enlarge_buffer(fd, SO_RCVBUF);
	socket_enlarge_buffer(fd, SO_SNDBUF);
	if (family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	return fd;
}

static int close_after_failure(int fd)
{
	int errnum = errno;

	if (fd >= 0)
		close(fd);
	errno = errnum;
	return -1;
}

/* The port has the same place in both families. */
uint16_t udp_local_port(int fd)
{
	union udp_address local = {};

	getsockname(fd, &local.any, &(socklen_t){ sizeof(local) });
	return ntohs(local.v4.sin_port);
}

int udp_connect(const union udp_address *address, uint16_t port)
{
	union udp_address local = { .v6 = { address->any.sa_family, htons(port) } };
	int fd = open_socket(address->any.sa_family);

	if (fd >= 0 && port && bind(fd, &local.any, sizeof(local))) {
		errno = errno == EADDRINUSE ? EAGAIN : errno;
		return close_after_failure(fd);
	}
	if (fd < 0 || connect(fd, &address->any, sizeof(*address)))
		return close_after_failure(fd);
	/* Until the connect, anyone could send to the port. */
	if (port && recv(fd, NULL, 0, 0) >= 0) {
		errno = EAGAIN;
		return close_after_failure(fd);
	}
	return fd;
}

/* Only IP_PKTINFO shows a broadcast, so an IPv6 socket has both options. */
int udp_bind(const union udp_address *address)
{
	int family = address->any.sa_family, fd = open_socket(family);

	if (fd < 0 || set_option(fd, IPPROTO_IP, IP_PKTINFO, 1) ||
	    (family == AF_INET6 && set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1)) ||
	    bind(fd, &address->any, sizeof(*address)))
		return close_after_failure(fd);
	return fd;
}

uint32_t udp_overruns(int fd)
{
	uint32_t memory[SK_MEMINFO_VARS] = {};
	socklen_t len = sizeof(memory);

	getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &len);
	return memory[SK_MEMINFO_DROPS];
}

static struct in6_addr read_local_address(struct msghdr *message)
{
	for (struct cmsghdr *each = CMSG_FIRSTHDR(message); each;
	     each = CMSG_NXTHDR(message, each)) {
		const struct in6_pktinfo *v6 = (void *)CMSG_DATA(each);
		const struct in_pktinfo *v4 = (void *)CMSG_DATA(each);

		if (each->cmsg_level == IPPROTO_IP && each->cmsg_type == IP_PKTINFO &&
		    v4->ipi_addr.s_addr == v4->ipi_spec_dst.s_addr)
			return map_ipv4(v4->ipi_addr);
		if (each->cmsg_level == IPPROTO_IPV6 && each->cmsg_type == IPV6_PKTINFO &&
		    !IN6_IS_ADDR_V4MAPPED(&v6->ipi6_addr) && !IN6_IS_ADDR_MULTICAST(&v6->ipi6_addr))
			return v6->ipi6_addr;
	}
	return in6addr_any;
}

bool udp_receive(int fd, struct udp_batch *batch, bool wants_paths)
{
	static char buffers[BATCH_RECORDS][BATCH_SLOT_BYTES];
	static struct mmsghdr with_paths[BATCH_RECORDS], without[BATCH_RECORDS];
	static union udp_address peers[BATCH_RECORDS];
	static struct control controls[BATCH_RECORDS];
	static struct iovec slots[BATCH_RECORDS];
	/* A receive changes only the headers that it fills, so only those are set up again. */
	static unsigned int used = BATCH_RECORDS;
	struct mmsghdr *messages = wants_paths ? with_paths : without;
	int count;

	for (unsigned int i = 0; i < used; i++) {
		slots[i] = (struct iovec){ buffers[i], DTLS_MAX_RECORD };
		peers[i] = (union udp_address){};
		without[i].msg_hdr = (struct msghdr){ .msg_iov = &slots[i], .msg_iovlen = 1 };
		with_paths[i].msg_hdr = (struct msghdr){ .msg_name = &peers[i],
							 .msg_namelen = sizeof(peers[i]),
							 .msg_iov = &slots[i],
							 .msg_iovlen = 1,
							 .msg_control = &controls[i],
							 .msg_controllen = sizeof(controls[i]) };
	}
	count = recvmmsg(fd, messages, BATCH_RECORDS, MSG_TRUNC, NULL);
	used = count < 0 ? 0 : count;
	batch->count = used;
	for (unsigned int i = 0; i < used; i++) {
		batch->datagrams[i] = (struct iovec){ buffers[i], messages[i].msg_len };
		if (wants_paths)
			batch->paths[i] = (struct udp_path){
				peers[i], read_local_address(&messages[i].msg_hdr)
			};
	}
	return used;
}

static void add_control(struct msghdr *message, int level, int type, const void *data, size_t len)
{
	struct cmsghdr *header = (void *)((char *)message->msg_control + message->msg_controllen);

	*header = (struct cmsghdr){ CMSG_LEN(len), level, type };
	memcpy(CMSG_DATA(header), data, len);
	message->msg_controllen += CMSG_SPACE(len);
}

/* A connected client takes a reply only from the address that it has sent to. */
static void set_path(struct msghdr *message, const struct udp_path *path)
{
	struct in_pktinfo v4 = { .ipi_spec_dst.s_addr = path->local.s6_addr32[3] };
	struct in6_pktinfo v6 = { .ipi6_addr = path->local };

	message->msg_name = (void *)&path->peer;
	message->msg_namelen = sizeof(path->peer);
	if (IN6_IS_ADDR_V4MAPPED(&path->local))
		add_control(message, IPPROTO_IP, IP_PKTINFO, &v4, sizeof(v4));
	else
		add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &v6, sizeof(v6));
}

/* The datagrams of a run have one size, except that the last may be shorter. */
static unsigned int run_length(const struct udp_target *target, const struct iovec *datagrams,
			       unsigned int count)
{
	size_t size = datagrams->iov_len, segment = target->header.iov_len + size;
	unsigned int run = 1;

	if (target->refused_segment && segment >= target->refused_segment)
		return 1;
	while (run < count && (run + 1) * segment <= MAX_GSO_BYTES &&
	       datagrams[run - 1].iov_len == size && datagrams[run].iov_len <= size)
		run++;
	return run;
}

static void plan_send(struct send_plan *plan, const struct udp_target *target,
		      const struct iovec *datagrams, unsigned int count)
{
	struct iovec *piece = plan->pieces;

	for (plan->count = 0; count; plan->count++) {
		struct msghdr *message = &plan->messages[plan->count].msg_hdr;
		uint16_t segment = target->header.iov_len + datagrams->iov_len;
		unsigned int run = run_length(target, datagrams, count);

		*message = (struct msghdr){ .msg_iov = piece,
					    .msg_control = &plan->controls[plan->count] };
		for (unsigned int i = 0; i < run; i++) {
			if (target->header.iov_len)
				*piece++ = target->header;
			*piece++ = *datagrams++;
		}
		message->msg_iovlen = piece - message->msg_iov;
		if (target->path)
			set_path(message, target->path);
		if (run > 1)
			add_control(message, SOL_UDP, UDP_SEGMENT, &segment, sizeof(segment));
		plan->runs[plan->count] = run;
		count -= run;
	}
}

/*
 * Returns another socket on the port of @target, or -1. Its address is a reserved multicast group,
 * so it takes none of the port's datagrams; set_path() gives what it sends the true source.
 */
static int open_twin(const struct udp_target *target)
{
	struct in_addr group = { htonl(INADDR_UNSPEC_GROUP) };
	int family = target->path->peer.any.sa_family, fd = open_socket(family), failed;
	union udp_address local = { .v6 = { family, htons(udp_local_port(target->fd)) } };

	if (fd < 0)
		return -1;
	if (family == AF_INET)
		local.v4.sin_addr = group;
	else if (IN6_IS_ADDR_V4MAPPED(&target->path->local))
		local.v6.sin6_addr = map_ipv4(group);
	else
		local.v6.sin6_addr.s6_addr16[0] = htons(0xff0e);
	/* With these, a send fails if the device's queue is full, and the drop is counted. */
	set_option(fd, IPPROTO_IP, IP_RECVERR, 1);
	if (family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_RECVERR, 1);

	/* The port is open to this user's other sockets only for the moment of the bind. */
	failed = set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) ||
		 set_option(target->fd, SOL_SOCKET, SO_REUSEPORT, 1) ||
		 bind(fd, &local.any, sizeof(local));
	set_option(target->fd, SOL_SOCKET, SO_REUSEPORT, 0);
	return failed ? close_after_failure(fd) : fd;
}

/*
 * Datagrams that wait for ARP or neighbour discovery count against the send buffer, so a few absent
 * hosts can fill one that all flows share. A short-lived socket then brings a buffer of its own.
 * The kernel's limits on the queues of neighbours and devices bound what such sockets leave behind.
 */
static int send_plan(const struct udp_target *target, struct send_plan *plan)
{
	int done = sendmmsg(target->fd, plan->messages, plan->count, 0), twin;

	if (done >= 0 || errno != EAGAIN || !target->path)
		return done;
	twin = open_twin(target);
	if (twin < 0) {
		errno = EAGAIN;
		return -1;
	}
	done = sendmmsg(twin, plan->messages, plan->count, 0);
	if (done < 0)
		return close_after_failure(twin);
	close(twin);
	return done;
}

unsigned int udp_send(struct udp_target *target, const struct iovec *datagrams, unsigned int count)
{
	struct send_plan plan;
	unsigned int sent = 0;
	int done;

	if (count == 1 && !target->path && !target->header.iov_len)
		return send(target->fd, datagrams->iov_base, datagrams->iov_len, 0) >= 0;
	for (;;) {
		plan_send(&plan, target, datagrams, count);
		done = send_plan(target, &plan);
		/* GSO cannot make IP fragments, nor use every route. */
		if (done >= 0 || plan.runs[0] == 1 ||
		    (errno != EMSGSIZE && errno != EINVAL && errno != EIO))
			break;
		target->refused_segment = target->header.iov_len + datagrams->iov_len;
	}
	for (int i = 0; i < done; i++)
		sent += plan.runs[i];
	return sent;
}
