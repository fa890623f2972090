/* SPDX-License-Identifier: MIT */
/* The suites and address families that tests are repeated over. */
#ifndef SOCKET_MATRIX_H
#define SOCKET_MATRIX_H

#include <stdbool.h>
#include <stddef.h>

#include <linux/kdtls.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/**
 * struct suite - a cipher in one protocol version
 * @name: used in test names
 * @version: DTLS_PROTOCOL_*
 * @number: the IANA number of the cipher suite
 * @cipher: enum dtls_cipher
 * @aead: libcrypto's name of the AEAD
 * @tag_len: the length of the tag in bytes
 * @hash: libcrypto's name of the hash; DTLS 1.3 only
 * @mask: libcrypto's name of the cipher that masks record numbers; DTLS 1.3 only
 */
struct suite {
	const char *name;
	u16 version;
	u16 number;
	u8 cipher;
	const char *aead;
	size_t tag_len;
	const char *hash;
	const char *mask;
};

/* What differs between IPv4 and IPv6 on the wire, mostly the names of options. */
struct ip_version {
	const char *command, *router;
	size_t header_len;
	int level, tos, ttl, ttl_message, recvtos, recvttl, mtu, mtu_discover, recverr;
};

/**
 * struct family - a kind of address
 * @name: used in test names
 * @domain: the sockets' address family
 * @ip: the IP version on the wire
 * @loopback: an address of the loopback device
 * @second: another loopback address, which for IPv6 exists only in the base namespace
 * @near: the address of the near end of a struct path
 * @far: the address of its far end
 */
struct family {
	const char *name;
	int domain;
	const struct ip_version *ip;
	const char *loopback, *second, *near, *far;
};

/* Both end with a NULL name. */
extern const struct suite suites[];
extern const struct family families[];

/* The suite and the family of the running test. */
extern const struct suite *suite;
extern const struct family *family;

static inline bool is_1_3(void)
{
	return suite->version == DTLS_PROTOCOL_1_3;
}

#endif /* SOCKET_MATRIX_H */
