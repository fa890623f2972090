// SPDX-License-Identifier: MIT
/* External pre-shared keys: the table, its file, and OpenSSL's callbacks. */
#include <search.h>

#include "session.h"

/* @identity is in canonical form. @next links the keys of one call, until all are in the tree. */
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

static const char *check_new(const struct kdtls_config *config, const char *identity)
{
	return find(config, identity) ? "the identity already has a key; keep only one" : NULL;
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
	char canonical[KDTLS_IDENTITY_SIZE];
	struct kdtls_psk *added = NULL;
	struct kdtls_raw_identity raw;
	const char *fault;

	if (kdtls_config_check_open(config, err))
		return -1;
	fault = kdtls_identity_decode(identity ?: "", &raw);
	if (!fault) {
		kdtls_identity_encode(raw.bytes, raw.len, canonical);
		fault = kdtls_psk_check_len(key ? key_len : 0) ?: check_new(config, canonical);
	}
	if (fault)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "cannot use the pre-shared key: %s", fault);
	return insert(config, canonical, key, key_len, &added, err);
}

/* A '#' inside a word or inside quotes belongs to the identity. */
static char *strip_comment_and_blanks(char *line, enum kdtls_psk_syntax format)
{
	char *end;

	/* Each of several joined files may have one. */
	if (!strncmp(line, KDTLS_UTF8_BOM, strlen(KDTLS_UTF8_BOM)))
		line += strlen(KDTLS_UTF8_BOM);
	line += strspn(line, KDTLS_BLANKS);
	end = line + (format == KDTLS_PSK_FORMAT_2 ? kdtls_quoted_len(line) : 0);
	while (*end && !(*end == '#' && (end == line || strchr(KDTLS_BLANKS, end[-1]))))
		end++;
	while (end > line && strchr(KDTLS_BLANKS, end[-1]))
		end--;
	*end = '\0';
	return line;
}

/* How far a file has been read. A version line sets @format for the lines after it. */
struct reader {
	const struct kdtls_file *file;
	size_t line;
	enum kdtls_psk_syntax format;
	struct kdtls_psk **added;
};

static int parse_version(struct reader *reader, const char *version, struct kdtls_error *err)
{
	if (strcmp(version, "1") && strcmp(version, "2"))
		return kdtls_file_fail(reader->file, err,
				       "names a later format than 2 on line %zu; upgrade libkdtls",
				       reader->line);
	reader->format = *version == '1' ? KDTLS_PSK_FORMAT_1 : KDTLS_PSK_FORMAT_2;
	return 0;
}

static int parse_line(struct kdtls_config *config, struct reader *reader, char *line,
		      struct kdtls_error *err)
{
	struct kdtls_psk_entry entry;
	const char *fault;
	int failed;

	line = strip_comment_and_blanks(line, reader->format);
	if (!*line)
		return 0;
	if (!strchr(line, ':') && !strncmp(line, "version ", strlen("version ")))
		return parse_version(reader, line + strlen("version "), err);
	fault = kdtls_psk_parse(line, reader->format, &entry) ?: check_new(config, entry.identity);
	if (fault)
		failed = kdtls_file_fail(reader->file, err, "is wrong on line %zu: %s",
					 reader->line, fault);
	else
		failed = insert(config, entry.identity, entry.key, entry.key_len, reader->added,
				err);
	explicit_bzero(&entry, sizeof(entry));
	return failed;
}

static int parse_file(struct kdtls_config *config, struct kdtls_file *file,
		      struct kdtls_psk **added, struct kdtls_error *err)
{
	struct reader reader = { file, 1, KDTLS_PSK_FORMAT_1, added };
	char *next = file->data;

	if (strlen(file->data) != file->len)
		return kdtls_file_fail(file, err, "is not text on line %zu; %s",
				       kdtls_file_line(file, strlen(file->data)),
				       "write IDENTITY:HEX lines in UTF-8");
	for (; *next; reader.line++) {
		char *line = next, *end = line + strcspn(line, "\r\n");

		next = end + (!strncmp(end, "\r\n", 2) ? 2 : !!*end);
		*end = '\0';
		if (parse_line(config, &reader, line, err))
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
	if (kdtls_psk_check_len(len))
		len = 0;
	session->psk_unknown = !len;
	return len;
}

/*
 * OpenSSL may pass over a key that it asked for, and take a ticket instead. So the
 * identity travels inside the SSL_SESSION, and counts only if that one is used.
 */
static bool keep_identity(SSL_SESSION *agreed, const char *identity)
{
	return SSL_SESSION_set1_ticket_appdata(agreed, identity, strlen(identity) + 1);
}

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
		    keep_identity(wrapped, identity))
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

	/* With a certificate, the same place holds a struct kdtls_proof. */
	if (!agreed || SSL_SESSION_get0_peer(agreed))
		return NULL;
	SSL_SESSION_get0_ticket_appdata(agreed, &identity, &len);
	return len && !((char *)identity)[len - 1] ? identity : NULL;
}

static int find_1_3(SSL *ssl, const unsigned char *bytes, size_t bytes_len, SSL_SESSION **found)
{
	char identity[KDTLS_IDENTITY_SIZE];
	u8 key[KDTLS_PSK_MAX];
	size_t len;

	*found = NULL;
	if (bytes_len > KDTLS_IDENTITY_MAX)
		return 1;
	kdtls_identity_encode(bytes, bytes_len, identity);
	len = look_up(kdtls_session_of(ssl), identity, key);
	if (len)
		*found = wrap_key(ssl, identity, key, len);
	explicit_bzero(key, sizeof(key));
	return !len || *found;
}

static bool is_psk_suite(const SSL *ssl)
{
	const struct kdtls_suite *suite = kdtls_suite_of(SSL_get_pending_cipher(ssl));

	return suite && suite->kind == KDTLS_SUITE_PSK;
}

/* OpenSSL cuts a DTLS 1.2 identity at a zero byte, so it is read here: RFC 4279 2. */
void kdtls_psk_note_key_exchange(struct kdtls_session *session,
				 const struct kdtls_fragment *message)
{
	char identity[KDTLS_IDENTITY_SIZE];
	size_t len;

	if (!is_psk_suite(session->ssl) || message->len < sizeof(u16))
		return;
	len = get_unaligned_be16(message->body);
	if (len > KDTLS_IDENTITY_MAX || len > message->len - sizeof(u16))
		return;
	kdtls_identity_encode(message->body + sizeof(u16), len, identity);
	if (!keep_identity(SSL_get_session(session->ssl), identity))
		kdtls_session_fail_memory(session);
}

static unsigned int find_1_2(SSL *ssl, const char *cut_identity, unsigned char *key,
			     unsigned int size)
{
	struct kdtls_session *session = kdtls_session_of(ssl);
	const char *identity;

	/* OpenSSL also asks here about what find_1_3() did not know. */
	if (SSL_version(ssl) != DTLS_PROTOCOL_1_2 || size < KDTLS_PSK_MAX)
		return 0;
	identity = kdtls_psk_identity(session);
	session->psk_unknown = !identity;
	return identity ? look_up(session, identity, key) : 0;
}

static int offer_1_3(SSL *ssl, const EVP_MD *hash, const unsigned char **identity,
		     size_t *identity_len, SSL_SESSION **offered)
{
	const struct kdtls_config *config = kdtls_session_of(ssl)->config;
	const struct kdtls_psk *psk = config->first_psk;

	*identity = config->offered_identity.bytes;
	*identity_len = config->offered_identity.len;
	*offered = wrap_key(ssl, psk->identity, psk->bytes, psk->len);
	return !!*offered;
}

static unsigned int offer_1_2(SSL *ssl, const char *hint, char *identity,
			      unsigned int identity_size, unsigned char *key, unsigned int size)
{
	struct kdtls_session *session = kdtls_session_of(ssl);
	const struct kdtls_raw_identity *raw = &session->config->offered_identity;
	const struct kdtls_psk *psk = session->config->first_psk;

	if (memchr(raw->bytes, '\0', raw->len)) {
		kdtls_session_fail(
			session, KDTLS_ERROR_PROTOCOL, EPROTONOSUPPORT, "%s; %s",
			"a client cannot send a PSK identity with a zero byte in DTLS 1.2",
			"use DTLS 1.3, or another identity");
		return 0;
	}
	if (raw->len >= identity_size || psk->len > size)
		return 0;
	memcpy(identity, raw->bytes, raw->len);
	identity[raw->len] = '\0';
	memcpy(key, psk->bytes, psk->len);
	return psk->len;
}

/* Resuming would let a client in after its key was withdrawn. */
static int forbid_resumption(SSL *ssl, int is_forward_secure)
{
	return is_psk_suite(ssl);
}

void kdtls_psks_attach(struct kdtls_config *config)
{
	if (!kdtls_config_has_psk(config))
		return;
	SSL_CTX_set_not_resumable_session_callback(config->ctx, forbid_resumption);
	SSL_CTX_set_psk_server_callback(config->ctx, find_1_2);
	if (config->psk_suite)
		SSL_CTX_set_psk_find_session_callback(config->ctx, find_1_3);
	if (!config->first_psk)
		return;
	kdtls_identity_decode(config->first_psk->identity, &config->offered_identity);
	SSL_CTX_set_psk_client_callback(config->ctx, offer_1_2);
	if (config->psk_suite)
		SSL_CTX_set_psk_use_session_callback(config->ctx, offer_1_3);
}
