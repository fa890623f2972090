// SPDX-License-Identifier: MIT
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include <linux/kdtls_netlink.h>

#include "drops.h"
#include "sockets.h"

static const enum dtls_stat reasons[] = {
	DTLS_STAT_TX_ERRORS,	  DTLS_STAT_TX_UNPROVED,     DTLS_STAT_RX_CHECKSUM,
	DTLS_STAT_RX_BAD_ADDRESS, DTLS_STAT_RX_JUNK,	     DTLS_STAT_RX_NO_CONNECTION,
	DTLS_STAT_RX_UNKNOWN_CID, DTLS_STAT_RX_WRONG_DEVICE, DTLS_STAT_RX_ENDED,
	DTLS_STAT_RX_QUEUE_DROPS, DTLS_STAT_RX_INVALID,	     DTLS_STAT_RX_NO_KEY,
	DTLS_STAT_RX_FORGERIES,	  DTLS_STAT_RX_REPLAYS,	     DTLS_STAT_RX_UNEXPECTED,
	DTLS_STAT_RX_DATA_DROPS,  DTLS_STAT_HELLO_DROPS,     DTLS_STAT_RX_FILTERED,
};

static u64 at_start[__DTLS_STAT_COUNT];

static int copy_counters(struct nl_msg *reply, void *counters)
{
	struct nlattr *found = nlmsg_find_attr(nlmsg_hdr(reply), GENL_HDRLEN,
					       KDTLS_A_STATS_COUNTERS);

	assert_true(found && nla_len(found) == sizeof(at_start));
	nla_memcpy(counters, found, sizeof(at_start));
	return NL_OK;
}

static u64 *read_totals(u64 *counters)
{
	struct nl_sock *netlink = nl_socket_alloc();

	RETURNS(genl_connect(netlink), 0);
	OK(genl_send_simple(netlink, OK(genl_ctrl_resolve(netlink, KDTLS_FAMILY_NAME)),
			    KDTLS_CMD_STATS_GET, KDTLS_FAMILY_VERSION, 0));
	nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, copy_counters, counters);
	OK(nl_recvmsgs_default(netlink));
	nl_socket_free(netlink);
	return counters;
}

u64 namespace_counter(enum dtls_stat which)
{
	u64 totals[__DTLS_STAT_COUNT];

	return read_totals(totals)[which];
}

void start_counting_drops(void)
{
	/* The first socket loads the module. */
	close(dtls_socket());
	read_totals(at_start);
}

static void expect_count(const char *where, int reason, u64 count, u64 wanted)
{
	if (count != wanted)
		fail_msg("counter %d of the %s is %llu, not %llu", reason, where, count, wanted);
}

void expect_drops(int fd, enum dtls_stat reason, u64 count)
{
	long deadline = now_ms() + WAIT_LIMIT_MS;
	u64 totals[__DTLS_STAT_COUNT];

	while (read_totals(totals)[reason] - at_start[reason] < count && now_ms() < deadline)
		usleep(1000);
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
		enum dtls_stat each = reasons[i];
		u64 wanted = each == reason ? count : 0;

		expect_count("namespace", each, totals[each] - at_start[each], wanted);
		if (fd != NO_SOCKET)
			expect_count("socket", each, counter(fd, each), wanted);
	}
}
