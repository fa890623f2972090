/* SPDX-License-Identifier: MIT */
/* A keyring payload that lacks its private key, which the library writes and kdtlsd reads. */
#ifndef LIBKDTLS_UTIL_SIGNER_PAYLOAD_H
#define LIBKDTLS_UTIL_SIGNER_PAYLOAD_H

/* The certificates or the public key follow. The label makes the kernel take it for an identity. */
#define KDTLS_SIGNER_HEADER                            \
	"-----BEGIN KDTLS EXTERNAL PRIVATE KEY-----\n" \
	"Version: 1\n"                                 \
	"-----END KDTLS EXTERNAL PRIVATE KEY-----\n"

#endif /* LIBKDTLS_UTIL_SIGNER_PAYLOAD_H */
