// SPDX-License-Identifier: MIT
/* An idle connection runs no timer, even if its peer has silently disappeared. */
#include <sys/mount.h>

#include "support/peer.h"

#define TRACING "/sys/kernel/tracing/"
#define TRIES 12

/* A timer of the module calls one of its functions, or queues its work. */
static void trace_work(bool on)
{
	write_file(AT_FDCWD, TRACING "events/workqueue/workqueue_queue_work/enable",
		   on ? "1" : "0");
	write_file(AT_FDCWD, TRACING "events/timer/timer_expire_entry/enable", on ? "1" : "0");
}

static bool module_worked_within(struct peer *peer, int ms, bool prod)
{
	run(": >" TRACING "trace");
	trace_work(true);
	if (prod)
		expect_nothing_received(peer);
	expect_silence(peer, ms);
	trace_work(false);
	return !system("grep -q kdtls " TRACING "trace");
}

TEST(an_idle_connection_runs_no_timer, EACH_VERSION)
{
	struct peer *peer = peer_established();

	if (access(TRACING "trace", F_OK) && mount("tracefs", TRACING, "tracefs", 0, NULL))
		SKIP("this kernel has no tracing");
	if (is_1_3()) {
		set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
		peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	}
	/* A record does arm a timer, which proves that the trace would show one. */
	assert_true(module_worked_within(peer, 500, true));
	assert_false(module_worked_within(peer, 1500, false));
}

TEST(retransmission_rests_until_the_peer_is_back, ONCE)
{
	struct peer *peer = peer_established();
	struct record update;

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 10);
	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	update = peer_expect_key_update(peer, false);
	for (int i = 1; i < TRIES; i++) {
		restart_watchdog();
		update = peer_receive(peer);
		RETURNS(update.type, HANDSHAKE);
	}

	/* A running timer would take another 20 s, and a record would not hurry it. */
	set_timeout(peer->udp, SO_RCVTIMEO, 10000);
	expect_nothing_received(peer);
	update = peer_receive(peer);
	RETURNS(update.type, HANDSHAKE);
	peer_accept_key_update(peer, update);
}
