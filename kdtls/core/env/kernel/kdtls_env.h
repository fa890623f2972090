/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What core/ needs from its surroundings, in the kernel. */
#ifndef _KDTLS_ENV_H
#define _KDTLS_ENV_H

#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/types.h>

#include "compat/unaligned.h"

#endif /* _KDTLS_ENV_H */
