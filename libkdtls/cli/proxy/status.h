/* SPDX-License-Identifier: MIT */
/* What "kdtls proxy status" prints about one proxy. */
#ifndef KDTLS_PROXY_STATUS_H
#define KDTLS_PROXY_STATUS_H

#include "service/status_socket.h"

/* Its argument is the struct proxy. */
status_fn proxy_write_status;

#endif /* KDTLS_PROXY_STATUS_H */
