// SPDX-License-Identifier: MIT
#include "report.h"

static const char *const labels[] = {
	[LINE_WELL] = "all is well", [LINE_PROBLEM] = "problem", [LINE_NOTE] = "  note",
	[LINE_FIX] = "  fix",	     [LINE_LOOK] = "  look",
};

static unsigned int problems;

void report(enum line kind, const char *fmt, ...)
{
	bool is_command = kind == LINE_FIX || kind == LINE_LOOK;
	va_list args;
	char *text;

	va_start(args, fmt);
	text = vformat(fmt, args);
	va_end(args);
	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	/* What comes from a log or a certificate must not drive the terminal. */
	printf("%s: %s%s\n", labels[kind], is_command && geteuid() ? "sudo " : "",
	       escaped(text, NULL));
	problems += kind == LINE_PROBLEM;
}

unsigned int problem_count(void)
{
	return problems;
}
