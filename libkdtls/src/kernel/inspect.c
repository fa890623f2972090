// SPDX-License-Identifier: MIT
/* A namespace's sockets and counters. uapi/kdtls.yaml describes what the kernel sends. */
#include <netinet/in.h>

#include <linux/kdtls_netlink.h>

#include "kernel/netlink.h"

/* The build makes the list from enum dtls_stat. */
static const char *const counter_names[] = { KDTLS_COUNTER_NAMES };

_Static_assert(ARRAY_SIZE(counter_names) == __DTLS_STAT_COUNT, "every counter needs a name");

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct dump {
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

/* If the module is not loaded there are no replies, which is not an error. */
static int send_query(int command, int flags, nl_recvmsg_msg_cb_t parse, void *arg,
		      struct kdtls_error *err)
{
	struct kdtls_nl_query query = { KDTLS_FAMILY_NAME, "cannot ask the kdtls module", parse,
					arg };
	struct nl_msg *request = kdtls_genl_msg_new(command, KDTLS_FAMILY_VERSION, flags);
	struct kdtls_error error;

	if (!kdtls_nl_talk(&query, request, &error) || error.kind == KDTLS_ERROR_MODULE)
		return 0;
	return kdtls_error_copy(err, &error);
}

/* Returns the address's length, or 0 if there is none. */
static socklen_t read_address(union address *out, struct nlattr *address, struct nlattr *port,
			      unsigned int ifindex)
{
	if (!address)
		return 0;
	if (nla_len(address) == sizeof(out->v4.sin_addr)) {
		out->v4 = (struct sockaddr_in){ .sin_family = AF_INET };
		NLA_READ(out->v4.sin_addr, address);
		NLA_READ(out->v4.sin_port, port);
		return sizeof(out->v4);
	}
	out->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6 };
	NLA_READ(out->v6.sin6_addr, address);
	NLA_READ(out->v6.sin6_port, port);
	if (IN6_IS_ADDR_LINKLOCAL(&out->v6.sin6_addr))
		out->v6.sin6_scope_id = ifindex;
	return sizeof(out->v6);
}

static int parse_socket(struct nl_msg *message, void *arg)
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
	struct dump *dump = arg;
	int code = genlmsg_parse(nlmsg_hdr(message), 0, attrs, KDTLS_A_SOCKET_MAX, NULL);

	if (code)
		return code;
	NLA_READ(entry.inode, attrs[KDTLS_A_SOCKET_INODE]);
	NLA_READ(entry.uid, attrs[KDTLS_A_SOCKET_UID]);
	NLA_READ(entry.ifindex, attrs[KDTLS_A_SOCKET_IFINDEX]);
	NLA_READ(entry.rx_sealed, attrs[KDTLS_A_SOCKET_RX_SEALED]);
	NLA_READ(entry.rx_opened, attrs[KDTLS_A_SOCKET_RX_OPENED]);
	NLA_READ(entry.tx_queued, attrs[KDTLS_A_SOCKET_TX_QUEUED]);
	NLA_READ(entry.waiting, attrs[KDTLS_A_SOCKET_WAITING]);
	NLA_READ(entry.backlog, attrs[KDTLS_A_SOCKET_BACKLOG]);
	NLA_READ(counters, attrs[KDTLS_A_SOCKET_COUNTERS]);
	NLA_READ(info, attrs[KDTLS_A_SOCKET_INFO]);
	info.driver[sizeof(info.driver) - 1] = '\0';
	entry.address_len = read_address(&local, attrs[KDTLS_A_SOCKET_LOCAL_ADDRESS],
					 attrs[KDTLS_A_SOCKET_LOCAL_PORT], entry.ifindex);
	if (read_address(&peer, attrs[KDTLS_A_SOCKET_PEER_ADDRESS], attrs[KDTLS_A_SOCKET_PEER_PORT],
			 entry.ifindex))
		entry.peer = &peer.any;

	dump->stopped = dump->visit(dump->arg, &entry);
	return dump->stopped ? NL_STOP : NL_OK;
}

int kdtls_inspect_sockets(kdtls_entry_fn *visit, void *arg, struct kdtls_error *err)
{
	struct dump dump = { .visit = visit, .arg = arg };

	if (!visit)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "listing sockets needs a function to call");
	if (send_query(KDTLS_CMD_SOCKET_GET, NLM_F_DUMP, parse_socket, &dump, err))
		return -1;
	return dump.stopped;
}

static int parse_totals(struct nl_msg *message, void *arg)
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
		NLA_READ(*totals->sockets, attrs[KDTLS_A_STATS_SOCKETS]);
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
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "the counters need an array");
	for (size_t i = 0; i < count; i++)
		counters[i] = 0;
	if (sockets)
		*sockets = 0;
	return send_query(KDTLS_CMD_STATS_GET, 0, parse_totals, &totals, err) ?: totals.known;
}
