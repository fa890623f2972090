/* SPDX-License-Identifier: MIT */
/* kdtls-openconnect server. It returns the exit status. */
#ifndef KDTLS_OPENCONNECT_SERVER_H
#define KDTLS_OPENCONNECT_SERVER_H

#include "vpn/tunnel.h"

int run_openconnect_server(struct tunnel *tunnel);

#endif /* KDTLS_OPENCONNECT_SERVER_H */
