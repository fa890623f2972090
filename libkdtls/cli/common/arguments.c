// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/fail.h"

#define MAX_MESSAGE 2048
#define MAX_PRINTED_MISTAKES 20
#define MIN_KEY_DIGITS 16

size_t option_count(const struct arguments *args, enum option_id id)
{
	size_t count = 0;

	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++)
		count += option->id == id;
	return count;
}

const struct argument *option_find(const struct arguments *args, enum option_id id)
{
	const struct argument *option = args->options, *found = NULL;

	for (; option->id != OPT_COUNT; option++) {
		if (option->id == id)
			found = option;
	}
	return found ?: option;
}

/* A key that has strayed into another line of a file must not reach the log. */
static void hide_keys(char *text)
{
	for (; *text; text++) {
		size_t digits = strspn(text, "0123456789abcdefABCDEF");

		if (digits >= MIN_KEY_DIGITS)
			memset(text, 'x', digits);
	}
}

static void count_mistake(const struct argument *option, int status, const char *raw)
{
	struct mistakes *mistakes = option->mistakes;
	char text[MAX_MESSAGE];

	mistakes->status = MAX(mistakes->status, status);
	if (++mistakes->count > MAX_PRINTED_MISTAKES)
		return;
	kdtls_escape(text, sizeof(text), raw, strlen(raw), NULL);
	if (option->line && status == EXIT_USAGE)
		hide_keys(text);
	if (option->line)
		warnx("%s:%u: %s", option->file, option->line, text);
	else if (option->file)
		warnx("%s: %s", option->file, text);
	else
		warnx("%s", text);
	if (mistakes->count == MAX_PRINTED_MISTAKES)
		warnx("any further mistakes are left out");
}

void option_error(const struct argument *option, const char *fmt, ...)
{
	char text[MAX_MESSAGE];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (!option->mistakes)
		usage_error("%s", text);
	count_mistake(option, EXIT_USAGE, text);
}

void option_fail(const struct argument *option, const struct kdtls_error *error)
{
	if (!option->mistakes)
		fail(error);
	count_mistake(option, exit_status_of(error), error->text);
}

void option_fail_text(const struct argument *option, const char *text)
{
	if (!option->mistakes)
		errx(EXIT_FAILURE, "%s", text);
	count_mistake(option, EXIT_FAILURE, text);
}

void option_out_of_memory(const struct argument *option)
{
	option_fail_text(option, "out of memory");
}

bool has_mistakes(const struct arguments *args)
{
	const struct mistakes *mistakes = args->options->mistakes;

	return mistakes && mistakes->count;
}

void expect_no_operands(const struct arguments *args)
{
	if (args->operand_count)
		usage_error("%s takes no operand", args->command);
}

void expect_host_and_port(const struct arguments *args)
{
	if (args->operand_count != 2)
		usage_error("%s takes a HOST and a PORT", args->command);
}

void expect_address_and_port(const struct arguments *args)
{
	if (args->operand_count != 2)
		usage_error("%s takes an ADDRESS and a PORT", args->command);
}
