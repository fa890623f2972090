/* SPDX-License-Identifier: MIT */
/* User names for listings. */
#ifndef KDTLS_COMMON_USERS_H
#define KDTLS_COMMON_USERS_H

#include <sys/types.h>

/* Returns the unescaped name, which is never freed, or NULL if @uid has none. */
const char *user_name(uid_t uid);

#endif /* KDTLS_COMMON_USERS_H */
