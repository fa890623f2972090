/* SPDX-License-Identifier: MIT */
/* The report that a running tunnel gives "kdtls tunnel status". */
#ifndef KDTLS_TUNNEL_STATUS_H
#define KDTLS_TUNNEL_STATUS_H

#include "service/status_socket.h"

/* Its argument is the struct tunnel. */
status_fn status_write;

#endif /* KDTLS_TUNNEL_STATUS_H */
