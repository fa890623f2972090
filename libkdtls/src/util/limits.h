/* SPDX-License-Identifier: MIT */
/* The ranges of the settings that both the library and kdtlsd.conf accept. */
#ifndef LIBKDTLS_UTIL_LIMITS_H
#define LIBKDTLS_UTIL_LIMITS_H

#include <core/timeouts.h>

#define KDTLS_MIN_TIMEOUT_MS 1
#define KDTLS_DEFAULT_TIMEOUT_MS 30000
#define KDTLS_DEFAULT_RETRANSMIT_MS 400
/* The bytes in a handshake's datagram. By default it fits IPv6's minimum MTU, needing no ICMP. */
#define KDTLS_MIN_DATAGRAM 256
#define KDTLS_DEFAULT_DATAGRAM 1232
#define KDTLS_MAX_DATAGRAM 1472
#define KDTLS_MAX_TICKETS 4
#define KDTLS_DEFAULT_TICKETS 1
/* The kernel's limit on the value of a socket's fact. */
#define KDTLS_MAX_SOCKET_FACT 16384
#define KDTLS_DEFAULT_MAX_HANDSHAKES 2048

/* The default above, lowered to leave half of the process's descriptors and half of the RAM. */
int kdtls_default_max_handshakes(int files_each);

#endif /* LIBKDTLS_UTIL_LIMITS_H */
