// SPDX-License-Identifier: MIT
/* External pre-shared keys: the table, its file, and OpenSSL's callbacks. */
#include <search.h>

#include "hex.h"
#include "session.h"

#define MIN_KEY_LEN 4
#define BLANKS " \t"

/* @next links the keys of one call, until all of them are in the tree. */
struct kdtls_psk {
	const char *identity;
	struct kdtls_psk *next;
	size_t len;
	u8 bytes[]; /* the key, and then the identity */
};

static int compare(const void *a, const void *b)
{
	return strcmp(((const struct kdtls_psk *)a)->identity,
		      ((const struct kdtls_psk *)b)->identity);
}

static void free_psk(void *node)
{
	struct kdtls_psk *psk = node;

	explicit_bzero(psk->bytes, psk->len);
	free(psk);
}

void kdtls_psks_free(struct kdtls_config *config)
{
	tdestroy(config->psks, free_psk);
}

static const struct kdtls_psk *find(const struct kdtls_config *config, const char *identity)
{
	struct kdtls_psk wanted = { .identity = identity };
	struct kdtls_psk **node = tfind(&wanted, &config->psks, compare);

	return node ? *node : NULL;
}

/* Returns NULL, or what is wrong with a new entry. */
static const char *check(const struct kdtls_config *config, const char *identity, size_t key_len)
{
	if (!*identity || strlen(identity) > KDTLS_MAX_NAME)
		return "the identity must have 1 to 255 bytes";
	if (key_len < MIN_KEY_LEN || key_len > KDTLS_PSK_MAX)
		return "the key must have 4 to 256 bytes, and should have 16 or more";
	if (find(config, identity))
		return "the identity already has a key; keep only one";
	return NULL;
}

/* Also puts the entry in front of *@added. */
static int insert(struct kdtls_config *config, const char *identity, const void *key, size_t len,
		  struct kdtls_psk **added, struct kdtls_error *err)
{
	struct kdtls_psk *psk = malloc(sizeof(*psk) + len + strlen(identity) + 1);

	if (!psk)
		return kdtls_fail_memory(err);
	psk->len = len;
	memcpy(psk->bytes, key, len);
	psk->identity = memcpy(psk->bytes + len, identity, strlen(identity) + 1);
	if (!tsearch(psk, &config->psks, compare)) {
		free_psk(psk);
		return kdtls_fail_memory(err);
	}
	psk->next = *added;
	*added = psk;
	config->first_psk = config->first_psk ?: psk;
	return 0;
}

static void take_back(struct kdtls_config *config, struct kdtls_psk *added)
{
	while (added) {
		struct kdtls_psk *psk = added;

		added = psk->next;
		if (config->first_psk == psk)
			config->first_psk = NULL;
		tdelete(psk, &config->psks, compare);
		free_psk(psk);
	}
}

int kdtls_config_add_psk(struct kdtls_config *config, const char *identity, const void *key,
			 size_t key_len, struct kdtls_error *err)
{
	struct kdtls_psk *added = NULL;
	const char *fault;

	if (kdtls_config_check_open(config, err))
		return -1;
	fault = check(config, identity ?: "", key ? key_len : 0);
	if (fault)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "cannot use the pre-shared key: %s", fault);
	return insert(config, identity, key, key_len, &added, err);
}

static char *trim(char *text)
{
	char *end;

	text += strspn(text, BLANKS);
	for (end = text + strlen(text); end > text && strchr(BLANKS, end[-1]); end--)
		end[-1] = '\0';
	return text;
}

/* A '#' inside a word belongs to the identity. */
static char *strip_comment(char *line)
{
	for (char *at = line; (at = strchr(at, '#')); at++) {
		if (at == line || strchr(BLANKS, at[-1])) {
			*at = '\0';
			break;
		}
	}
	return trim(line);
}

static int parse_line(struct kdtls_config *config, const struct kdtls_file *file, size_t number,
		      char *line, struct kdtls_psk **added, struct kdtls_error *err)
{
	/* Identities are often URNs, so the key is what follows the last colon. */
	char *colon = strrchr(line, ':');
	u8 key[KDTLS_PSK_MAX];
	size_t len = sizeof(key);
	const char *fault;
	int failed;

	if (!*line || !strcmp(line, "version 1"))
		return 0;
	if (!colon && !strncmp(line, "version ", strlen("version ")))
		return kdtls_file_fail(file, err, "has a later format than 1; upgrade libkdtls");
	if (!colon)
		return kdtls_file_fail(file, err, "has no colon on line %zu; write IDENTITY:HEX",
				       number);
	*colon = '\0';
	line = trim(line);
	fault = kdtls_hex_decode(colon + 1, BLANKS, key, &len);
	if (fault) {
		failed = kdtls_file_fail(file, err, "has a key on line %zu that %s; correct it",
					 number, fault);
	} else {
		fault = check(config, line, len);
		failed = fault ? kdtls_file_fail(file, err, "is wrong on line %zu: %s", number,
						 fault) :
				 insert(config, line, key, len, added, err);
	}
	explicit_bzero(key, sizeof(key));
	return failed;
}

static int parse_file(struct kdtls_config *config, struct kdtls_file *file,
		      struct kdtls_psk **added, struct kdtls_error *err)
{
	char *next = file->data;

	if (strlen(file->data) != file->len)
		return kdtls_file_fail(file, err, "is not text; write IDENTITY:HEX lines in UTF-8");
	for (size_t number = 1; *next; number++) {
		char *line = next, *end = line + strcspn(line, "\r\n");

		next = end + (!strncmp(end, "\r\n", 2) ? 2 : !!*end);
		*end = '\0';
		if (parse_line(config, file, number, strip_comment(line), added, err))
			return -1;
	}
	return *added ? 0 : kdtls_file_fail(file, err, "holds no key; write IDENTITY:HEX lines");
}

static int add_all(struct kdtls_config *config, struct kdtls_file *file, struct kdtls_error *err)
{
	struct kdtls_psk *added = NULL;

	if (!parse_file(config, file, &added, err))
		return 0;
	take_back(config, added);
	return -1;
}

int kdtls_config_add_psk_file(struct kdtls_config *config, const char *path,
			      struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_open(config, err) || kdtls_file_read(&file, path, "PSK", err))
		return -1;
	return add_all(config, &file, err);
}

int kdtls_config_add_psk_data(struct kdtls_config *config, const char *name, const void *data,
			      size_t len, struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_open(config, err) ||
	    kdtls_file_copy(&file, name, "PSK", data, len, err))
		return -1;
	return add_all(config, &file, err);
}

int kdtls_config_set_psk_lookup(struct kdtls_config *config, kdtls_psk_fn *lookup, void *arg,
				struct kdtls_error *err)
{
	if (kdtls_config_check_open(config, err))
		return -1;
	config->psk_lookup = lookup;
	config->psk_lookup_arg = arg;
	return 0;
}

struct walk {
	const struct kdtls_psk *first;
	kdtls_psk_visit_fn *visit;
	void *arg;
};

static void visit_node(const void *node, VISIT order, void *arg)
{
	const struct kdtls_psk *psk = *(const struct kdtls_psk *const *)node;
	const struct walk *walk = arg;

	if ((order == postorder || order == leaf) && psk != walk->first)
		walk->visit(walk->arg, psk->identity, psk->bytes, psk->len);
}

void kdtls_psks_walk(const struct kdtls_config *config, kdtls_psk_visit_fn *visit, void *arg)
{
	struct walk walk = { config->first_psk, visit, arg };

	if (walk.first)
		visit(arg, walk.first->identity, walk.first->bytes, walk.first->len);
	twalk_r(config->psks, visit_node, &walk);
}

/* Fills @key, which has room for KDTLS_PSK_MAX bytes, and returns its length or 0. */
static size_t look_up(struct kdtls_session *session, const char *identity, u8 *key)
{
	const struct kdtls_config *config = session->config;
	const struct kdtls_psk *psk = find(config, identity);
	size_t len = 0;

	if (psk) {
		len = psk->len;
		memcpy(key, psk->bytes, len);
	} else if (config->psk_lookup) {
		kdtls_facts_note_server_name(session);
		len = config->psk_lookup(config->psk_lookup_arg, session, identity, key,
					 KDTLS_PSK_MAX);
	}
	if (len < MIN_KEY_LEN || len > KDTLS_PSK_MAX)
		len = 0;
	session->psk_unknown = !len;
	return len;
}

/*
 * OpenSSL may pass over a key that it asked for, and take a ticket instead. So the
 * identity travels inside the SSL_SESSION, and counts only if that one is used.
 */
static SSL_SESSION *wrap_key(SSL *ssl, const char *identity, const u8 *key, size_t len)
{
	const struct kdtls_suite *suite = kdtls_session_of(ssl)->config->psk_suite;
	struct stack_st_SSL_CIPHER *ciphers = SSL_get_ciphers(ssl);
	SSL_SESSION *wrapped = SSL_SESSION_new();

	for (int i = 0; wrapped && i < sk_SSL_CIPHER_num(ciphers); i++) {
		const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(ciphers, i);

		if (kdtls_suite_of(cipher) == suite && SSL_SESSION_set_cipher(wrapped, cipher) &&
		    SSL_SESSION_set1_master_key(wrapped, key, len) &&
		    SSL_SESSION_set_protocol_version(wrapped, DTLS_PROTOCOL_1_3) &&
		    SSL_SESSION_set1_id_context(wrapped, kdtls_session_of(ssl)->policy,
						KDTLS_DIGEST_LEN) &&
		    SSL_SESSION_set1_ticket_appdata(wrapped, identity, strlen(identity) + 1))
			return wrapped;
	}
	SSL_SESSION_free(wrapped);
	return NULL;
}

const char *kdtls_psk_identity(const struct kdtls_session *session)
{
	SSL_SESSION *agreed = SSL_get_session(session->ssl);
	void *identity;
	size_t len;

	if (!agreed || session->version != DTLS_PROTOCOL_1_3)
		return SSL_get_psk_identity(session->ssl);
	SSL_SESSION_get0_ticket_appdata(agreed, &identity, &len);
	return len && !((char *)identity)[len - 1] ? identity : NULL;
}

static int find_1_3(SSL *ssl, const unsigned char *bytes, size_t bytes_len, SSL_SESSION **found)
{
	char identity[KDTLS_MAX_NAME + 1] = {};
	u8 key[KDTLS_PSK_MAX];
	size_t len;

	*found = NULL;
	if (bytes_len > KDTLS_MAX_NAME || memchr(bytes, 0, bytes_len))
		return 1;
	memcpy(identity, bytes, bytes_len);
	len = look_up(kdtls_session_of(ssl), identity, key);
	if (len)
		*found = wrap_key(ssl, identity, key, len);
	kdtls_session_of(ssl)->found_psk |= !!*found;
	explicit_bzero(key, sizeof(key));
	return !len || *found;
}

static unsigned int find_1_2(SSL *ssl, const char *identity, unsigned char *key, unsigned int size)
{
	/* OpenSSL also asks here about what find_1_3() did not know. */
	if (SSL_version(ssl) != DTLS_PROTOCOL_1_2 || !identity || size < KDTLS_PSK_MAX)
		return 0;
	return look_up(kdtls_session_of(ssl), identity, key);
}

static int offer_1_3(SSL *ssl, const EVP_MD *hash, const unsigned char **identity,
		     size_t *identity_len, SSL_SESSION **offered)
{
	const struct kdtls_psk *psk = kdtls_session_of(ssl)->config->first_psk;

	*identity = (const u8 *)psk->identity;
	*identity_len = strlen(psk->identity);
	*offered = wrap_key(ssl, psk->identity, psk->bytes, psk->len);
	return !!*offered;
}

static unsigned int offer_1_2(SSL *ssl, const char *hint, char *identity,
			      unsigned int identity_size, unsigned char *key, unsigned int size)
{
	const struct kdtls_psk *psk = kdtls_session_of(ssl)->config->first_psk;

	if (strlen(psk->identity) >= identity_size || psk->len > size)
		return 0;
	memcpy(identity, psk->identity, strlen(psk->identity) + 1);
	memcpy(key, psk->bytes, psk->len);
	return psk->len;
}

/* Resuming would let a client in after its key was withdrawn. */
static int forbid_resumption(SSL *ssl, int is_forward_secure)
{
	const struct kdtls_suite *suite = kdtls_suite_of(SSL_get_pending_cipher(ssl));

	return suite && suite->kind == KDTLS_SUITE_PSK;
}

void kdtls_psks_attach(struct kdtls_config *config)
{
	if (!kdtls_config_has_psk(config))
		return;
	SSL_CTX_set_not_resumable_session_callback(config->ctx, forbid_resumption);
	SSL_CTX_set_psk_server_callback(config->ctx, find_1_2);
	if (config->psk_suite)
		SSL_CTX_set_psk_find_session_callback(config->ctx, find_1_3);
	if (config->first_psk)
		SSL_CTX_set_psk_client_callback(config->ctx, offer_1_2);
	if (config->first_psk && config->psk_suite)
		SSL_CTX_set_psk_use_session_callback(config->ctx, offer_1_3);
}
