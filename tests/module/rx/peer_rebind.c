// SPDX-License-Identifier: MIT
/* A connection follows a peer whose address changes, as in RFC 9146 6. */
#include "support/drops.h"
#include "support/migration.h"

static void expect_followed(struct peer *peer, int old, u64 moves)
{
	peer_send_text(peer, "from elsewhere");
	expect_address(receive_message(peer->dtls, 100, MSG_PEEK)->from, local_address(peer->udp));
	expect_text(peer->dtls, "from elsewhere");
	expect_settled(peer, moves);
	expect_reported(peer->dtls, peer->udp);
	expect_empty(old);
}

TEST(a_new_port_or_address_is_followed, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peers[] = { peer_with_cids(0),
				 peer_with_cids_through(loopback_listener(1), 0) };

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		struct peer *peer = peers[i];
		int first = peer_rebind(peer), second = peer->udp;
		union address gone = local_address(first);

		expect_no_report(peer->dtls);
		expect_followed(peer, first, 1);
		FAILS(sendto(peer->dtls, "x", 1, 0, &gone.any, sizeof(gone)), EISCONN);

		peer->udp = peer_other_socket(peer, address_of(family->second,
							       port_of(local_address(second))));
		expect_followed(peer, second, 2);
		peer->udp = first;
		expect_followed(peer, second, 3);
	}
}

TEST(a_process_that_never_reads_follows_too, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(0);

	peer_rebind(peer);
	peer_send_text(peer, "");
	expect_settled(peer, 1);
}

TEST(a_new_local_address_is_followed, ONCE | EACH_FAMILY)
{
	int listener = listener_at(wildcard_address(0), 1);
	union address second = address_of(family->second, port_of(local_address(listener)));
	struct peer *peer = peer_with_cids_through(listener, 0);

	/* The peer's socket now receives only from that address. */
	connect_to(peer->udp, second);
	expect_nothing_received(peer);
	expect_settled(peer, 1);
	expect_address(local_address(peer->dtls), second);
	expect_reported(peer->dtls, peer->udp);
}

TEST(a_client_keeps_its_own_address_when_it_follows, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);
	union address own;

	peer_connect(peer, dtls_socket_at(wildcard_address(0)));
	peer_establish_with_cids(peer, 0);
	own = local_address(peer->dtls);
	peer_rebind(peer);
	connect_to(peer->udp, address_of(family->second, port_of(own)));
	expect_nothing_received(peer);
	connect_to(peer->udp, own);
	expect_settled(peer, 1);
	expect_address(local_address(peer->dtls), own);
}

TEST(control_records_follow_and_a_delayed_record_does_not_lead_back, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_with_cids_through(loopback_listener(1), 0);
	struct buffer *delayed;
	int old;

	peer_queue(peer, text_record("delayed"));
	delayed = peer_hold(peer);
	old = peer_rebind(peer);
	peer_update_key(peer, true);
	peer_accept_key_update(peer, peer_expect_key_update(peer, false));

	OK(send(old, delayed->bytes, delayed->len, 0));
	expect_text(peer->dtls, "delayed");
	expect_settled(peer, 1);
	OK(close(peer->dtls));
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
	expect_empty(old);
}

TEST(a_retransmission_follows, ONCE)
{
	struct peer *peer = peer_with_cids(0);

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 20);
	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	peer_expect_key_update(peer, false);
	peer_rebind(peer);
	expect_nothing_received(peer);
	peer_expect_key_update(peer, false);
}

static void expect_unmoved(struct peer *peer, int elsewhere)
{
	expect_settled(peer, 0);
	expect_no_report(peer->dtls);
	expect_empty(elsewhere);
}

static void send_from(int udp, const struct buffer *datagram)
{
	RETURNS(send(udp, datagram->bytes, datagram->len, 0), datagram->len);
}

static void expect_only_the_newest_to_count(u16 flags)
{
	struct peer *peer = peer_with_cids_through(loopback_listener(1), flags);
	int elsewhere = peer_other_socket(peer, address_of(family->loopback, 0));
	struct buffer *delayed, *newest, *forged;

	peer_queue(peer, text_record("delayed"));
	delayed = peer_hold(peer);
	peer_queue(peer, text_record("newest"));
	newest = peer_hold(peer);
	peer_queue(peer, text_record("forged"));
	forged = peer_hold(peer);
	forged->bytes[forged->len - 1] ^= 1;
	peer_send_datagram(peer, newest);
	expect_text(peer->dtls, "newest");

	send_from(elsewhere, newest);
	expect_counter(peer->dtls, DTLS_STAT_RX_REPLAYS, 1);
	expect_unmoved(peer, elsewhere);
	send_from(elsewhere, forged);
	WAIT_UNTIL(counter(peer->dtls, DTLS_STAT_RX_FORGERIES));
	expect_unmoved(peer, elsewhere);
	send_from(elsewhere, delayed);
	expect_text(peer->dtls, "delayed");
	expect_unmoved(peer, elsewhere);
}

TEST(replayed_forged_and_delayed_records_move_nothing, EACH_SUITE)
{
	expect_only_the_newest_to_count(0);
	expect_only_the_newest_to_count(DTLS_CID_PATH_CHECKS);
}

TEST(the_epoch_outranks_the_sequence_number, ONCE)
{
	struct peer *peer = peer_with_cids(0);
	int elsewhere = peer_other_socket(peer, address_of(family->loopback, 0));
	struct epoch old = peer->tx;
	struct record late = text_record("of the old epoch");

	peer->tx.next_seq = 100;
	peer_update_key(peer, false);
	expect_nothing_received(peer);
	late.seq = 200;
	append_encrypted(&peer->out, &old, late);
	send_from(elsewhere, peer_hold(peer));
	expect_text(peer->dtls, "of the old epoch");
	expect_unmoved(peer, elsewhere);

	peer_update_key(peer, false);
	expect_followed(peer, peer_rebind(peer), 1);
}

TEST(plaintext_behind_a_known_id_moves_nothing, EACH_VERSION)
{
	struct peer *peer = peer_with_cids_through(loopback_listener(1), 0);
	int elsewhere = peer_other_socket(peer, address_of(family->loopback, 0));
	struct record alert = record_of(ALERT, 0, "\2\50", 2);

	expect_nothing_received(peer);
	peer->tx.next_seq--;
	peer_queue(peer, text_record("a replay leads the way"));
	alert.seq = 1000;
	append_plain(&peer->out, alert);
	peer_queue_hello(peer);
	send_from(elsewhere, peer_hold(peer));
	expect_counter(peer->dtls, DTLS_STAT_RX_REPLAYS, 1);
	expect_unmoved(peer, elsewhere);
}

TEST(without_an_id_of_its_own_a_socket_is_not_found, EACH_VERSION)
{
	struct peer *peer = peer_accepted(loopback_listener(1));
	int elsewhere = peer_other_socket(peer, address_of(family->loopback, 0));

	peer_negotiate_cids(peer, random_cid(0, 0), PEER_CID_LEN, 0);
	peer_establish(peer);
	start_counting_drops();
	peer_queue(peer, text_record("from elsewhere"));
	send_from(elsewhere, peer_hold(peer));
	expect_drops(NO_SOCKET, DTLS_STAT_RX_NO_CONNECTION, 1);
	expect_unmoved(peer, elsewhere);
}

static void expect_declined(enum dtls_follow follow, u16 flags)
{
	int listener = loopback_listener(1), home, second, third;
	struct peer *peer;

	set_int(listener, SOL_DTLS, DTLS_FOLLOW, follow);
	peer = peer_with_cids_through(listener, flags);
	RETURNS(get_int(peer->dtls, SOL_DTLS, DTLS_FOLLOW), follow);
	home = peer_rebind(peer);
	expect_nothing_received(peer);
	expect_reported(peer->dtls, peer->udp);
	expect_nothing_received(peer);
	expect_no_report(peer->dtls);

	second = peer_rebind(peer);
	third = peer->udp;
	expect_nothing_received(peer);
	expect_reported(peer->dtls, third);
	peer->udp = second;
	expect_nothing_received(peer);
	expect_reported(peer->dtls, second);

	peer->udp = home;
	expect_unmoved(peer, second);
	expect_empty(third);
}

TEST(a_path_that_is_declined_delivers_and_is_reported_once, EACH_VERSION)
{
	expect_declined(DTLS_FOLLOW_NEVER, 0);
	expect_declined(DTLS_FOLLOW_NEVER, DTLS_CID_PATH_CHECKS);
	expect_declined(DTLS_FOLLOW_CHECKED, 0);
}

TEST(a_move_wakes_only_those_who_asked, ONCE)
{
	int listener = loopback_listener(1);
	struct peer *unasked = peer_with_cids_through(listener, 0), *peer;
	pid_t waiter;

	peer_rebind(unasked);
	expect_nothing_received(unasked);
	WAIT_UNTIL(has_flag(unasked->dtls, DTLS_INFO_MOVED));
	RETURNS(events_of(unasked->dtls), POLLOUT);
	set_int(unasked->dtls, SOL_DTLS, DTLS_NOTIFY_MOVES, 1);
	RETURNS(events_of(unasked->dtls), POLLOUT | POLLPRI);

	set_int(listener, SOL_DTLS, DTLS_NOTIFY_MOVES, 1);
	peer = peer_with_cids_through(listener, 0);
	waiter = child_waiting_for(peer->dtls, POLLPRI);
	peer_rebind(peer);
	peer_send_text(peer, "");
	expect_child_success(waiter);

	/* Only the latest path is kept. */
	peer_rebind(peer);
	peer_send_text(peer, "");
	expect_settled(peer, 2);
	expect_reported(peer->dtls, peer->udp);
}

TEST(a_device_that_inherits_an_address_never_gets_its_predecessors_data, EACH_VERSION)
{
	int listener = loopback_listener(1);
	struct peer *sleeper = peer_with_cids_through(listener, 0);
	struct peer *heir = peer_calling_from(sleeper->udp, local_address(listener));

	peer_accept(heir, listener);
	peer_establish_with_cids(heir, 0);
	expect_quiet_and_working(heir);

	/* It arrives from the shared address, but only the sleeper's key decrypts it. */
	RETURNS(info_of(sleeper->dtls).state, DTLS_STATE_ESTABLISHED);
	expect_nothing_sent(sleeper);

	expect_followed(sleeper, peer_rebind(sleeper), 1);
	expect_quiet_and_working(heir);
	expect_quiet_and_working(sleeper);
	RETURNS(counter(sleeper->dtls, DTLS_STAT_RX_FORGERIES), 0);
}

TEST(an_heir_without_an_id_gets_the_records_without_one, EACH_VERSION)
{
	int listener = loopback_listener(1);
	struct peer *sleeper = peer_with_cids_through(listener, 0);
	struct peer *heir = peer_calling_from(sleeper->udp, local_address(listener));

	peer_accept(heir, listener);
	peer_establish(heir);
	expect_quiet_and_working(heir);
	expect_quiet_and_working(sleeper);
	OK(close(sleeper->dtls));
	peer_expect_alert(sleeper, WARNING, CLOSE_NOTIFY);
	expect_quiet_and_working(heir);
}

TEST(a_move_onto_the_addresses_of_another_connection_spares_it, EACH_VERSION)
{
	int listener = loopback_listener(1);
	struct peer *mover = peer_with_cids_through(listener, 0);
	struct peer *hosts[] = { peer_established_through(listener),
				 peer_with_cids_through(listener, 0), peer_accepted(listener) };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		mover->udp = hosts[i]->udp;
		expect_nothing_received(mover);
		expect_settled(mover, i + 1);
		if (info_of(hosts[i]->dtls).state == DTLS_STATE_HANDSHAKE)
			peer_establish(hosts[i]);
		expect_quiet_and_working(hosts[i]);
		expect_quiet_and_working(mover);
	}
	OK(close(mover->dtls));
	peer_expect_alert(mover, WARNING, CLOSE_NOTIFY);
	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		expect_quiet_and_working(hosts[i]);
}

TEST(the_address_that_was_left_is_free_for_another_peer, ONCE)
{
	int listener = loopback_listener(1);
	struct peer *mover = peer_with_cids_through(listener, 0), *next;
	int old = peer_rebind(mover);

	expect_followed(mover, old, 1);
	next = peer_calling_from(old, local_address(listener));
	peer_accept(next, listener);
	peer_establish(next);
	expect_quiet_and_working(next);
	expect_quiet_and_working(mover);
}

TEST(icmp_errors_are_those_of_the_new_path, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_with_cids_through(loopback_listener(1), 0);

	expect_followed(peer, peer_rebind(peer), 1);
	OK(close(peer->udp));
	OK(try_send(peer->dtls, 0));
	FAILS(try_receive(peer->dtls, 0), ECONNREFUSED);
}

TEST(icmp_errors_return_to_a_connection_whose_heir_has_gone, ONCE)
{
	int listener = loopback_listener(1);
	struct peer *sleeper = peer_with_cids_through(listener, 0);
	struct peer *heir = peer_calling_from(sleeper->udp, local_address(listener));

	peer_accept(heir, listener);
	peer_establish(heir);
	OK(close(heir->dtls));
	expect_nothing_received(sleeper);
	OK(close(sleeper->udp));
	OK(try_send(sleeper->dtls, 0));
	FAILS(try_receive(sleeper->dtls, 0), ECONNREFUSED);
}

TEST(the_route_and_its_mtu_are_those_of_the_new_path, ONCE)
{
	struct path path = build_path();
	int listener = listener_at(address_of(family->near, 0), 1);
	struct peer *peer = peer_calling_from(udp_socket_at(address_of(family->near, 0)),
					      local_address(listener));

	peer_accept(peer, listener);
	peer_establish_with_cids(peer, 0);
	expect_quiet_and_working(peer);
	RETURNS(max_payload(peer->dtls), DTLS_MAX_RECORD - 1);

	enter_namespace(path.far);
	peer->udp = peer_other_socket(peer, address_of(family->far, 0));
	expect_nothing_received(peer);
	expect_settled(peer, 1);
	RETURNS(max_payload(peer->dtls), udp_payload(1500) - record_overhead() - PEER_CID_LEN);
}

TEST(a_dual_stack_server_follows_from_one_ip_version_to_the_other, EACH_VERSION)
{
	int listener = listener_at(address_of("::", 0), 1);
	const char *const places[] = { "::1", "::ffff:127.0.0.1" };

	for (int checked = 0; checked < 2; checked++) {
		struct peer *peer =
			peer_calling_from(udp_socket_at(address_of(places[1], 0)),
					  address_of(places[1], port_of(local_address(listener))));

		peer_accept(peer, listener);
		peer_establish_with_cids(peer, checked ? DTLS_CID_PATH_CHECKS : 0);
		for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
			peer->udp = udp_socket_at(address_of(places[i], 0));
			connect_to(peer->udp,
				   address_of(places[i], port_of(local_address(listener))));
			expect_nothing_received(peer);
			send_text(peer->dtls, "answer");
			if (checked)
				peer_answer_challenge(peer);
			peer_expect_text(peer, "answer");
			expect_settled(peer, i + 1);
			expect_address(local_address(peer->dtls), peer_address(peer->udp));
		}
	}
}
