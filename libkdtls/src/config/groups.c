// SPDX-License-Identifier: MIT
/*
 * OpenSSL has no call that returns the configured groups, and their list has aliases, defaults
 * and exclusions. So a scratch client writes a hello, which asks the security callback about each.
 */
#include "config/groups.h"

/* Twice as many as OpenSSL has. */
#define MAX_GROUPS 128

struct kdtls_groups {
	unsigned int count;
	int ids[MAX_GROUPS];
};

static bool contains(const struct kdtls_groups *groups, int group)
{
	for (unsigned int i = 0; i < groups->count; i++) {
		if (groups->ids[i] == group)
			return true;
	}
	return false;
}

static int note_group(const SSL *ssl, const SSL_CTX *ctx, int op, int bits, int nid, void *other,
		      void *arg)
{
	struct kdtls_groups *groups = arg;
	int group;

	if (op != SSL_SECOP_CURVE_SUPPORTED)
		return 1;
	group = nid ?: TLSEXT_nid_unknown | get_unaligned_be16(other);
	if (groups->count < MAX_GROUPS && !contains(groups, group))
		groups->ids[groups->count++] = group;
	return 1;
}

static bool write_hello(SSL *ssl, const char *names, struct kdtls_groups *groups)
{
	BIO *in = BIO_new(BIO_s_mem()), *out = BIO_new(BIO_s_mem());

	SSL_set_bio(ssl, in, out);
	if (!in || !out || (names && !SSL_set1_groups_list(ssl, names)))
		return false;
	SSL_set_security_callback(ssl, note_group);
	SSL_set0_security_ex_data(ssl, groups);
	return SSL_get_error(ssl, SSL_connect(ssl)) == SSL_ERROR_WANT_READ;
}

static struct kdtls_groups *list_groups(const char *names)
{
	struct kdtls_groups *groups = calloc(1, sizeof(*groups));
	SSL_CTX *ctx = SSL_CTX_new(DTLS_method());
	SSL *ssl = ctx ? SSL_new(ctx) : NULL;

	if (!groups || !ssl || !write_hello(ssl, names, groups)) {
		free(groups);
		groups = NULL;
	}
	SSL_free(ssl);
	SSL_CTX_free(ctx);
	return groups;
}

int kdtls_groups_allow(struct kdtls_config *config, int group)
{
	int allowed = -1;

	pthread_mutex_lock(&config->lock);
	errno = 0;
	config->groups = config->groups ?: list_groups(config->group_names);
	if (config->groups)
		allowed = contains(config->groups, group);
	/* OpenSSL leaves out a group that it could not load. */
	if (kdtls_openssl_lacked_memory()) {
		free(config->groups);
		config->groups = NULL;
		allowed = -1;
	}
	pthread_mutex_unlock(&config->lock);
	return allowed;
}
