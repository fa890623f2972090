// SPDX-License-Identifier: MIT
#include <netinet/in.h>

#include "matrix.h"

#define V12 DTLS_PROTOCOL_1_2
#define V13 DTLS_PROTOCOL_1_3

/* A line here gives a cipher every data-path test. The first of each version is its default. */
const struct suite suites[] = {
	{ "1.3-aes128gcm", V13, 0x1301, DTLS_CIPHER_AES_128_GCM, "aes-128-gcm", 16, "sha256",
	  "aes-128-ecb" },
	{ "1.3-aes256gcm", V13, 0x1302, DTLS_CIPHER_AES_256_GCM, "aes-256-gcm", 16, "sha384",
	  "aes-256-ecb" },
	{ "1.3-chacha20", V13, 0x1303, DTLS_CIPHER_CHACHA20_POLY1305, "chacha20-poly1305", 16,
	  "sha256", "chacha20" },
	{ "1.3-aes128ccm", V13, 0x1304, DTLS_CIPHER_AES_128_CCM, "aes-128-ccm", 16, "sha256",
	  "aes-128-ecb" },
	{ "1.2-aes128gcm", V12, 0xc02b, DTLS_CIPHER_AES_128_GCM, "aes-128-gcm", 16, NULL, NULL },
	{ "1.2-aes256gcm", V12, 0xc02c, DTLS_CIPHER_AES_256_GCM, "aes-256-gcm", 16, NULL, NULL },
	{ "1.2-chacha20", V12, 0xcca9, DTLS_CIPHER_CHACHA20_POLY1305, "chacha20-poly1305", 16, NULL,
	  NULL },
	{ "1.2-aes128ccm", V12, 0xc0ac, DTLS_CIPHER_AES_128_CCM, "aes-128-ccm", 16, NULL, NULL },
	{ "1.2-aes256ccm", V12, 0xc0ad, DTLS_CIPHER_AES_256_CCM, "aes-256-ccm", 16, NULL, NULL },
	{ "1.2-aes128ccm8", V12, 0xc0ae, DTLS_CIPHER_AES_128_CCM_8, "aes-128-ccm", 8, NULL, NULL },
	{ "1.2-aes256ccm8", V12, 0xc0af, DTLS_CIPHER_AES_256_CCM_8, "aes-256-ccm", 8, NULL, NULL },
	{}
};

static const struct ip_version ipv4 = {
	.command = "ip -4",
	.router = "192.0.2.2",
	.header_len = 20,
	.level = SOL_IP,
	.tos = IP_TOS,
	.ttl = IP_TTL,
	.ttl_message = IP_TTL,
	.recvtos = IP_RECVTOS,
	.recvttl = IP_RECVTTL,
	.mtu = IP_MTU,
	.mtu_discover = IP_MTU_DISCOVER,
	.recverr = IP_RECVERR,
};

static const struct ip_version ipv6 = {
	.command = "ip -6",
	.router = "2001:db8:1::2",
	.header_len = 40,
	.level = SOL_IPV6,
	.tos = IPV6_TCLASS,
	.ttl = IPV6_UNICAST_HOPS,
	.ttl_message = IPV6_HOPLIMIT,
	.recvtos = IPV6_RECVTCLASS,
	.recvttl = IPV6_RECVHOPLIMIT,
	.mtu = IPV6_MTU,
	.mtu_discover = IPV6_MTU_DISCOVER,
	.recverr = IPV6_RECVERR,
};

const struct family families[] = {
	{ "ipv4", AF_INET, &ipv4, "127.0.0.1", "127.0.0.2", "192.0.2.1", "198.51.100.1" },
	{ "ipv6", AF_INET6, &ipv6, "::1", "2001:db8::1", "2001:db8:1::1", "2001:db8:2::1" },
	{ "mapped", AF_INET6, &ipv4, "::ffff:127.0.0.1", "::ffff:127.0.0.2", "::ffff:192.0.2.1",
	  "::ffff:198.51.100.1" },
	{}
};

const struct suite *suite;
const struct family *family;
