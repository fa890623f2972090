// SPDX-License-Identifier: GPL-2.0-only
#include <linux/timer.h>

int (*const function)(struct timer_list *timer) = timer_delete_sync;
