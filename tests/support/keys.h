/* SPDX-License-Identifier: MIT */
/* Establishing sockets without a handshake. */
#ifndef SUPPORT_KEYS_H
#define SUPPORT_KEYS_H

#include <linux/kdtls.h>

/**
 * struct suite - a cipher in one protocol version
 * @name: used on command lines and in reports
 * @version: DTLS_PROTOCOL_*
 * @number: the IANA number of the cipher suite
 * @cipher: enum dtls_cipher
 * @secret_len: as in struct dtls_key
 */
struct suite {
	const char *name;
	__u16 version;
	__u16 number;
	__u8 cipher;
	__u8 secret_len;
};

/* Ends with a NULL name. The first is the default. */
extern const struct suite suites[];

const struct suite *find_suite(const char *name);

/*
 * Installs keys as libkdtls would after a handshake. The sockets numbered @end and @end ^ 1
 * get matching keys.
 */
void establish(int fd, const struct suite *suite, enum dtls_role role, unsigned int end);

#endif
