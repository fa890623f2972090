// SPDX-License-Identifier: MIT
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <linux/kdtls.h>

#include "service/conf.h"
#include "settings.h"
#include "util/limits.h"

static const struct conf_format format = {
	.program = "kdtlsd",
	.manual = "kdtlsd.conf(5)",
	.version = "1",
};

static void set_text(struct conf_reader *reader, struct text_setting *setting)
{
	size_t len = strlen(reader->value);

	if (len > SETTINGS_MAX_TEXT)
		conf_error(reader, "the value of %s is longer than %d bytes", reader->name,
			   SETTINGS_MAX_TEXT);
	else if (conf_set_once(reader, &setting->line))
		memcpy(setting->value, reader->value, len + 1);
}

static void set_list(struct conf_reader *reader, struct text_setting *setting)
{
	conf_compact_list(reader->value);
	set_text(reader, setting);
}

static void set_value(struct conf_reader *reader, struct number_setting *setting, int value)
{
	if (conf_set_once(reader, &setting->line))
		setting->value = value;
}

static void set_number(struct conf_reader *reader, struct number_setting *setting, int min, int max)
{
	const char *digits = reader->value;
	long value = strtol(digits, NULL, 10);

	if (digits[strspn(digits, "0123456789")] || value < min || value > max)
		conf_error(reader, "%s must be a number from %d to %d, not '%.40s'", reader->name,
			   min, max, digits);
	else
		set_value(reader, setting, value);
}

static void add_path(struct conf_reader *reader, struct list_setting *list, const char *what)
{
	if (list->count == SETTINGS_MAX_PATHS)
		conf_error(reader, "there are more than %d %s files; put them in a folder",
			   SETTINGS_MAX_PATHS, what);
	else
		set_text(reader, &list->items[list->count++]);
}

static void parse_ca(struct conf_reader *reader, struct settings *settings)
{
	add_path(reader, &settings->cas, "CA");
}

static void parse_crl(struct conf_reader *reader, struct settings *settings)
{
	add_path(reader, &settings->crls, "CRL");
}

static void parse_verify_command(struct conf_reader *reader, struct settings *settings)
{
	set_text(reader, &settings->verify_command);
}

bool settings_split_signer(const char *value, struct signer_line *parts)
{
	parts->key = strcspn(value, ":") + 1;
	parts->key_end = strcspn(value, CONF_BLANKS);
	parts->command = parts->key_end + strspn(value + parts->key_end, CONF_BLANKS);
	return parts->key > 1 && parts->key < parts->key_end && value[parts->command];
}

static void parse_sign_command(struct conf_reader *reader, struct settings *settings)
{
	struct list_setting *list = &settings->sign_commands;
	struct signer_line parts;

	if (!settings_split_signer(reader->value, &parts))
		conf_error(reader, "sign-command takes USER:KEY COMMAND");
	else if (list->count == ARRAY_SIZE(list->items))
		conf_error(reader, "there are more than %u sign-command lines", list->count);
	else
		set_text(reader, &list->items[list->count++]);
}

static void parse_ticket_keys(struct conf_reader *reader, struct settings *settings)
{
	set_text(reader, &settings->ticket_keys);
}

static void parse_protocol(struct conf_reader *reader, struct settings *settings)
{
	struct number_setting *protocol = &settings->protocol;

	if (!strcmp(reader->value, "1.3"))
		set_value(reader, protocol, DTLS_PROTOCOL_1_3);
	else if (!strcmp(reader->value, "1.2"))
		set_value(reader, protocol, DTLS_PROTOCOL_1_2);
	else if (!strcasecmp(reader->value, "any"))
		set_value(reader, protocol, 0);
	else
		conf_error(reader, "protocol must be 1.3, 1.2 or any, not '%.40s'", reader->value);
}

static void parse_ciphers(struct conf_reader *reader, struct settings *settings)
{
	set_list(reader, &settings->ciphers);
}

static void parse_groups(struct conf_reader *reader, struct settings *settings)
{
	set_list(reader, &settings->groups);
}

static void parse_cid_length(struct conf_reader *reader, struct settings *settings)
{
	if (!strcasecmp(reader->value, "off"))
		set_value(reader, &settings->cid_length, -1);
	else
		set_number(reader, &settings->cid_length, 0, DTLS_MAX_RX_CID);
}

static void parse_timeout(struct conf_reader *reader, struct settings *settings)
{
	set_number(reader, &settings->timeout_ms, KDTLS_MIN_TIMEOUT_MS, KDTLS_MAX_AGENT_TIMEOUT_MS);
}

static void parse_retransmit(struct conf_reader *reader, struct settings *settings)
{
	set_number(reader, &settings->retransmit_ms, KDTLS_MIN_RETRANSMIT_MS,
		   KDTLS_MAX_RETRANSMIT_MS);
}

static void parse_handshake_size(struct conf_reader *reader, struct settings *settings)
{
	set_number(reader, &settings->handshake_size, KDTLS_MIN_DATAGRAM, KDTLS_MAX_DATAGRAM);
}

static void parse_handshakes(struct conf_reader *reader, struct settings *settings)
{
	/* The kernel's limit on the connections of one listener that an agent may hold. */
	set_number(reader, &settings->handshakes, 1, 4096);
}

static void parse_tickets(struct conf_reader *reader, struct settings *settings)
{
	set_number(reader, &settings->tickets, 0, KDTLS_MAX_TICKETS);
}

static const struct keyword {
	const char *name;
	void (*parse)(struct conf_reader *reader, struct settings *settings);
} keywords[] = {
	{ "ca", parse_ca },
	{ "crl", parse_crl },
	{ "verify-command", parse_verify_command },
	{ "sign-command", parse_sign_command },
	{ "protocol", parse_protocol },
	{ "ciphers", parse_ciphers },
	{ "groups", parse_groups },
	{ "cid-length", parse_cid_length },
	{ "max-timeout-ms", parse_timeout },
	{ "retransmit-ms", parse_retransmit },
	{ "handshake-size", parse_handshake_size },
	{ "max-handshakes", parse_handshakes },
	{ "tickets", parse_tickets },
	{ "ticket-keys", parse_ticket_keys },
	{},
};

static void parse_setting(struct conf_reader *reader, struct settings *settings)
{
	const struct keyword *keyword = keywords;

	while (keyword->name && !conf_is(reader, keyword->name))
		keyword++;
	if (!keyword->name)
		conf_error_unknown(reader);
	else if (conf_read_value(reader, NULL))
		keyword->parse(reader, settings);
}

unsigned int settings_parse(struct settings *settings, const char *file, size_t len,
			    conf_error_fn *report, void *arg)
{
	struct conf_reader reader = {
		.format = &format, .data = file, .len = len, .report = report, .arg = arg
	};

	*settings = (struct settings){
		.cid_length.value = -1,
		.timeout_ms.value = KDTLS_MAX_AGENT_TIMEOUT_MS,
		.handshakes.value = KDTLS_DEFAULT_MAX_HANDSHAKES,
		.tickets.value = KDTLS_DEFAULT_TICKETS,
	};
	while (conf_next(&reader))
		parse_setting(&reader, settings);
	return reader.errors;
}
