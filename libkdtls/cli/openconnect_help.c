// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>

#include "help.h"
#include "openconnect/settings.h"
#include "openconnect_help.h"
#include "vpn/lease_file.h"

static void print_credentials(const struct arguments *args)
{
	help_heading("Credentials of this end");
	help_option(args, OPT_CERT, "present this certificate and its chain");
	help_option(args, OPT_KEY, "use this private key (default: the one in the --cert file)");
	help_option(args, OPT_PASSWORD_FILE,
		    "decrypt the private key or PKCS #12 file with the first line of FILE");
}

static void print_connection(const struct arguments *args, int timeout)
{
	help_heading("Timeouts and rekeying");
	help_option(args, OPT_TIMEOUT, "limit each step of connecting to this time (default: %d)",
		    timeout);
	help_option(args, OPT_KEEPALIVE, "probe the peer at this interval (default: %d)",
		    DEFAULT_PROBE_SECONDS);
	help_option(args, OPT_REKEY_TIME, "replace all keys at this interval (default: %d)",
		    DEFAULT_REKEY_SECONDS);
	help_option(args, OPT_REKEY_AFTER, "also rekey after this much data (suffix k, M or G)");
}

static void print_server(const struct arguments *args)
{
	help_paragraph(
		"Accept OpenConnect clients on this TCP and UDP port. The server needs --cert, --pool, and at least one of --ca, --fingerprint and --pam. The address :: accepts both IPv4 and IPv6.");
	print_credentials(args);
	help_heading("Logins");
	help_option(args, OPT_CA,
		    "let clients log in with a certificate from these CAs (repeatable)");
	help_crl(args);
	help_option(
		args, OPT_FINGERPRINT,
		"let a client log in with the certificate that has this SHA-256 fingerprint (repeatable)");
	help_option(args, OPT_PAM,
		    "let clients log in with a password, which this PAM service checks");
	help_heading("Sessions");
	help_option(
		args, OPT_SESSIONS,
		"store the sessions in FOLDER, so that they survive a restart (default: DEVICE.sessions in $STATE_DIRECTORY or %s)",
		DEFAULT_STATE_FOLDER);
	help_option(args, OPT_MAX_SESSIONS, "allow each identity COUNT sessions (default: %d)",
		    DEFAULT_MAX_SESSIONS);
	help_option(args, OPT_COOKIE_TIMEOUT,
		    "end a session that has been disconnected for this time (default: %d)",
		    DEFAULT_COOKIE_SECONDS);
	help_option(args, OPT_SESSION_TIMEOUT,
		    "end a session this long after its login (default: %d)",
		    DEFAULT_SESSION_SECONDS);
	help_vpn_device(args);
	help_option(args, OPT_MTU, "limit the MTU that clients are assigned (default: %d)",
		    DEFAULT_MTU);
	help_heading("Addresses and routes of clients");
	help_vpn_offers(args, "");
	help_option(
		args, OPT_ALLOW,
		"let a client also use these inner addresses; IDENTITY is required (repeatable)");
	print_connection(args, DEFAULT_SERVER_STEP_SECONDS);
	help_settings_file(args, "kdtls-openconnect(8)");
	help_option(
		args, OPT_USER,
		"run the unprivileged processes as USER (default: %s if root starts the server)",
		DEFAULT_USER);
}

static void print_client(const struct arguments *args)
{
	help_paragraph(
		"Connect to an OpenConnect server, and reconnect whenever the connection is lost. The client does not log in by itself, so it needs a cookie, such as 'openconnect --authenticate' prints.");
	help_heading("Getting a cookie");
	help_option(args, OPT_COOKIE_ON_STDIN, "read the cookie from standard input");
	help_option(args, OPT_LOGIN_COMMAND,
		    "run COMMAND whenever a cookie is needed, and read it from the output");
	help_heading("Verifying the server");
	help_option(args, OPT_CA, "trust these CAs instead of the system's roots (repeatable)");
	help_option(args, OPT_NAME, "require NAME in the server's certificate (default: HOST)");
	help_crl(args);
	help_option(args, OPT_FINGERPRINT,
		    "trust the certificate with this SHA-256 fingerprint (repeatable)");
	help_option(args, OPT_INSECURE,
		    "accept the server without verifying it, unless a fingerprint is known");
	print_credentials(args);
	help_vpn_device(args);
	help_option(args, OPT_MTU, "limit the device's MTU (default: what the server assigns)");
	help_option(args, OPT_ACCEPT_ROUTES,
		    "use the routes and DNS settings that the server offers");
	help_option(
		args, OPT_ALLOW,
		"let the server use only these inner addresses (repeatable; default: every address)");
	print_connection(args, DEFAULT_CLIENT_STEP_SECONDS);
	help_settings_file(args, "kdtls-openconnect(8)");
}

static void print_choice_of_device(const struct arguments *args, const char *fallback)
{
	help_heading("Options");
	help_option(args, OPT_DEV, "act on the VPN with this device (default: %s)", fallback);
	help_option(args, OPT_CONFIG, "take the device's name from this settings file");
}

static void print_status(const struct arguments *args)
{
	help_paragraph(
		"Show the servers and clients that are running in this network namespace, and their peers.");
	print_choice_of_device(args, "all that are running");
	help_option(args, OPT_JSON, "print JSON instead of text");
}

static void print_logout(const struct arguments *args)
{
	help_paragraph(
		"End all sessions of a client. IDENTITY is written as in the status report, such as user:ann.");
	print_choice_of_device(args, "all running servers");
}

static void print_down(const struct arguments *args)
{
	help_paragraph(
		"Remove the device, routes and DNS settings that a process has left behind.");
	print_choice_of_device(args, DEFAULT_DEVICE);
}

static const struct {
	const char *name;
	const char *operands;
	void (*print)(const struct arguments *args);
	const char *summary;
} commands[] = {
	{ "server", " ADDRESS PORT", print_server, "run a VPN server for OpenConnect clients" },
	{ "client", " HOST PORT", print_client, "connect to an OpenConnect VPN server" },
	{ "status", "", print_status, "show the running servers and clients, and their peers" },
	{ "logout", " IDENTITY", print_logout, "end all sessions of a client" },
	{ "down", "", print_down, "remove the device and routes that a process has left behind" },
};

void print_openconnect_help(const struct arguments *args)
{
	for (size_t i = 0; args->operand_count && i < ARRAY_SIZE(commands); i++) {
		if (strcmp(args->operands[0], commands[i].name))
			continue;
		printf("Usage: kdtls-openconnect %s [OPTION...]%s\n", commands[i].name,
		       commands[i].operands);
		commands[i].print(args);
		help_end(args, "kdtls-openconnect(8)");
		return;
	}
	puts("Usage: kdtls-openconnect COMMAND [OPTION...] [OPERAND...]\n"
	     "       kdtls-openconnect --config FILE [OPTION...]\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		help_command(commands[i].name, commands[i].summary);
	help_paragraph("With --config, the settings file can name the server or client to run.");
	help_more("kdtls-openconnect");
}
