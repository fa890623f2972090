// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "common/arguments.h"
#include "common/deadline.h"
#include "common/fail.h"
#include "common/values.h"

int64_t parse_seconds(const struct argument *option, double min, double max)
{
	char *end;
	double seconds = strtod(option->value, &end);

	if (end != option->value && !*end && seconds >= min && seconds <= max)
		return seconds * USEC_PER_SEC + 0.5;
	option_error(option, "%s takes %g to %.0f seconds, not '%s'", option->name, min, max,
		     option->value);
	return max * USEC_PER_SEC;
}

double read_bytes(const char *text)
{
	char *unit;
	double bytes = strtod(text, &unit);

	if (!strcmp(unit, "k") || !strcmp(unit, "K"))
		bytes *= 1e3;
	else if (!strcmp(unit, "M"))
		bytes *= 1e6;
	else if (!strcmp(unit, "G"))
		bytes *= 1e9;
	else if (*unit)
		bytes = -1;
	return unit == text ? -1 : bytes;
}

double parse_rate(const char *text)
{
	double rate = read_bytes(text);

	if (!(rate == 0 || (rate >= 1 && rate <= 1e12)))
		usage_error("--rate takes bytes a second, such as 500k or 10M, not '%s'", text);
	return rate;
}

long long parse_number(const struct argument *option, long long min, long long max,
		       const char *unit)
{
	char *end;
	long long number = strtoll(option->value, &end, 10);

	if (end != option->value && !*end && number >= min && number <= max)
		return number;
	option_error(option, "%s takes %lld to %lld %s, not '%s'", option->name, min, max, unit,
		     option->value);
	return max;
}

unsigned int parse_choice(const struct argument *option, const char *const words[3])
{
	for (unsigned int i = 0; i < 3; i++) {
		if (!strcmp(option->value, words[i]))
			return i;
	}
	usage_error("%s takes %s, %s or %s, not '%s'", option->name, words[0], words[1], words[2],
		    option->value);
}
