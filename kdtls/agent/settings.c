// SPDX-License-Identifier: GPL-2.0-only
#include <linux/ctype.h>

#include "agent/keyring.h"
#include "agent/request.h"
#include "agent/settings.h"
#include "base/optval.h"
#include "conn/facts.h"
#include "core/timeouts.h"

#define DEFAULT_TIMEOUT_MS 30000

/* Returns NULL if @len is 0. */
static struct kdtls_agent_value *kdtls_agent_value_new(sockptr_t value, unsigned int len,
						       unsigned int max_len)
{
	struct kdtls_agent_value *text;

	if (!len)
		return NULL;
	if (len > max_len)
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

/* The same for a string, which may include its terminating NUL. */
static struct kdtls_agent_value *kdtls_agent_value_new_string(sockptr_t value, unsigned int len,
							      unsigned int max_len)
{
	struct kdtls_agent_value *text = kdtls_agent_value_new(value, len, max_len + 1);
	bool is_valid;

	if (IS_ERR_OR_NULL(text))
		return text;
	text->len = strlen(text->bytes);
	is_valid = text->len + 1 >= len && text->len <= max_len;
	if (is_valid && text->len)
		return text;
	kfree(text);
	return is_valid ? NULL : ERR_PTR(-EINVAL);
}

static bool kdtls_agent_settings_names_are_valid(const struct kdtls_agent_value *text, bool is_list)
{
	unsigned int name_len = 0;
	const char *pos;

	for (pos = text->bytes; *pos; pos++) {
		if (*pos == ',' && is_list && name_len)
			name_len = 0;
		else if (*pos == ',' || !isascii(*pos) || !isgraph(*pos) ||
			 ++name_len > KDTLS_MAX_NAME)
			return false;
	}
	return name_len;
}

static int kdtls_agent_settings_set_names(struct kdtls_agent_value **slot, sockptr_t value,
					  unsigned int len, bool is_list)
{
	struct kdtls_agent_value *text =
		kdtls_agent_value_new_string(value, len, is_list ? KDTLS_MAX_LIST : KDTLS_MAX_NAME);

	if (IS_ERR(text))
		return PTR_ERR(text);
	if (text && !kdtls_agent_settings_names_are_valid(text, is_list)) {
		kfree(text);
		return -EINVAL;
	}
	kfree(*slot);
	*slot = text;
	return 0;
}

static int kdtls_agent_settings_set_timeout(struct kdtls_agent_settings *settings, sockptr_t value,
					    unsigned int len)
{
	int ms, err = kdtls_optval_copy_int(&ms, value, len);

	if (err)
		return err;
	if (ms < 1 || ms > KDTLS_MAX_AGENT_TIMEOUT_MS)
		return -EINVAL;
	settings->timeout_ms = ms;
	return 0;
}

static bool kdtls_agent_settings_is_trust_key(const struct kdtls_agent_settings *settings,
					      unsigned int index)
{
	return settings->trust_keys & BIT(index);
}

static int kdtls_agent_settings_append_key(struct kdtls_sock *dsk, struct key *key, bool trust)
{
	struct kdtls_agent_settings *settings = &dsk->request->settings;
	unsigned int i, count = settings->key_count;
	int err = kdtls_keyring_check(key);
	struct key **keys;

	BUILD_BUG_ON(BITS_PER_TYPE(settings->trust_keys) < DTLS_MAX_NAMED_KEYS);
	if (err)
		return err;
	/* The reader will be the agent of the socket's network namespace. */
	if (!kdtls_keyring_belongs_to(key, sock_net(&dsk->inet.sk)))
		return -EXDEV;
	if (strlen(key->description) > KDTLS_MAX_NAME)
		return -EINVAL;
	for (i = 0; i < count; i++) {
		if (settings->keys[i] == key &&
		    kdtls_agent_settings_is_trust_key(settings, i) == trust)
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

static void kdtls_agent_settings_drop_keys(struct kdtls_agent_settings *settings, bool trust)
{
	unsigned int i, kept = 0;

	for (i = 0; i < settings->key_count; i++) {
		if (kdtls_agent_settings_is_trust_key(settings, i) == trust)
			key_put(settings->keys[i]);
		else
			settings->keys[kept++] = settings->keys[i];
	}
	settings->key_count = kept;
	settings->trust_keys = trust ? 0 : BIT_ULL(kept) - 1;
}

static int kdtls_agent_settings_add_key_by_name(struct kdtls_sock *dsk, sockptr_t value,
						unsigned int len, bool trust)
{
	struct kdtls_agent_value *name = kdtls_agent_value_new_string(value, len, KDTLS_MAX_NAME);
	struct key *key;
	int err;

	if (!name)
		kdtls_agent_settings_drop_keys(&dsk->request->settings, trust);
	if (IS_ERR_OR_NULL(name))
		return PTR_ERR_OR_ZERO(name);

	key = kdtls_keyring_find(name->bytes);
	kfree(name);
	if (IS_ERR(key))
		return PTR_ERR(key);
	err = kdtls_agent_settings_append_key(dsk, key, trust);
	key_put(key);
	return err;
}

static struct kdtls_agent_settings *kdtls_agent_settings_for_write(struct kdtls_sock *dsk)
{
	int err;

	sock_owned_by_me(&dsk->inet.sk);

	if (dsk->state != DTLS_STATE_UNCONNECTED)
		return ERR_PTR(-EISCONN);
	err = dsk->request ? 0 : kdtls_agent_request_create(dsk);
	return err ? ERR_PTR(err) : &dsk->request->settings;
}

/* @name is DTLS_IDENTITY or DTLS_TRUST. The caller has checked that the owner may use @key. */
int kdtls_agent_settings_add_key(struct kdtls_sock *dsk, int name, struct key *key)
{
	struct kdtls_agent_settings *settings = kdtls_agent_settings_for_write(dsk);

	return PTR_ERR_OR_ZERO(settings) ?:
		       kdtls_agent_settings_append_key(dsk, key, name == DTLS_TRUST);
}

int kdtls_agent_settings_set(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	struct kdtls_agent_settings *settings;

	settings = kdtls_agent_settings_for_write(dsk);
	if (IS_ERR(settings))
		return PTR_ERR(settings);

	switch (name) {
	case DTLS_PEER_NAME:
		return kdtls_agent_settings_set_names(&settings->peer_name, value, len, false);
	case DTLS_ALPN:
		return kdtls_agent_settings_set_names(&settings->alpn, value, len, true);
	case DTLS_SERVER_NAME:
		return kdtls_agent_settings_set_names(&settings->server_names, value, len, true);
	case DTLS_CLIENT_ADDRESSES:
		return kdtls_agent_settings_set_names(&settings->client_addresses, value, len,
						      true);
	case DTLS_HANDSHAKE_TIMEOUT_MS:
		return kdtls_agent_settings_set_timeout(settings, value, len);
	default:
		return kdtls_agent_settings_add_key_by_name(dsk, value, len, name == DTLS_TRUST);
	}
}

/* Once the socket is established, an option that is both a setting and a fact gives the fact. */
static const char *kdtls_agent_value_find(struct kdtls_sock *dsk, int name,
					  const struct kdtls_agent_settings *settings,
					  unsigned int *len)
{
	const struct kdtls_agent_value *text;

	if (name == DTLS_PEER_NAME)
		text = settings->peer_name;
	else if (name == DTLS_CLIENT_ADDRESSES)
		text = settings->client_addresses;
	else if (!kdtls_is_fact_option(name))
		return ERR_PTR(-ENOPROTOOPT);
	else if (kdtls_is_established(dsk))
		return kdtls_fact_find(dsk, name, len);
	else if (name == DTLS_ALPN)
		text = settings->alpn;
	else if (name == DTLS_SERVER_NAME)
		text = settings->server_names;
	else
		return ERR_PTR(-ENOTCONN);
	*len = text ? text->len : 0;
	return text ? text->bytes : NULL;
}

/* *@len is the buffer's size on entry, and the value's length on return, even with -ERANGE. */
int kdtls_agent_settings_get(struct kdtls_sock *dsk, int name, sockptr_t value, int *len)
{
	static const struct kdtls_agent_settings unset;
	const struct kdtls_agent_settings *settings = dsk->request ? &dsk->request->settings :
								     &unset;
	int ms = kdtls_agent_settings_timeout_ms(settings), size = *len;
	unsigned int text_len;
	const char *text;

	sock_owned_by_me(&dsk->inet.sk);

	if (name == DTLS_HANDSHAKE_TIMEOUT_MS) {
		*len = min_t(int, size, sizeof(ms));
		return copy_to_sockptr(value, &ms, *len) ? -EFAULT : 0;
	}

	text = kdtls_agent_value_find(dsk, name, settings, &text_len);
	if (IS_ERR_OR_NULL(text))
		return text ? PTR_ERR(text) : -ENODATA;
	*len = text_len;
	if (size < *len)
		return -ERANGE;
	if (copy_to_sockptr(value, text, text_len))
		return -EFAULT;
	return size > *len && copy_to_sockptr_offset(value, text_len, "", 1) ? -EFAULT : 0;
}

bool kdtls_agent_settings_are_empty(const struct kdtls_agent_settings *settings)
{
	return !settings->peer_name && !settings->alpn && !settings->server_names &&
	       !settings->client_addresses && !settings->key_count;
}

bool kdtls_agent_settings_have_identity(const struct kdtls_agent_settings *settings)
{
	return hweight32(settings->trust_keys) < settings->key_count;
}

unsigned int kdtls_agent_settings_timeout_ms(const struct kdtls_agent_settings *settings)
{
	return settings->timeout_ms ?: DEFAULT_TIMEOUT_MS;
}

/* Whether authentication would be weaker with only the @valid keys, which exclude key @index. */
static bool kdtls_agent_settings_need_key(const struct kdtls_agent_settings *settings,
					  bool is_listener, unsigned int index, u32 valid)
{
	unsigned long contents = kdtls_keyring_contents(settings->keys[index]);
	bool checks_certificates = settings->trust_keys || (is_listener && settings->peer_name);
	unsigned int i;

	if (kdtls_agent_settings_is_trust_key(settings, index))
		return !(valid & settings->trust_keys) || (contents & KDTLS_HOLDS_CRLS);
	if (checks_certificates || !(contents & KDTLS_HOLDS_PSKS))
		return !(valid & ~settings->trust_keys);

	/* Only PSKs authenticate the peer here, so another PSK key must still be valid. */
	for (i = 0; i < settings->key_count; i++) {
		if ((valid & BIT(i)) && (kdtls_keyring_contents(settings->keys[i]) & contents))
			return false;
	}
	return true;
}

/* Fills @snapshot. Returns the error of an invalid key if the socket cannot do without it. */
int kdtls_agent_settings_snapshot_keys(const struct kdtls_agent_settings *settings,
				       bool is_listener, struct kdtls_keyring_snapshot *snapshot)
{
	int errors[DTLS_MAX_NAMED_KEYS];
	unsigned int i;

	*snapshot = (struct kdtls_keyring_snapshot){};
	for (i = 0; i < settings->key_count; i++) {
		errors[i] = kdtls_keyring_check(settings->keys[i]);
		if (!errors[i])
			snapshot->valid |= BIT(i);
		snapshot->versions += kdtls_keyring_version(settings->keys[i]);
	}
	for (i = 0; i < settings->key_count; i++) {
		if (errors[i] &&
		    kdtls_agent_settings_need_key(settings, is_listener, i, snapshot->valid))
			return errors[i];
	}
	return 0;
}

void kdtls_agent_settings_free(struct kdtls_agent_settings *settings)
{
	while (settings->key_count)
		key_put(settings->keys[--settings->key_count]);
	kfree(settings->keys);
	kfree(settings->peer_name);
	kfree(settings->alpn);
	kfree(settings->server_names);
	kfree(settings->client_addresses);
}
