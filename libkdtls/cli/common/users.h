/* SPDX-License-Identifier: MIT */
/* User names and IDs. kdtlsd uses it too. */
#ifndef KDTLS_COMMON_USERS_H
#define KDTLS_COMMON_USERS_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns the unescaped name, which is never freed, or NULL if @uid has none. */
const char *user_name(uid_t uid);
/* Reads a user's name or number. Returns false if it is neither. */
bool user_parse(const char *text, uid_t *uid);
/* Returns -1 unless all of @text is a decimal number up to @max. */
long long parse_id(const char *text, long long max);

#endif /* KDTLS_COMMON_USERS_H */
