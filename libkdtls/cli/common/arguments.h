/* SPDX-License-Identifier: MIT */
/* A subcommand's arguments, split into options and operands but not yet interpreted. */
#ifndef KDTLS_COMMON_ARGUMENTS_H
#define KDTLS_COMMON_ARGUMENTS_H

#include <stddef.h>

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
	OPT_PACK,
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

/* @name lacks the dashes. @value points into argv, and is NULL for a flag. */
struct argument {
	enum option_id id;
	const char *name;
	char *value;
};

/**
 * struct arguments - the command line of one subcommand
 * @command: the subcommand's name
 * @options: in the order given, ending with one whose id is OPT_COUNT
 * @operands: valid only if there are at most MAX_OPERANDS
 * @operand_count: how many were given
 */
struct arguments {
	const char *command;
	struct argument *options;
	const char *operands[MAX_OPERANDS];
	int operand_count;
};

/* Returns how many times the option @id was given. */
size_t option_count(const struct arguments *args, enum option_id id);

/* These exit with a usage error unless the operands are as their names say. */
void expect_no_operands(const struct arguments *args);
void expect_host_and_port(const struct arguments *args);
void expect_address_and_port(const struct arguments *args);

#endif /* KDTLS_COMMON_ARGUMENTS_H */
