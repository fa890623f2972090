/* SPDX-License-Identifier: MIT */
/* kdtls-openconnect client */
#ifndef KDTLS_OPENCONNECT_CLIENT_H
#define KDTLS_OPENCONNECT_CLIENT_H

#include "vpn/tunnel.h"

/* Reads the cookie, if @args have --cookie-on-stdin. Exits on failure. */
void read_client_cookie(const struct arguments *args);
/* Returns the exit status. */
int run_openconnect_client(struct tunnel *tunnel);

#endif /* KDTLS_OPENCONNECT_CLIENT_H */
