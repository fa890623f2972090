// SPDX-License-Identifier: MIT
/*
 * OpenSSL has no call that returns the configured groups, and their list has aliases, defaults
 * and exclusions. So a scratch client writes a hello, which asks the security callback about each.
 */
#include "config/groups.h"
#include "util/version.h"

/* OpenSSL's default list, without the groups for ciphers that the kernel lacks */
#define PRIVATE_GROUPS \
	"X25519MLKEM768:SecP256r1MLKEM768:X25519:P-256:X448:P-384:P-521:ffdhe2048:ffdhe3072"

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

static size_t count_post_quantum_bytes(const char *names)
{
	const char *rest = names, *found;

	while ((found = strcasestr(rest, "MLKEM")) && found < strchrnul(rest, ':')) {
		rest = strchrnul(rest, ':');
		rest += !!*rest;
	}
	return rest - names;
}

/*
 * Puts the post-quantum groups that @names starts with in a tuple of their own, so that a server
 * asks for such a share even if it has another. With @small_hello, a client sends only the share
 * of the next group, since a hello in fragments never reaches some servers.
 */
static bool prefer_post_quantum(SSL_CTX *ctx, const char *names, bool small_hello)
{
	char *list __cleanup(kdtls_free) = NULL;
	int len = count_post_quantum_bytes(names);

	/* A list may have tuples and shares of its own. */
	if (!len || !names[len] || strpbrk(names, "/*"))
		return true;
	if (asprintf(&list, "%.*s/%s%s", len - 1, names, small_hello ? "*" : "", names + len) < 0) {
		list = NULL;
		return false;
	}
	return SSL_CTX_set1_groups_list(ctx, list);
}

/* Returns the names of the groups that the system's policy allows, to be freed. */
static char *list_system_names(SSL_CTX *ctx)
{
	struct kdtls_groups *groups __cleanup(kdtls_free) = list_groups(NULL);
	SSL *ssl = groups ? SSL_new(ctx) : NULL;
	char *names = NULL;
	size_t len;
	FILE *text = ssl ? open_memstream(&names, &len) : NULL;

	for (unsigned int i = 0; text && i < groups->count; i++)
		fprintf(text, "%s%s", i ? ":" : "", SSL_group_to_name(ssl, groups->ids[i]));
	if (text)
		fclose(text);
	SSL_free(ssl);
	return names;
}

static int check_system_allows(const char *names, struct kdtls_error *err)
{
	struct kdtls_groups *allowed __cleanup(kdtls_free) = list_groups(NULL);
	struct kdtls_groups *named __cleanup(kdtls_free) = list_groups(names);

	if (!allowed || !named)
		return kdtls_error_nomem(err);
	for (unsigned int i = 0; i < named->count; i++) {
		if (!contains(allowed, named->ids[i]))
			return kdtls_error_set(
				err, KDTLS_ERROR_USAGE, EPERM,
				"the system's crypto policy does not allow all of the groups %.200s; name others, or add them to Groups in openssl.cnf",
				names);
	}
	return 0;
}

int kdtls_groups_setup(struct kdtls_config *config, struct kdtls_error *err)
{
	char *system_names __cleanup(kdtls_free) = NULL;
	const char *names = config->group_names ?: PRIVATE_GROUPS;

	if (KDTLS_SYSTEM_OPENSSL && config->group_names && check_system_allows(names, err))
		return -1;
	if (!KDTLS_HAVE_1_3)
		return 0;
	if (KDTLS_SYSTEM_OPENSSL && !config->group_names) {
		system_names = list_system_names(config->ctx);
		names = system_names;
	}
	if (!names || !prefer_post_quantum(config->ctx, names, !config->group_names))
		return kdtls_error_nomem(err);
	return 0;
}

int kdtls_groups_allow(struct kdtls_config *config, int group)
{
	const char *default_names = KDTLS_SYSTEM_OPENSSL ? NULL : PRIVATE_GROUPS;
	int allowed = -1;

	pthread_mutex_lock(&config->lock);
	errno = 0;
	if (!config->groups)
		config->groups = list_groups(config->group_names ?: default_names);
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
