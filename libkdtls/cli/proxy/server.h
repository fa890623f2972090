/* SPDX-License-Identifier: MIT */
/* kdtls proxy server */
#ifndef KDTLS_PROXY_SERVER_H
#define KDTLS_PROXY_SERVER_H

#include "proxy/proxy.h"

extern const struct role server_role;

#endif /* KDTLS_PROXY_SERVER_H */
