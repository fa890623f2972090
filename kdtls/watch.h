/* SPDX-License-Identifier: GPL-2.0-only */
/* Noticing packets that the application leaves waiting. */
#ifndef _KDTLS_WATCH_H
#define _KDTLS_WATCH_H

#include <linux/jiffies.h>

struct kdtls_sock;

/* How long a packet may wait for the application before a worker opens it */
#define KDTLS_OPEN_DELAY msecs_to_jiffies(10)

/* Both under the receive queue's lock */
void kdtls_watch(struct kdtls_sock *dsk);
void kdtls_unwatch(struct kdtls_sock *dsk);

void kdtls_watches_init(void);
void kdtls_watches_destroy(void);

#endif /* _KDTLS_WATCH_H */
