// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "report.h"

static unsigned int problems;

static __printf(2, 0) void print_line(const char *label, const char *fmt, va_list args)
{
	char *text = vformat(fmt, args);

	/* What comes from a log or a certificate must not drive the terminal. */
	for (char *at = text; *at; at++) {
		if (iscntrl((unsigned char)*at))
			*at = *at == '\t' ? ' ' : '?';
	}
	printf("%s%s\n", label, text);
	free(text);
}

void problem(const char *fmt, ...)
{
	va_list args;

	problems++;
	va_start(args, fmt);
	print_line("problem: ", fmt, args);
	va_end(args);
}

void note(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_line("  note: ", fmt, args);
	va_end(args);
}

void fix(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_line(geteuid() ? "  fix: sudo " : "  fix: ", fmt, args);
	va_end(args);
}

void look(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_line(geteuid() ? "  look: sudo " : "  look: ", fmt, args);
	va_end(args);
}

void all_is_well(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_line("all is well: ", fmt, args);
	va_end(args);
}

unsigned int problem_count(void)
{
	return problems;
}
