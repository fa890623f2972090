// SPDX-License-Identifier: MIT
/* kdtls list */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/escape.h"
#include "common/fail.h"
#include "common/json.h"
#include "common/users.h"
#include "inspect/inspect.h"
#include "inspect/module.h"
#include "inspect/processes.h"
#include "util/macros.h"
#include "util/sockaddr.h"

#define COLUMNS "%-11s %-23s %-23s %-6s "

static const char *const state_names[] = {
	[DTLS_STATE_UNCONNECTED] = "unconnected", [DTLS_STATE_LISTENING] = "listening",
	[DTLS_STATE_HANDSHAKE] = "handshake",	  [DTLS_STATE_ESTABLISHED] = "established",
	[DTLS_STATE_FAILED] = "failed",		  [DTLS_STATE_CLEARTEXT] = "cleartext",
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

static const struct {
	uint32_t flag;
	const char *name;
} flag_names[] = {
	{ DTLS_INFO_ALERT_RECEIVED, "alert_received" },
	{ DTLS_INFO_ALERT_SENT, "alert_sent" },
	{ DTLS_INFO_UNACKNOWLEDGED, "unacknowledged" },
	{ DTLS_INFO_KEY_EXPIRING, "key_expiring" },
	{ DTLS_INFO_MOVED, "moved" },
	{ DTLS_INFO_CIDS, "cids" },
	{ DTLS_INFO_PATH_CHECKS, "path_checks" },
	{ DTLS_INFO_CHECKING, "checking" },
};

struct listing {
	bool json;
	bool started;
};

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

static const char *address_text(const struct sockaddr *address, socklen_t len,
				char text[KDTLS_SOCKADDR_TEXT_SIZE])
{
	if (!address)
		return NULL;
	kdtls_sockaddr_format(address, len, text);
	return text;
}

/* A newer library may know more counters than this program, and names them. */
static void print_json_counters(const struct kdtls_entry *entry)
{
	json_object("counters");
	for (size_t i = 0; i < entry->counter_count; i++)
		json_integer(kdtls_counter_name(i), entry->counters[i]);
	json_end();
}

static void print_json_owner(const struct kdtls_entry *entry)
{
	const struct process *processes;
	size_t count = find_processes(entry->inode, &processes);

	json_integer("uid", entry->uid);
	json_string("user", user_name(entry->uid));
	json_integer("inode", entry->inode);
	json_array("processes");
	for (size_t i = 0; i < count; i++) {
		json_object(NULL);
		json_integer("pid", processes[i].pid);
		json_string("name", processes[i].name);
		json_end();
	}
	json_end();
}

static void print_json_protocol(const struct dtls_info *info)
{
	json_string("role", name_of(role_names, ARRAY_SIZE(role_names), info->role));
	json_string("version", version_name(info));
	json_integer("suite", info->suite);
	json_string("suite_name", kdtls_suite_name(info->suite));
	json_string("cipher", name_of(cipher_names, ARRAY_SIZE(cipher_names), info->cipher));
	json_string("driver", *info->driver ? info->driver : NULL);
	json_integer("tx_epoch", info->tx_epoch);
	json_integer("rx_epoch", info->rx_epoch);
	json_integer("tx_cid_len", info->tx_cid_len);
	json_integer("rx_cid_len", info->rx_cid_len);
	json_integer("last_rx_ms", info->last_rx_ms);
	json_integer("error", info->error);
	json_array("flags");
	for (size_t i = 0; i < ARRAY_SIZE(flag_names); i++) {
		if (info->flags & flag_names[i].flag)
			json_string(NULL, flag_names[i].name);
	}
	json_end();
}

static void print_json(const struct kdtls_entry *entry)
{
	char text[KDTLS_SOCKADDR_TEXT_SIZE];

	json_object(NULL);
	json_string("state", name_of(state_names, ARRAY_SIZE(state_names), entry->info->state));
	json_string("local", address_text(entry->local, entry->address_len, text));
	json_string("peer", address_text(entry->peer, entry->address_len, text));
	json_integer("ifindex", entry->ifindex);
	print_json_owner(entry);
	print_json_protocol(entry->info);
	json_integer("rx_sealed", entry->rx_sealed);
	json_integer("rx_opened", entry->rx_opened);
	json_integer("tx_queued", entry->tx_queued);
	json_integer("waiting", entry->waiting);
	json_integer("backlog", entry->backlog);
	print_json_counters(entry);
	json_end();
}

static void print_owner(const struct kdtls_entry *entry)
{
	const char *user = user_name(entry->uid);
	const struct process *processes;
	size_t count = find_processes(entry->inode, &processes);

	if (user)
		fputs(escaped(user, "\\ "), stdout);
	else
		printf("%u", entry->uid);
	for (size_t i = 0; i < count; i++)
		printf(" %s[%d]", escaped(processes[i].name, "\\ []"), processes[i].pid);
	putchar('\n');
}

static void print_protocol(const struct dtls_info *info)
{
	const char *suite = kdtls_suite_name(info->suite);

	printf("  DTLS %s, ", version_name(info));
	if (suite)
		puts(suite);
	else
		printf("suite 0x%04x\n", info->suite);
	printf("  epochs: tx %llu, rx %llu; ID lengths: tx %u, rx %u; last heard %.1f s ago\n",
	       (unsigned long long)info->tx_epoch, (unsigned long long)info->rx_epoch,
	       info->tx_cid_len, info->rx_cid_len, info->last_rx_ms / 1000.0);
}

/* Prints @label before a line's first item and a comma before the others; see end_items(). */
static void begin_item(const char *label, bool *any)
{
	if (*any)
		fputs(", ", stdout);
	else
		printf("  %s: ", label);
	*any = true;
}

static void end_items(bool *any)
{
	if (*any)
		putchar('\n');
	*any = false;
}

static void print_flags_and_counters(const struct kdtls_entry *entry)
{
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(flag_names); i++) {
		if (!(entry->info->flags & flag_names[i].flag))
			continue;
		begin_item("flags", &any);
		fputs(flag_names[i].name, stdout);
	}
	end_items(&any);
	for (size_t i = 0; i < entry->counter_count; i++) {
		if (!entry->counters[i])
			continue;
		begin_item("counters", &any);
		printf("%s %llu", kdtls_counter_name(i), (unsigned long long)entry->counters[i]);
	}
	end_items(&any);
}

static void print_text(const struct kdtls_entry *entry)
{
	char local[KDTLS_SOCKADDR_TEXT_SIZE], peer[KDTLS_SOCKADDR_TEXT_SIZE];
	const struct dtls_info *info = entry->info;

	printf(COLUMNS, name_of(state_names, ARRAY_SIZE(state_names), info->state) ?: "-",
	       address_text(entry->local, entry->address_len, local),
	       address_text(entry->peer, entry->address_len, peer) ?: "-",
	       name_of(role_names, ARRAY_SIZE(role_names), info->role) ?: "-");
	print_owner(entry);
	if (info->error)
		printf("  error: %s\n", strerror(info->error));
	if (version_name(info))
		print_protocol(info);
	if (info->state == DTLS_STATE_LISTENING)
		printf("  peers waiting: %u of %u\n", entry->waiting, entry->backlog);
	else
		printf("  bytes queued: encrypted %u, decrypted %u, sending %u\n", entry->rx_sealed,
		       entry->rx_opened, entry->tx_queued);
	print_flags_and_counters(entry);
}

/* Called only after the kernel has replied, so that a failure prints nothing on stdout. */
static void print_header(struct listing *listing)
{
	if (listing->started)
		return;
	listing->started = true;
	if (listing->json)
		json_array(NULL);
	else
		printf(COLUMNS "OWNER\n", "STATE", "LOCAL", "PEER", "ROLE");
}

static int print_entry(void *arg, const struct kdtls_entry *entry)
{
	struct listing *listing = arg;

	print_header(listing);
	if (listing->json)
		print_json(entry);
	else
		print_text(entry);
	return ferror(stdout);
}

int run_list(const struct arguments *args)
{
	struct listing listing = { .json = option_count(args, OPT_JSON) };
	struct kdtls_error error;

	expect_no_operands(args);
	if (kdtls_inspect_sockets(print_entry, &listing, &error) < 0)
		fail(&error);
	warn_if_module_missing();
	print_header(&listing);
	if (listing.json)
		json_end();
	return EXIT_SUCCESS;
}
