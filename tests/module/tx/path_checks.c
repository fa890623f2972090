// SPDX-License-Identifier: MIT
/* The basic return routability check of RFC 9853, at both of its ends. */
#include <net/if.h>

#include "support/drops.h"
#include "support/migration.h"

#define CHECKS DTLS_CID_PATH_CHECKS

/**
 * struct check - a check that is under way
 * @peer: at its new address
 * @old: the UDP socket that it has left
 * @cookie: of the first challenge
 */
struct check {
	struct peer *peer;
	int old;
	u64 cookie;
};

static struct check start_check(struct peer *peer)
{
	int old = peer_rebind(peer);

	return (struct check){ peer, old, peer_trigger_check(peer) };
}

static struct peer *peer_with_timeout(int ms)
{
	struct peer *peer = peer_with_cids(CHECKS);

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, ms);
	return peer;
}

static void expect_still_checking(struct check check)
{
	expect_nothing_received(check.peer);
	assert_true(has_flag(check.peer->dtls, DTLS_INFO_CHECKING));
	expect_address(peer_address(check.peer->dtls), local_address(check.old));
	expect_no_report(check.peer->dtls);
	expect_empty(check.old);
	expect_empty(check.peer->udp);
}

static void respond(struct peer *peer, u64 cookie)
{
	peer_send(peer, path_record(PATH_RESPONSE, cookie));
}

static void expect_check_to_move(struct peer *peer)
{
	struct check check = start_check(peer);

	send_text(peer->dtls, "held");
	RETURNS(send_segments(peer->dtls, 0, 3007, 1000), 3007);
	expect_still_checking(check);

	respond(peer, check.cookie);
	peer_expect_text(peer, "held");
	peer_expect_segments(peer, 0, 3007, 1000);
	expect_settled(peer, 1);
	expect_reported(peer->dtls, peer->udp);
	expect_empty(check.old);
	RETURNS(counter(peer->dtls, DTLS_STAT_FAILED_PATH_CHECKS), 0);
}

TEST(checks_use_the_current_keys, ONCE)
{
	struct peer *peer = peer_with_cids(CHECKS);

	peer_update_key(peer, true);
	peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	RETURNS(peer_send(peer, path_record(PATH_CHALLENGE, 7)).epoch, 4);
	RETURNS(peer_receive(peer).epoch, 4);
	expect_check_to_move(peer);
}

TEST(sends_are_held_until_the_new_address_answers, EACH_SUITE)
{
	expect_check_to_move(peer_with_cids(CHECKS));
}

TEST(a_server_that_demands_a_check_follows_after_one, EACH_VERSION | EACH_FAMILY)
{
	int listener = loopback_listener(1);

	set_int(listener, SOL_DTLS, DTLS_FOLLOW, DTLS_FOLLOW_CHECKED);
	expect_check_to_move(peer_with_cids_through(listener, CHECKS));
}

TEST(a_peer_without_an_id_of_its_own_is_checked_too, EACH_VERSION)
{
	expect_check_to_move(peer_with_lengths(KERNEL_CID_LEN, 0, CHECKS));
}

TEST(a_challenge_comes_from_the_local_address_that_the_peer_now_uses, ONCE | EACH_FAMILY)
{
	int listener = listener_at(wildcard_address(0), 1);
	union address second = address_of(family->second, port_of(local_address(listener)));
	struct peer *peer = peer_with_cids_through(listener, CHECKS);

	connect_to(peer->udp, second);
	respond(peer, peer_trigger_check(peer));
	expect_settled(peer, 1);
	expect_address(local_address(peer->dtls), second);
}

TEST(only_an_authentic_response_with_the_cookie_counts, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct check check = start_check(peer);
	struct record cut = path_record(PATH_RESPONSE, check.cookie);

	for (unsigned int byte = 0; byte < 8; byte++)
		respond(peer, check.cookie ^ 1ULL << 8 * byte);
	respond(peer, 0);
	peer_send(peer, path_record(PATH_DROP, check.cookie));
	peer_send(peer, path_record(200, check.cookie));
	cut.len--;
	peer_send(peer, cut);
	peer_queue(peer, path_record(PATH_RESPONSE, check.cookie));
	peer->out.bytes[peer->out.len - 1] ^= 1;
	peer_flush(peer);
	expect_still_checking(check);

	respond(peer, check.cookie);
	expect_settled(peer, 1);

	/* Its cookie is not valid in a later check, or when no check is running. */
	respond(peer, check.cookie);
	expect_quiet_and_working(peer);
	cut = path_record(PATH_RESPONSE, check.cookie);
	check = start_check(peer);
	peer_send(peer, cut);
	WAIT_UNTIL(has_flag(peer->dtls, DTLS_INFO_CHECKING));
	expect_nothing_received(peer);
	RETURNS(counter(peer->dtls, DTLS_STAT_MOVES), 1);
}

TEST(the_response_may_come_from_a_third_address, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct check check = start_check(peer);
	int checked = peer_rebind(peer);

	respond(peer, check.cookie);
	peer->udp = checked;
	expect_settled(peer, 1);
}

TEST(a_response_from_the_old_address_shows_that_the_peer_has_not_left, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct check check = start_check(peer);
	int relay = peer->udp;

	send_text(peer->dtls, "held");
	peer->udp = check.old;
	respond(peer, check.cookie);
	peer_expect_text(peer, "held");
	expect_settled(peer, 0);
	expect_empty(relay);
}

/* Reads the challenges that wait, and returns how many there were. */
static size_t take_challenges(struct peer *peer, u64 last_cookie)
{
	size_t count = 0;

	for (; events_of(peer->udp) & POLLIN; count++) {
		u64 cookie = peer_expect_path_message(peer, PATH_CHALLENGE);

		assert_true(cookie != last_cookie);
		last_cookie = cookie;
	}
	return count;
}

TEST(an_unanswered_check_is_repeated_and_then_fails, EACH_VERSION)
{
	struct peer *peer = peer_with_timeout(900);
	long start = now_ms();
	struct check check = start_check(peer);
	int silent = peer->udp;

	send_text(peer->dtls, "held");
	expect_counter(peer->dtls, DTLS_STAT_FAILED_PATH_CHECKS, 1);
	assert_true(now_ms() - start >= 850);
	/* On a busy host, the guest may miss one of the two retransmissions. */
	assert_in_range(take_challenges(peer, check.cookie), 1, 2);

	peer->udp = check.old;
	peer_expect_text(peer, "held");
	respond(peer, check.cookie);
	expect_nothing_received(peer);
	expect_settled(peer, 0);
	expect_no_report(peer->dtls);

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 60000);
	peer->udp = silent;
	respond(peer, peer_trigger_check(peer));
	expect_settled(peer, 1);
}

/* Returns how many milliseconds a check takes to fail. */
static long time_failure(struct peer *peer)
{
	u64 failures = counter(peer->dtls, DTLS_STAT_FAILED_PATH_CHECKS);
	long start = now_ms();

	expect_nothing_received(peer);
	expect_counter(peer->dtls, DTLS_STAT_FAILED_PATH_CHECKS, failures + 1);
	return now_ms() - start;
}

/* A busy host only adds time, so one of a few tries shows an upper bound. */
TEST(each_failure_doubles_the_time_up_to_eight_times, ONCE)
{
	const long first = 40;
	struct peer *peer = peer_with_timeout(first);
	int home = peer_rebind(peer), away = peer->udp, tries = 0;

	for (long factor = 1; factor <= 8; factor *= 2)
		assert_true(time_failure(peer) >= factor * first - 10);
	while (time_failure(peer) >= 16 * first - 10)
		assert_true(++tries < 5);

	for (tries = 0;; assert_true(++tries < 10)) {
		expect_nothing_received(peer);
		peer->udp = home;
		expect_nothing_received(peer);
		peer->udp = away;
		if (time_failure(peer) < 8 * first - 10)
			break;
	}
}

TEST(a_record_from_the_old_address_forgives_failures_between_checks, ONCE)
{
	const long first = 40;
	struct peer *peer = peer_with_timeout(first);
	int home = peer_rebind(peer), away = peer->udp;

	for (int i = 0; i < 3; i++)
		time_failure(peer);
	for (int tries = 0;; assert_true(++tries < 10)) {
		peer->udp = home;
		expect_nothing_received(peer);
		peer->udp = away;
		if (time_failure(peer) < 8 * first - 10)
			break;
	}
}

TEST(a_late_answer_to_an_earlier_challenge_counts, ONCE)
{
	struct peer *peer = peer_with_timeout(2400);
	struct check check = start_check(peer);

	assert_true(peer_expect_path_message(peer, PATH_CHALLENGE) != check.cookie);
	respond(peer, check.cookie);
	expect_counter(peer->dtls, DTLS_STAT_MOVES, 1);
}

TEST(a_newer_record_from_the_old_address_cancels_it, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct buffer *delayed;
	struct check check;
	int abandoned;

	peer_queue(peer, text_record("delayed"));
	delayed = peer_hold(peer);
	check = start_check(peer);
	send_text(peer->dtls, "held");
	OK(send(check.old, delayed->bytes, delayed->len, 0));
	expect_text(peer->dtls, "delayed");
	expect_still_checking(check);

	abandoned = peer->udp;
	peer->udp = check.old;
	expect_nothing_received(peer);
	peer_expect_text(peer, "held");
	respond(peer, check.cookie);
	expect_nothing_received(peer);
	expect_settled(peer, 0);
	expect_empty(abandoned);
	RETURNS(counter(peer->dtls, DTLS_STAT_FAILED_PATH_CHECKS), 0);
}

TEST(what_one_check_held_does_not_wait_for_the_next, ONCE)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct check check = start_check(peer);
	int away = peer->udp;

	send_text(peer->dtls, "held");
	peer->udp = check.old;
	peer_send_text(peer, "");
	peer->udp = away;
	expect_nothing_received(peer);
	peer_expect_path_message(peer, PATH_CHALLENGE);
	peer->udp = check.old;
	peer_expect_text(peer, "held");
}

TEST(a_spare_id_is_taken_once_and_before_the_first_challenge, ONCE)
{
	struct cid_list spares = { CID_SPARE, 2, { pattern_cid(1, 7), pattern_cid(2, 7) } };
	struct peer *peer = peer_with_cids(CHECKS);

	peer_give_cids(peer, spares);
	peer->rx_cid = spares.each[0];
	expect_check_to_move(peer);
	RETURNS(info_of(peer->dtls).spare_cids, 1);
}

TEST(a_third_address_needs_a_cookie_of_its_own, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct check first = start_check(peer), second;

	send_text(peer->dtls, "held");
	second = start_check(peer);
	respond(peer, first.cookie);
	expect_still_checking(first);

	respond(peer, second.cookie);
	peer_expect_text(peer, "held");
	expect_settled(peer, 1);
	expect_empty(second.old);
}

TEST(hopping_does_not_put_off_the_deadline, ONCE)
{
	struct peer *peer = peer_with_timeout(400);
	int home = peer_rebind(peer), places[2] = { peer_rebind(peer) };
	size_t hops = 0;

	places[1] = peer->udp;
	expect_nothing_received(peer);
	send_text(peer->dtls, "held");
	while (!(events_of(home) & POLLIN)) {
		assert_true(hops < 100);
		peer->udp = places[hops++ % 2];
		expect_nothing_received(peer);
		usleep(20000);
	}
	peer->udp = home;
	peer_expect_text(peer, "held");
}

static size_t challenge_len(struct peer *peer)
{
	return PATH_MESSAGE_LEN + record_overhead() + cid_overhead(peer->rx_cid.len);
}

/* Earns anti-amplification credit by sending an authentic record of this size on the wire. */
static struct buffer *earn_credit(struct peer *peer, size_t wire_len)
{
	size_t len = wire_len - record_overhead() - cid_overhead(peer->tx.cid.len);
	struct buffer *datagram;

	peer_queue(peer, pattern_record(0, len));
	datagram = peer_hold(peer);
	peer_send_datagram(peer, datagram);
	expect_pattern(peer->dtls, 0, len);
	return datagram;
}

TEST(challenges_stay_within_three_times_the_authentic_bytes, EACH_VERSION)
{
	struct peer *peer = peer_with_lengths(KERNEL_CID_LEN, 255, CHECKS);
	size_t enough = (challenge_len(peer) + 2) / 3;
	struct buffer *record;

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 240);
	peer_rebind(peer);
	record = earn_credit(peer, enough - 1);
	peer_send_datagram(peer, record);
	peer_send_forgery(peer);
	expect_counter(peer->dtls, DTLS_STAT_FAILED_PATH_CHECKS, 1);
	expect_empty(peer->udp);

	peer_rebind(peer);
	earn_credit(peer, enough);
	expect_counter(peer->dtls, DTLS_STAT_FAILED_PATH_CHECKS, 2);
	RETURNS(take_challenges(peer, 0), 1);
}

TEST(a_response_too_stays_within_three_times_its_challenge, EACH_VERSION)
{
	struct peer *peer = peer_with_lengths(KERNEL_CID_LEN, 255, CHECKS);
	struct record challenge = path_record(PATH_CHALLENGE, 7);

	set_int(peer->dtls, SOL_DTLS, DTLS_FOLLOW, DTLS_FOLLOW_NEVER);
	peer_rebind(peer);
	start_counting_drops();
	peer_send(peer, path_record(PATH_CHALLENGE, 6));
	expect_drops(peer->dtls, DTLS_STAT_TX_UNPROVED, 1);
	challenge.padding = 100;
	peer_send(peer, challenge);
	assert_int_equal(peer_expect_path_message(peer, PATH_RESPONSE), 7);
}

TEST(one_address_does_not_earn_for_another, ONCE)
{
	struct peer *peer = peer_with_lengths(KERNEL_CID_LEN, 255, CHECKS);

	earn_credit(peer, 1000);
	peer_rebind(peer);
	earn_credit(peer, 1000);
	peer_expect_path_message(peer, PATH_CHALLENGE);
	peer_rebind(peer);
	earn_credit(peer, 50);
	expect_silence(peer, 50);
}

TEST(what_is_held_fills_the_send_buffer, ONCE)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct check check = start_check(peer);
	size_t sent = 0;
	pid_t sender;

	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUF, 16384);
	while (send(peer->dtls, pattern + sent, 1000, MSG_DONTWAIT) > 0)
		assert_true(++sent * 1000 < 3 * 16384);
	assert_int_equal(errno, EAGAIN);
	assert_true(queued_bytes(peer->dtls, SIOCOUTQ) >= 16384);
	RETURNS(events_of(peer->dtls), 0);
	sender = start_child();
	if (!sender) {
		send_pattern(peer->dtls, sent, 1000);
		_exit(0);
	}
	wait_until_asleep(sender);

	/* The full buffer does not keep the kernel from answering. */
	peer_send(peer, path_record(PATH_CHALLENGE, 7));
	assert_int_equal(peer_expect_path_message(peer, PATH_RESPONSE), 7);
	respond(peer, check.cookie);
	for (size_t i = 0; i <= sent; i++)
		peer_expect_pattern(peer, i, 1000);
	expect_child_success(sender);
	RETURNS(queued_bytes(peer->dtls, SIOCOUTQ), 0);
}

TEST(control_records_are_held_too, ONCE)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct check check = start_check(peer);
	struct record update = peer_send_fragment(peer, peer_next_key_update(peer, false));

	expect_silence(peer, 30);
	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	expect_silence(peer, 30);
	expect_still_checking(check);
	respond(peer, check.cookie);
	peer_expect_ack(peer, update);
	peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	expect_empty(check.old);
}

TEST(close_sends_what_is_held_as_far_as_the_new_address_has_earned, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(CHECKS);
	int old = peer_rebind(peer), new = peer->udp;
	size_t received;

	earn_credit(peer, 200);
	received = peer_receive(peer).wire_len;
	send_pattern(peer->dtls, 0, 400);
	send_pattern(peer->dtls, 1, 400);
	OK(close(peer->dtls));
	received += peer_expect_pattern(peer, 0, 400).wire_len;

	peer->udp = old;
	peer_expect_pattern(peer, 1, 400);
	/* The alert may still fit within the anti-amplification limit. */
	WAIT_UNTIL((events_of(old) | events_of(new)) & POLLIN);
	peer->udp = events_of(old) & POLLIN ? old : new;
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
	assert_true(received + (peer->udp == new ? peer->in.len : 0) <= 3 * 200);
	expect_empty(new);
}

TEST(a_short_answer_and_close_reach_a_peer_that_has_just_moved, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct check check = start_check(peer);

	send_text(peer->dtls, "ok");
	OK(close(peer->dtls));
	peer_expect_text(peer, "ok");
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
	expect_empty(check.old);
}

TEST(a_fatal_alert_ends_a_check, ONCE)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct check check = start_check(peer);

	send_pattern(peer->dtls, 0, 5000);
	peer_send_alert(peer, FATAL, HANDSHAKE_FAILURE);
	expect_failed(peer->dtls, ECONNRESET);
	respond(peer, check.cookie);
	OK(close(peer->dtls));
	expect_silence(peer, 20);
}

TEST(a_check_does_not_keep_a_device_or_a_namespace_alive, ONCE)
{
	struct path path = build_path();
	int listener = listener_at(wildcard_address(0), 1);
	struct peer *peer = peer_calling_across(path, listener);

	peer_accept(peer, listener);
	peer_establish_with_cids(peer, CHECKS);
	enter_namespace(path.far);
	peer->udp = peer_other_socket(peer, address_of(family->far, 0));
	peer_trigger_check(peer);
	send_text(peer->dtls, "held");

	OK(close(path.near));
	OK(close(listener));
	OK(close(peer->dtls));
	/* A veth device goes when the namespace of its other end does. */
	enter_namespace(path.router);
	WAIT_UNTIL(!if_nametoindex("left"));
}

TEST(each_challenge_gets_one_response_where_it_came_from, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peer = peer_with_cids(CHECKS);
	struct buffer *challenges;
	int home;

	for (u64 cookie = 1; cookie <= 4; cookie++)
		peer_queue(peer, path_record(PATH_CHALLENGE, cookie));
	challenges = peer_hold(peer);
	peer_send_datagram(peer, challenges);
	for (u64 cookie = 1; cookie <= 4; cookie++)
		assert_int_equal(peer_expect_path_message(peer, PATH_RESPONSE), cookie);
	peer_send_datagram(peer, challenges);
	expect_quiet_and_working(peer);

	set_int(peer->dtls, SOL_DTLS, DTLS_FOLLOW, DTLS_FOLLOW_NEVER);
	home = peer_rebind(peer);
	peer_send(peer, path_record(PATH_CHALLENGE, 5));
	assert_int_equal(peer_expect_path_message(peer, PATH_RESPONSE), 5);
	expect_silence(peer, 10);
	peer->udp = home;
	expect_settled(peer, 0);
}

TEST(a_burst_of_challenges_is_answered_in_full, ONCE)
{
	struct peer *peer = peer_with_cids(CHECKS);

	for (u64 cookie = 0; cookie < 20; cookie++)
		peer_send(peer, path_record(PATH_CHALLENGE, cookie));
	for (u64 cookie = 0; cookie < 20; cookie++)
		assert_int_equal(peer_expect_path_message(peer, PATH_RESPONSE), cookie);
	expect_quiet_and_working(peer);
}

TEST(a_challenge_from_a_new_address_is_answered_and_returned, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(CHECKS);
	u64 cookies[2] = {};

	peer_rebind(peer);
	peer_send(peer, path_record(PATH_CHALLENGE, 7));
	for (int i = 0; i < 2; i++) {
		struct record record = peer_receive(peer);
		u8 type = read_number(record.content, 1) == PATH_RESPONSE;

		cookies[type] = cookie_of(record, type);
	}
	assert_int_equal(cookies[PATH_RESPONSE], 7);
	respond(peer, cookies[PATH_CHALLENGE]);
	expect_settled(peer, 1);
}

TEST(unknown_messages_are_ignored, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(CHECKS);

	peer_send(peer, path_record(3, 1));
	peer_send(peer, record_of(PATH_CHECK, 0, "\xff", 1));
	peer_send(peer, record_of(PATH_CHECK, 0, "\xfe with a body of its own", 24));
	peer_send(peer, path_record(PATH_RESPONSE, 0));
	peer_send(peer, path_record(PATH_DROP, 0));
	peer_send(peer, record_of(PATH_CHECK, 0, "\0 a challenge too long", 22));
	peer_send(peer, record_of(PATH_CHECK, 0, "", 0));
	expect_quiet_and_working(peer);
	expect_settled(peer, 0);
}

TEST(without_negotiation_a_challenge_is_dropped, EACH_VERSION)
{
	struct peer *peers[] = { peer_with_cids(0), peer_established() };

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		start_counting_drops();
		peer_send(peers[i], path_record(PATH_CHALLENGE, 1));
		expect_quiet_and_working(peers[i]);
		expect_drops(peers[i]->dtls, DTLS_STAT_RX_UNEXPECTED, 1);
	}
}
