/* SPDX-License-Identifier: GPL-2.0-only */
/* One face for the crypto interfaces that differ between kernels. */
#ifndef _KDTLS_COMPAT_CRYPTO_H
#define _KDTLS_COMPAT_CRYPTO_H

#include <crypto/chacha.h>
#include <linux/module.h>

#include "probed.h"

#ifdef KDTLS_HAVE_CHACHA_STATE
#define kdtls_chacha_state(state) (state)
#else
struct chacha_state {
	u32 x[CHACHA_STATE_WORDS];
};

#define kdtls_chacha_state(state) ((state)->x)
#endif

/* MODULE_IMPORT_NS() takes a bare name on some kernels and a string on others. */
#define KDTLS_IMPORT_NS(name) MODULE_INFO(import_ns, name)

#endif /* _KDTLS_COMPAT_CRYPTO_H */
