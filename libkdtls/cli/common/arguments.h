/* SPDX-License-Identifier: MIT */
/* A subcommand's arguments, split into options and operands but not yet interpreted. */
#ifndef KDTLS_COMMON_ARGUMENTS_H
#define KDTLS_COMMON_ARGUMENTS_H

#include <stdbool.h>
#include <stddef.h>

#include <kdtls.h>

#include "util/macros.h"

#define MAX_OPERANDS 3

enum option_id {
	OPT_CA,
	OPT_CRL,
	OPT_CERT,
	OPT_KEY,
	OPT_PASSWORD_FILE,
	OPT_PSK,
	OPT_PSK_FILE,
	OPT_FINGERPRINT,
	OPT_SIGN_COMMAND,
	OPT_VERIFY_COMMAND,
	OPT_NAME,
	OPT_DTLS,
	OPT_CIPHERS,
	OPT_GROUPS,
	OPT_ALPN,
	OPT_CID,
	OPT_TIMEOUT,
	OPT_RETRANSMIT,
	OPT_HANDSHAKE_SIZE,
	OPT_KEYLOG,
	OPT_INSECURE,
	OPT_WAIT,
	OPT_SEND_FILE,
	OPT_TICKET,
	OPT_RATE,
	OPT_ECHO,
	OPT_REUSE_PORT,
	OPT_FOR,
	OPT_IDLE,
	OPT_TICKET_KEYS,
	OPT_PACK,
	OPT_LISTEN,
	OPT_DURATION,
	OPT_RECORDS,
	OPT_SIZE,
	OPT_BATCH,
	OPT_DIRECTION,
	OPT_HANDSHAKES,
	OPT_CONFIG,
	OPT_CHECK,
	OPT_DEV,
	OPT_ADDRESS,
	OPT_ROUTE,
	OPT_MTU,
	OPT_ALLOW,
	OPT_POOL,
	OPT_LEASES,
	OPT_OFFER_ROUTE,
	OPT_DNS,
	OPT_ACCEPT_ROUTES,
	OPT_UP,
	OPT_DOWN,
	OPT_ETHERNET,
	OPT_KEEPALIVE,
	OPT_REKEY_AFTER,
	OPT_REKEY_TIME,
	OPT_COOKIE_ON_STDIN,
	OPT_LOGIN_COMMAND,
	OPT_PAM,
	OPT_SESSIONS,
	OPT_MAX_SESSIONS,
	OPT_COOKIE_TIMEOUT,
	OPT_SESSION_TIMEOUT,
	OPT_TO,
	OPT_PROXY_PROTOCOL,
	OPT_FROM,
	OPT_SOURCE,
	OPT_MAX_FLOWS,
	OPT_EXTERNAL_KEY,
	OPT_KEYRING,
	OPT_USER,
	OPT_JSON,
	OPT_HELP,
	OPT_COUNT
};

/* How a settings file treats an option */
enum option_trait {
	OPTION_REPEATS = 1,
	OPTION_IS_PATH = 2, /* relative to the file's folder */
	OPTION_IS_LIST = 4,
	OPTION_ONLY_FLAG = 8, /* it has no setting */
};

/**
 * struct option_spec - the definition of an option
 * @name: with its dashes
 * @value: names its value in the help, and is NULL if it takes none
 * @commands: the subcommands that take it, as a mask
 * @traits: a mask of enum option_trait
 */
struct option_spec {
	const char *name;
	const char *value;
	unsigned int commands;
	unsigned int traits;
};

/**
 * struct mistakes - counts the errors in settings, for a program that must outlive them
 * @count: how many were found
 * @status: the exit status that they call for
 */
struct mistakes {
	unsigned int count;
	int status;
};

/**
 * struct argument - one option as it was given
 * @id: which one
 * @name: as a flag has it, or without the dashes if it is from a file
 * @value: NULL if it takes none
 * @file: the settings file that it is from, or NULL
 * @line: its line in @file, or 0
 * @mistakes: counts an error in it; if NULL, an error ends the program
 */
struct argument {
	enum option_id id;
	const char *name;
	char *value;
	const char *file;
	unsigned int line;
	struct mistakes *mistakes;
};

/**
 * struct arguments - the command line of one subcommand
 * @command: the subcommand's name
 * @options: in the order given, ending with one whose id is OPT_COUNT, which stands for them all
 * @operands: valid only if there are at most MAX_OPERANDS
 * @operand_count: how many were given
 * @specs: all options, indexed by enum option_id
 * @command_bit: this subcommand's bit in their masks
 */
struct arguments {
	const char *command;
	struct argument *options;
	const char *operands[MAX_OPERANDS];
	int operand_count;
	const struct option_spec *specs;
	unsigned int command_bit;
};

/* Returns how many times the option @id was given. */
size_t option_count(const struct arguments *args, enum option_id id);

/* Returns the last option @id, or else the one that ends the list. */
const struct argument *option_find(const struct arguments *args, enum option_id id);

/* These print an error in @option, and exit unless it has @mistakes. */
__printf(2, 3) void option_error(const struct argument *option, const char *fmt, ...);
void option_fail(const struct argument *option, const struct kdtls_error *error);
/* The same for a cause that may pass, which calls for EXIT_FAILURE. */
void option_fail_text(const struct argument *option, const char *text);
void option_out_of_memory(const struct argument *option);
/* Whether any option of @args has had an error. */
bool has_mistakes(const struct arguments *args);

/* These exit with a usage error unless the operands are as their names say. */
void expect_no_operands(const struct arguments *args);
void expect_host_and_port(const struct arguments *args);
void expect_address_and_port(const struct arguments *args);

#endif /* KDTLS_COMMON_ARGUMENTS_H */
