// SPDX-License-Identifier: MIT
/* Other parts of the kernel that act on the round's sockets: sockmaps, sock_diag and conntrack. */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include "chaos.h"

static int any_map(void)
{
	return one_in(2) ? this_round.maps.judged : this_round.maps.targets;
}

long join_sockmap(int fd)
{
	return try_insert(any_map(), below(2), fd);
}

long leave_sockmap(int fd)
{
	return try_remove(any_map(), fd % 2);
}

/* As "ss -K" does, to the UDP socket under @fd. Only the round's own namespace is searched. */
long destroy_port(int fd)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = { { sizeof(request), SOCK_DESTROY, NLM_F_REQUEST | NLM_F_ACK, 0, 0 }, {} };
	struct {
		struct nlmsghdr header;
		struct nlmsgerr body;
	} reply = { .body.error = -EAGAIN };
	struct inet_diag_sockid *id = &request.body.id;
	union address local;
	int diag;

	if (getsockname(fd, &local.any, &(socklen_t){ sizeof(local) }))
		return -1;
	request.body.sdiag_family = local.any.sa_family;
	request.body.sdiag_protocol = IPPROTO_UDP;
	id->idiag_sport = local.v4.sin_port;
	memset(id->idiag_cookie, 0xff, sizeof(id->idiag_cookie));
	if (local.any.sa_family == AF_INET) {
		id->idiag_src[0] = local.v4.sin_addr.s_addr;
	} else {
		memcpy(id->idiag_src, &local.v6.sin6_addr, sizeof(id->idiag_src));
		/* The kernel looks for an IPv4 socket only if both addresses are mapped. */
		memcpy(id->idiag_dst, id->idiag_src, sizeof(id->idiag_dst));
	}
	diag = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG));
	send(diag, &request, sizeof(request), 0);
	recv(diag, &reply, sizeof(reply), MSG_DONTWAIT);
	close(diag);
	errno = -reply.body.error;
	return errno ? -1 : 0;
}

void track_connections(void)
{
	int udp = loopback_udp_socket();

	run("nft 'add table inet t; add chain inet t c { type filter hook input priority 0; %s }'",
	    "ct state established accept;");
	connect_to(udp, local_address(udp));
	send_text(udp, "tracked");
	run("grep -qvx 0 /proc/sys/net/netfilter/nf_conntrack_count");
	close(udp);
}
