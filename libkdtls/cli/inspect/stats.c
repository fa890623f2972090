// SPDX-License-Identifier: MIT
/* kdtls stats */
#include <stdio.h>
#include <stdlib.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/fail.h"
#include "common/json.h"
#include "inspect/inspect.h"
#include "inspect/module.h"
#include "util/macros.h"

#define ROW "  %-18s %11llu  %s\n"

/* A @heading starts a group. */
static const struct {
	enum dtls_stat counter;
	const char *meaning;
	const char *heading;
} rows[] = {
	{ DTLS_STAT_HANDSHAKES, "connections established", NULL },
	{ DTLS_STAT_MOVES, "changes of either end's address", NULL },
	{ DTLS_STAT_FAILED_PATH_CHECKS, "new addresses that did not answer", NULL },
	{ DTLS_STAT_ICMP_ERRORS, "ICMP errors about a connection", NULL },

	{ DTLS_STAT_TX_RECORDS, "application records", "Sent" },
	{ DTLS_STAT_TX_BYTES, "their content", NULL },
	{ DTLS_STAT_TX_BATCHES, "the packets that carried them", NULL },
	{ DTLS_STAT_TX_REKEYS, "changes of this end's key", NULL },
	{ DTLS_STAT_TX_RETRANSMITS, "control records sent again", NULL },
	{ DTLS_STAT_TX_CLEARTEXT, "datagrams in the clear, on a shared port", NULL },

	{ DTLS_STAT_RX_RECORDS, "application records", "Received" },
	{ DTLS_STAT_RX_BYTES, "their content", NULL },
	{ DTLS_STAT_RX_BATCHES, "packets queued for a socket", NULL },
	{ DTLS_STAT_RX_LOST, "records that never arrived", NULL },
	{ DTLS_STAT_RX_LATE, "application records that arrived out of order", NULL },
	{ DTLS_STAT_RX_REKEYS, "changes of the peer's key", NULL },
	{ DTLS_STAT_RX_RESYNCS, "sequence numbers found again after a gap", NULL },
	{ DTLS_STAT_RX_CLEARTEXT, "datagrams in the clear, on a shared port", NULL },

	{ DTLS_STAT_TX_ERRORS, "no route, no room, or a firewall's refusal",
	  "Dropped while sending" },
	{ DTLS_STAT_TX_UNPROVED, "over 3 times what an unproved address sent", NULL },

	{ DTLS_STAT_RX_CHECKSUM, "a bad UDP checksum", "Dropped as no socket's" },
	{ DTLS_STAT_RX_BAD_ADDRESS, "to a group, or from where no answer can go", NULL },
	{ DTLS_STAT_RX_JUNK, "not DTLS, and no socket shares the port", NULL },
	{ DTLS_STAT_RX_NO_CONNECTION, "from an address that has no connection", NULL },
	{ DTLS_STAT_RX_UNKNOWN_CID, "a wrong or missing connection ID", NULL },
	{ DTLS_STAT_RX_WRONG_DEVICE, "not from the device that the socket is bound to", NULL },
	{ DTLS_STAT_RX_ENDED, "for a connection that has failed or closed", NULL },

	{ DTLS_STAT_RX_INVALID, "malformed", "Dropped as bad records" },
	{ DTLS_STAT_RX_NO_KEY, "of an epoch that has no key", NULL },
	{ DTLS_STAT_RX_FORGERIES, "failed to decrypt: damaged or forged", NULL },
	{ DTLS_STAT_RX_REPLAYS, "authentic, but seen before or too old", NULL },
	{ DTLS_STAT_RX_UNEXPECTED, "authentic, but out of place in the protocol", NULL },

	{ DTLS_STAT_RX_QUEUE_DROPS, "packets came too fast; raise SO_RCVBUF",
	  "Dropped for lack of room" },
	{ DTLS_STAT_RX_DATA_DROPS, "records were left unread; read sooner", NULL },
	{ DTLS_STAT_HELLO_DROPS, "hellos overran a listener; accept sooner", NULL },

	{ DTLS_STAT_RX_FILTERED, "refused by a socket filter", "Dropped on request" },
};

_Static_assert(ARRAY_SIZE(rows) == __DTLS_STAT_COUNT, "every counter needs a row");

static void print_json(unsigned int sockets, const __u64 *counters)
{
	json_object(NULL);
	json_integer("sockets", sockets);
	json_object("counters");
	for (unsigned int i = 0; i < __DTLS_STAT_COUNT; i++)
		json_integer(kdtls_counter_name(i), counters[i]);
	json_end();
	json_end();
}

static void print_text(unsigned int sockets, const __u64 *counters)
{
	puts("Connections:");
	printf(ROW, "sockets", (unsigned long long)sockets, "open now");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		if (rows[i].heading)
			printf("%s:\n", rows[i].heading);
		printf(ROW, kdtls_counter_name(rows[i].counter),
		       (unsigned long long)counters[rows[i].counter], rows[i].meaning);
	}
}

int run_stats(const struct arguments *args)
{
	__u64 counters[__DTLS_STAT_COUNT];
	struct kdtls_error error;
	unsigned int sockets;

	expect_no_operands(args);
	if (kdtls_inspect_counters(counters, ARRAY_SIZE(counters), &sockets, &error) < 0)
		fail(&error);
	warn_if_module_missing();
	if (option_count(args, OPT_JSON))
		print_json(sockets, counters);
	else
		print_text(sockets, counters);
	return EXIT_SUCCESS;
}
