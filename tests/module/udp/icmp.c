// SPDX-License-Identifier: MIT
/* ICMP errors are reported as in UDP, to the right socket, and end nothing. */
#include <netinet/ip_icmp.h>
#include <time.h>

#include <linux/errqueue.h>

#include "support/packets.h"

/* Sends a record while the peer's port is closed, and opens the port again. */
static void trigger_icmp_error(struct peer *peer)
{
	union address address = local_address(peer->udp);
	u64 errors = counter(peer->dtls, DTLS_STAT_ICMP_ERRORS);

	OK(close(peer->udp));
	send_text(peer->dtls, "into the void");
	expect_counter(peer->dtls, DTLS_STAT_ICMP_ERRORS, errors + 1);
	wait_for_event(peer->dtls, POLLERR);
	peer->udp = udp_socket_at(address);
	connect_to(peer->udp, local_address(peer->dtls));
}

TEST(a_closed_port_is_reported_once, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_established();

	trigger_icmp_error(peer);
	FAILS(try_receive(peer->dtls, 0), ECONNREFUSED);
	expect_quiet_and_working(peer);
	trigger_icmp_error(peer);
	FAILS(try_send(peer->dtls, 0), ECONNREFUSED);
	expect_quiet_and_working(peer);
	trigger_icmp_error(peer);
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	RETURNS(events_of(peer->dtls), POLLOUT);
	RETURNS(info_of(peer->dtls).state, DTLS_STATE_ESTABLISHED);
}

TEST(a_handshake_learns_of_a_closed_port, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	OK(close(peer->udp));
	OK(send_handshake_record(peer->dtls, DTLS_HANDSHAKE_DATAGRAM,
				 record_of(HANDSHAKE, 0, pattern, 40)));
	FAILS(try_receive(peer->dtls, MSG_DTLS_HANDSHAKE), ECONNREFUSED);
}

TEST(an_error_reaches_only_the_connection_that_it_quotes, ONCE | EACH_FAMILY)
{
	int listener = listener_at(wildcard_address(0), 2);
	struct peer *gone = peer_established_through(listener);
	struct peer *present = peer_established_through(listener);

	trigger_icmp_error(gone);
	RETURNS(events_of(listener), 0);
	RETURNS(events_of(present->dtls), POLLOUT);
	expect_quiet_and_working(present);
	FAILS(try_receive(gone->dtls, 0), ECONNREFUSED);
}

TEST(a_parameter_problem_does_not_pose_as_the_final_eproto, ONCE)
{
	struct peer *peer = peer_established();
	union address from = local_address(peer->dtls), to = local_address(peer->udp);
	struct {
		struct icmphdr icmp;
		struct iphdr ip;
		struct udphdr udp;
	} problem = {
		.icmp.type = ICMP_PARAMETERPROB,
		.ip = { .version = 4, .ihl = 5, .protocol = IPPROTO_UDP },
		.udp = { .source = from.v4.sin_port, .dest = to.v4.sin_port },
	};

	problem.ip.saddr = from.v4.sin_addr.s_addr;
	problem.ip.daddr = to.v4.sin_addr.s_addr;
	problem.icmp.checksum = htons(~checksum_add(0, &problem, sizeof(problem)));
	OK(sendto(OK(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP)), &problem, sizeof(problem), 0,
		  &from.any, sizeof(from.v4)));
	FAILS(try_receive(peer->dtls, 0), EHOSTUNREACH);
	expect_quiet_and_working(peer);
}

TEST(the_error_queue_works, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	bool v6_socket = family->domain == AF_INET6;
	const struct sock_extended_err *error;
	struct message *message;

	set_int(peer->dtls, family->ip->level, family->ip->recverr, 1);
	trigger_icmp_error(peer);
	message = receive_message(peer->dtls, 100, MSG_ERRQUEUE);
	assert_true(message->header.msg_flags & MSG_ERRQUEUE);
	expect_address(message->from, local_address(peer->udp));
	error = find_control(message, v6_socket ? SOL_IPV6 : SOL_IP,
			     v6_socket ? IPV6_RECVERR : IP_RECVERR);
	RETURNS(error->ee_errno, ECONNREFUSED);
	RETURNS(error->ee_origin,
		family->ip->level == SOL_IP ? SO_EE_ORIGIN_ICMP : SO_EE_ORIGIN_ICMP6);

	FAILS(try_receive(peer->dtls, MSG_ERRQUEUE), EAGAIN);
	RETURNS(events_of(peer->dtls), POLLOUT);
	expect_quiet_and_working(peer);
}
