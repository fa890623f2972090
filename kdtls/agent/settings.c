// SPDX-License-Identifier: GPL-2.0-only
#include <linux/ctype.h>

#include "keyring.h"
#include "request.h"

#define DEFAULT_TIMEOUT_MS 30000
#define MAX_TIMEOUT_MS 600000
#define MAX_FACT SZ_16K

/* Returns NULL for no bytes. */
static struct kdtls_text *text_new(sockptr_t value, unsigned int len, unsigned int most)
{
	struct kdtls_text *text;

	if (!len)
		return NULL;
	if (len > most)
		return ERR_PTR(-EINVAL);
	text = kmalloc(struct_size(text, bytes, len + 1), GFP_KERNEL_ACCOUNT);
	if (!text)
		return ERR_PTR(-ENOMEM);
	if (copy_from_sockptr(text->bytes, value, len)) {
		kfree(text);
		return ERR_PTR(-EFAULT);
	}
	text->len = len;
	text->bytes[len] = 0;
	return text;
}

/* The same for a string, which may come with its NUL. */
static struct kdtls_text *string_new(sockptr_t value, unsigned int len, unsigned int most)
{
	struct kdtls_text *text = text_new(value, len, most + 1);
	bool is_valid;

	if (IS_ERR_OR_NULL(text))
		return text;
	text->len = strlen(text->bytes);
	is_valid = text->len + 1 >= len && text->len <= most;
	if (is_valid && text->len)
		return text;
	kfree(text);
	return is_valid ? NULL : ERR_PTR(-EINVAL);
}

static bool holds_names(const struct kdtls_text *text, bool is_list)
{
	unsigned int name_len = 0;
	const char *at;

	for (at = text->bytes; *at; at++) {
		if (*at == ',' && is_list && name_len)
			name_len = 0;
		else if (*at == ',' || !isascii(*at) || !isgraph(*at) ||
			 ++name_len > KDTLS_MAX_NAME)
			return false;
	}
	return name_len;
}

static int set_names(struct kdtls_text **slot, sockptr_t value, unsigned int len, bool is_list)
{
	struct kdtls_text *text = string_new(value, len, is_list ? KDTLS_MAX_LIST : KDTLS_MAX_NAME);

	if (IS_ERR(text))
		return PTR_ERR(text);
	if (text && !holds_names(text, is_list)) {
		kfree(text);
		return -EINVAL;
	}
	kfree(*slot);
	*slot = text;
	return 0;
}

static int set_timeout(struct kdtls_settings *settings, sockptr_t value, unsigned int len)
{
	int ms, err = kdtls_copy_int(&ms, value, len);

	if (err)
		return err;
	if (ms < 1 || ms > MAX_TIMEOUT_MS)
		return -EINVAL;
	settings->timeout_ms = ms;
	return 0;
}

static bool is_trust_key(const struct kdtls_settings *settings, unsigned int index)
{
	return settings->trust_keys & BIT(index);
}

static int add_key(struct kdtls_sock *dsk, struct key *key, bool trust)
{
	struct kdtls_settings *settings = &dsk->request->settings;
	unsigned int i, count = settings->key_count;
	int err = kdtls_keyring_check(key);
	struct key **keys;

	BUILD_BUG_ON(BITS_PER_TYPE(settings->trust_keys) < DTLS_MAX_NAMED_KEYS);
	if (err)
		return err;
	/* The agent of the socket's namespace will read it. */
	if (!kdtls_keyring_belongs_to(key, sock_net(&dsk->inet.sk)))
		return -EXDEV;
	if (strlen(key->description) > KDTLS_MAX_NAME)
		return -EINVAL;
	for (i = 0; i < count; i++) {
		if (settings->keys[i] == key && is_trust_key(settings, i) == trust)
			return 0;
	}
	if (count == DTLS_MAX_NAMED_KEYS)
		return -E2BIG;

	keys = krealloc_array(settings->keys, count + 1, sizeof(*keys), GFP_KERNEL_ACCOUNT);
	if (!keys)
		return -ENOMEM;
	keys[count] = key_get(key);
	settings->keys = keys;
	if (trust)
		settings->trust_keys |= BIT(count);
	settings->key_count++;
	return 0;
}

static void drop_keys(struct kdtls_settings *settings, bool trust)
{
	unsigned int i, kept = 0;

	for (i = 0; i < settings->key_count; i++) {
		if (is_trust_key(settings, i) == trust)
			key_put(settings->keys[i]);
		else
			settings->keys[kept++] = settings->keys[i];
	}
	settings->key_count = kept;
	settings->trust_keys = trust ? 0 : BIT_ULL(kept) - 1;
}

static int name_key(struct kdtls_sock *dsk, sockptr_t value, unsigned int len, bool trust)
{
	struct kdtls_text *name = string_new(value, len, KDTLS_MAX_NAME);
	struct key *key;
	int err;

	if (!name)
		drop_keys(&dsk->request->settings, trust);
	if (IS_ERR_OR_NULL(name))
		return PTR_ERR_OR_ZERO(name);

	key = kdtls_keyring_find(name->bytes);
	kfree(name);
	if (IS_ERR(key))
		return PTR_ERR(key);
	err = add_key(dsk, key, trust);
	key_put(key);
	return err;
}

static struct kdtls_settings *writable_settings(struct kdtls_sock *dsk)
{
	int err;

	sock_owned_by_me(&dsk->inet.sk);

	if (dsk->state != DTLS_STATE_UNCONNECTED)
		return ERR_PTR(-EISCONN);
	err = dsk->request ? 0 : kdtls_request_create(dsk);
	return err ? ERR_PTR(err) : &dsk->request->settings;
}

/* @name is DTLS_IDENTITY or DTLS_TRUST. The caller vouches that the owner may use @key. */
int kdtls_settings_add_key(struct kdtls_sock *dsk, int name, struct key *key)
{
	struct kdtls_settings *settings = writable_settings(dsk);

	return PTR_ERR_OR_ZERO(settings) ?: add_key(dsk, key, name == DTLS_TRUST);
}

int kdtls_settings_set(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	struct kdtls_settings *settings;

	if (name > DTLS_HANDSHAKE_TIMEOUT_MS)
		return -ENOPROTOOPT;
	settings = writable_settings(dsk);
	if (IS_ERR(settings))
		return PTR_ERR(settings);

	switch (name) {
	case DTLS_PEER_NAME:
		return set_names(&settings->peer_name, value, len, false);
	case DTLS_ALPN:
		return set_names(&settings->alpn, value, len, true);
	case DTLS_SERVER_NAME:
		return set_names(&settings->server_names, value, len, true);
	case DTLS_HANDSHAKE_TIMEOUT_MS:
		return set_timeout(settings, value, len);
	default:
		return name_key(dsk, value, len, name == DTLS_TRUST);
	}
}

static int fact_of(int name)
{
	switch (name) {
	case DTLS_ALPN:
		return KDTLS_FACT_ALPN;
	case DTLS_SERVER_NAME:
		return KDTLS_FACT_SERVER_NAME;
	case DTLS_PEER_SUBJECT:
		return KDTLS_FACT_SUBJECT;
	case DTLS_PEER_FINGERPRINT:
		return KDTLS_FACT_FINGERPRINT;
	case DTLS_PEER_CERTIFICATE:
		return KDTLS_FACT_CERTIFICATE;
	case DTLS_PEER_PSK_IDENTITY:
		return KDTLS_FACT_PSK_IDENTITY;
	default:
		return -ENOPROTOOPT;
	}
}

/* For the agent alone, so that whoever is passed the socket can believe them. */
int kdtls_facts_set(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	int fact = fact_of(name);
	struct kdtls_text *text;

	sock_owned_by_me(&dsk->inet.sk);

	if (fact < 0)
		return fact;
	text = text_new(value, len, MAX_FACT);
	if (IS_ERR(text))
		return PTR_ERR(text);
	kfree(dsk->request->facts[fact]);
	dsk->request->facts[fact] = text;
	return 0;
}

static const struct kdtls_text *find_text(struct kdtls_sock *dsk, int name,
					  const struct kdtls_settings *settings)
{
	int fact = fact_of(name);

	if (name == DTLS_PEER_NAME)
		return settings->peer_name;
	if (fact < 0)
		return ERR_PTR(fact);
	if (kdtls_is_established(dsk))
		return dsk->request ? dsk->request->facts[fact] : NULL;
	if (name == DTLS_ALPN)
		return settings->alpn;
	return name == DTLS_SERVER_NAME ? settings->server_names : ERR_PTR(-ENOTCONN);
}

/* *@len is the room at @value, and becomes the length of the answer, also with -ERANGE. */
int kdtls_settings_get(struct kdtls_sock *dsk, int name, sockptr_t value, int *len)
{
	static const struct kdtls_settings unset;
	const struct kdtls_settings *settings = dsk->request ? &dsk->request->settings : &unset;
	int ms = kdtls_settings_timeout_ms(settings), room = *len;
	const struct kdtls_text *text;

	sock_owned_by_me(&dsk->inet.sk);

	if (name == DTLS_HANDSHAKE_TIMEOUT_MS) {
		*len = min_t(int, room, sizeof(ms));
		return copy_to_sockptr(value, &ms, *len) ? -EFAULT : 0;
	}

	text = find_text(dsk, name, settings);
	if (IS_ERR_OR_NULL(text))
		return text ? PTR_ERR(text) : -ENODATA;
	*len = text->len;
	if (room < *len)
		return -ERANGE;
	return copy_to_sockptr(value, text->bytes, min(room, *len + 1)) ? -EFAULT : 0;
}

bool kdtls_settings_are_empty(const struct kdtls_settings *settings)
{
	return !settings->peer_name && !settings->alpn && !settings->server_names &&
	       !settings->key_count;
}

bool kdtls_settings_have_identity(const struct kdtls_settings *settings)
{
	return hweight32(settings->trust_keys) < settings->key_count;
}

unsigned int kdtls_settings_timeout_ms(const struct kdtls_settings *settings)
{
	return settings->timeout_ms ?: DEFAULT_TIMEOUT_MS;
}

/* Whether the socket would check less with only the @valid keys, which lack the one at @index. */
static bool kdtls_settings_need_key(const struct kdtls_settings *settings, bool listens,
				    unsigned int index, u32 valid)
{
	unsigned long contents = kdtls_keyring_contents(settings->keys[index]);
	bool checks_certificates = settings->trust_keys || (listens && settings->peer_name);
	unsigned int i;

	if (is_trust_key(settings, index))
		return !(valid & settings->trust_keys) || (contents & KDTLS_HOLDS_CRLS);
	if (checks_certificates || !(contents & KDTLS_HOLDS_PSKS))
		return !(valid & ~settings->trust_keys);

	/* Only pre-shared keys authenticate the peer, so a certificate cannot stand in. */
	for (i = 0; i < settings->key_count; i++) {
		if ((valid & BIT(i)) && (kdtls_keyring_contents(settings->keys[i]) & contents))
			return false;
	}
	return true;
}

/* Fails with the error of a key that is no longer valid, if the socket cannot do without it. */
int kdtls_settings_stamp(const struct kdtls_settings *settings, bool listens,
			 struct kdtls_key_stamp *stamp)
{
	int errors[DTLS_MAX_NAMED_KEYS];
	unsigned int i;

	*stamp = (struct kdtls_key_stamp){};
	for (i = 0; i < settings->key_count; i++) {
		errors[i] = kdtls_keyring_check(settings->keys[i]);
		if (!errors[i])
			stamp->valid |= BIT(i);
		stamp->versions += kdtls_keyring_version(settings->keys[i]);
	}
	for (i = 0; i < settings->key_count; i++) {
		if (errors[i] && kdtls_settings_need_key(settings, listens, i, stamp->valid))
			return errors[i];
	}
	return 0;
}

void kdtls_settings_free(struct kdtls_settings *settings)
{
	while (settings->key_count)
		key_put(settings->keys[--settings->key_count]);
	kfree(settings->keys);
	kfree(settings->peer_name);
	kfree(settings->alpn);
	kfree(settings->server_names);
}
