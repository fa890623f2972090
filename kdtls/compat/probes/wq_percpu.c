// SPDX-License-Identifier: GPL-2.0-only
#include <linux/workqueue.h>

unsigned int probe = WQ_PERCPU;
