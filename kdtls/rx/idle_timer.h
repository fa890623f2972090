/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_IDLE_TIMER_H
#define _KDTLS_RX_IDLE_TIMER_H

#include <linux/jiffies.h>

#include "sock.h"

/* How long a packet may wait for the application before a worker decrypts it */
#define KDTLS_DECRYPT_DELAY msecs_to_jiffies(10)

/* Both under the receive queue's lock */
void kdtls_idle_timer_add(struct kdtls_sock *dsk);
void kdtls_idle_timer_remove(struct kdtls_sock *dsk);
void kdtls_idle_timers_init(void);
void kdtls_idle_timers_destroy(void);

#endif /* _KDTLS_RX_IDLE_TIMER_H */
