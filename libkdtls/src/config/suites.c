// SPDX-License-Identifier: MIT
#include <pthread.h>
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
	{ "TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256", 0x1301, V1_3, DTLS_CIPHER_AES_128_GCM,
	  false },
	{ "TLS_AES_256_GCM_SHA384", "TLS_AES_256_GCM_SHA384", 0x1302, V1_3, DTLS_CIPHER_AES_256_GCM,
	  false },
	{ "TLS_CHACHA20_POLY1305_SHA256", "TLS_CHACHA20_POLY1305_SHA256", 0x1303, V1_3, CHACHA,
	  false },
	{ "TLS_AES_128_CCM_SHA256", "TLS_AES_128_CCM_SHA256", 0x1304, V1_3, DTLS_CIPHER_AES_128_CCM,
	  false },

	{ "TLS_ECDHE_PSK_WITH_CHACHA20_POLY1305_SHA256", "ECDHE-PSK-CHACHA20-POLY1305", 0xccac, PSK,
	  CHACHA, false },
	{ "TLS_PSK_WITH_AES_128_GCM_SHA256", "PSK-AES128-GCM-SHA256", 0x00a8, PSK,
	  DTLS_CIPHER_AES_128_GCM, false },
	{ "TLS_PSK_WITH_AES_256_GCM_SHA384", "PSK-AES256-GCM-SHA384", 0x00a9, PSK,
	  DTLS_CIPHER_AES_256_GCM, false },
	{ "TLS_PSK_WITH_CHACHA20_POLY1305_SHA256", "PSK-CHACHA20-POLY1305", 0xccab, PSK, CHACHA,
	  false },
	{ "TLS_PSK_WITH_AES_128_CCM", "PSK-AES128-CCM", 0xc0a4, PSK, DTLS_CIPHER_AES_128_CCM,
	  false },
	{ "TLS_PSK_WITH_AES_256_CCM", "PSK-AES256-CCM", 0xc0a5, PSK, DTLS_CIPHER_AES_256_CCM,
	  false },
	{ "TLS_PSK_WITH_AES_128_CCM_8", "PSK-AES128-CCM8", 0xc0a8, PSK, DTLS_CIPHER_AES_128_CCM_8,
	  true },
	{ "TLS_PSK_WITH_AES_256_CCM_8", "PSK-AES256-CCM8", 0xc0a9, PSK, DTLS_CIPHER_AES_256_CCM_8,
	  true },

	{ "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256", 0xc02b, CERT,
	  DTLS_CIPHER_AES_128_GCM, false },
	{ "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "ECDHE-RSA-AES128-GCM-SHA256", 0xc02f, CERT,
	  DTLS_CIPHER_AES_128_GCM, false },
	{ "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "ECDHE-ECDSA-AES256-GCM-SHA384", 0xc02c, CERT,
	  DTLS_CIPHER_AES_256_GCM, false },
	{ "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "ECDHE-RSA-AES256-GCM-SHA384", 0xc030, CERT,
	  DTLS_CIPHER_AES_256_GCM, false },
	{ "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", "ECDHE-ECDSA-CHACHA20-POLY1305", 0xcca9,
	  CERT, CHACHA, false },
	{ "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", "ECDHE-RSA-CHACHA20-POLY1305", 0xcca8,
	  CERT, CHACHA, false },
	{ "TLS_ECDHE_ECDSA_WITH_AES_128_CCM", "ECDHE-ECDSA-AES128-CCM", 0xc0ac, CERT,
	  DTLS_CIPHER_AES_128_CCM, false },
	{ "TLS_ECDHE_ECDSA_WITH_AES_256_CCM", "ECDHE-ECDSA-AES256-CCM", 0xc0ad, CERT,
	  DTLS_CIPHER_AES_256_CCM, false },
	{ "TLS_ECDHE_ECDSA_WITH_AES_128_CCM_8", "ECDHE-ECDSA-AES128-CCM8", 0xc0ae, CERT,
	  DTLS_CIPHER_AES_128_CCM_8, true },
	{ "TLS_ECDHE_ECDSA_WITH_AES_256_CCM_8", "ECDHE-ECDSA-AES256-CCM8", 0xc0af, CERT,
	  DTLS_CIPHER_AES_256_CCM_8, true },
};

_Static_assert(ARRAY_SIZE(suites) <= KDTLS_MAX_SUITES, "a list must hold every suite");

static bool is_name(const char *known, const char *name, size_t len)
{
	return strlen(known) == len && !strncasecmp(known, name, len);
}

static const struct kdtls_cipher_suite *find(const char *name, size_t len)
{
	for (size_t i = 0; i < ARRAY_SIZE(suites); i++) {
		if (is_name(suites[i].name, name, len) ||
		    is_name(suites[i].openssl_name, name, len))
			return &suites[i];
	}
	return NULL;
}

static const struct kdtls_cipher_suite *find_number(unsigned int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(suites); i++) {
		if (suites[i].number == number)
			return &suites[i];
	}
	return NULL;
}

const struct kdtls_cipher_suite *kdtls_suite_of(const SSL_CIPHER *cipher)
{
	return cipher ? find_number(SSL_CIPHER_get_protocol_id(cipher)) : NULL;
}

const char *kdtls_suite_name(unsigned int suite)
{
	const struct kdtls_cipher_suite *found = find_number(suite);

	return found ? found->name : NULL;
}

static bool is_built_in(const struct kdtls_cipher_suite *suite)
{
	return KDTLS_HAVE_1_3 || suite->kind != KDTLS_SUITE_1_3;
}

/* Written once, by list_suites(). */
static struct kdtls_suite listed[ARRAY_SIZE(suites)];
static unsigned int listed_count;

static void list_suites(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(suites); i++) {
		const struct kdtls_cipher_suite *suite = &suites[i];

		if (is_built_in(suite))
			listed[listed_count++] =
				(struct kdtls_suite){ suite->name, suite->openssl_name,
						      suite->number, kdtls_suite_version(suite),
						      !suite->opt_in };
	}
}

const struct kdtls_suite *kdtls_suite_at(unsigned int index)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, list_suites);
	return index < listed_count ? &listed[index] : NULL;
}

static void append(struct kdtls_suite_list *list, const struct kdtls_cipher_suite *suite)
{
	for (unsigned int i = 0; i < list->count; i++) {
		if (list->suites[i] == suite)
			return;
	}
	if (is_built_in(suite))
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

/* The name of a suite has a dash or an underscore within, and no operator. */
static int fail_name(const char *name, int len, struct kdtls_error *err)
{
	bool is_keyword = len && (*name == '-' || (int)strcspn(name, "!+@") < len ||
				  (int)strcspn(name, "-_") >= len);

	return kdtls_error_set(
		err, KDTLS_ERROR_USAGE, EINVAL,
		"'%.*s' is not a supported cipher suite%s; give names that 'kdtls suites' lists, such as %s",
		len, name, is_keyword ? ", and OpenSSL's keywords and operators are not read" : "",
		suites[0].name);
}

int kdtls_suites_parse(struct kdtls_suite_list *list, const char *names, struct kdtls_error *err)
{
	struct kdtls_suite_list parsed = {};

	do {
		int len = strcspn(names, KDTLS_LIST_SEPARATORS);
		const struct kdtls_cipher_suite *suite = find(names, len);

		if (!suite)
			return fail_name(names, len, err);
		append(&parsed, suite);
		names += len;
	} while (*names++);

	if (!parsed.count)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EPROTONOSUPPORT,
				       KDTLS_LACKS_1_3 "; name a DTLS 1.2 suite");
	*list = parsed;
	return 0;
}
