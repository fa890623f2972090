/* SPDX-License-Identifier: MIT */
/* kdtls key. It returns the exit status. */
#ifndef KDTLS_KEYS_KEYS_H
#define KDTLS_KEYS_KEYS_H

#include "common/arguments.h"

int run_key(const struct arguments *args);

#endif /* KDTLS_KEYS_KEYS_H */
