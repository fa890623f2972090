/* SPDX-License-Identifier: MIT */
#ifndef LIBKDTLS_CONFIG_CONFIG_H
#define LIBKDTLS_CONFIG_CONFIG_H

#include <pthread.h>
#include <stdatomic.h>

#include "util/digest.h"
#include "util/identity.h"
#include "util/pem.h"
#include "config/suites.h"

#define KDTLS_MAX_NAME 255
#define KDTLS_MAX_TICKET_KEYS 8

struct kdtls_groups;
struct kdtls_keypair;
struct kdtls_psk;

/* The seeds of a server's ticket keys. @current has been in use from the time @since. */
struct kdtls_ticket_seeds {
	u8 current[KDTLS_DIGEST_LEN];
	u8 previous[KDTLS_DIGEST_LEN];
	int64_t since;
};

/**
 * struct kdtls_given_keys - the ticket keys that the application has set
 * @count: how many @keys there are; with none, random seeds are used
 * @keys: the first encrypts, and all decrypt
 * @scope: once frozen, covers what restricts clients beyond the policy digest
 */
struct kdtls_given_keys {
	unsigned int count;
	u8 keys[KDTLS_MAX_TICKET_KEYS][KDTLS_DIGEST_LEN];
	u8 scope[KDTLS_DIGEST_LEN];
};

/**
 * struct kdtls_config - settings, and the SSL_CTX that is made from them
 * @refs: one for the application, and one for each session and listener
 * @lock: covers freezing, the loading of @system_roots, @groups and @seeds; only OpenSSL's locks
 *       nest inside it
 * @frozen: set once, by the first use
 * @ready: for each role, set once the configuration can be used without taking @lock
 * @seeds: rotated as time passes
 * @given_keys: used in place of @seeds
 * @ctx: shared by both roles
 * @default_security: OpenSSL's security callback, which ours calls for all but cipher suites
 * @system_roots: loaded by the first client that needs them
 * @cas: the trusted certificates, or NULL
 * @crls: those that came with @cas or in the file of @system_roots, or NULL
 * @shares_cas: @cas, @crls and @system_roots are another configuration's, and must not change
 * @pins: the trusted fingerprints; sorted once frozen
 * @pin_count: the length of @pins
 * @keypairs: this end's certificates and raw keys, in the order added
 * @keypair_count: the length of @keypairs
 * @psks: a tsearch() tree, by identity
 * @first_psk: the one that a client offers
 * @offered_identity: once frozen, the bytes of its identity
 * @psk_lookup: the application's callback for unknown identities, or NULL
 * @psk_lookup_arg: passed to @psk_lookup
 * @psk_suite: once frozen, a DTLS 1.3 suite with the hash that the keys are used with
 * @verify_hook: the application's callback for peers' chains, or NULL
 * @verify_hook_arg: passed to @verify_hook
 * @has_signer: the application signs for one of @keypairs
 * @password: for the encrypted keys that are added next, or NULL
 * @socket_hook: the application's callback for new sockets, or NULL
 * @socket_hook_arg: passed to @socket_hook
 * @cid_hook: the application's callback that chooses connection IDs, or NULL
 * @cid_hook_arg: passed to @cid_hook
 * @policy_digest: covers what is trusted, this end's certificates and the suites; a ticket is valid
 *       only under the same digest
 * @suites: the cipher suites requested; once frozen, those that fit the other settings
 * @kernel_suites: a bit for each of @suites that the kernel supports; 0 until probed
 * @group_names: KDTLS_GROUPS as OpenSSL was given it, or NULL
 * @groups: the groups that this comes to, or NULL until they are first needed
 * @peer_name: KDTLS_PEER_NAME, or NULL
 * @alpn: in wire format, or NULL
 * @alpn_len: its length
 * @keylog_fd: KDTLS_INSECURE_KEYLOG, or -1
 * @protocol: KDTLS_PROTOCOL
 * @timeout_ms: KDTLS_TIMEOUT_MS
 * @retransmit_ms: KDTLS_RETRANSMIT_MS, or 0 if it was not set
 * @datagram_size: KDTLS_HANDSHAKE_DATAGRAM, or 0 if it was not set
 * @max_handshakes: KDTLS_MAX_HANDSHAKES, or 0 if it was not set
 * @tickets: KDTLS_TICKETS
 * @tickets_given: that was set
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
	struct kdtls_given_keys given_keys;
	SSL_CTX *ctx;
	int (*default_security)(const SSL *ssl, const SSL_CTX *ctx, int op, int bits, int nid,
				void *other, void *arg);
	X509_STORE *system_roots;
	X509_STORE *cas;
	struct stack_st_X509_CRL *crls;
	bool shares_cas;
	u8 (*pins)[KDTLS_DIGEST_LEN];
	size_t pin_count;
	struct kdtls_keypair *keypairs;
	size_t keypair_count;
	void *psks;
	const struct kdtls_psk *first_psk;
	struct kdtls_raw_identity offered_identity;
	kdtls_psk_fn *psk_lookup;
	void *psk_lookup_arg;
	const struct kdtls_cipher_suite *psk_suite;
	kdtls_verify_fn *verify_hook;
	void *verify_hook_arg;
	bool has_signer;
	char *password;
	kdtls_socket_fn *socket_hook;
	void *socket_hook_arg;
	kdtls_cid_fn *cid_hook;
	void *cid_hook_arg;
	u8 policy_digest[KDTLS_DIGEST_LEN];
	struct kdtls_suite_list suites;
	atomic_uint kernel_suites;
	char *group_names;
	struct kdtls_groups *groups;
	char *peer_name;
	u8 *alpn;
	size_t alpn_len;
	int keylog_fd;
	int protocol;
	int timeout_ms;
	int retransmit_ms;
	int datagram_size;
	int max_handshakes;
	int tickets;
	bool tickets_given;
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

/* Whether a handshake calls a hook, which may answer later. */
static inline bool kdtls_config_has_hooks(const struct kdtls_config *config)
{
	return config->psk_lookup || config->verify_hook || config->has_signer || config->cid_hook;
}

/*
 * A peer that sends nothing new for this long has stalled. Distance alone cannot explain it,
 * since three round trips must fit in the handshake's timeout.
 */
static inline int kdtls_stall_ms(const struct kdtls_config *config)
{
	return config->timeout_ms / 3;
}

/* Fails if @config is NULL or frozen. */
int kdtls_config_check_mutable(const struct kdtls_config *config, struct kdtls_error *err);

#endif /* LIBKDTLS_CONFIG_CONFIG_H */
