/* SPDX-License-Identifier: MIT */
/* kdtls proxy */
#ifndef KDTLS_PROXY_COMMAND_H
#define KDTLS_PROXY_COMMAND_H

#include "common/arguments.h"

int run_proxy(const struct arguments *args);

#endif /* KDTLS_PROXY_COMMAND_H */
