/* SPDX-License-Identifier: GPL-2.0-only */
/* Telling another module that its connection has died. */
#ifndef _KDTLS_MONITOR_H
#define _KDTLS_MONITOR_H

#include <linux/workqueue.h>

struct kdtls_monitor;
struct kdtls_sock;

int kdtls_monitor_start(struct kdtls_sock *dsk, struct workqueue_struct *queue,
			struct work_struct *work, unsigned long silence);
void kdtls_monitor_review(struct kdtls_sock *dsk);
int kdtls_monitor_death(struct kdtls_sock *dsk);
void kdtls_monitor_stop(struct kdtls_sock *dsk);

#endif /* _KDTLS_MONITOR_H */
