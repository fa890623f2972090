// SPDX-License-Identifier: MIT
#include "config/system_policy.h"
#include "util/version.h"

static const SSL_CIPHER *find_suite(struct stack_st_SSL_CIPHER *ciphers,
				    const struct kdtls_cipher_suite *suite)
{
	for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); i++) {
		if (kdtls_suite_of(sk_SSL_CIPHER_value(ciphers, i)) == suite)
			return sk_SSL_CIPHER_value(ciphers, i);
	}
	return NULL;
}

static bool same_suites(struct stack_st_SSL_CIPHER *a, struct stack_st_SSL_CIPHER *b)
{
	for (int i = 0; i < sk_SSL_CIPHER_num(a); i++) {
		if (sk_SSL_CIPHER_value(a, i) != sk_SSL_CIPHER_value(b, i))
			return false;
	}
	return sk_SSL_CIPHER_num(a) == sk_SSL_CIPHER_num(b);
}

/* A later version of DTLS has a lower number, and 0 is no bound. */
static bool allows_version(SSL_CTX *system, int version)
{
	int oldest = SSL_CTX_get_min_proto_version(system);

	if (version == DTLS_PROTOCOL_1_2 && SSL_CTX_get_options(system) & SSL_OP_NO_DTLSv1_2)
		return false;
	return (oldest < DTLS_PROTOCOL_1_3 || version <= oldest) &&
	       version >= SSL_CTX_get_max_proto_version(system);
}

/* From level 3 on, OpenSSL demands forward secrecy. Only some versions mind CCM_8's short tags. */
static bool allows_strength(SSL_CTX *system, const SSL_CIPHER *cipher)
{
	if (SSL_CTX_get_security_level(system) < 3)
		return true;
	return !strstr(SSL_CIPHER_standard_name(cipher), "_CCM_8") &&
	       SSL_CTX_get_security_callback(system)(NULL, system, SSL_SECOP_CIPHER_SUPPORTED,
						     SSL_CIPHER_get_bits(cipher, NULL), 0,
						     (void *)cipher, NULL);
}

/*
 * OpenSSL's own default list lacks CCM, which small devices need. So a list that equals it is no
 * policy, and forbids nothing. @plain has that list, and @all every suite.
 */
static void keep_allowed(struct kdtls_suite_list *kept, const struct kdtls_suite_list *wanted,
			 SSL_CTX *system, SSL *plain, SSL *all)
{
	struct stack_st_SSL_CIPHER *allowed = SSL_CTX_get_ciphers(system);

	if (same_suites(allowed, SSL_get_ciphers(plain)))
		allowed = SSL_get_ciphers(all);
	for (unsigned int i = 0; i < wanted->count; i++) {
		const struct kdtls_cipher_suite *suite = wanted->suites[i];
		const SSL_CIPHER *cipher = find_suite(allowed, suite);

		if (cipher && allows_version(system, kdtls_suite_version(suite)) &&
		    allows_strength(system, cipher))
			kept->suites[kept->count++] = suite;
	}
}

static bool set_suites(SSL *ssl, const char *names_1_2, const char *names_1_3)
{
	return ssl && SSL_set_cipher_list(ssl, names_1_2) && SSL_set_ciphersuites(ssl, names_1_3);
}

int kdtls_system_policy_limit_suites(struct kdtls_config *config, struct kdtls_error *err)
{
	struct kdtls_suite_list kept = {};
	SSL *plain, *all;
	SSL_CTX *system;
	bool made;

	if (!KDTLS_SYSTEM_OPENSSL)
		return 0;
	system = SSL_CTX_new(DTLS_method());
	plain = system ? SSL_new(system) : NULL;
	all = system ? SSL_new(system) : NULL;
	made = set_suites(plain, OSSL_default_cipher_list(), OSSL_default_ciphersuites()) &&
	       set_suites(
		       all, "ALL",
		       "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_CCM_SHA256");
	if (made)
		keep_allowed(&kept, &config->suites, system, plain, all);
	SSL_free(plain);
	SSL_free(all);
	SSL_CTX_free(system);
	if (!made)
		return kdtls_error_nomem(err);
	if (!kept.count)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EPERM,
			"the system's crypto policy allows none of the cipher suites, such as %s; name others, or change openssl.cnf",
			config->suites.suites[0]->name);
	config->suites = kept;
	return 0;
}
