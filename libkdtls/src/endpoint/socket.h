/* SPDX-License-Identifier: MIT */
/* The sockets that kdtls_dial() and kdtls_listen() create. */
#ifndef LIBKDTLS_ENDPOINT_SOCKET_H
#define LIBKDTLS_ENDPOINT_SOCKET_H

#include "config/config.h"

/* Creates a socket and runs the application's hook on it. AF_INET6 is dual-stack by default. */
int kdtls_open_socket(const struct kdtls_config *config, int family, struct kdtls_error *err);

#endif /* LIBKDTLS_ENDPOINT_SOCKET_H */
