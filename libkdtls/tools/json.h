/* SPDX-License-Identifier: MIT */
/* Writing JSON to standard output. A key is NULL in an array and at the top. */
#ifndef KDTLS_JSON_H
#define KDTLS_JSON_H

#include <stdbool.h>
#include <stdint.h>

void json_object(const char *key);
void json_array(const char *key);
/* Ends the innermost object or array. */
void json_end(void);

/* Any bytes will do: they go through kdtls_escape(). NULL is null. */
void json_string(const char *key, const char *value);
void json_integer(const char *key, uint64_t value);
/* What is not finite is null. */
void json_real(const char *key, double value);
void json_null(const char *key);

#endif /* KDTLS_JSON_H */
