// SPDX-License-Identifier: MIT
#include <string.h>

#include "keys.h"
#include "must.h"

#define HANDSHAKE_EPOCH 2
#define APPLICATION_EPOCH 3

const struct suite suites[] = {
	{ "1.3-aes128gcm", DTLS_PROTOCOL_1_3, 0x1301, DTLS_CIPHER_AES_128_GCM, 32 },
	{ "1.3-aes256gcm", DTLS_PROTOCOL_1_3, 0x1302, DTLS_CIPHER_AES_256_GCM, 48 },
	{ "1.3-chacha20", DTLS_PROTOCOL_1_3, 0x1303, DTLS_CIPHER_CHACHA20_POLY1305, 32 },
	{ "1.3-aes128ccm", DTLS_PROTOCOL_1_3, 0x1304, DTLS_CIPHER_AES_128_CCM, 32 },
	{ "1.2-aes128gcm", DTLS_PROTOCOL_1_2, 0xc02b, DTLS_CIPHER_AES_128_GCM, 16 + 4 },
	{ "1.2-aes256gcm", DTLS_PROTOCOL_1_2, 0xc02c, DTLS_CIPHER_AES_256_GCM, 32 + 4 },
	{ "1.2-chacha20", DTLS_PROTOCOL_1_2, 0xcca9, DTLS_CIPHER_CHACHA20_POLY1305, 32 + 12 },
	{ "1.2-aes128ccm", DTLS_PROTOCOL_1_2, 0xc0ac, DTLS_CIPHER_AES_128_CCM, 16 + 4 },
	{ "1.2-aes256ccm", DTLS_PROTOCOL_1_2, 0xc0ad, DTLS_CIPHER_AES_256_CCM, 32 + 4 },
	{ "1.2-aes128ccm8", DTLS_PROTOCOL_1_2, 0xc0ae, DTLS_CIPHER_AES_128_CCM_8, 16 + 4 },
	{ "1.2-aes256ccm8", DTLS_PROTOCOL_1_2, 0xc0af, DTLS_CIPHER_AES_256_CCM_8, 32 + 4 },
	{},
};

const struct suite *find_suite(const char *name)
{
	for (const struct suite *suite = suites; suite->name; suite++) {
		if (!strcmp(suite->name, name))
			return suite;
	}
	errx(2, "there is no suite '%s'", name);
}

static void install(int fd, int direction, struct dtls_key key, unsigned int writer)
{
	memset(key.secret, key.epoch, key.secret_len);
	memcpy(key.secret, &writer, sizeof(writer));
	must(setsockopt(fd, SOL_DTLS, direction, &key, sizeof(key)), "installing a key");
}

void establish(int fd, const struct suite *suite, enum dtls_role role, unsigned int end)
{
	int is_1_3 = suite->version == DTLS_PROTOCOL_1_3;
	struct dtls_key key = {
		.version = suite->version,
		.suite = suite->number,
		.cipher = suite->cipher,
		.role = role,
		.epoch = is_1_3 ? APPLICATION_EPOCH : 1,
		.secret_len = suite->secret_len,
		.message_seq = is_1_3 ? 2 : 0,
	};

	install(fd, DTLS_TX_KEY, key, end);
	install(fd, DTLS_RX_KEY, key, end ^ 1);
	if (is_1_3 && role == DTLS_ROLE_SERVER) {
		key.epoch = HANDSHAKE_EPOCH;
		key.message_seq = 0;
		install(fd, DTLS_RX_KEY, key, end ^ 1);
	}
	set_option(fd, SOL_DTLS, DTLS_ESTABLISH, 1);
}
