/* SPDX-License-Identifier: MIT */
/* kdtls-openconnect server */
#ifndef KDTLS_OPENCONNECT_SERVER_H
#define KDTLS_OPENCONNECT_SERVER_H

#include "vpn/tunnel.h"

/* Returns the exit status. */
int run_openconnect_server(struct tunnel *tunnel);
/* Ends the sessions of the identity @name, and returns their number. A client has none. */
size_t log_out_identity(const char *name);

#endif /* KDTLS_OPENCONNECT_SERVER_H */
