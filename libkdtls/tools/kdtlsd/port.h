/* SPDX-License-Identifier: MIT */
/* The listeners that share a port, and the thread that serves them. The main thread calls these. */
#ifndef KDTLSD_PORT_H
#define KDTLSD_PORT_H

#include "request.h"

/*
 * Hands each listener in the list *@requests to its port, all at one moment, so that no hello
 * is routed among only some. Returns 0, or an errno with those that are left in the list.
 */
int ports_add(struct request **requests);
/* Has every listener go over to the current policy. */
void ports_reload(void);

#endif /* KDTLSD_PORT_H */
