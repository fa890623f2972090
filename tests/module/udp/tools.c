// SPDX-License-Identifier: MIT
/* What /proc, ss and lsof show of the sockets, and what "ss -K" does to them. */
#include <sys/xattr.h>

#include "support/adopt.h"

static const char *protocol_name(void)
{
	return family->domain == AF_INET ? "DTLS" : "DTLSv6";
}

static int sockets_in_proc(void)
{
	FILE *file = fopen("/proc/self/net/protocols", "re");
	char line[256], name[32];
	int count, found = -1;

	assert_non_null(file);
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%31s %*d %d", name, &count) == 2 &&
		    !strcmp(name, protocol_name()))
			found = count;
	}
	fclose(file);
	return found;
}

TEST(proc_counts_the_sockets_of_the_namespace, ONCE | EACH_FAMILY)
{
	int listener, accepted;

	dtls_socket();
	enter_new_namespace();
	RETURNS(sockets_in_proc(), 0);
	listener = loopback_listener(1);
	RETURNS(sockets_in_proc(), 1);
	accepted = peer_accepted(listener)->dtls;
	RETURNS(sockets_in_proc(), 2);
	close(listener);
	close(accepted);
	RETURNS(sockets_in_proc(), 0);
}

TEST(lsof_can_name_the_protocol, ONCE | EACH_FAMILY)
{
	char name[32];

	OK(fgetxattr(dtls_socket(), "system.sockprotoname", name, sizeof(name)));
	assert_string_equal(name, protocol_name());
}

TEST(ss_shows_one_udp_socket_for_a_port, ONCE)
{
	int listener, port;

	enter_new_namespace();
	listener = loopback_listener(1);
	peer_established_through(listener);
	port = port_of(local_address(listener));
	run("test \"$(ss -Huanp sport = :%d | xargs)\" = 'UNCONN 0 0 127.0.0.1:%d 0.0.0.0:*'", port,
	    port);
}

static void kill_port(int fd)
{
	/* That is the module which can destroy a UDP socket. */
	if (access("/sys/module/udp_diag", F_OK) && system("modprobe -q udp_diag"))
		SKIP("this kernel cannot destroy UDP sockets");
	run("ss -HKua sport = :%d >/dev/null", port_of(local_address(fd)));
}

TEST(killing_a_client_ends_it_and_keeps_its_port, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_established(), *other = peer_established();
	int udp = OK(socket(family->domain, SOCK_DGRAM, 0));

	kill_port(peer->dtls);
	wait_for_event(peer->dtls, POLLERR);
	expect_failed(peer->dtls, ECONNABORTED);
	FAILS(try_bind(udp, local_address(peer->dtls)), EADDRINUSE);
	expect_quiet_and_working(other);
}

TEST(killing_an_adoption_ends_it_and_leaves_a_shared_port_to_the_others, ON_1_2)
{
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);
	int udp = udp_socket_towards(peer);

	peer->dtls = dtls_socket();
	set_int(udp, SOL_SOCKET, SO_REUSEADDR, 1);
	OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
	peer_send_text(peer, "queued");
	kill_port(peer->dtls);
	OK(try_adopt(peer->dtls, adopt_finish(1)));
	WAIT_UNTIL(info_of(peer->dtls).error == ECONNABORTED);
	run("test -z \"$(ss -Huan sport = :%d)\"", port_of(local_address(peer->dtls)));
}

TEST(killing_a_server_ends_its_connections_but_not_its_listener, ONCE)
{
	int listener = dtls_socket();
	struct peer *peers[2];

	set_int(listener, SOL_SOCKET, SO_BINDTOIFINDEX, 1);
	OK(listen(listener, 1));
	peers[0] = peer_established_through(listener);
	peers[1] = peer_accepted(listener);
	kill_port(listener);
	for (int i = 0; i < 2; i++) {
		wait_for_event(peers[i]->dtls, POLLERR);
		expect_failed(peers[i]->dtls, ECONNABORTED);
	}
	run("ss -Huan | grep -q %%lo:%d", port_of(local_address(listener)));
	expect_quiet_and_working(peer_established_through(listener));
}
