/* SPDX-License-Identifier: MIT */
/* The listeners that share a port, served by one thread. Only the main thread calls these. */
#ifndef KDTLSD_REUSEPORT_GROUP_H
#define KDTLSD_REUSEPORT_GROUP_H

#include "request.h"

/*
 * Moves each listener in the list *@requests to its group. All are added at once, so that no
 * ClientHello is matched against only some of them. Returns 0, or an errno with the remaining
 * requests left in the list.
 */
int reuseport_groups_add(struct request **requests);
/* Makes every listener apply the current policy. */
void reuseport_groups_reload(void);

#endif /* KDTLSD_REUSEPORT_GROUP_H */
