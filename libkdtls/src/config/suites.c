// SPDX-License-Identifier: MIT
#include <strings.h>

#include "config/suites.h"
#include "util/version.h"

#define V1_3 KDTLS_SUITE_1_3
#define CERT KDTLS_SUITE_CERTIFICATE
#define PSK KDTLS_SUITE_PSK
#define CHACHA DTLS_CIPHER_CHACHA20_POLY1305

/*
 * In the default order. PSK suites come first, so that a peer that has a key is identified by
 * it. CCM_8 is opt-in because of its short tag.
 */
static const struct kdtls_cipher_suite suites[] = {
	{ "TLS_AES_128_GCM_SHA256", 0x1301, V1_3, DTLS_CIPHER_AES_128_GCM, false },
	{ "TLS_AES_256_GCM_SHA384", 0x1302, V1_3, DTLS_CIPHER_AES_256_GCM, false },
	{ "TLS_CHACHA20_POLY1305_SHA256", 0x1303, V1_3, CHACHA, false },
	{ "TLS_AES_128_CCM_SHA256", 0x1304, V1_3, DTLS_CIPHER_AES_128_CCM, false },

	{ "TLS_ECDHE_PSK_WITH_CHACHA20_POLY1305_SHA256", 0xccac, PSK, CHACHA, false },
	{ "TLS_PSK_WITH_AES_128_GCM_SHA256", 0x00a8, PSK, DTLS_CIPHER_AES_128_GCM, false },
	{ "TLS_PSK_WITH_AES_256_GCM_SHA384", 0x00a9, PSK, DTLS_CIPHER_AES_256_GCM, false },
	{ "TLS_PSK_WITH_CHACHA20_POLY1305_SHA256", 0xccab, PSK, CHACHA, false },
	{ "TLS_PSK_WITH_AES_128_CCM", 0xc0a4, PSK, DTLS_CIPHER_AES_128_CCM, false },
	{ "TLS_PSK_WITH_AES_256_CCM", 0xc0a5, PSK, DTLS_CIPHER_AES_256_CCM, false },
	{ "TLS_PSK_WITH_AES_128_CCM_8", 0xc0a8, PSK, DTLS_CIPHER_AES_128_CCM_8, true },
	{ "TLS_PSK_WITH_AES_256_CCM_8", 0xc0a9, PSK, DTLS_CIPHER_AES_256_CCM_8, true },

	{ "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", 0xc02b, CERT, DTLS_CIPHER_AES_128_GCM, false },
	{ "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", 0xc02f, CERT, DTLS_CIPHER_AES_128_GCM, false },
	{ "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", 0xc02c, CERT, DTLS_CIPHER_AES_256_GCM, false },
	{ "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", 0xc030, CERT, DTLS_CIPHER_AES_256_GCM, false },
	{ "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", 0xcca9, CERT, CHACHA, false },
	{ "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", 0xcca8, CERT, CHACHA, false },
	{ "TLS_ECDHE_ECDSA_WITH_AES_128_CCM", 0xc0ac, CERT, DTLS_CIPHER_AES_128_CCM, false },
	{ "TLS_ECDHE_ECDSA_WITH_AES_256_CCM", 0xc0ad, CERT, DTLS_CIPHER_AES_256_CCM, false },
	{ "TLS_ECDHE_ECDSA_WITH_AES_128_CCM_8", 0xc0ae, CERT, DTLS_CIPHER_AES_128_CCM_8, true },
	{ "TLS_ECDHE_ECDSA_WITH_AES_256_CCM_8", 0xc0af, CERT, DTLS_CIPHER_AES_256_CCM_8, true },
};

_Static_assert(ARRAY_SIZE(suites) <= KDTLS_MAX_SUITES, "a list must hold every suite");

static const struct kdtls_cipher_suite *find(const char *name, size_t len)
{
	for (size_t i = 0; i < ARRAY_SIZE(suites); i++) {
		if (strlen(suites[i].name) == len && !strncasecmp(suites[i].name, name, len))
			return &suites[i];
	}
	return NULL;
}

const struct kdtls_cipher_suite *kdtls_suite_of(const SSL_CIPHER *cipher)
{
	const char *name = cipher ? SSL_CIPHER_standard_name(cipher) : NULL;

	return name ? find(name, strlen(name)) : NULL;
}

const char *kdtls_suite_name(unsigned int suite)
{
	for (size_t i = 0; i < ARRAY_SIZE(suites); i++) {
		if (suites[i].number == suite)
			return suites[i].name;
	}
	return NULL;
}

static void append(struct kdtls_suite_list *list, const struct kdtls_cipher_suite *suite)
{
	for (unsigned int i = 0; i < list->count; i++) {
		if (list->suites[i] == suite)
			return;
	}
	if (KDTLS_HAVE_1_3 || suite->kind != KDTLS_SUITE_1_3)
		list->suites[list->count++] = suite;
}

void kdtls_suites_default(struct kdtls_suite_list *list)
{
	list->count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(suites); i++) {
		if (!suites[i].opt_in)
			append(list, &suites[i]);
	}
}

int kdtls_suites_parse(struct kdtls_suite_list *list, const char *names, struct kdtls_error *err)
{
	struct kdtls_suite_list parsed = {};

	do {
		int len = strcspn(names, KDTLS_LIST_SEPARATORS);
		const struct kdtls_cipher_suite *suite = find(names, len);

		if (!suite)
			return kdtls_error_set(
				err, KDTLS_ERROR_USAGE, EINVAL,
				"'%.*s' is not a supported cipher suite; give the IANA name of an AEAD suite, such as %s",
				len, names, suites[0].name);
		append(&parsed, suite);
		names += len;
	} while (*names++);

	if (!parsed.count)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EPROTONOSUPPORT,
				       KDTLS_LACKS_1_3 "; name a DTLS 1.2 suite");
	*list = parsed;
	return 0;
}
