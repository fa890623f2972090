/* SPDX-License-Identifier: MIT */
/* Which OpenSSL the library is built with, and what that supports. */
#ifndef LIBKDTLS_UTIL_VERSION_H
#define LIBKDTLS_UTIL_VERSION_H

#include <openssl/ssl.h>

#if defined(DTLS1_3_VERSION) && !defined(OPENSSL_NO_DTLS1_3)
#if OPENSSL_VERSION_NUMBER < 0x40100010L
#error "DTLS 1.3 needs OpenSSL 4.1.1 or later, since 4.1.0 checks a PSK binder before the cookie"
#endif
#define KDTLS_HAVE_1_3 1
#else
#define KDTLS_HAVE_1_3 0
#endif

#ifdef TLSEXT_cert_type_rpk
#define KDTLS_HAVE_RAW_KEYS 1
#else
#define KDTLS_HAVE_RAW_KEYS 0
#endif

#ifdef KDTLS_PRIVATE_OPENSSL
#define KDTLS_SYSTEM_OPENSSL 0
#else
#define KDTLS_SYSTEM_OPENSSL 1
#endif

#define KDTLS_LACKS_1_3 \
	"this libkdtls speaks only DTLS 1.2, as it was built with OpenSSL " OPENSSL_VERSION_STR

#endif /* LIBKDTLS_UTIL_VERSION_H */
