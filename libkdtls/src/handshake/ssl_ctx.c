// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "config/ca.h"
#include "config/ca_names.h"
#include "config/crl.h"
#include "config/groups.h"
#include "config/system_policy.h"
#include "handshake/cid.h"
#include "handshake/cookie.h"
#include "handshake/keys.h"
#include "handshake/output.h"
#include "handshake/psk.h"
#include "handshake/skip_share.h"
#include "handshake/sni.h"
#include "handshake/ssl_ctx.h"
#include "handshake/ticket_keys.h"
#include "handshake/verify.h"
#include "handshake/verify_hook.h"

/* 112 bits: RSA keys of 2,048 bits or more, and no SHA-1. */
#define MIN_SECURITY_LEVEL 2
#define LONGEST_SUITE_NAME 64
/*
 * OpenSSL refuses an empty list for DTLS 1.2, and goes through its long default one four times for
 * each hello. So a configuration without that version lists this suite, and never offers it.
 */
#define UNOFFERED_SUITE "ECDHE-ECDSA-AES128-GCM-SHA256"

static bool is_usable(const struct kdtls_config *config, const struct kdtls_cipher_suite *suite)
{
	if (config->protocol && config->protocol != kdtls_suite_version(suite))
		return false;
	if (suite->kind == KDTLS_SUITE_PSK)
		return kdtls_config_has_psk(config);
	if (suite->kind == KDTLS_SUITE_1_3 && config->psk_suite)
		return kdtls_suite_cipher(suite)->hash_len ==
		       kdtls_suite_cipher(config->psk_suite)->hash_len;
	return true;
}

/* A DTLS 1.3 key belongs to one hash, and peers assume SHA-256: RFC 8446 4.2.11. */
static const struct kdtls_cipher_suite *choose_psk_suite(const struct kdtls_suite_list *list)
{
	const struct kdtls_cipher_suite *other = NULL;

	for (unsigned int i = 0; i < list->count; i++) {
		if (list->suites[i]->kind != KDTLS_SUITE_1_3)
			continue;
		if (kdtls_suite_cipher(list->suites[i])->hash_len == SHA256_DIGEST_LENGTH)
			return list->suites[i];
		other = list->suites[i];
	}
	return other;
}

static int keep_usable_suites(struct kdtls_config *config, struct kdtls_error *err)
{
	struct kdtls_suite_list usable = {};

	config->psk_suite = kdtls_config_has_psk(config) ? choose_psk_suite(&config->suites) : NULL;
	for (unsigned int i = 0; i < config->suites.count; i++) {
		if (is_usable(config, config->suites.suites[i]))
			usable.suites[usable.count++] = config->suites.suites[i];
	}
	if (!usable.count)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"no cipher suite named fits the other settings; a suite belongs to one DTLS version, and PSK suites need a key");
	config->suites = usable;
	return 0;
}

/* Writes OpenSSL's names for the suites of @version, and tells whether there are any. */
static bool list_suites(const struct kdtls_suite_list *list, u16 version, char *names)
{
	char *end = names;

	*end = '\0';
	for (unsigned int i = 0; i < list->count; i++) {
		if (kdtls_suite_version(list->suites[i]) == version)
			end += sprintf(end, "%s%s", end == names ? "" : ":",
				       OPENSSL_cipher_name(list->suites[i]->name));
	}
	return end != names;
}

/* A version is offered exactly if one of its suites is. */
static int apply_suites(struct kdtls_config *config, struct kdtls_error *err)
{
	char names_1_3[KDTLS_MAX_SUITES * LONGEST_SUITE_NAME], names_1_2[sizeof(names_1_3)];
	bool has_1_3 = list_suites(&config->suites, DTLS_PROTOCOL_1_3, names_1_3);
	bool has_1_2 = list_suites(&config->suites, DTLS_PROTOCOL_1_2, names_1_2);
	SSL_CTX *ctx = config->ctx;

	if (SSL_CTX_set_ciphersuites(ctx, names_1_3) &&
	    SSL_CTX_set_cipher_list(ctx, has_1_2 ? names_1_2 : UNOFFERED_SUITE) &&
	    SSL_CTX_set_min_proto_version(ctx, has_1_2 ? DTLS_PROTOCOL_1_2 : DTLS_PROTOCOL_1_3) &&
	    SSL_CTX_set_max_proto_version(ctx, has_1_3 ? DTLS_PROTOCOL_1_3 : DTLS_PROTOCOL_1_2))
		return 0;
	return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
			       "OpenSSL refuses the cipher suites (%s); name others",
			       kdtls_openssl_reason());
}

/* Concurrent threads all store the same result, so no lock is needed. */
int kdtls_config_probe_ciphers(struct kdtls_config *config, int fd, struct kdtls_error *err)
{
	socklen_t len = sizeof(struct dtls_ciphers);
	struct dtls_ciphers ciphers;
	unsigned int usable = 0;

	if (config->kernel_suites)
		return 0;
	if (kdtls_kernel_get(fd, DTLS_CIPHERS, &ciphers, &len))
		return kdtls_error_errno(err, "cannot ask the kernel for its ciphers");
	for (unsigned int i = 0; i < config->suites.count; i++) {
		const struct kdtls_cipher_suite *suite = config->suites.suites[i];
		u32 known = suite->kind == KDTLS_SUITE_1_3 ? ciphers.dtls_1_3 : ciphers.dtls_1_2;

		usable |= (known >> suite->cipher & 1) << i;
	}
	config->kernel_suites = usable;
	if (usable)
		return 0;
	return kdtls_error_set(
		err, KDTLS_ERROR_MODULE, EOPNOTSUPP,
		"the kernel can do none of the cipher suites, such as %s; name others, or run 'kdtls doctor'",
		config->suites.suites[0]->name);
}

/* Whether @suite is offered, or if that is NULL, any suite of @version. */
static bool offers(const struct kdtls_config *config, const struct kdtls_cipher_suite *suite,
		   int version)
{
	unsigned int usable = config->kernel_suites;

	for (unsigned int i = 0; i < config->suites.count; i++) {
		const struct kdtls_cipher_suite *each = config->suites.suites[i];

		if ((usable >> i & 1) && (each == suite || kdtls_suite_version(each) == version))
			return true;
	}
	return false;
}

bool kdtls_config_offers(const struct kdtls_config *config, const SSL_CIPHER *cipher)
{
	return offers(config, kdtls_suite_of(cipher), 0);
}

bool kdtls_config_offers_version(const struct kdtls_config *config, int version)
{
	return offers(config, NULL, version);
}

void kdtls_config_limit_versions(const struct kdtls_config *config, SSL *ssl)
{
	if (!offers(config, NULL, DTLS_PROTOCOL_1_3))
		SSL_set_max_proto_version(ssl, DTLS_PROTOCOL_1_2);
	else if (!offers(config, NULL, DTLS_PROTOCOL_1_2))
		SSL_set_min_proto_version(ssl, DTLS_PROTOCOL_1_3);
}

/*
 * Filters out the suites that the kernel lacks, which are not yet known when the lists are set.
 * It also admits a CCM_8 suite that the user named, without lowering the security level for
 * anything else.
 */
static int check_security(const SSL *ssl, const SSL_CTX *ctx, int op, int bits, int nid,
			  void *other, void *arg)
{
	const struct kdtls_config *config = arg;

	if ((op & SSL_SECOP_OTHER_TYPE) == SSL_SECOP_OTHER_CIPHER)
		return kdtls_config_offers(config, other);
	if (op == SSL_SECOP_CURVE_SUPPORTED && ssl)
		kdtls_skip_share_on_group(kdtls_session_of(ssl));
	return config->default_security(ssl, ctx, op, bits, nid, other, NULL);
}

static int choose_alpn(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
		       const unsigned char *offered, unsigned int offered_len, void *arg)
{
	const struct kdtls_config *config = arg;

	if (SSL_select_next_proto((unsigned char **)chosen, chosen_len, config->alpn,
				  config->alpn_len, offered, offered_len) != OPENSSL_NPN_NEGOTIATED)
		return SSL_TLSEXT_ERR_ALERT_FATAL;
	return SSL_TLSEXT_ERR_OK;
}

/* Called once a hello's extensions are read. Without it, DTLS 1.2 forgets a session's name. */
static int acknowledge_name(SSL *ssl, int *alert, void *arg)
{
	kdtls_skip_share_end(kdtls_session_of(ssl));
	return SSL_TLSEXT_ERR_OK;
}

static void apply_options(struct kdtls_config *config)
{
	SSL_CTX *ctx = config->ctx;

	SSL_CTX_set_security_level(ctx, MAX(SSL_CTX_get_security_level(ctx), MIN_SECURITY_LEVEL));
	if (!config->default_security)
		config->default_security = SSL_CTX_get_security_callback(ctx);
	SSL_CTX_set_security_callback(ctx, check_security);
	SSL_CTX_set0_security_ex_data(ctx, config);

	SSL_CTX_clear_options(ctx, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
	SSL_CTX_set_options(ctx, SSL_OP_NO_QUERY_MTU | SSL_OP_NO_RENEGOTIATION);
	SSL_CTX_set_options(ctx, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
	/*
	 * Many servers for small devices lack RFC 5746. Using one is unsafe only if that server
	 * lets its clients renegotiate, which RFC 7925 forbids.
	 */
	SSL_CTX_set_options(ctx, SSL_OP_LEGACY_SERVER_CONNECT);
	SSL_CTX_set_mode(ctx, SSL_MODE_NO_AUTO_CHAIN);

	SSL_CTX_set_num_tickets(ctx, config->tickets);
	SSL_CTX_sess_set_cache_size(ctx, config->cached_sessions);
	SSL_CTX_set_session_cache_mode(ctx, config->tickets && config->cached_sessions ?
						    SSL_SESS_CACHE_SERVER :
						    SSL_SESS_CACHE_OFF);

	SSL_CTX_set_keylog_callback(ctx, kdtls_secrets_keylog_cb);
	SSL_CTX_set_msg_callback(ctx, kdtls_output_message_cb);
	if (config->alpn)
		SSL_CTX_set_alpn_select_cb(ctx, choose_alpn, config);
}

static int freeze(struct kdtls_config *config, struct kdtls_error *err)
{
	if (config->frozen)
		return 0;
	if (kdtls_ca_check_crls(config, err) || kdtls_verify_hook_setup(config, err))
		return -1;
	apply_options(config);
	if (kdtls_system_policy_limit_suites(config, err) || keep_usable_suites(config, err) ||
	    apply_suites(config, err) || kdtls_groups_setup(config, err) ||
	    kdtls_ca_names_setup(config, err) || kdtls_sni_setup(config, err) ||
	    kdtls_ticket_keys_setup(config, err))
		return -1;
	if (config->alpn && SSL_CTX_set_alpn_protos(config->ctx, config->alpn, config->alpn_len))
		return kdtls_error_nomem(err);
	if (config->skip_verify && kdtls_digest_add(config->policy_digest, "insecure", "", 0, err))
		return -1;
	if (config->first_psk && kdtls_digest_add(config->policy_digest, "psk", "", 0, err))
		return -1;
	/* OpenSSL fails, and does not fall back, if a DTLS 1.2 ticket's suite is not offered. */
	for (unsigned int i = 0; i < config->suites.count; i++) {
		if (kdtls_digest_add(config->policy_digest, config->suites.suites[i]->name, "", 0,
				     err))
			return -1;
	}
	/* This cannot be done twice, so it must be the last step that can fail. */
	if (kdtls_hs_cid_setup(config, err))
		return -1;
	SSL_CTX_set_tlsext_servername_callback(config->ctx, acknowledge_name);
	kdtls_cookie_setup(config);
	kdtls_psk_setup(config);
	kdtls_verify_setup(config);
	config->frozen = true;
	return 0;
}

static int check_server(const struct kdtls_config *config, struct kdtls_error *err)
{
	if (config->keypair_count || kdtls_config_has_psk(config))
		return 0;
	return kdtls_error_set(
		err, KDTLS_ERROR_USAGE, EINVAL,
		"a server needs a certificate and its key, a raw key, or a pre-shared key");
}

static struct kdtls_config *acquire(struct kdtls_config *config, enum dtls_role role,
				    bool only_trust, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	int failed;

	if (role != DTLS_ROLE_CLIENT && role != DTLS_ROLE_SERVER) {
		kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				"the role must be DTLS_ROLE_CLIENT or DTLS_ROLE_SERVER");
		return NULL;
	}
	if (config)
		config->refs++;
	else
		config = kdtls_config_new(err);
	if (!config || config->ready[role])
		return config;

	pthread_mutex_lock(&config->lock);
	if (role == DTLS_ROLE_CLIENT)
		failed = freeze(config, err) ?: kdtls_ca_load_system_roots(config, err);
	else if (only_trust)
		failed = freeze(config, err);
	else
		failed = check_server(config, err) ?: freeze(config, err);
	if (!only_trust)
		config->ready[role] = !failed;
	pthread_mutex_unlock(&config->lock);
	if (!failed)
		return config;
	kdtls_config_free(config);
	return NULL;
}

struct kdtls_config *kdtls_config_acquire(struct kdtls_config *config, enum dtls_role role,
					  struct kdtls_error *err)
{
	return acquire(config, role, false, err);
}

struct kdtls_config *kdtls_config_acquire_trust(struct kdtls_config *config, enum dtls_role role,
						struct kdtls_error *err)
{
	return acquire(config, role, true, err);
}

static int share_store(struct kdtls_config *config, const struct kdtls_config *source,
		       struct kdtls_error *err)
{
	X509_STORE *store = source->cas ?: source->system_roots;

	if (!store)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"the other configuration trusts no CA, so it has none to share");
	if (source->cas && kdtls_digest_add(config->policy_digest, "shared", source->policy_digest,
					    KDTLS_DIGEST_LEN, err))
		return -1;
	if (!kdtls_crls_add_all(&config->crls, source->crls) || !X509_STORE_up_ref(store))
		return kdtls_error_nomem(err);
	*(source->cas ? &config->cas : &config->system_roots) = store;
	config->shares_cas = true;
	return 0;
}

int kdtls_config_share_ca(struct kdtls_config *config, struct kdtls_config *source,
			  struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	int failed;

	if (kdtls_config_check_mutable(config, err))
		return -1;
	if (config->cas || config->crls || config->shares_cas)
		return kdtls_ca_fail_mixed(err);
	if (!source || source == config)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "sharing CAs needs a second configuration");
	if (!kdtls_config_acquire(source, DTLS_ROLE_CLIENT, err))
		return -1;
	failed = share_store(config, source, err);
	kdtls_config_free(source);
	return failed;
}
