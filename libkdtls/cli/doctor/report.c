// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/escape.h"
#include "doctor/report.h"
#include "doctor/text.h"

static const char *const labels[] = {
	[LINE_OK] = "all is well", [LINE_PROBLEM] = "problem", [LINE_NOTE] = "  note",
	[LINE_FIX] = "  fix",	   [LINE_LOOK] = "  look",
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
	/* Escape the text, which may come from a log or a certificate. */
	printf("%s: %s%s\n", labels[kind], is_command && geteuid() ? "sudo " : "",
	       escaped(text, NULL));
	problems += kind == LINE_PROBLEM;
}

unsigned int problem_count(void)
{
	return problems;
}
