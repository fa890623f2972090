// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <linux/kdtls.h>

#include "settings.h"
#include "util/limits.h"
#include "util/macros.h"
#include "util/text.h"

#define FORMAT_VERSION 1
#define BLANKS " \t"
#define NO_BREAK_SPACE "\xc2\xa0"
#define MAX_LINE 4096
#define MAX_ERRORS 20
/* The most that DTLS_HANDSHAKE_TIMEOUT_MS takes. */

/* @name and @value are from the current @line. @aborted: further errors would only mislead. */
struct parser {
	struct settings *settings;
	settings_error_fn *report;
	void *arg;
	unsigned int errors;
	bool aborted;
	unsigned int line;
	const char *name;
	char *value;
};

static __printf(2, 3) void parse_error(struct parser *parser, const char *fmt, ...)
{
	char text[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	parser->report(parser->arg, parser->line, text);
	parser->aborted |= ++parser->errors == MAX_ERRORS;
}

static bool set_once(struct parser *parser, unsigned int *line)
{
	if (*line) {
		parse_error(parser, "%s is set on line %u too; keep only one", parser->name, *line);
		return false;
	}
	*line = parser->line;
	return true;
}

static void set_text(struct parser *parser, struct text_setting *setting)
{
	size_t len = strlen(parser->value);

	if (len > SETTINGS_MAX_TEXT)
		parse_error(parser, "the value of %s is longer than %d bytes", parser->name,
			    SETTINGS_MAX_TEXT);
	else if (set_once(parser, &setting->line))
		memcpy(setting->value, parser->value, len + 1);
}

/* Blanks around a separator are dropped, since libkdtls would take them for part of a name. */
static void set_list(struct parser *parser, struct text_setting *setting)
{
	char *out = parser->value;

	for (const char *in = parser->value; *in;) {
		size_t blanks = strspn(in, BLANKS);

		if (blanks &&
		    (out == parser->value || strchr(",:", out[-1]) || strchr(",:", in[blanks])))
			in += blanks;
		else
			*out++ = *in++;
	}
	*out = '\0';
	set_text(parser, setting);
}

static void set_value(struct parser *parser, struct number_setting *setting, int value)
{
	if (set_once(parser, &setting->line))
		setting->value = value;
}

static void set_number(struct parser *parser, struct number_setting *setting, int min, int max)
{
	const char *digits = parser->value;
	long value = strtol(digits, NULL, 10);

	if (digits[strspn(digits, "0123456789")] || value < min || value > max)
		parse_error(parser, "%s must be a number from %d to %d, not '%.40s'", parser->name,
			    min, max, digits);
	else
		set_value(parser, setting, value);
}

static void parse_version(struct parser *parser)
{
	if (!strcmp(parser->value, "1")) {
		set_value(parser, &parser->settings->version, FORMAT_VERSION);
		return;
	}
	parse_error(parser, "this kdtlsd reads version %d of the format, not '%.40s'; upgrade it",
		    FORMAT_VERSION, parser->value);
	parser->aborted = true;
}

static void parse_ca(struct parser *parser)
{
	struct settings *settings = parser->settings;

	if (settings->ca_count == SETTINGS_MAX_CAS)
		parse_error(parser, "there are more than %d CA files; join some into one",
			    SETTINGS_MAX_CAS);
	else
		set_text(parser, &settings->cas[settings->ca_count++]);
}

static void parse_protocol(struct parser *parser)
{
	struct number_setting *protocol = &parser->settings->protocol;

	if (!strcmp(parser->value, "1.3"))
		set_value(parser, protocol, DTLS_PROTOCOL_1_3);
	else if (!strcmp(parser->value, "1.2"))
		set_value(parser, protocol, DTLS_PROTOCOL_1_2);
	else if (!strcasecmp(parser->value, "any"))
		set_value(parser, protocol, 0);
	else
		parse_error(parser, "protocol must be 1.3, 1.2 or any, not '%.40s'", parser->value);
}

static void parse_ciphers(struct parser *parser)
{
	set_list(parser, &parser->settings->ciphers);
}

static void parse_groups(struct parser *parser)
{
	set_list(parser, &parser->settings->groups);
}

static void parse_cid_length(struct parser *parser)
{
	if (!strcasecmp(parser->value, "off"))
		set_value(parser, &parser->settings->cid_length, -1);
	else
		set_number(parser, &parser->settings->cid_length, 0, DTLS_MAX_RX_CID);
}

static void parse_timeout(struct parser *parser)
{
	set_number(parser, &parser->settings->timeout_ms, KDTLS_MIN_TIMEOUT_MS,
		   KDTLS_MAX_AGENT_TIMEOUT_MS);
}

static void parse_retransmit(struct parser *parser)
{
	set_number(parser, &parser->settings->retransmit_ms, KDTLS_MIN_RETRANSMIT_MS,
		   KDTLS_MAX_RETRANSMIT_MS);
}

static void parse_handshakes(struct parser *parser)
{
	/* The kernel's limit on the connections of one listener that an agent may hold. */
	set_number(parser, &parser->settings->handshakes, 1, 4096);
}

static void parse_tickets(struct parser *parser)
{
	set_number(parser, &parser->settings->tickets, 0, KDTLS_MAX_TICKETS);
}

static const struct keyword {
	const char *name;
	void (*parse)(struct parser *parser);
} keywords[] = {
	{ "version", parse_version },
	{ "ca", parse_ca },
	{ "protocol", parse_protocol },
	{ "ciphers", parse_ciphers },
	{ "groups", parse_groups },
	{ "cid-length", parse_cid_length },
	{ "max-timeout-ms", parse_timeout },
	{ "retransmit-ms", parse_retransmit },
	{ "max-handshakes", parse_handshakes },
	{ "tickets", parse_tickets },
	{},
};

/* Also skips no-break spaces, which come with text copied from a web page. */
static char *skip_blanks(char *text)
{
	text += strspn(text, BLANKS);
	while (!strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
		text += strlen(NO_BREAK_SPACE) + strspn(text + strlen(NO_BREAK_SPACE), BLANKS);
	return text;
}

static bool parse_quoted(struct parser *parser, char *text)
{
	char *end = strchr(text + 1, *text), *rest = end ? skip_blanks(end + 1) : NULL;

	if (!end || (*rest && *rest != '#')) {
		parse_error(parser, "the value of %s must end with its closing quote",
			    parser->name);
		return false;
	}
	*end = '\0';
	parser->value = text + 1;
	return true;
}

/* A '#' inside a word belongs to the value. */
static void parse_unquoted(struct parser *parser, char *text)
{
	char *end = text;

	while (*end && !(*end == '#' && (end == text || strchr(BLANKS, end[-1]))))
		end++;
	while (end > text && strchr(BLANKS, end[-1]))
		end--;
	*end = '\0';
	parser->value = text;
}

static void parse_setting(struct parser *parser, char *text)
{
	const struct keyword *keyword = keywords;
	size_t len = strcspn(text, BLANKS NO_BREAK_SPACE "=");

	while (keyword->name &&
	       (strlen(keyword->name) != len || strncasecmp(keyword->name, text, len)))
		keyword++;
	if (!keyword->name) {
		text[len] = '\0';
		parse_error(parser, "there is no setting '%.40s'; see kdtlsd.conf(5)", text);
		return;
	}
	parser->name = keyword->name;
	text = skip_blanks(text + len);
	text = skip_blanks(text + (*text == '='));
	if (*text != '"' && *text != '\'')
		parse_unquoted(parser, text);
	else if (!parse_quoted(parser, text))
		return;

	if (*skip_blanks(parser->value))
		keyword->parse(parser);
	else
		parse_error(parser, "%s has no value; give one, or remove the line", parser->name);
}

static void parse_line(struct parser *parser, const char *bytes, size_t len)
{
	char line[MAX_LINE + 1], *text;

	if (memchr(bytes, 0, len)) {
		parse_error(parser, "this is not text, or is UTF-16; save the file as UTF-8");
		parser->aborted = true;
		return;
	}
	if (len > MAX_LINE) {
		parse_error(parser, "the line is longer than %d bytes", MAX_LINE);
		return;
	}
	memcpy(line, bytes, len);
	line[len] = '\0';
	text = skip_blanks(line);
	if (*text && *text != '#')
		parse_setting(parser, text);
}

unsigned int settings_parse(struct settings *settings, const char *file, size_t len,
			    settings_error_fn *report, void *arg)
{
	struct parser parser = { .settings = settings, .report = report, .arg = arg };
	struct kdtls_line line = {};

	*settings = (struct settings){
		.version.value = FORMAT_VERSION,
		.cid_length.value = -1,
		.timeout_ms.value = KDTLS_MAX_AGENT_TIMEOUT_MS,
		.handshakes.value = KDTLS_DEFAULT_MAX_HANDSHAKES,
		.tickets.value = KDTLS_DEFAULT_TICKETS,
	};
	while (!parser.aborted && kdtls_line_next(&line, file, len)) {
		parser.line = line.number;
		parse_line(&parser, file + line.start, line.len);
	}
	return parser.errors;
}
