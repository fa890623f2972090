// SPDX-License-Identifier: MIT
/* A namespace's sockets and counters. uapi/kdtls.yaml describes what the kernel sends. */
#include <netinet/in.h>

#include <linux/kdtls_netlink.h>

#include "netlink.h"

static const char *const counter_names[] = {
	[DTLS_STAT_HANDSHAKES] = "handshakes",
	[DTLS_STAT_TX_RECORDS] = "tx_records",
	[DTLS_STAT_TX_BYTES] = "tx_bytes",
	[DTLS_STAT_TX_BATCHES] = "tx_batches",
	[DTLS_STAT_TX_REKEYS] = "tx_rekeys",
	[DTLS_STAT_TX_RETRANSMITS] = "tx_retransmits",
	[DTLS_STAT_TX_CLEARTEXT] = "tx_cleartext",
	[DTLS_STAT_RX_RECORDS] = "rx_records",
	[DTLS_STAT_RX_BYTES] = "rx_bytes",
	[DTLS_STAT_RX_BATCHES] = "rx_batches",
	[DTLS_STAT_RX_REKEYS] = "rx_rekeys",
	[DTLS_STAT_RX_RESYNCS] = "rx_resyncs",
	[DTLS_STAT_RX_CLEARTEXT] = "rx_cleartext",
	[DTLS_STAT_ICMP_ERRORS] = "icmp_errors",
	[DTLS_STAT_MOVES] = "moves",
	[DTLS_STAT_FAILED_PATH_CHECKS] = "failed_path_checks",
	[DTLS_STAT_TX_ERRORS] = "tx_errors",
	[DTLS_STAT_TX_UNPROVED] = "tx_unproved",
	[DTLS_STAT_RX_CHECKSUM] = "rx_checksum",
	[DTLS_STAT_RX_BAD_ADDRESS] = "rx_bad_address",
	[DTLS_STAT_RX_JUNK] = "rx_junk",
	[DTLS_STAT_RX_NO_CONNECTION] = "rx_no_connection",
	[DTLS_STAT_RX_UNKNOWN_CID] = "rx_unknown_cid",
	[DTLS_STAT_RX_WRONG_DEVICE] = "rx_wrong_device",
	[DTLS_STAT_RX_ENDED] = "rx_ended",
	[DTLS_STAT_RX_QUEUE_DROPS] = "rx_queue_drops",
	[DTLS_STAT_RX_INVALID] = "rx_invalid",
	[DTLS_STAT_RX_NO_KEY] = "rx_no_key",
	[DTLS_STAT_RX_FORGERIES] = "rx_forgeries",
	[DTLS_STAT_RX_REPLAYS] = "rx_replays",
	[DTLS_STAT_RX_UNEXPECTED] = "rx_unexpected",
	[DTLS_STAT_RX_DATA_DROPS] = "rx_data_drops",
	[DTLS_STAT_HELLO_DROPS] = "hello_drops",
	[DTLS_STAT_RX_FILTERED] = "rx_filtered",
	[DTLS_STAT_RX_LOST] = "rx_lost",
	[DTLS_STAT_RX_LATE] = "rx_late",
};

_Static_assert(ARRAY_SIZE(counter_names) == __DTLS_STAT_COUNT, "every counter needs a name");

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct walk {
	kdtls_entry_fn *visit;
	void *arg;
	bool stopped;
};

struct totals {
	unsigned int *sockets;
	__u64 *counters;
	size_t count;
	int known;
};

const char *kdtls_counter_name(unsigned int counter)
{
	return counter < ARRAY_SIZE(counter_names) ? counter_names[counter] : NULL;
}

/* A module that is not loaded has no answers, which is no failure. */
static int send_query(int command, int flags, nl_recvmsg_msg_cb_t take, void *arg,
		      struct kdtls_error *err)
{
	struct kdtls_query query = { KDTLS_FAMILY_NAME, "ask the kdtls module", take, arg };
	struct nl_msg *request = kdtls_netlink_request(command, KDTLS_FAMILY_VERSION, flags);
	struct kdtls_error error;

	if (!kdtls_netlink_ask(&query, request, &error) || error.kind == KDTLS_ERROR_MODULE)
		return 0;
	return kdtls_fail_as(err, &error);
}

/* Returns the address's length, or 0 if there is none. */
static socklen_t read_address(union address *out, struct nlattr *address, struct nlattr *port,
			      unsigned int ifindex)
{
	if (!address)
		return 0;
	if (nla_len(address) == sizeof(out->v4.sin_addr)) {
		out->v4 = (struct sockaddr_in){ .sin_family = AF_INET };
		READ(out->v4.sin_addr, address);
		READ(out->v4.sin_port, port);
		return sizeof(out->v4);
	}
	out->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6 };
	READ(out->v6.sin6_addr, address);
	READ(out->v6.sin6_port, port);
	if (IN6_IS_ADDR_LINKLOCAL(&out->v6.sin6_addr))
		out->v6.sin6_scope_id = ifindex;
	return sizeof(out->v6);
}

static int take_socket(struct nl_msg *message, void *arg)
{
	struct nlattr *attrs[KDTLS_A_SOCKET_MAX + 1];
	__u64 counters[__DTLS_STAT_COUNT] = {};
	struct dtls_info info = {};
	union address local = {}, peer;
	struct kdtls_entry entry = {
		.size = sizeof(entry),
		.local = &local.any,
		.info = &info,
		.info_len = sizeof(info),
		.counters = counters,
		.counter_count = ARRAY_SIZE(counters),
	};
	struct walk *walk = arg;
	int code = genlmsg_parse(nlmsg_hdr(message), 0, attrs, KDTLS_A_SOCKET_MAX, NULL);

	if (code)
		return code;
	READ(entry.inode, attrs[KDTLS_A_SOCKET_INODE]);
	READ(entry.uid, attrs[KDTLS_A_SOCKET_UID]);
	READ(entry.ifindex, attrs[KDTLS_A_SOCKET_IFINDEX]);
	READ(entry.rx_sealed, attrs[KDTLS_A_SOCKET_RX_SEALED]);
	READ(entry.rx_opened, attrs[KDTLS_A_SOCKET_RX_OPENED]);
	READ(entry.tx_queued, attrs[KDTLS_A_SOCKET_TX_QUEUED]);
	READ(entry.waiting, attrs[KDTLS_A_SOCKET_WAITING]);
	READ(entry.backlog, attrs[KDTLS_A_SOCKET_BACKLOG]);
	READ(counters, attrs[KDTLS_A_SOCKET_COUNTERS]);
	READ(info, attrs[KDTLS_A_SOCKET_INFO]);
	info.driver[sizeof(info.driver) - 1] = '\0';
	entry.address_len = read_address(&local, attrs[KDTLS_A_SOCKET_LOCAL_ADDRESS],
					 attrs[KDTLS_A_SOCKET_LOCAL_PORT], entry.ifindex);
	if (read_address(&peer, attrs[KDTLS_A_SOCKET_PEER_ADDRESS], attrs[KDTLS_A_SOCKET_PEER_PORT],
			 entry.ifindex))
		entry.peer = &peer.any;

	walk->stopped = walk->visit(walk->arg, &entry);
	return walk->stopped ? NL_STOP : NL_OK;
}

int kdtls_inspect_sockets(kdtls_entry_fn *visit, void *arg, struct kdtls_error *err)
{
	struct walk walk = { .visit = visit, .arg = arg };

	if (!visit)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "listing sockets needs a function to call");
	return send_query(KDTLS_CMD_SOCKET_GET, NLM_F_DUMP, take_socket, &walk, err) ?:
										       walk.stopped;
}

static int take_totals(struct nl_msg *message, void *arg)
{
	struct nlattr *attrs[KDTLS_A_STATS_MAX + 1], *counters;
	struct totals *totals = arg;
	int code = genlmsg_parse(nlmsg_hdr(message), 0, attrs, KDTLS_A_STATS_MAX, NULL);

	if (code)
		return code;
	counters = attrs[KDTLS_A_STATS_COUNTERS];
	if (!counters || !attrs[KDTLS_A_STATS_SOCKETS])
		return -NLE_MISSING_ATTR;
	if (totals->sockets)
		READ(*totals->sockets, attrs[KDTLS_A_STATS_SOCKETS]);
	totals->known = nla_len(counters) / sizeof(__u64);
	for (size_t i = 0; i < totals->count && i < (size_t)totals->known; i++)
		memcpy(&totals->counters[i], (u8 *)nla_data(counters) + i * sizeof(__u64),
		       sizeof(__u64));
	return NL_OK;
}

int kdtls_inspect_counters(__u64 *counters, size_t count, unsigned int *sockets,
			   struct kdtls_error *err)
{
	struct totals totals = { .sockets = sockets, .counters = counters, .count = count };

	if (count && !counters)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL, "the counters need an array");
	for (size_t i = 0; i < count; i++)
		counters[i] = 0;
	if (sockets)
		*sockets = 0;
	return send_query(KDTLS_CMD_STATS_GET, 0, take_totals, &totals, err) ?: totals.known;
}
