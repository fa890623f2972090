/* SPDX-License-Identifier: MIT */
#ifndef LIBKDTLS_CONFIG_H
#define LIBKDTLS_CONFIG_H

#include <pthread.h>
#include <stdatomic.h>

#include <openssl/sha.h>

#include "identity.h"
#include "pem.h"
#include "suites.h"

#define KDTLS_DIGEST_LEN SHA256_DIGEST_LENGTH
#define KDTLS_MAX_NAME 255

/* A certificate of this end. @chain does not hold @leaf. */
struct kdtls_credential {
	X509 *leaf;
	struct stack_st_X509 *chain;
	EVP_PKEY *key;
};

struct kdtls_psk;

/* What a server's ticket keys are derived from. @current has served @since then. */
struct kdtls_ticket_seeds {
	u8 current[KDTLS_DIGEST_LEN];
	u8 previous[KDTLS_DIGEST_LEN];
	int64_t since;
};

/**
 * struct kdtls_config - settings, and the SSL_CTX that is made from them
 * @refs: the application's, and one for each session and listener
 * @lock: covers freezing, the loading of @system_roots, and @seeds; only OpenSSL locks under it
 * @frozen: set once, by the first use
 * @ready: for each role, set once that needs @lock no more
 * @seeds: replaced as time passes
 * @ctx: for both roles
 * @default_security: the callback of OpenSSL's that ours defers to
 * @system_roots: loaded by the first client that needs them
 * @cas: the trusted certificates, or NULL
 * @crls: those that came with @cas or in the file of @system_roots, or NULL
 * @shares_cas: @cas, @crls and @system_roots are another configuration's, and must not change
 * @pins: the trusted fingerprints
 * @pin_count: how many
 * @credentials: in the order added
 * @credential_count: how many
 * @psks: a tsearch() tree, by identity
 * @first_psk: the one that a client offers
 * @offered_identity: once frozen, the bytes of its identity
 * @psk_lookup: the application's, or NULL
 * @psk_lookup_arg: for it
 * @psk_suite: once frozen, a DTLS 1.3 suite with the hash that the keys are used with
 * @socket_hook: the application's, or NULL
 * @socket_hook_arg: for it
 * @cid_hook: the application's, or NULL
 * @cid_hook_arg: for it
 * @policy: a digest of whom this end trusts, who it is and its suites, which tickets are tied to
 * @suites: those wanted; once frozen, those offered
 * @kernel_suites: a bit for each of those that the kernel can do; 0 until a socket was asked
 * @peer_name: KDTLS_PEER_NAME, or NULL
 * @alpn: in wire format, or NULL
 * @alpn_len: its length
 * @keylog_fd: KDTLS_INSECURE_KEYLOG, or -1
 * @protocol: KDTLS_PROTOCOL
 * @timeout_ms: KDTLS_TIMEOUT_MS
 * @retransmit_ms: KDTLS_RETRANSMIT_MS, or 0 if it was not set
 * @max_handshakes: KDTLS_MAX_HANDSHAKES, or 0 if it was not set
 * @tickets: KDTLS_TICKETS
 * @cached_sessions: KDTLS_CACHED_SESSIONS
 * @skip_verify: KDTLS_INSECURE_SKIP_VERIFY
 * @skip_cookie: KDTLS_INSECURE_SKIP_COOKIE
 * @cid_len: KDTLS_CID_LENGTH
 * @skip_path_checks: KDTLS_INSECURE_SKIP_PATH_CHECKS
 *
 * One thread writes the settings until @frozen is set. After that they are only
 * read, without a lock. The last reference frees everything.
 */
struct kdtls_config {
	atomic_uint refs;
	pthread_mutex_t lock; /* see above */
	atomic_bool frozen;
	atomic_bool ready[DTLS_ROLE_SERVER + 1];
	struct kdtls_ticket_seeds seeds;
	SSL_CTX *ctx;
	int (*default_security)(const SSL *ssl, const SSL_CTX *ctx, int op, int bits, int nid,
				void *other, void *arg);
	X509_STORE *system_roots;
	X509_STORE *cas;
	struct stack_st_X509_CRL *crls;
	bool shares_cas;
	u8 (*pins)[KDTLS_DIGEST_LEN];
	size_t pin_count;
	struct kdtls_credential *credentials;
	size_t credential_count;
	void *psks;
	const struct kdtls_psk *first_psk;
	struct kdtls_raw_identity offered_identity;
	kdtls_psk_fn *psk_lookup;
	void *psk_lookup_arg;
	const struct kdtls_suite *psk_suite;
	kdtls_socket_fn *socket_hook;
	void *socket_hook_arg;
	kdtls_cid_fn *cid_hook;
	void *cid_hook_arg;
	u8 policy[KDTLS_DIGEST_LEN];
	struct kdtls_suite_list suites;
	atomic_uint kernel_suites;
	char *peer_name;
	u8 *alpn;
	size_t alpn_len;
	int keylog_fd;
	int protocol;
	int timeout_ms;
	int retransmit_ms;
	int max_handshakes;
	int tickets;
	int cached_sessions;
	int skip_verify;
	int skip_cookie;
	int cid_len;
	int skip_path_checks;
};

static inline bool kdtls_config_has_psk(const struct kdtls_config *config)
{
	return config->first_psk || config->psk_lookup;
}

static inline bool kdtls_config_has_trust(const struct kdtls_config *config)
{
	return config->cas || config->pin_count;
}

/*
 * A peer that sends nothing new for this long has stalled. It is not merely far away, since
 * a handshake has to fit three round trips into its deadline.
 */
static inline int kdtls_stall_ms(const struct kdtls_config *config)
{
	return config->timeout_ms / 3;
}

/* config.c */
int kdtls_config_check_open(const struct kdtls_config *config, struct kdtls_error *err);
/* Mixes @data into a digest such as @config->policy. */
int kdtls_policy_add(u8 policy[KDTLS_DIGEST_LEN], const char *tag, const void *data, size_t len,
		     struct kdtls_error *err);

/* context.c: freezes @config, or makes the default one, and returns a reference to free. */
struct kdtls_config *kdtls_config_use(struct kdtls_config *config, enum dtls_role role,
				      struct kdtls_error *err);

/* Learns from @fd which suites the kernel can do, and fails if there is none. */
int kdtls_config_ask_kernel(struct kdtls_config *config, int fd, struct kdtls_error *err);
/* After that, whether @cipher is a suite that both the configuration and the kernel have. */
bool kdtls_config_offers(const struct kdtls_config *config, const SSL_CIPHER *cipher);
/* Keeps a new @ssl from a version that has no such suite. */
void kdtls_config_limit_versions(const struct kdtls_config *config, SSL *ssl);

/* cid.c */
int kdtls_cids_attach(struct kdtls_config *config, struct kdtls_error *err);

/* cookie.c */
void kdtls_cookies_attach(struct kdtls_config *config);

/* credentials.c */
int kdtls_credentials_attach(struct kdtls_config *config, struct kdtls_error *err);
void kdtls_credentials_free(struct kdtls_config *config);
/* Matches the DNS names or, lacking any, the common name. @flags are X509_CHECK_FLAG_*. */
bool kdtls_certificate_has_name(X509 *cert, const char *name, unsigned int flags);

/* lifetime.c */
int kdtls_lifetime_attach(struct kdtls_config *config, struct kdtls_error *err);

/* psk.c */
void kdtls_psks_attach(struct kdtls_config *config);
void kdtls_psks_free(struct kdtls_config *config);
typedef void kdtls_psk_visit_fn(void *arg, const char *identity, const u8 *key, size_t len);
/* Visits each key, starting with the one that a client offers. */
void kdtls_psks_walk(const struct kdtls_config *config, kdtls_psk_visit_fn *visit, void *arg);

/* revocation.c */
/* NULL, or the kind of CRL that this is if it cannot be checked, such as "a delta CRL". */
const char *kdtls_crl_flaw(const X509_CRL *crl);
/* These take references, and make the stack if need be. */
bool kdtls_crls_add(struct stack_st_X509_CRL **crls, X509_CRL *crl);
bool kdtls_crls_add_all(struct stack_st_X509_CRL **crls, struct stack_st_X509_CRL *more);
void kdtls_crls_free(struct stack_st_X509_CRL *crls);

/* roots.c */
/* Sets @config->system_roots and @config->crls. */
int kdtls_roots_load(struct kdtls_config *config, struct kdtls_error *err);
/* Adds what the system's folders have for @issuer now. */
int kdtls_roots_find_crls(const X509_NAME *issuer, struct stack_st_X509_CRL **crls,
			  struct kdtls_error *err);

/* trust.c */
/* Fails if there are CRLs that no handshake would look at. */
int kdtls_trust_check_crls(const struct kdtls_config *config, struct kdtls_error *err);
void kdtls_trust_attach(struct kdtls_config *config);
/* Loads the system's roots if a client would need them. The caller holds @config->lock. */
int kdtls_trust_load_roots(struct kdtls_config *config, struct kdtls_error *err);

#endif /* LIBKDTLS_CONFIG_H */
