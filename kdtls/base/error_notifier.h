/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_BASE_ERROR_NOTIFIER_H
#define _KDTLS_BASE_ERROR_NOTIFIER_H

#include "sock.h"

void kdtls_notifier_update(struct kdtls_sock *dsk);
int kdtls_notifier_register(struct kdtls_sock *dsk, struct workqueue_struct *queue,
			    struct work_struct *work, unsigned long idle_timeout);
int kdtls_notifier_error(struct kdtls_sock *dsk);
void kdtls_notifier_unregister(struct kdtls_sock *dsk);

#endif /* _KDTLS_BASE_ERROR_NOTIFIER_H */
