/* SPDX-License-Identifier: MIT */
/* Writes JSON to standard output. Pass a NULL key for array elements and the top-level value. */
#ifndef KDTLS_COMMON_JSON_H
#define KDTLS_COMMON_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Writes to @file instead, until this is called with NULL. */
void json_redirect(FILE *file);

void json_object(const char *key);
void json_array(const char *key);
/* Ends the innermost object or array. */
void json_end(void);

/* @value may hold any bytes, since kdtls_escape() escapes them. NULL is written as null. */
void json_string(const char *key, const char *value);
/* The same for a @value that is printable ASCII already. */
void json_printable(const char *key, const char *value);
void json_integer(const char *key, uint64_t value);
/* Infinity and NaN are written as null. */
void json_real(const char *key, double value);
void json_boolean(const char *key, bool value);
void json_null(const char *key);

#endif /* KDTLS_COMMON_JSON_H */
