/* SPDX-License-Identifier: MIT */
/* The header of the PROXY protocol, version 2. kdtls(1) lists what it holds. */
#ifndef KDTLS_PROXY_HEADER_H
#define KDTLS_PROXY_HEADER_H

#include <stdbool.h>
#include <sys/uio.h>

#include <kdtls.h>

#include "proxy/settings.h"

/*
 * Makes the header for the connection @fd, whose peer has the printable @identity. The caller frees
 * its base. Returns false with errno set, which is EMSGSIZE if the peer's names are too long.
 */
bool header_make(struct iovec *header, int fd, const struct kdtls_session *session,
		 const char *identity, const struct proxy_settings *settings);
/* Gives it the addresses that @fd has now. Returns false with errno set, and then keeps it. */
bool header_update(struct iovec *header, int fd);

#endif /* KDTLS_PROXY_HEADER_H */
