/* SPDX-License-Identifier: MIT */
/* A client's handshake, in a thread of its own. */
#ifndef KDTLSD_CLIENT_H
#define KDTLSD_CLIENT_H

#include "request.h"

/* Returns 0, and then @request is the thread's; or an errno. */
int client_start(struct request *request);

#endif /* KDTLSD_CLIENT_H */
