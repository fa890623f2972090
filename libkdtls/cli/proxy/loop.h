/* SPDX-License-Identifier: MIT */
/* The life of a proxy: its start, event loop, reload and exit. */
#ifndef KDTLS_PROXY_LOOP_H
#define KDTLS_PROXY_LOOP_H

#include "proxy/proxy.h"

/* @proxy has its flags, settings and role. */
_Noreturn void loop_run(struct proxy *proxy);

#endif /* KDTLS_PROXY_LOOP_H */
