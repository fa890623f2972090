/* SPDX-License-Identifier: MIT */
/* kdtls client and kdtls server. Each returns the exit status. */
#ifndef KDTLS_CONNECT_CONNECT_H
#define KDTLS_CONNECT_CONNECT_H

#include "common/arguments.h"

int run_client(const struct arguments *args);
int run_server(const struct arguments *args);

#endif /* KDTLS_CONNECT_CONNECT_H */
