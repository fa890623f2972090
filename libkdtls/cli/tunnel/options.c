// SPDX-License-Identifier: MIT
#include <string.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/config.h"
#include "common/deadline.h"
#include "common/fail.h"
#include "common/values.h"
#include "tunnel/settings.h"
#include "tunnel/tunnel.h"

static uint64_t parse_rekey_after(const char *text)
{
	double bytes = read_bytes(text);

	if (!(bytes >= 1e5 && bytes <= 1e15))
		usage_error("--rekey-after takes 100k to 1000000G bytes, not '%s'", text);
	return bytes;
}

static void apply_to_tunnel(struct tunnel_settings *tunnel, const struct argument *option)
{
	if (option->id == OPT_DEV)
		tunnel->device = option->value;
	else if (option->id == OPT_KEEPALIVE)
		tunnel->keepalive = parse_seconds(option, 0.1, 3600);
	else if (option->id == OPT_REKEY_AFTER)
		tunnel->rekey_after = parse_rekey_after(option->value);
	else if (option->id == OPT_ALLOW)
		rules_add(tunnel, option->value);
}

/* Applies the tunnel's own defaults where the command line gave no value. */
static void set_tunnel_defaults(const struct tunnel_settings *tunnel, const struct arguments *args)
{
	bool is_server = tunnel->is_server;
	struct kdtls_error error;

	if (!option_count(args, OPT_CID) &&
	    kdtls_config_set_number(tunnel->config, KDTLS_CID_LENGTH, is_server ? 8 : 0, &error))
		fail(&error);
	if (is_server)
		return;
	/*
	 * Retransmissions back off, so a long handshake is slow to notice that the server is back.
	 */
	if (!option_count(args, OPT_TIMEOUT) &&
	    kdtls_config_set_number(tunnel->config, KDTLS_TIMEOUT_MS, 10000, &error))
		fail(&error);
	if (!option_count(args, OPT_NAME) &&
	    kdtls_config_set_text(tunnel->config, KDTLS_PEER_NAME, tunnel->host, &error))
		fail(&error);
}

int run_tunnel(const struct arguments *args)
{
	const char *const *operands = args->operands;
	int count = args->operand_count;
	bool cas = option_count(args, OPT_CA), insecure = option_count(args, OPT_INSECURE);
	bool certificates = cas || insecure || option_count(args, OPT_FINGERPRINT);
	struct tunnel_settings tunnel = {
		.host = operands[1],
		.port = operands[2],
		.device = "dtls0",
		.ethernet = option_count(args, OPT_ETHERNET),
		.is_server = count && !strcmp(operands[0], "server"),
		.verifiable = { [BY_PSK] = has_psks(args),
				[BY_NAME] = cas && !insecure,
				[BY_FINGERPRINT] = certificates },
		.keepalive = 3 * USEC_PER_SEC,
	};

	if (count != 3 || (!tunnel.is_server && strcmp(operands[0], "client")))
		usage_error("tunnel takes server ADDRESS PORT, or client HOST PORT");
	if (tunnel.is_server && !authenticates_clients(args) && !option_count(args, OPT_INSECURE))
		usage_error(
			"a tunnel server would let anyone in; give --ca, --fingerprint, --psk or --psk-file, or else --insecure");
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++)
		apply_to_tunnel(&tunnel, option);
	rules_finish(&tunnel);
	tunnel.config = make_config(tunnel.is_server, args);
	set_tunnel_defaults(&tunnel, args);
	return tunnel.is_server ? run_tunnel_server(&tunnel) : run_tunnel_client(&tunnel);
}
