// SPDX-License-Identifier: MIT
/* Each allocation of a call fails in turn. The call must be as good as new when repeated. */
#include "support/peer.h"

#define MOST_ALLOCATIONS 200

/* The file that makes an allocation of this thread fail, and which one. */
static int injector, nth;
static bool armed;
/* Whether any call of this round has got as far as that allocation. */
static bool reached;

static void start_failing(void)
{
	armed = true;
	OK(dprintf(injector, "%d", nth));
}

/* Only a call that has met the failed allocation may fail. */
static bool succeeded(long result)
{
	char left = 0;

	if (!armed)
		return OK(result) >= 0;
	RETURNS(pread(injector, &left, 1, 0), 1);
	send_text(injector, "0");
	armed = false;
	reached |= left == '0';
	assert_true(result >= 0 || left == '0');
	return result >= 0;
}

#define SURVIVE(call)                        \
	({                                   \
		start_failing();             \
		WAIT_UNTIL(succeeded(call)); \
	})

static void fail_each_allocation(void (*scenario)(void))
{
	int debugfs;

	injector = open("/proc/thread-self/fail-nth", O_RDWR);
	if (injector < 0)
		SKIP("this kernel has no fault injection");
	debugfs = OK(mount_privately("debugfs"));
	write_file(debugfs, "failslab/verbose", "0");
	write_file(debugfs, "failslab/ignore-gfp-wait", "N");
	for (nth = 0, reached = true; reached; scenario()) {
		assert_true(++nth < MOST_ALLOCATIONS);
		reached = false;
	}
	write_file(debugfs, "failslab/ignore-gfp-wait", "Y");
	write_file(debugfs, "failslab/verbose", "2");
	assert_true(nth > 1);
}

static void connect_and_key(void)
{
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);
	union address address = local_address(peer->udp);

	peer->dtls = dtls_socket();
	SURVIVE(try_connect(peer->dtls, address));
	connect_to(peer->udp, local_address(peer->dtls));
	SURVIVE(try_key(peer->dtls, DTLS_TX_KEY, peer->dtls_tx));
	SURVIVE(try_key(peer->dtls, DTLS_RX_KEY, peer->dtls_rx));
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_quiet_and_working(peer);
}

TEST(connecting_and_installing_keys, EACH_VERSION)
{
	fail_each_allocation(connect_and_key);
}

static void accept_and_send(void)
{
	int listener = loopback_listener(1);
	struct peer *peer = peer_calling(local_address(listener));

	wait_for_event(listener, POLLIN);
	SURVIVE(peer->dtls = accept(listener, NULL, NULL));
	peer_install_keys(peer);
	SURVIVE(send_handshake(peer->dtls, DTLS_HANDSHAKE_TICKET, pattern, 2000));
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	/* No message number was lost to the first attempt. */
	RETURNS(parse_fragment(peer_receive(peer)).message_seq, peer->dtls_tx.message_seq);
	SURVIVE(send(peer->dtls, "joined", 6, MSG_MORE));
	send_text(peer->dtls, " up");
	WAIT_UNTIL(peer_receive(peer).len == strlen("joined up"));
}

TEST(accepting_and_sending, ONCE)
{
	fail_each_allocation(accept_and_send);
}

static void update_keys(void)
{
	struct peer *peer = peer_established();
	struct fragment theirs = peer_next_key_update(peer, false);
	struct record ours;

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 50);
	SURVIVE(try_set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0));
	ours = peer_expect_key_update(peer, false);
	peer_allow_next_key(peer);

	/* poll() opens these two in this thread, unless the worker is quicker. */
	peer_send_ack(peer, ours);
	peer_send_fragment(peer, theirs);
	SURVIVE(events_of(peer->dtls));
	peer_send_fragment(peer, theirs);
	WAIT_UNTIL(info_of(peer->dtls).tx_epoch == 4);
	peer->tx = next_epoch(&peer->tx);
	skip_to_marker(peer);
	expect_quiet_and_working(peer);
	RETURNS(info_of(peer->dtls).rx_epoch, 4);
}

TEST(updating_keys, ONCE)
{
	fail_each_allocation(update_keys);
}
