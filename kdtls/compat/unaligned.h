/* SPDX-License-Identifier: GPL-2.0-only */
/* The unaligned accessors, wherever this kernel keeps them. */
#ifndef _KDTLS_COMPAT_UNALIGNED_H
#define _KDTLS_COMPAT_UNALIGNED_H

#include "probed.h"

#ifdef KDTLS_HAVE_LINUX_UNALIGNED
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#endif /* _KDTLS_COMPAT_UNALIGNED_H */
