// SPDX-License-Identifier: MIT
/* Traffic over veth devices between network namespaces, and the isolation of namespaces. */
#include <sched.h>

#include <linux/ethtool.h>

#include "support/peer.h"

static void exchange_batches(struct pair pair)
{
	const int ends[] = { pair.client, pair.server };

	for (size_t from = 0; from < 2; from++) {
		RETURNS(send_segments(ends[from], 0, 40 * 1200 + 11, 1200), 40 * 1200 + 11);
		send_pattern(ends[from], 1, 77);
		send_pattern(ends[from], 2, 9001);
		for (size_t i = 0; i <= 40; i++)
			expect_pattern(ends[!from], i * 1200, i < 40 ? 1200 : 11);
		expect_pattern(ends[!from], 1, 77);
		expect_pattern(ends[!from], 2, 9001);
	}
}

static void set_at_both_ends(struct path path, u32 command, bool on)
{
	enter_namespace(path.far);
	set_offload("far0", command, on);
	enter_namespace(path.near);
	set_offload("near0", command, on);
}

TEST(batches_cross_veth_with_offloads_on_and_off, ONCE | EACH_FAMILY)
{
	struct path path = build_path();
	int client = dtls_socket(), server;
	struct pair pair;

	enter_namespace(path.far);
	server = dtls_socket();
	OK(try_bind(server, address_of(family->far, 0)));
	pair = pair_of(client, server);
	exchange_batches(pair);
	RETURNS(counter(server, DTLS_STAT_RX_BATCHES), 3);

	/* Now the stack does the segmentation and the checksums, and the receiver verifies them. */
	enter_namespace(path.router);
	set_offload("left", ETHTOOL_SRXCSUM, false);
	set_offload("right", ETHTOOL_SRXCSUM, false);
	set_at_both_ends(path, ETHTOOL_SRXCSUM, false);
	set_at_both_ends(path, ETHTOOL_STXCSUM, false);
	set_at_both_ends(path, ETHTOOL_SSG, false);
	exchange_batches(pair);
	RETURNS(counter(server, DTLS_STAT_RX_BATCHES), 3 + 43);

	set_at_both_ends(path, ETHTOOL_SRXCSUM, true);
	set_at_both_ends(path, ETHTOOL_SGRO, true);
	exchange_batches(pair);
}

TEST(the_same_addresses_in_two_namespaces_never_meet, ONCE | EACH_FAMILY)
{
	struct peer *peers[2];

	for (size_t i = 0; i < 2; i++) {
		int listener;

		enter_new_namespace();
		listener = listener_at(address_of(family->loopback, 4433), 1);
		peers[i] = peer_calling_from(udp_socket_at(address_of(family->loopback, 5000)),
					     local_address(listener));
		/* The child belongs to its listener's namespace, not to the caller's. */
		enter_base_namespace();
		peer_accept(peers[i], listener);
		peer_establish(peers[i]);
	}
	for (size_t i = 0; i < 2; i++) {
		expect_quiet_and_working(peers[i]);
		RETURNS(counter(peers[i]->dtls, DTLS_STAT_RX_FORGERIES), 0);
	}
}

TEST(a_socket_keeps_its_namespace_alive, ONCE)
{
	int namespace = enter_new_namespace();
	struct pair pair = loopback_pair();

	enter_base_namespace();
	OK(close(namespace));
	set_int(pair.client, SOL_DTLS, DTLS_REKEY, 0);
	WAIT_UNTIL(info_of(pair.client).tx_epoch == 4);
	send_text(pair.client, "still here");
	expect_text(pair.server, "still here");
}

TEST(it_works_in_an_unprivileged_container, ONCE)
{
	pid_t child = start_child();

	if (!child) {
		switch_user(NOBODY);
		OK(unshare(CLONE_NEWUSER));
		enter_new_namespace();
		expect_quiet_and_working(
			peer_established_through(listener_at(wildcard_address(443), 1)));
		_exit(0);
	}
	expect_child_success(child);
}
