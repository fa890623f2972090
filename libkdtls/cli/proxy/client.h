/* SPDX-License-Identifier: MIT */
/* kdtls proxy client */
#ifndef KDTLS_PROXY_CLIENT_H
#define KDTLS_PROXY_CLIENT_H

#include "proxy/proxy.h"

extern const struct role client_role;

#endif /* KDTLS_PROXY_CLIENT_H */
