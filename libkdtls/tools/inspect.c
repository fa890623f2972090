// SPDX-License-Identifier: MIT
/* kdtls list and kdtls stats. uapi/kdtls.yaml describes what the kernel sends. */
#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include <linux/kdtls_netlink.h>

#include "command.h"

#define ROW "%-11s %-23s %-23s %-6s %-4s %-17s %10s %10s %6s\n"

static const char *const counter_names[] = {
	[DTLS_STAT_HANDSHAKES] = "handshakes",
	[DTLS_STAT_TX_RECORDS] = "tx_records",
	[DTLS_STAT_TX_BYTES] = "tx_bytes",
	[DTLS_STAT_TX_BATCHES] = "tx_batches",
	[DTLS_STAT_TX_ERRORS] = "tx_errors",
	[DTLS_STAT_TX_REKEYS] = "tx_rekeys",
	[DTLS_STAT_TX_RETRANSMITS] = "tx_retransmits",
	[DTLS_STAT_RX_RECORDS] = "rx_records",
	[DTLS_STAT_RX_BYTES] = "rx_bytes",
	[DTLS_STAT_RX_BATCHES] = "rx_batches",
	[DTLS_STAT_RX_REKEYS] = "rx_rekeys",
	[DTLS_STAT_RX_REPLAYS] = "rx_replays",
	[DTLS_STAT_RX_FORGERIES] = "rx_forgeries",
	[DTLS_STAT_RX_INVALID] = "rx_invalid",
	[DTLS_STAT_RX_JUNK] = "rx_junk",
	[DTLS_STAT_RX_QUEUE_DROPS] = "rx_queue_drops",
	[DTLS_STAT_RX_DATA_DROPS] = "rx_data_drops",
	[DTLS_STAT_RX_RESYNCS] = "rx_resyncs",
	[DTLS_STAT_HELLO_DROPS] = "hello_drops",
	[DTLS_STAT_ICMP_ERRORS] = "icmp_errors",
	[DTLS_STAT_TX_CLEARTEXT] = "tx_cleartext",
	[DTLS_STAT_RX_CLEARTEXT] = "rx_cleartext",
	[DTLS_STAT_MOVES] = "moves",
	[DTLS_STAT_FAILED_PATH_CHECKS] = "failed_path_checks",
	[DTLS_STAT_TX_UNPROVED] = "tx_unproved",
	[DTLS_STAT_RX_CHECKSUM] = "rx_checksum",
	[DTLS_STAT_RX_BAD_ADDRESS] = "rx_bad_address",
	[DTLS_STAT_RX_NO_CONNECTION] = "rx_no_connection",
	[DTLS_STAT_RX_UNKNOWN_CID] = "rx_unknown_cid",
	[DTLS_STAT_RX_WRONG_DEVICE] = "rx_wrong_device",
	[DTLS_STAT_RX_ENDED] = "rx_ended",
	[DTLS_STAT_RX_NO_KEY] = "rx_no_key",
	[DTLS_STAT_RX_UNEXPECTED] = "rx_unexpected",
};

_Static_assert(ARRAY_SIZE(counter_names) == __DTLS_STAT_COUNT, "every counter needs a name");

static const char *const state_names[] = {
	[DTLS_STATE_UNCONNECTED] = "unconnected", [DTLS_STATE_LISTENING] = "listening",
	[DTLS_STATE_HANDSHAKE] = "handshake",	  [DTLS_STATE_ESTABLISHED] = "established",
	[DTLS_STATE_FAILED] = "failed",
};

static const char *const role_names[] = {
	[DTLS_ROLE_CLIENT] = "client",
	[DTLS_ROLE_SERVER] = "server",
};

static const char *const cipher_names[] = {
	[DTLS_CIPHER_AES_128_GCM] = "AES_128_GCM",
	[DTLS_CIPHER_AES_256_GCM] = "AES_256_GCM",
	[DTLS_CIPHER_CHACHA20_POLY1305] = "CHACHA20_POLY1305",
	[DTLS_CIPHER_AES_128_CCM] = "AES_128_CCM",
	[DTLS_CIPHER_AES_256_CCM] = "AES_256_CCM",
	[DTLS_CIPHER_AES_128_CCM_8] = "AES_128_CCM_8",
	[DTLS_CIPHER_AES_256_CCM_8] = "AES_256_CCM_8",
};

/* What an older module does not send stays zero, and what a newer one adds is left out. */
struct entry {
	uint64_t inode;
	uint32_t uid;
	uint32_t ifindex;
	char local[ADDRESS_TEXT_SIZE];
	char peer[ADDRESS_TEXT_SIZE];
	struct dtls_info info;
	uint64_t counters[__DTLS_STAT_COUNT];
};

struct listing {
	bool json;
	size_t count;
};

static void query(int command, int flags, nl_recvmsg_msg_cb_t take, struct listing *listing)
{
	struct nl_sock *netlink = nl_socket_alloc();
	struct kdtls_error error;
	int result, family, probe;

	if (!netlink || genl_connect(netlink))
		err(EXIT_FAILURE, "cannot open a generic netlink socket");
	/* Making a socket loads the module, or tells why not. */
	family = genl_ctrl_resolve(netlink, KDTLS_FAMILY_NAME);
	if (family < 0) {
		probe = kdtls_socket(AF_INET, &error);
		if (probe < 0)
			fail(&error);
		close(probe);
		family = genl_ctrl_resolve(netlink, KDTLS_FAMILY_NAME);
	}
	nl_socket_disable_auto_ack(netlink);
	nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, take, listing);
	result = family < 0 ?
			 family :
			 genl_send_simple(netlink, family, command, KDTLS_FAMILY_VERSION, flags);
	if (result >= 0)
		result = nl_recvmsgs_default(netlink);
	if (result < 0)
		errx(EXIT_FAILURE, "cannot ask the kdtls module: %s", nl_geterror(result));
	nl_socket_free(netlink);
}

static void read_address(struct nlattr *address, struct nlattr *port, char *text)
{
	struct sockaddr_in6 six = { .sin6_family = AF_INET6 };
	struct sockaddr_in four = { .sin_family = AF_INET };

	nla_memcpy(&six.sin6_addr, address, sizeof(six.sin6_addr));
	nla_memcpy(&six.sin6_port, port, sizeof(six.sin6_port));
	nla_memcpy(&four.sin_addr, address, sizeof(four.sin_addr));
	four.sin_port = six.sin6_port;
	if (address && nla_len(address) == sizeof(four.sin_addr))
		format_address((struct sockaddr *)&four, sizeof(four), text);
	else if (address)
		format_address((struct sockaddr *)&six, sizeof(six), text);
}

static bool read_entry(struct nl_msg *message, struct entry *entry)
{
	struct nlattr *attrs[KDTLS_A_SOCKET_MAX + 1];

	if (genlmsg_parse(nlmsg_hdr(message), 0, attrs, KDTLS_A_SOCKET_MAX, NULL))
		return false;
	nla_memcpy(&entry->inode, attrs[KDTLS_A_SOCKET_INODE], sizeof(entry->inode));
	nla_memcpy(&entry->uid, attrs[KDTLS_A_SOCKET_UID], sizeof(entry->uid));
	nla_memcpy(&entry->ifindex, attrs[KDTLS_A_SOCKET_IFINDEX], sizeof(entry->ifindex));
	nla_memcpy(&entry->info, attrs[KDTLS_A_SOCKET_INFO], sizeof(entry->info));
	nla_memcpy(entry->counters, attrs[KDTLS_A_SOCKET_COUNTERS], sizeof(entry->counters));
	read_address(attrs[KDTLS_A_SOCKET_LOCAL_ADDRESS], attrs[KDTLS_A_SOCKET_LOCAL_PORT],
		     entry->local);
	read_address(attrs[KDTLS_A_SOCKET_PEER_ADDRESS], attrs[KDTLS_A_SOCKET_PEER_PORT],
		     entry->peer);
	entry->info.driver[sizeof(entry->info.driver) - 1] = '\0';
	return true;
}

static const char *name_of(const char *const *names, size_t count, size_t index)
{
	return index < count ? names[index] : NULL;
}

static const char *version_name(const struct dtls_info *info)
{
	if (info->version == DTLS_PROTOCOL_1_3)
		return "1.3";
	return info->version == DTLS_PROTOCOL_1_2 ? "1.2" : NULL;
}

static void print_json_string(const char *key, const char *value)
{
	printf("\"%s\": ", key);
	if (!value || !*value) {
		fputs("null, ", stdout);
		return;
	}
	putchar('"');
	for (; *value; value++) {
		unsigned char byte = *value;

		if (isprint(byte) && byte != '"' && byte != '\\')
			putchar(byte);
		else
			printf("\\u%04x", byte);
	}
	fputs("\", ", stdout);
}

static void print_json_counters(const uint64_t *counters)
{
	for (size_t i = 0; i < __DTLS_STAT_COUNT; i++)
		printf("%s\"%s\": %" PRIu64, i ? ", " : "", counter_names[i], counters[i]);
}

static void print_json_entry(const struct entry *entry)
{
	const struct dtls_info *info = &entry->info;

	putchar('{');
	print_json_string("state", name_of(state_names, ARRAY_SIZE(state_names), info->state));
	print_json_string("local", entry->local);
	print_json_string("peer", entry->peer);
	print_json_string("role", name_of(role_names, ARRAY_SIZE(role_names), info->role));
	print_json_string("version", version_name(info));
	print_json_string("cipher", name_of(cipher_names, ARRAY_SIZE(cipher_names), info->cipher));
	print_json_string("driver", info->driver);
	printf("\"suite\": %u, \"uid\": %u, \"inode\": %" PRIu64 ", \"ifindex\": %u, ", info->suite,
	       entry->uid, entry->inode, entry->ifindex);
	printf("\"tx_epoch\": %llu, \"rx_epoch\": %llu, \"last_rx_ms\": %u, \"counters\": {",
	       (unsigned long long)info->tx_epoch, (unsigned long long)info->rx_epoch,
	       info->last_rx_ms);
	print_json_counters(entry->counters);
	fputs("}}", stdout);
}

static void print_row(const struct entry *entry)
{
	const struct dtls_info *info = &entry->info;
	char sent[24], received[24], uid[12];

	snprintf(sent, sizeof(sent), "%" PRIu64, entry->counters[DTLS_STAT_TX_RECORDS]);
	snprintf(received, sizeof(received), "%" PRIu64, entry->counters[DTLS_STAT_RX_RECORDS]);
	snprintf(uid, sizeof(uid), "%u", entry->uid);
	printf(ROW, name_of(state_names, ARRAY_SIZE(state_names), info->state) ?: "-",
	       *entry->local ? entry->local : "-", *entry->peer ? entry->peer : "-",
	       name_of(role_names, ARRAY_SIZE(role_names), info->role) ?: "-",
	       version_name(info) ?: "-",
	       name_of(cipher_names, ARRAY_SIZE(cipher_names), info->cipher) ?: "-", sent, received,
	       uid);
}

/* Not before the kernel has answered, so that a failure prints no data. */
static void print_heading(const struct listing *listing)
{
	if (listing->json)
		putchar('[');
	else
		printf(ROW, "STATE", "LOCAL", "PEER", "ROLE", "DTLS", "CIPHER", "SENT", "RECEIVED",
		       "UID");
}

static int take_socket(struct nl_msg *message, void *arg)
{
	struct listing *listing = arg;
	struct entry entry = {};

	if (!read_entry(message, &entry))
		errx(EXIT_FAILURE, "the kdtls module sent a malformed socket");
	if (!listing->count++)
		print_heading(listing);
	if (listing->json) {
		fputs(listing->count > 1 ? ",\n " : "", stdout);
		print_json_entry(&entry);
	} else {
		print_row(&entry);
	}
	return NL_OK;
}

int run_list(const struct options *options)
{
	struct listing listing = { .json = options->json };

	query(KDTLS_CMD_SOCKET_GET, NLM_F_DUMP, take_socket, &listing);
	if (!listing.count)
		print_heading(&listing);
	if (listing.json)
		puts("]");
	return EXIT_SUCCESS;
}

static int take_stats(struct nl_msg *message, void *arg)
{
	struct nlattr *attrs[KDTLS_A_STATS_MAX + 1];
	uint64_t counters[__DTLS_STAT_COUNT] = {};
	const struct listing *listing = arg;
	uint32_t sockets = 0;

	if (genlmsg_parse(nlmsg_hdr(message), 0, attrs, KDTLS_A_STATS_MAX, NULL))
		errx(EXIT_FAILURE, "the kdtls module sent malformed counters");
	nla_memcpy(&sockets, attrs[KDTLS_A_STATS_SOCKETS], sizeof(sockets));
	nla_memcpy(counters, attrs[KDTLS_A_STATS_COUNTERS], sizeof(counters));
	if (listing->json) {
		printf("{\"sockets\": %u, ", sockets);
		print_json_counters(counters);
		puts("}");
		return NL_OK;
	}
	printf("%-15s %u\n", "sockets", sockets);
	for (size_t i = 0; i < __DTLS_STAT_COUNT; i++)
		printf("%-15s %" PRIu64 "\n", counter_names[i], counters[i]);
	return NL_OK;
}

int run_stats(const struct options *options)
{
	struct listing listing = { .json = options->json };

	query(KDTLS_CMD_STATS_GET, 0, take_stats, &listing);
	return EXIT_SUCCESS;
}
