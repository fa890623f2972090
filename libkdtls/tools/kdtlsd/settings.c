// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <linux/kdtls.h>

#include "log.h"
#include "settings.h"

#define FORMAT 1
#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define MAX_LINE 4096
#define MAX_MISTAKES 20
#define MAX_TIMEOUT_MS 600000
#define DEFAULT_HANDSHAKES 2048

/* @name and @value are those on @line. After @gave_up, more messages would only mislead. */
struct parser {
	struct settings *settings;
	settings_mistake_fn *report;
	void *arg;
	unsigned int mistakes;
	bool gave_up;
	unsigned int line;
	const char *name;
	char *value;
};

static __printf(2, 3) void mistake(struct parser *parser, const char *fmt, ...)
{
	char text[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	parser->report(parser->arg, parser->line, text);
	parser->gave_up |= ++parser->mistakes == MAX_MISTAKES;
}

static bool set_once(struct parser *parser, unsigned int *line)
{
	if (*line) {
		mistake(parser, "%s is set on line %u too; keep only one", parser->name, *line);
		return false;
	}
	*line = parser->line;
	return true;
}

static void set_text(struct parser *parser, struct text_setting *setting)
{
	size_t len = strlen(parser->value);

	if (len > SETTINGS_MAX_TEXT)
		mistake(parser, "the value of %s is longer than %d bytes", parser->name,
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
		mistake(parser, "%s must be a number from %d to %d, not '%.40s'", parser->name, min,
			max, digits);
	else
		set_value(parser, setting, value);
}

static void parse_version(struct parser *parser)
{
	if (!strcmp(parser->value, "1")) {
		set_value(parser, &parser->settings->version, FORMAT);
		return;
	}
	mistake(parser, "this kdtlsd reads version %d of the format, not '%.40s'; upgrade it",
		FORMAT, parser->value);
	parser->gave_up = true;
}

static void parse_ca(struct parser *parser)
{
	struct settings *settings = parser->settings;

	if (settings->ca_count == SETTINGS_MAX_CAS)
		mistake(parser, "there are more than %d CA files; join some into one",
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
		mistake(parser, "protocol must be 1.3, 1.2 or any, not '%.40s'", parser->value);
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
	set_number(parser, &parser->settings->timeout_ms, 1, MAX_TIMEOUT_MS);
}

static void parse_retransmit(struct parser *parser)
{
	set_number(parser, &parser->settings->retransmit_ms, 10, 60000);
}

static void parse_handshakes(struct parser *parser)
{
	/* The kernel lets an agent have no more of one listener's. */
	set_number(parser, &parser->settings->handshakes, 1, 4096);
}

static void parse_tickets(struct parser *parser)
{
	set_number(parser, &parser->settings->tickets, 0, 4);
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

/* Text that was copied from a web page has no-break spaces. */
static char *skip_blanks(char *text)
{
	text += strspn(text, BLANKS);
	while (!strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
		text += strlen(NO_BREAK_SPACE) + strspn(text + strlen(NO_BREAK_SPACE), BLANKS);
	return text;
}

static bool take_quoted(struct parser *parser, char *text)
{
	char *end = strchr(text + 1, *text), *rest = end ? skip_blanks(end + 1) : NULL;

	if (!end || (*rest && *rest != '#')) {
		mistake(parser, "the value of %s must end with its closing quote", parser->name);
		return false;
	}
	*end = '\0';
	parser->value = text + 1;
	return true;
}

/* A '#' inside a word belongs to the value. */
static void take_plain(struct parser *parser, char *text)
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
		mistake(parser, "there is no setting '%.40s'; see kdtlsd.conf(5)", text);
		return;
	}
	parser->name = keyword->name;
	text = skip_blanks(text + len);
	text = skip_blanks(text + (*text == '='));
	if (*text != '"' && *text != '\'')
		take_plain(parser, text);
	else if (!take_quoted(parser, text))
		return;

	if (*skip_blanks(parser->value))
		keyword->parse(parser);
	else
		mistake(parser, "%s has no value; give one, or remove the line", parser->name);
}

static void parse_line(struct parser *parser, const char *bytes, size_t len)
{
	size_t mark = strlen(BYTE_ORDER_MARK);
	char line[MAX_LINE + 1], *text = line;

	if (memchr(bytes, 0, len)) {
		mistake(parser, "this is not text, or is UTF-16; save the file as UTF-8");
		parser->gave_up = true;
		return;
	}
	if (len > MAX_LINE) {
		mistake(parser, "the line is longer than %d bytes", MAX_LINE);
		return;
	}
	memcpy(line, bytes, len);
	line[len] = '\0';
	if (!strncmp(text, BYTE_ORDER_MARK, mark))
		text += mark;
	text = skip_blanks(text);
	if (*text && *text != '#')
		parse_setting(parser, text);
}

unsigned int settings_parse(struct settings *settings, const char *file, size_t len,
			    settings_mistake_fn *report, void *arg)
{
	struct parser parser = { .settings = settings, .report = report, .arg = arg };

	*settings = (struct settings){
		.version.value = FORMAT,
		.cid_length.value = -1,
		.timeout_ms.value = MAX_TIMEOUT_MS,
		.handshakes.value = DEFAULT_HANDSHAKES,
		.tickets.value = 1,
	};
	for (size_t start = 0, end; start < len && !parser.gave_up; start = end + 1) {
		for (end = start; end < len && file[end] != '\n' && file[end] != '\r'; end++)
			;
		parser.line++;
		parse_line(&parser, file + start, end - start);
		end += end + 1 < len && file[end] == '\r' && file[end + 1] == '\n';
	}
	return parser.mistakes;
}
