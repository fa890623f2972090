/* SPDX-License-Identifier: MIT */
/*
 * Which UDP clients are served. Nothing proves the source of a datagram, so a proxy that answered
 * all the world would send large replies to whomever a forger names.
 */
#ifndef KDTLS_PROXY_SOURCES_H
#define KDTLS_PROXY_SOURCES_H

#include <stdbool.h>
#include <stdint.h>

#include "net/prefix.h"
#include "proxy/udp.h"

/* Without any @sources, the networks that this machine is on at the time @now are allowed. */
bool sources_allow(const struct prefix_list *sources, const struct udp_path *path, int64_t now);

#endif /* KDTLS_PROXY_SOURCES_H */
