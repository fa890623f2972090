/* SPDX-License-Identifier: MIT */
/* kdtls client and kdtls server. Each returns the exit status. */
#ifndef KDTLS_CONNECT_CONNECT_H
#define KDTLS_CONNECT_CONNECT_H

#include "common/arguments.h"

#define DEFAULT_WAIT_SECONDS 1
#define DEFAULT_CLIENT_RATE 2e6
#define DEFAULT_SERVER_IDLE_SECONDS 1800

int run_client(const struct arguments *args);
int run_server(const struct arguments *args);

#endif /* KDTLS_CONNECT_CONNECT_H */
