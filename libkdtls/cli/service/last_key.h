/* SPDX-License-Identifier: MIT */
/*
 * A server must be able to revoke its last pre-shared key. The library refuses an empty PSK file,
 * and without any key it would not ask clients for one. So a key that nobody knows takes its place.
 */
#ifndef KDTLS_SERVICE_LAST_KEY_H
#define KDTLS_SERVICE_LAST_KEY_H

#include <stdbool.h>

#include "service/option_file.h"

/*
 * Puts such a key in place of each empty PSK file. At a reload it also adds one if no credential is
 * left. That may move @set's options. Returns false after an error.
 */
bool last_key_replace(struct option_set *set, bool is_reload);

#endif /* KDTLS_SERVICE_LAST_KEY_H */
