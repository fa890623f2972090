/* SPDX-License-Identifier: MIT */
/* kdtls tunnel. It returns the exit status. */
#ifndef KDTLS_TUNNEL_COMMAND_H
#define KDTLS_TUNNEL_COMMAND_H

#include "common/arguments.h"

int run_tunnel(const struct arguments *args);

#endif /* KDTLS_TUNNEL_COMMAND_H */
