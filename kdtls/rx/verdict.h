/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_VERDICT_H
#define _KDTLS_RX_VERDICT_H

#include "sock.h"

#ifdef KDTLS_HAVE_SOCKMAP
bool __kdtls_has_verdict(const struct kdtls_sock *dsk);
bool kdtls_verdict_apply(struct kdtls_sock *dsk, struct kdtls_reader *reader);
void kdtls_verdict_release(struct kdtls_sock *dsk);
void kdtls_verdict_exit(void);

/* Whether a sockmap's verdict program decides about the socket's records. Needs no lock. */
static inline bool kdtls_has_verdict(const struct kdtls_sock *dsk)
{
	return unlikely(READ_ONCE(dsk->inet.sk.sk_user_data)) && __kdtls_has_verdict(dsk);
}
#else
static inline bool kdtls_has_verdict(const struct kdtls_sock *dsk)
{
	return false;
}

static inline bool kdtls_verdict_apply(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	return true;
}

static inline void kdtls_verdict_release(struct kdtls_sock *dsk)
{
}

static inline void kdtls_verdict_exit(void)
{
}
#endif

#endif /* _KDTLS_RX_VERDICT_H */
