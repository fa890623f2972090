/* SPDX-License-Identifier: MIT */
/* Runs each client handshake in a thread of its own. */
#ifndef KDTLSD_CLIENT_H
#define KDTLSD_CLIENT_H

#include "request.h"

/* Returns 0, after which the new thread owns @request, or an errno. */
int client_start(struct request *request);

#endif /* KDTLSD_CLIENT_H */
