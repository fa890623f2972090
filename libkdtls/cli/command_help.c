// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "command_help.h"
#include "common/deadline.h"
#include "connect/connect.h"
#include "help.h"
#include "keys/keyring.h"
#include "perf/options.h"
#include "proxy/settings.h"
#include "service/settings.h"
#include "syntax.h"
#include "util/limits.h"
#include "vpn/settings.h"

#define RATE_TEXT "limit sending to RATE bytes per second (suffix k, M or G; 0 for no limit; "
#define CID_TEXT "use connection IDs, with an ID of 0 to %d bytes for this end "
#define TIMEOUT_TEXT "give up a handshake after this time "
#define PACK_TEXT "put several records in one datagram when they are ready together"

static void print_credentials(const struct arguments *args)
{
	help_heading("Credentials of this end");
	help_option(args, OPT_CERT, "present this certificate and its chain (repeatable)");
	help_option(
		args, OPT_KEY,
		"use this private key for --cert, or as a raw public key if there is no --cert (repeatable)");
	help_option(args, OPT_PASSWORD_FILE,
		    "decrypt private keys and PKCS #12 files with the first line of FILE");
	help_option(
		args, OPT_SIGN_COMMAND,
		"sign with COMMAND instead of a --key, as for a key in a token or TPM (repeatable)");
	help_option(args, OPT_PSK, "use this pre-shared key (repeatable)");
	help_option(args, OPT_PSK_FILE,
		    "read pre-shared keys from FILE, one IDENTITY:HEX per line (repeatable)");
}

static void print_trust(const struct arguments *args)
{
	help_heading("Verifying the peer");
	if (args->command_bit == CLIENT) {
		help_option(args, OPT_CA,
			    "trust these CAs instead of the system's roots (repeatable)");
		help_option(args, OPT_NAME,
			    "require NAME in the server's certificate (default: HOST)");
	} else if (args->command_bit == SERVER) {
		help_option(args, OPT_CA,
			    "require a client certificate from these CAs (repeatable)");
		help_option(args, OPT_NAME,
			    "require NAME in each client's certificate; needs --ca");
	} else {
		help_option(
			args, OPT_CA,
			"trust these CAs instead of the system's roots; a server then requires a client certificate (repeatable)");
		help_option(
			args, OPT_NAME,
			"require NAME in the peer's certificate (default: HOST on a client, any name on a server)");
	}
	help_crl(args);
	help_option(
		args, OPT_FINGERPRINT,
		"trust the certificate or raw public key with this SHA-256 fingerprint (repeatable)");
	help_option(args, OPT_VERIFY_COMMAND,
		    "accept a certificate or raw public key only if COMMAND also approves it");
	help_option(args, OPT_INSECURE,
		    "accept a peer without verifying it, unless --fingerprint is given");
}

/* The tunnel and the proxy replace two of the library's defaults. */
static void print_cid_and_timeout(const struct arguments *args)
{
	if (args->command_bit & (TUNNEL | PROXY)) {
		help_option(args, OPT_CID, CID_TEXT "(default: %d on a server, %d on a client)",
			    DTLS_MAX_RX_CID, SERVICE_SERVER_CID_LEN, SERVICE_CLIENT_CID_LEN);
		help_option(args, OPT_TIMEOUT,
			    TIMEOUT_TEXT "(default: %g on a server, %g on a client)",
			    KDTLS_DEFAULT_TIMEOUT_MS / 1e3, SERVICE_CLIENT_TIMEOUT_MS / 1e3);
	} else {
		help_option(args, OPT_CID, CID_TEXT "(default: no connection IDs)",
			    DTLS_MAX_RX_CID);
		help_option(args, OPT_TIMEOUT, TIMEOUT_TEXT "(default: %g)",
			    KDTLS_DEFAULT_TIMEOUT_MS / 1e3);
	}
}

/* The topics of every subcommand that makes connections */
static void print_connection(const struct arguments *args)
{
	print_credentials(args);
	print_trust(args);
	help_heading("Handshake");
	help_option(args, OPT_DTLS,
		    "use only this DTLS version (default: the newest that both ends support)");
	help_option(args, OPT_CIPHERS,
		    "use only these cipher suites, separated by colons; 'kdtls suites' lists them");
	help_option(args, OPT_GROUPS, "use only these key exchange groups, such as X25519:P-256");
	help_option(args, OPT_ALPN, "negotiate one of these application protocols");
	print_cid_and_timeout(args);
	help_option(args, OPT_RETRANSMIT, "set the initial retransmission timeout (default: %g)",
		    KDTLS_DEFAULT_RETRANSMIT_MS / 1e3);
	help_option(args, OPT_HANDSHAKE_SIZE,
		    "limit the handshake's datagrams to this size (default: %d)",
		    KDTLS_DEFAULT_DATAGRAM);
	help_option(args, OPT_TICKET,
		    "resume with the session ticket in FILE, and save a new ticket there");
	help_option(args, OPT_TICKET_KEYS,
		    "%sencrypt session tickets with the keys in FILE; see kdtls-ticket-keys(5)",
		    args->command_bit == SERVER ? "" : "server: ");
	help_option(args, OPT_KEYLOG, "append the connection's secrets to FILE, for Wireshark");
}

static void print_general(const struct arguments *args)
{
	help_heading("General");
	help_option(args, OPT_JSON, "%sprint JSON instead of text",
		    args->command_bit == KEY ? "list: " : "");
	help_end(args, "kdtls(1)");
}

static void print_service(const struct arguments *args, const char *file_manual)
{
	help_settings_file(args, file_manual);
	help_option(args, OPT_JSON, "status: print JSON instead of text");
	help_end(args, "kdtls(1)");
}

void print_client_help(const struct arguments *args)
{
	puts("Usage: kdtls client [OPTION...] HOST PORT");
	help_paragraph(
		"Connect to a DTLS server, send each line of standard input as a record, and write the records that arrive to standard output.");
	help_heading("Sending");
	help_option(args, OPT_SEND_FILE, "send FILE instead of standard input");
	help_option(args, OPT_RATE, RATE_TEXT "default: %gM)", DEFAULT_CLIENT_RATE / 1e6);
	help_option(args, OPT_PACK, PACK_TEXT);
	help_option(
		args, OPT_WAIT,
		"after the end of input, close when no record has arrived for this time (default: %d)",
		DEFAULT_WAIT_SECONDS);
	print_connection(args);
	print_general(args);
}

void print_server_help(const struct arguments *args)
{
	puts("Usage: kdtls server [OPTION...] ADDRESS PORT");
	help_paragraph(
		"Accept DTLS clients, and write the records that they send to standard output. The server needs --cert, --key, --psk or --psk-file. The address :: accepts both IPv4 and IPv6.");
	help_heading("Serving");
	help_option(args, OPT_ECHO, "also send each record back to its client");
	help_option(args, OPT_PACK, PACK_TEXT);
	help_option(
		args, OPT_IDLE,
		"disconnect a client that has sent no data for this time (0 for never; default: %d)",
		DEFAULT_SERVER_IDLE_SECONDS);
	help_option(args, OPT_REUSE_PORT, "share the port with other servers that use this option");
	help_option(args, OPT_FOR,
		    "apply the options that follow only to clients from PREFIX (repeatable)");
	print_connection(args);
	print_general(args);
}

void print_perf_help(const struct arguments *args)
{
	puts("Usage: kdtls perf [OPTION...] HOST PORT\n"
	     "       kdtls perf --listen [OPTION...] ADDRESS PORT");
	help_paragraph(
		"Measure throughput, loss and latency between a client and a server that runs with --listen. Without --rate, the test floods the path.");
	help_heading("Running a test");
	help_option(args, OPT_DURATION,
		    "send for this time (default: %d, or a limit of %d with --listen)",
		    PERF_DEFAULT_SECONDS, PERF_DEFAULT_MAX_SECONDS);
	help_option(args, OPT_RECORDS, "stop early after COUNT records or handshakes");
	help_option(args, OPT_RATE, RATE_TEXT "default: %d)", PERF_DEFAULT_RATE);
	help_option(args, OPT_SIZE, "put this much data in each record (default: %d)",
		    PERF_DEFAULT_SIZE);
	help_option(args, OPT_DIRECTION, "make the client send, receive or do both (default: %s)",
		    perf_direction_names[PERF_DEFAULT_DIRECTION]);
	help_option(args, OPT_BATCH,
		    "choose how system calls batch the records: none, mmsg or gso (default: %s)",
		    batch_names[PERF_DEFAULT_BATCH]);
	help_option(args, OPT_PACK, PACK_TEXT);
	help_option(args, OPT_IDLE,
		    "give up on a peer that is silent for this time (0 for never; default: %d)",
		    PERF_DEFAULT_IDLE_SECONDS);
	help_option(args, OPT_HANDSHAKES,
		    "measure handshakes per second instead, against any DTLS server");
	help_heading("Serving tests");
	help_option(args, OPT_LISTEN,
		    "run the server; --duration and --rate then limit what a client can request");
	print_connection(args);
	print_general(args);
}

void print_tunnel_help(const struct arguments *args)
{
	puts("Usage: kdtls tunnel server [OPTION...] ADDRESS PORT\n"
	     "       kdtls tunnel client [OPTION...] HOST PORT\n"
	     "       kdtls tunnel --config FILE [OPTION...]\n"
	     "       kdtls tunnel status [--json] [--dev NAME | --config FILE]\n"
	     "       kdtls tunnel down [--dev NAME | --config FILE]");
	help_paragraph(
		"Run one end of a VPN: create a network device whose packets the kernel carries over DTLS. 'status' shows the running tunnels and their peers, and 'down' removes what a stopped tunnel has left behind.");
	help_vpn_device(args);
	help_option(args, OPT_MTU, "limit the device's MTU (default: follow the path MTU)");
	help_option(args, OPT_ETHERNET, "carry Ethernet frames instead of IP packets");
	help_heading("Addresses and routes of peers");
	help_option(
		args, OPT_ALLOW,
		"let a peer use these inner addresses; a server needs this or --pool (repeatable; default: every address on a client)");
	help_vpn_offers(args, "server: ");
	help_option(args, OPT_ACCEPT_ROUTES,
		    "client: use the routes and DNS settings that the server offers");
	help_heading("Keepalives and rekeying");
	help_option(
		args, OPT_KEEPALIVE,
		"send keepalives at this interval (0 for none; default: the peer's interval if it sets one, or else %g)",
		(double)DEFAULT_KEEPALIVE / USEC_PER_SEC);
	help_option(
		args, OPT_REKEY_AFTER,
		"rekey after sending this much (suffix k, M or G; default: when the cipher requires it)");
	print_connection(args);
	print_service(args, "kdtls-tunnel.conf(5)");
}

void print_proxy_help(const struct arguments *args)
{
	puts("Usage: kdtls proxy server [OPTION...] ADDRESS PORT --to HOST:PORT\n"
	     "       kdtls proxy client [OPTION...] HOST PORT --from ADDRESS:PORT\n"
	     "       kdtls proxy --config FILE [OPTION...]\n"
	     "       kdtls proxy status [--json]");
	help_paragraph(
		"Add DTLS to unmodified UDP programs. A server accepts DTLS clients for a UDP service, and a client forwards datagrams from UDP programs to a DTLS server. Each DTLS connection with its UDP peer is a flow. 'status' shows the running proxies and their flows.");
	help_heading("Forwarding");
	help_option(args, OPT_TO, "server: forward datagrams to this UDP service");
	help_option(
		args, OPT_PROXY_PROTOCOL,
		"server: start each datagram with a PROXY protocol header that identifies the client");
	help_option(args, OPT_FROM, "client: receive from UDP programs at this address");
	help_option(
		args, OPT_SOURCE,
		"client: accept datagrams only from PREFIX (repeatable; default: the networks of this machine's interfaces)");
	help_option(
		args, OPT_IDLE,
		"close a flow that is idle for this time (0 for never; default: %d on a server, %d on a client)",
		PROXY_SERVER_IDLE_SECONDS, PROXY_CLIENT_IDLE_SECONDS);
	help_option(
		args, OPT_MAX_FLOWS,
		"beyond COUNT flows, evict the one that has been idle longest (default: %d, or fewer if the limit on open files is low)",
		DEFAULT_MAX_FLOWS);
	print_connection(args);
	print_service(args, "kdtls-proxy.conf(5)");
}

void print_key_help(const struct arguments *args)
{
	puts("Usage: kdtls key add [OPTION...] NAME\n"
	     "       kdtls key list [--json] [--keyring KEYRING | --user USER]\n"
	     "       kdtls key revoke [--keyring KEYRING | --user USER] NAME");
	help_paragraph(
		"Manage the keys in the kernel's keyrings that the agent kdtlsd uses for handshakes. 'add' stores or renews a key, which holds a certificate with its private key, a private key alone, pre-shared keys, CAs with their CRLs, or fingerprints.");
	help_heading("Adding an identity key");
	help_option(args, OPT_CERT, "store this certificate and its chain");
	help_option(
		args, OPT_KEY,
		"store this private key for --cert, or as a raw public key if there is no --cert");
	help_option(args, OPT_PASSWORD_FILE,
		    "decrypt the private key or PKCS #12 file with the first line of FILE");
	help_option(
		args, OPT_EXTERNAL_KEY,
		"store --cert without a private key; a sign-command in kdtlsd.conf(5) signs for it");
	help_option(args, OPT_PSK, "store this pre-shared key (repeatable)");
	help_option(args, OPT_PSK_FILE,
		    "store the pre-shared keys in FILE, one IDENTITY:HEX per line (repeatable)");
	help_heading("Adding a trust key");
	help_option(args, OPT_CA, "store these CAs (repeatable)");
	help_option(args, OPT_CRL, "store these CRLs with the CAs (repeatable)");
	help_option(
		args, OPT_FINGERPRINT,
		"store this SHA-256 fingerprint of a certificate or raw public key (repeatable)");
	help_heading("Choosing the keyring");
	help_option(args, OPT_KEYRING,
		    "use this keyring: user, session or a serial number (default: %s)",
		    DEFAULT_KEYRING);
	help_option(args, OPT_USER,
		    "use the keyring of USER, who can use the key but cannot read it; needs root");
	print_general(args);
}

static void print_report_help(const struct arguments *args, const char *description)
{
	printf("Usage: kdtls %s%s\n", args->command,
	       args->command_bit == DOCTOR ? "" : " [--json]");
	help_paragraph(description);
	print_general(args);
}

void print_list_help(const struct arguments *args)
{
	print_report_help(
		args,
		"List the DTLS sockets of this network namespace, with their addresses, processes, cipher suites, queues and counters.");
}

void print_stats_help(const struct arguments *args)
{
	print_report_help(
		args,
		"Show the DTLS counters of this network namespace, including one for each reason to drop a record.");
}

void print_suites_help(const struct arguments *args)
{
	print_report_help(
		args,
		"List the supported cipher suites in order of preference, and show which are enabled by default.");
}

void print_doctor_help(const struct arguments *args)
{
	print_report_help(
		args,
		"Check that the kernel module loads. If it does not, explain why, and print the commands that fix it.");
}
