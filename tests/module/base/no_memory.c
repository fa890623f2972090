// SPDX-License-Identifier: MIT
/* Each allocation or user copy of a call fails in turn. Repeating the call must then work. */
#include <linux/filter.h>
#include <linux/net_tstamp.h>

#include "support/adopt.h"
#include "support/agent.h"
#include "support/migration.h"
#include "support/packets.h"
#include "support/sockmap.h"

#define MAX_ALLOCATIONS 200
/* The driver's allocations are among the first. Hundreds follow for sysfs and the IP layers. */
#define DEVICE_ALLOCATIONS 40

/* The fault injection file of this thread, and the number of the allocation that is to fail. */
static int injector, nth;
static bool armed;
/* Whether any call of this round has got as far as that allocation. */
static bool reached;
static jmp_buf next_round;

static void start_failing(void)
{
	armed = true;
	OK(dprintf(injector, "%d", nth));
}

/* A call may fail only if it has hit the injected fault. */
static bool succeeded(long result)
{
	int error = errno;
	char left = 0;

	if (!armed)
		return OK(result) >= 0;
	/* These two calls can hit the injected fault themselves, which also disarms it. */
	if (pread(injector, &left, 1, 0) == 1 && write(injector, "0", 1) < 0)
		RETURNS(errno, EFAULT);
	armed = false;
	reached |= left == '0';
	assert_true(result >= 0 || left == '0');
	/*
	 * As in UDP and TCP, a failed user copy may lose a record or a connection. It must
	 * still leak nothing.
	 */
	if (result < 0 && error == EFAULT)
		longjmp(next_round, 1);
	return result >= 0;
}

static int try_poll(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0);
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
	write_file(debugfs, "fail_page_alloc/verbose", "0");
	write_file(debugfs, "fail_page_alloc/ignore-gfp-wait", "N");
	write_file(debugfs, "fail_page_alloc/min-order", "0");
	write_file(debugfs, "fail_usercopy/verbose", "0");
	for (nth = 0, reached = true; reached; closefrom(debugfs + 1)) {
		assert_true(++nth < MAX_ALLOCATIONS);
		reached = false;
		restart_watchdog();
		if (!setjmp(next_round))
			scenario();
	}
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
	SURVIVE(try_set_text(peer->dtls, DTLS_PEER_PSK_IDENTITY, "ann"));
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_option(peer->dtls, DTLS_PEER_PSK_IDENTITY, "ann");
	expect_quiet_and_working(peer);
}

TEST(connecting_and_installing_keys, EACH_VERSION)
{
	fail_each_allocation(connect_and_key);
}

/* A failed first step uses up the DTLS socket, but not the UDP one. */
static void adopt(void)
{
	struct dtls_adopt data = adopt_data("buffered");
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);
	int udp = udp_socket_towards(peer);

	peer_send_text(peer, "queued");
	wait_for_event(udp, POLLIN);
	peer->dtls = dtls_socket();
	start_failing();
	if (!succeeded(try_adopt(peer->dtls, adopt_begin(peer, udp)))) {
		send_text(udp, "still here");
		expect_text(peer->udp, "still here");
		peer->dtls = dtls_socket();
		OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
	}
	SURVIVE(try_adopt(peer->dtls, data));
	SURVIVE(try_adopt(peer->dtls, adopt_finish(1)));
	if (!counter(peer->dtls, DTLS_STAT_RX_DATA_DROPS))
		expect_text(peer->dtls, "buffered");
	expect_text(peer->dtls, "queued");
	expect_adopted(peer);
}

TEST(adopting, ON_1_2)
{
	fail_each_allocation(adopt);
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
	/* The failed attempt has used up no message_seq. */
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

	/* poll() decrypts these two in this thread, unless the worker is quicker. */
	peer_send_ack(peer, ours);
	peer_send_fragment(peer, theirs);
	SURVIVE(try_poll(peer->dtls));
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

static void negotiate_and_offer_ids(void)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct dtls_cid offered = fixed_cid(pattern_cid(1, KERNEL_CID_LEN), 0);
	struct cid_list list = { CID_SPARE, 2, { pattern_cid(2, 200), pattern_cid(3, 200) } };
	struct fragment theirs;
	struct record ours;

	peer->tx.cid = pattern_cid(0, KERNEL_CID_LEN);
	peer->rx_cid = pattern_cid(0, 255);
	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 50);
	SURVIVE(try_cid(peer->dtls, DTLS_RX_CID, fixed_cid(peer->tx.cid, 0)));
	SURVIVE(try_cid(peer->dtls, DTLS_TX_CID, fixed_cid(peer->rx_cid, 0)));
	peer_establish(peer);

	SURVIVE(try_cid(peer->dtls, DTLS_NEW_CID, offered));
	ours = peer_receive(peer);
	RETURNS(peer_take_cids(peer, ours).count, 1);
	peer->tx.cid = pattern_cid(1, KERNEL_CID_LEN);
	peer_send_ack(peer, ours);
	skip_to_marker(peer);

	SURVIVE(try_set_int(peer->dtls, SOL_DTLS, DTLS_REQUEST_CIDS, 2));
	ours = peer_receive(peer);
	peer_take_message(peer, ours, REQUEST_CIDS);
	theirs = peer_next_cids(peer, list);
	peer_send_ack(peer, ours);
	peer_send_fragment(peer, theirs);
	SURVIVE(try_poll(peer->dtls));
	peer_send_fragment(peer, theirs);
	skip_to_marker(peer);
	/* RFC 9147 9 lets spare IDs be discarded, but not an immediate one. */
	assert_in_range(info_of(peer->dtls).spare_cids, reached ? 0 : 2, 2);

	list.usage = CID_IMMEDIATE;
	theirs = peer_next_cids(peer, list);
	peer_send_fragment(peer, theirs);
	SURVIVE(try_poll(peer->dtls));
	peer_send_fragment(peer, theirs);
	WAIT_UNTIL(same_cid(cid_of(peer->dtls, DTLS_TX_CID), list.each[0]));
}

TEST(negotiating_and_offering_ids, ONCE)
{
	fail_each_allocation(negotiate_and_offer_ids);
}

static void move_both_ends(void)
{
	struct peer *peer = peer_with_cids(0);
	int place = loopback_dtls_socket();
	union address address;

	peer_rebind(peer);
	peer_send_text(peer, "");
	SURVIVE(try_poll(peer->dtls));
	expect_nothing_received(peer);
	expect_settled(peer, 1);

	peer_rebind(peer);
	address = local_address(peer->udp);
	SURVIVE(try_move_peer(peer->dtls, address));
	expect_settled(peer, 2);

	connect_to(peer->udp, local_address(place));
	SURVIVE(try_set_int(peer->dtls, SOL_DTLS, DTLS_MOVE_LOCAL, place));
	expect_nothing_received(peer);
	send_text(peer->dtls, "moved");
	WAIT_UNTIL(peer_receive(peer).len == strlen("moved"));
	RETURNS(counter(peer->dtls, DTLS_STAT_MOVES), 3);
}

TEST(moving, ONCE)
{
	fail_each_allocation(move_both_ends);
}

static void check_a_path(void)
{
	struct peer *peer = peer_with_cids(DTLS_CID_PATH_CHECKS);
	u64 cookie;

	/* A challenge that is lost for lack of memory is repeated after a third of this. */
	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 9000);
	peer_rebind(peer);
	peer_send_text(peer, "");
	SURVIVE(try_poll(peer->dtls));
	cookie = peer_trigger_check(peer);
	SURVIVE(send(peer->dtls, "held", 4, 0));
	peer_send(peer, path_record(PATH_RESPONSE, cookie));
	WAIT_UNTIL(peer_receive(peer).type == DATA);
	expect_settled(peer, 1);
}

TEST(checking_a_path, ONCE)
{
	fail_each_allocation(check_a_path);
}

static void share_a_port(void)
{
	int listener = loopback_listener(1), clear = dtls_socket(), udp = loopback_udp_socket();
	union address to = local_address(udp);

	SURVIVE(try_set_int(clear, SOL_DTLS, DTLS_SHARE_PORT, listener));
	SURVIVE(sendto(clear, "\1", 1, 0, &to.any, sizeof(to)));
	connect_to(udp, local_address(listener));
	send_text(udp, "\2");
	expect_text(clear, "\2");
	OK(sendto(clear, "\1", 1, 0, &to.any, sizeof(to)));
	expect_text(udp, "\1");
}

TEST(sharing_a_port, ONCE)
{
	fail_each_allocation(share_a_port);
}

static void filter_a_record(void)
{
	struct sock_filter trim = BPF_STMT(BPF_RET, 4);
	struct sock_fprog filter = { 1, &trim };
	struct peer *peer = peer_established();

	OK(setsockopt(peer->dtls, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)));
	/* The first may be lost, but must not get past the filter. */
	peer_send_text(peer, "trimmed");
	SURVIVE(try_poll(peer->dtls));
	peer_send_text(peer, "trimmed");
	expect_text(peer->dtls, "trim");
}

TEST(filtering, ONCE)
{
	fail_each_allocation(filter_a_record);
}

static void judge_and_redirect(void)
{
	struct peer *peer = peer_established(), *target = peer_established();
	struct maps maps = join(NO_SOCKET, NO_SOCKET);

	SURVIVE(try_insert(maps.judged, 0, peer->dtls));
	SURVIVE(try_insert(maps.targets, 0, target->dtls));
	/* The first redirected record may be lost, but none may get past the verdict. */
	peer_send_text(peer, "dropped");
	peer_send_text(peer, "redirected");
	SURVIVE(try_poll(peer->dtls));
	peer_send_text(peer, "redirected");
	peer_send_text(peer, "passed");
	expect_text(peer->dtls, "passed");
	peer_expect_text(target, "redirected");
}

TEST(joining_a_sockmap, ONCE)
{
	fail_each_allocation(judge_and_redirect);
}

static void carry_packets(void)
{
	struct buffer *in = packet_between("10.8.0.2", "10.8.0.1");
	struct peer *peer = peer_established();
	struct device device = device_alone(DTLS_LINK_IP);

	SURVIVE(try_set_int(peer->dtls, SOL_DTLS, DTLS_FLOW_HASH, 1));
	peer_send_packet(peer, in);
	OK(try_receive(peer->dtls, MSG_PEEK));
	/* The fault may hit only the reply, after the command has taken effect. */
	SURVIVE(try_attach(device, peer->dtls, "10.8.0.2 fd08::/64", NO_TYPE) < 0 &&
				errno != EBUSY ?
			-1 :
			0);
	WAIT_UNTIL(has_carrier());
	expect_carried_from(device, peer, in);
	expect_carried_to(device, peer, packet_between("fd08::1", "fd08::2"));
}

TEST(attaching_to_a_device, ONCE)
{
	fail_each_allocation(carry_packets);
}

/* A failed message discards the list that it continues, so the whole list is sent again. */
static long reserve_in_two_messages(struct device device)
{
	struct peer_command first = { device.index, .allowed = "10.9.0.0/24", .more = 1 };
	struct peer_command last = { device.index, .allowed = "fd09::/64", .append = 1 };

	return try_command(KDTLS_DEVICE_CMD_RESERVE, first) ?:
		       try_command(KDTLS_DEVICE_CMD_RESERVE, last);
}

static void manage_a_device(void)
{
	struct peer *old = peer_established(), *peer = peer_established();
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer_command add = { device.index, .fd = peer->dtls, .allowed = THERE };
	struct peer_command path = { device.index, .fd = peer->dtls, .limit = 1400 };

	/* The fault may hit only the acknowledgment, but no lock may outlast the descriptors. */
	start_failing();
	succeeded(try_lock(device));
	closefrom(device.tap + 1);
	OK(try_lock(device));
	FAILS(try_lock(device), EBUSY);
	SURVIVE(reserve_in_two_messages(device));
	add.replaces = attach(device, old->dtls, THERE, NO_TYPE);
	SURVIVE(try_command(KDTLS_DEVICE_CMD_PEER_ADD, add) < 0 && errno != EBUSY ? -1 : 0);
	path.confirmed = 1300;
	SURVIVE(try_command(KDTLS_DEVICE_CMD_PATH_SET, path));
	EXPECT_PEER_STAT(device, peer->dtls, PATH_LIMIT, 1400);
	expect_carried_to(device, peer, packet_between(HERE, THERE));
}

TEST(locking_reserving_replacing_and_setting_a_path, ONCE)
{
	fail_each_allocation(manage_a_device);
}

static void use_a_fallback_peer(void)
{
	struct buffer *in = packet_between(THERE, HERE), *out = packet_between(HERE6, THERE6);
	struct device device = device_alone(DTLS_LINK_IP);
	u8 bytes[200];
	int fd;
	u64 id;

	SURVIVE(fd = try_open_fallback(device, THERE " fd08::/64", &id));
	WAIT_UNTIL(has_carrier());
	/* A write without memory succeeds, and counts as a drop. */
	SURVIVE(write(fd, in->bytes, in->len));
	RETURNS(write(fd, in->bytes, in->len), in->len);
	expect_delivered(device, in);
	RETURNS(link_stats(device).rx_packets +
			stat_of_named((struct peer_command){ .index = device.index, .id = id },
				      KDTLS_DEVICE_A_PEER_RX_DROPPED),
		2);
	SURVIVE(send(device.tap, out->bytes, out->len, 0));
	/* A packet that has expired is no failure. */
	SURVIVE(read(fd, bytes, sizeof(bytes)) < 0 && errno != EAGAIN ? -1 : 0);
}

TEST(using_a_fallback_peer, ONCE)
{
	fail_each_allocation(use_a_fallback_peer);
}

static void create_a_device(void)
{
	enter_new_namespace();
	/* The fault may hit only the reply, after the command has taken effect. */
	SURVIVE(try_create_link(DTLS_LINK_ETHERNET) < 0 && errno != EEXIST ? -1 : 0);
	FAILS(try_create_link(DTLS_LINK_ETHERNET), EEXIST);
	reached &= nth < DEVICE_ALLOCATIONS;
}

TEST(creating_a_device, ONCE)
{
	fail_each_allocation(create_a_device);
}

static void create_a_socket(void)
{
	struct dtls_ciphers ciphers;
	socklen_t len = sizeof(ciphers);
	int fd;

	SURVIVE(fd = socket(family->domain, SOCK_DGRAM, IPPROTO_DTLS));
	/* A lack of memory must not pass for a lack of ciphers. */
	SURVIVE(getsockopt(fd, SOL_DTLS, DTLS_CIPHERS, &ciphers, &len));
	assert_true(ciphers.dtls_1_2 & ciphers.dtls_1_3 & 1 << DTLS_CIPHER_AES_128_GCM);
	SURVIVE(try_bind(fd, address_of(family->loopback, 0)));
	SURVIVE(try_set_int(fd, SOL_DTLS, DTLS_LISTEN_VALIDATE, 1));
	SURVIVE(listen(fd, 1));
	peer_calling(local_address(fd));
	wait_for_event(fd, POLLPRI);
}

TEST(creating_a_socket, ONCE | EACH_FAMILY)
{
	fail_each_allocation(create_a_socket);
}

/* A large record needs pages, and one that is peeked at first is buffered. */
static void send_and_receive(void)
{
	struct peer *peer = peer_established();
	ssize_t len;

	SURVIVE(send_segments(peer->dtls, 0, 40000, 16000));
	skip_to_marker(peer);
	peer_send(peer, pattern_record(0, 16000));
	peer_send_text(peer, "last");
	SURVIVE(try_receive(peer->dtls, MSG_PEEK));
	peer_send_text(peer, "last");
	SURVIVE(len = try_receive(peer->dtls, 0));
	assert_true(len == 16000 || (len == 4 && reached));
	expect_text(peer->dtls, "last");
}

TEST(sending_and_receiving, EACH_VERSION)
{
	fail_each_allocation(send_and_receive);
}

static void send_packed_and_stamped(void)
{
	struct pair pair = loopback_pair();

	SURVIVE(try_set_int(pair.client, SOL_DTLS, DTLS_PACK, 1));
	SURVIVE(try_set_int(pair.client, SOL_SOCKET, SO_TIMESTAMPING,
			    SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE));
	/* The batch or its timestamp may be lost, but the next one of each must arrive. */
	SURVIVE(send_segments(pair.client, 0, 300, 100));
	send_text(pair.client, "last");
	WAIT_UNTIL(try_receive(pair.server, MSG_DONTWAIT) == 4);
	SURVIVE(try_receive(pair.client, MSG_ERRQUEUE));
}

TEST(packing_and_timestamping, ONCE)
{
	fail_each_allocation(send_packed_and_stamped);
}

static int take_despite_failure(struct agent *agent)
{
	struct request request = {};

	SURVIVE(try_take(agent, &request));
	return request.fd;
}

static int start_connect(struct peer *peer, union address address)
{
	return try_connect(peer->dtls, address) < 0 && errno == EINPROGRESS ? 0 : -1;
}

static void connect_through_the_agent(void)
{
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);
	union address address = local_address(peer->udp);
	struct agent *agent = agent_start();
	int serial, handle;
	char payload[16];

	peer->dtls = dtls_socket();
	set_nonblocking(peer->dtls);
	SURVIVE(serial = try_add_key("client", "payload", 7, KEY_SPEC_SESSION_KEYRING));
	SURVIVE(try_set_text(peer->dtls, DTLS_PEER_NAME, PEER_NAME));
	SURVIVE(try_set_text(peer->dtls, DTLS_IDENTITY, "client"));
	SURVIVE(start_connect(peer, address));
	connect_to(peer->udp, local_address(peer->dtls));
	/* The agent must be notified, or the client would wait until its timeout. */
	wait_for_event(agent->fd, POLLIN);

	handle = take_despite_failure(agent);
	SURVIVE(try_read_key(handle, serial, payload, sizeof(payload)));
	SURVIVE(try_set_text(handle, DTLS_PEER_SUBJECT, "CN=server"));
	establish(handle, peer->dtls_tx, peer->dtls_rx);
	SURVIVE(try_verdict(handle, 0));
	expect_option(peer->dtls, DTLS_PEER_SUBJECT, "CN=server");
	expect_nothing_sent(peer);
	close(agent->fd);
}

TEST(connecting_through_the_agent, ONCE)
{
	fail_each_allocation(connect_through_the_agent);
}

static void listen_through_the_agent(void)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle;
	struct dtls_path path;
	struct peer *peer;

	SURVIVE(try_set_text(listener, DTLS_CLIENT_ADDRESSES, "127.0.0.0/8"));
	SURVIVE(listen(listener, 1));
	wait_for_event(agent->fd, POLLIN);
	handle = take_despite_failure(agent);
	peer = peer_calling(local_address(listener));
	path = agent_read_hello(handle, peer);
	/* If the fault drops the hello, it is up to the peer to retransmit it. */
	SURVIVE(peer->dtls = try_admit(handle, path, peer) < 0 ? -1 : accept(handle, NULL, NULL));
	agent_finish(peer->dtls, peer);
	SURVIVE(peer->dtls = accept(listener, NULL, NULL));
	expect_quiet_and_working(peer);
	close(agent->fd);
	close(listener);
}

TEST(listening_through_the_agent, ONCE)
{
	fail_each_allocation(listen_through_the_agent);
}
