/* SPDX-License-Identifier: MIT */
/* The command line's syntax: which options each command has, and their help. */
#ifndef KDTLS_ARGUMENTS_H
#define KDTLS_ARGUMENTS_H

#include "command.h"

#define TALKERS (CLIENT | SERVER | PERF | TUNNEL)
#define MAX_OPERANDS 3

enum option_id {
	OPT_CA,
	OPT_CERT,
	OPT_KEY,
	OPT_PSK,
	OPT_PSK_FILE,
	OPT_FINGERPRINT,
	OPT_NAME,
	OPT_DTLS,
	OPT_CIPHERS,
	OPT_GROUPS,
	OPT_ALPN,
	OPT_CID,
	OPT_TIMEOUT,
	OPT_RETRANSMIT,
	OPT_KEYLOG,
	OPT_INSECURE,
	OPT_WAIT,
	OPT_SEND_FILE,
	OPT_TICKET,
	OPT_RATE,
	OPT_ECHO,
	OPT_REUSE_PORT,
	OPT_IDLE,
	OPT_LISTEN,
	OPT_DURATION,
	OPT_RECORDS,
	OPT_SIZE,
	OPT_BATCH,
	OPT_DIRECTION,
	OPT_DEV,
	OPT_ALLOW,
	OPT_ETHERNET,
	OPT_KEEPALIVE,
	OPT_REKEY_AFTER,
	OPT_KEYRING,
	OPT_USER,
	OPT_JSON,
	OPT_HELP,
	OPT_COUNT
};

/* An option as given. Files are read only once the whole command line has been understood. */
struct given {
	enum option_id id;
	char *value;
};

/* Without the dashes. */
const char *option_name(enum option_id id);
void print_help(enum command commands);

/* Fills @given, and ends it with OPT_COUNT. Returns how many operands there are. */
int scan_arguments(enum command command, int argc, char **argv, struct given *given,
		   const char *operands[MAX_OPERANDS]);
size_t count_of(const struct given *given, enum option_id id);

#endif /* KDTLS_ARGUMENTS_H */
