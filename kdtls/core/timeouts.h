/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ranges of the timer options, which the library and kdtlsd check before the module does. */
#ifndef _KDTLS_CORE_TIMEOUTS_H
#define _KDTLS_CORE_TIMEOUTS_H

#define KDTLS_MIN_RETRANSMIT_MS 10
#define KDTLS_MAX_RETRANSMIT_MS 60000
#define KDTLS_MAX_AGENT_TIMEOUT_MS 600000

#endif /* _KDTLS_CORE_TIMEOUTS_H */
