/* SPDX-License-Identifier: MIT */
/*
 * Parsers for options' values. Those named parse_*() report bad input as a usage error. If that
 * does not end the program, they return a valid value.
 */
#ifndef KDTLS_COMMON_VALUES_H
#define KDTLS_COMMON_VALUES_H

#include <stdint.h>

#include "common/arguments.h"

/* One year: the limit of an option in seconds that has no other. */
#define MAX_SECONDS 31536000

/* Takes @min to @max seconds, and returns microseconds. */
int64_t parse_seconds(const struct argument *option, double min, double max);
/* Returns bytes per second, or 0 for no limit. */
double parse_rate(const char *text);
/* @unit is for the error message. */
long long parse_number(const struct argument *option, long long min, long long max,
		       const char *unit);
/* Returns the index of the value in @words. */
unsigned int parse_choice(const struct argument *option, const char *const words[3]);

/* Reads a number with an optional suffix k, M or G. Returns a negative one on bad input. */
double read_bytes(const char *text);

#endif /* KDTLS_COMMON_VALUES_H */
