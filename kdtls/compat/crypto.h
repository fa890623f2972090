/* SPDX-License-Identifier: GPL-2.0-only */
/* Wrappers for the crypto interfaces that differ between kernels. */
#ifndef _KDTLS_COMPAT_CRYPTO_H
#define _KDTLS_COMPAT_CRYPTO_H

#include <crypto/chacha.h>
#include <linux/module.h>

#include "probed.h"

/* Older kernels export the libraries from x86's drivers, even if nothing has asked for them. */
#if (IS_ENABLED(CONFIG_CRYPTO_LIB_CHACHA) && IS_ENABLED(CONFIG_CRYPTO_LIB_POLY1305)) || \
	(IS_ENABLED(CONFIG_CRYPTO_CHACHA20_X86_64) && IS_ENABLED(CONFIG_CRYPTO_POLY1305_X86_64))
#define KDTLS_HAVE_CHACHA_LIBRARY 1
#include <crypto/poly1305.h>
#endif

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
