// SPDX-License-Identifier: MIT
/* The generic netlink family, against its specification in uapi/kdtls.yaml. */
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <sys/stat.h>

#include <linux/kdtls_netlink.h>

#include "support/migration.h"

#define MAX_REPLIES 400

struct reply {
	struct nlattr *attributes[KDTLS_A_SOCKET_MAX + 1];
};

struct replies {
	size_t count;
	struct reply each[MAX_REPLIES];
};

static int keep_reply(struct nl_msg *message, void *argument)
{
	struct nlmsghdr *header = nlmsg_hdr(message);
	struct replies *replies = argument;

	header = memcpy(scratch(header->nlmsg_len), header, header->nlmsg_len);
	assert_true(replies->count < MAX_REPLIES);
	RETURNS(genlmsg_hdr(header)->version, KDTLS_FAMILY_VERSION);
	RETURNS(genlmsg_parse(header, 0, replies->each[replies->count++].attributes,
			      KDTLS_A_SOCKET_MAX, NULL),
		0);
	return NL_OK;
}

/* Returns NULL if the kernel refuses. */
static struct replies *request(int command, int flags)
{
	struct replies *replies = scratch(sizeof(*replies));
	struct nl_sock *netlink = nl_socket_alloc();
	int id, err;

	RETURNS(genl_connect(netlink), 0);
	id = OK(genl_ctrl_resolve(netlink, KDTLS_FAMILY_NAME));
	nl_socket_disable_auto_ack(netlink);
	nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, keep_reply, replies);
	OK(genl_send_simple(netlink, id, command, KDTLS_FAMILY_VERSION, flags));
	err = nl_recvmsgs_default(netlink);
	nl_socket_free(netlink);
	return err < 0 ? NULL : replies;
}

static struct replies *list_sockets(void)
{
	struct replies *replies = request(KDTLS_CMD_SOCKET_GET, NLM_F_DUMP);

	assert_non_null(replies);
	return replies;
}

static struct reply *read_stats(void)
{
	struct replies *replies = request(KDTLS_CMD_STATS_GET, 0);

	assert_true(replies && replies->count == 1);
	return replies->each;
}

static const void *payload(const struct reply *reply, int type, size_t len)
{
	assert_non_null(reply->attributes[type]);
	RETURNS(nla_len(reply->attributes[type]), len);
	return nla_data(reply->attributes[type]);
}

static void expect_attribute(const struct reply *reply, int type, const void *value, size_t len)
{
	assert_memory_equal(payload(reply, type, len), value, len);
}

static u64 counter_in(const struct reply *reply, int type, enum dtls_stat which)
{
	u64 counters[__DTLS_STAT_COUNT];

	memcpy(counters, payload(reply, type, sizeof(counters)), sizeof(counters));
	return counters[which];
}

static u64 total(enum dtls_stat which)
{
	return counter_in(read_stats(), KDTLS_A_STATS_COUNTERS, which);
}

static const struct reply *entry_of(const struct replies *replies, int fd)
{
	const struct reply *found = NULL;
	struct stat status;

	OK(fstat(fd, &status));
	for (const struct reply *each = replies->each; each < replies->each + replies->count;
	     each++) {
		if (memcmp(payload(each, KDTLS_A_SOCKET_INODE, 8), &(u64){ status.st_ino }, 8))
			continue;
		assert_null(found);
		found = each;
	}
	assert_non_null(found);
	return found;
}

/* Each port attribute follows that of its address. */
static void expect_endpoint(const struct reply *reply, int type, union address address)
{
	if (family->domain == AF_INET)
		expect_attribute(reply, type, &address.v4.sin_addr, 4);
	else
		expect_attribute(reply, type, &address.v6.sin6_addr, 16);
	expect_attribute(reply, type + 1, &address.v4.sin_port, 2);
}

TEST(sockets_are_listed_with_every_attribute, ONCE | EACH_FAMILY)
{
	const struct reply *entry;
	struct replies *replies;
	struct dtls_info info;
	struct peer *peer;
	int listener;

	enter_new_namespace();
	listener = loopback_listener(1);
	peer = peer_established_through(listener);
	send_pattern(peer->dtls, 0, 123);
	set_int(peer->dtls, SOL_SOCKET, SO_BINDTOIFINDEX, 1);
	OK(fchown(peer->dtls, NOBODY, -1));
	replies = list_sockets();
	RETURNS(replies->count, 2);

	entry = entry_of(replies, peer->dtls);
	expect_attribute(entry, KDTLS_A_SOCKET_UID, &(u32){ NOBODY }, 4);
	expect_attribute(entry, KDTLS_A_SOCKET_FAMILY, &(u16){ family->domain }, 2);
	expect_attribute(entry, KDTLS_A_SOCKET_IFINDEX, &(u32){ 1 }, 4);
	expect_endpoint(entry, KDTLS_A_SOCKET_LOCAL_ADDRESS, local_address(peer->dtls));
	expect_endpoint(entry, KDTLS_A_SOCKET_PEER_ADDRESS, local_address(peer->udp));
	RETURNS(counter_in(entry, KDTLS_A_SOCKET_COUNTERS, DTLS_STAT_TX_BYTES), 123);
	info = info_of(peer->dtls);
	memcpy(&info.last_rx_ms,
	       payload(entry, KDTLS_A_SOCKET_INFO, sizeof(info)) +
		       offsetof(struct dtls_info, last_rx_ms),
	       sizeof(info.last_rx_ms));
	expect_attribute(entry, KDTLS_A_SOCKET_INFO, &info, sizeof(info));

	entry = entry_of(replies, listener);
	expect_endpoint(entry, KDTLS_A_SOCKET_LOCAL_ADDRESS, local_address(listener));
	assert_null(entry->attributes[KDTLS_A_SOCKET_PEER_ADDRESS]);
	assert_null(entry->attributes[KDTLS_A_SOCKET_PEER_PORT]);
	assert_null(entry->attributes[KDTLS_A_SOCKET_IFINDEX]);
}

TEST(a_long_list_names_each_socket_once, ONCE)
{
	struct replies *replies;
	int fds[300];

	enter_new_namespace();
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = dtls_socket();
	replies = list_sockets();
	RETURNS(replies->count, ARRAY_SIZE(fds));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		entry_of(replies, fds[i]);
}

TEST(counters_outlast_sockets_and_stay_in_their_namespace, ONCE)
{
	struct pair pair;
	int stranger, listener;

	enter_new_namespace();
	pair = loopback_pair();
	listener = loopback_listener(1);
	stranger = loopback_udp_socket();
	connect_to(stranger, local_address(listener));
	send_text(stranger, "junk");
	send_pattern(pair.client, 0, 500);
	expect_pattern(pair.server, 0, 500);
	/* The junk was ahead of that in the CPU's queue, so it has arrived too. */
	OK(close(listener));
	OK(close(pair.server));
	expect_attribute(read_stats(), KDTLS_A_STATS_SOCKETS, &(u32){ 1 }, 4);
	RETURNS(total(DTLS_STAT_HANDSHAKES), 2);
	RETURNS(total(DTLS_STAT_TX_BYTES), 500);
	RETURNS(total(DTLS_STAT_RX_BYTES), 500);
	RETURNS(total(DTLS_STAT_RX_JUNK), 1);

	enter_new_namespace();
	RETURNS(list_sockets()->count, 0);
	for (int which = 0; which < __DTLS_STAT_COUNT; which++)
		RETURNS(total(which), 0);
}

TEST(only_the_specified_operations_exist_and_need_no_privilege, ONCE)
{
	pid_t child = start_child();
	int fd = dtls_socket();

	if (!child) {
		switch_user(NOBODY);
		entry_of(list_sockets(), fd);
		read_stats();
		assert_null(request(KDTLS_CMD_SOCKET_GET, 0));
		assert_null(request(KDTLS_CMD_STATS_GET, NLM_F_DUMP));
		assert_null(request(KDTLS_CMD_MAX + 1, 0));
		_exit(0);
	}
	expect_child_success(child);
}

static u32 number_of(int fd, int type)
{
	u32 number;

	memcpy(&number, payload(entry_of(list_sockets(), fd), type, 4), 4);
	return number;
}

TEST(a_listener_shows_its_waiting_peers_and_backlog, ONCE)
{
	struct peer *first;
	int listener;

	enter_new_namespace();
	listener = loopback_listener(7);
	RETURNS(number_of(listener, KDTLS_A_SOCKET_WAITING), 0);
	first = peer_calling(local_address(listener));
	peer_calling(local_address(listener));
	WAIT_UNTIL(number_of(listener, KDTLS_A_SOCKET_WAITING) == 2);
	peer_accept(first, listener);
	RETURNS(number_of(listener, KDTLS_A_SOCKET_WAITING), 1);
	RETURNS(number_of(listener, KDTLS_A_SOCKET_BACKLOG), 7);
	assert_null(entry_of(list_sockets(), first->dtls)->attributes[KDTLS_A_SOCKET_WAITING]);
	assert_null(entry_of(list_sockets(), first->dtls)->attributes[KDTLS_A_SOCKET_BACKLOG]);
}

TEST(packets_that_wait_to_be_decrypted_show_as_encrypted, ONCE)
{
	struct pair pair;

	enter_new_namespace();
	pair = loopback_pair();
	RETURNS(number_of(pair.server, KDTLS_A_SOCKET_RX_SEALED), 0);
	/* The worker soon decrypts whatever is queued, so keep sending. */
	if (!start_child()) {
		for (;; usleep(1000))
			send_pattern(pair.client, 0, 1000);
	}
	WAIT_UNTIL(number_of(pair.server, KDTLS_A_SOCKET_RX_SEALED) > 1000);
}

TEST(records_that_wait_to_be_read_show_as_decrypted, ONCE)
{
	struct peer *peer;

	enter_new_namespace();
	peer = peer_established();
	RETURNS(number_of(peer->dtls, KDTLS_A_SOCKET_RX_OPENED), 0);
	peer_send_text(peer, "opened");
	OK(try_receive(peer->dtls, MSG_PEEK));
	RETURNS(number_of(peer->dtls, KDTLS_A_SOCKET_RX_SEALED), 0);
	assert_in_range(number_of(peer->dtls, KDTLS_A_SOCKET_RX_OPENED), strlen("opened"), 200);
	expect_text(peer->dtls, "opened");
	RETURNS(number_of(peer->dtls, KDTLS_A_SOCKET_RX_OPENED), 0);
}

TEST(bytes_that_a_device_holds_show_as_being_sent, ONCE)
{
	struct pair pair;

	enter_new_namespace();
	pair = loopback_pair();
	RETURNS(number_of(pair.client, KDTLS_A_SOCKET_TX_QUEUED), 0);
	stall_loopback();
	for (int i = 0; i < 8; i++)
		send_pattern(pair.client, 0, 1000);
	assert_true(number_of(pair.client, KDTLS_A_SOCKET_TX_QUEUED) > 5000);
	RETURNS(number_of(pair.client, KDTLS_A_SOCKET_TX_QUEUED),
		queued_bytes(pair.client, SIOCOUTQ));
	release_loopback("1gbit");
	WAIT_UNTIL(!number_of(pair.client, KDTLS_A_SOCKET_TX_QUEUED));
}

static bool holds_part_of(const struct reply *reply, const struct dtls_key *key)
{
	const size_t part = 8;

	for (int type = 0; type <= KDTLS_A_SOCKET_MAX; type++) {
		const struct nlattr *attribute = reply->attributes[type];

		for (size_t at = 0; attribute && at + part <= key->secret_len; at++) {
			if (memmem(nla_data(attribute), nla_len(attribute), key->secret + at, part))
				return true;
		}
	}
	return false;
}

TEST(no_attribute_holds_a_key, EACH_SUITE)
{
	const struct reply *entry;
	struct peer *peer;

	enter_new_namespace();
	peer = peer_established();
	entry = entry_of(list_sockets(), peer->dtls);
	assert_false(holds_part_of(entry, &peer->dtls_tx));
	assert_false(holds_part_of(entry, &peer->dtls_rx));
}

TEST(a_socket_is_listed_where_it_has_moved, ONCE | EACH_FAMILY)
{
	const struct reply *entry;
	struct peer *peer;

	enter_new_namespace();
	peer = peer_with_cids(0);
	peer_rebind(peer);
	peer_send_text(peer, "moved");
	expect_text(peer->dtls, "moved");
	expect_settled(peer, 1);
	move_local(peer->dtls, address_of(family->loopback, 999));
	entry = entry_of(list_sockets(), peer->dtls);
	expect_endpoint(entry, KDTLS_A_SOCKET_PEER_ADDRESS, local_address(peer->udp));
	expect_endpoint(entry, KDTLS_A_SOCKET_LOCAL_ADDRESS, address_of(family->loopback, 999));
}
