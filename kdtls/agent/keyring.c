// SPDX-License-Identifier: GPL-2.0-only
#include <keys/user-type.h>
#include <linux/cred.h>
#include <linux/kdtls.h>
#include <linux/key-type.h>
#include <linux/keyctl.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "keyring.h"

/* The words of a key's payload. The key's semaphore covers them; VERSION is also read without. */
enum {
	SECRET,
	VERSION,
};

/**
 * struct secret - what was added
 * @origin: the adder's user namespace. Anybody can be the agent in a namespace of
 *	their own, so the reader's privilege must reach this one
 * @len: of @bytes
 * @bytes: which only the agent interprets
 */
struct secret {
	struct user_namespace *origin;
	unsigned int len;
	u8 bytes[];
};

static atomic_long_t last_version;

static void free_secret(union key_payload *payload)
{
	struct secret *secret = payload->data[SECRET];

	if (secret)
		put_user_ns(secret->origin);
	kfree_sensitive(secret);
	payload->data[SECRET] = NULL;
}

static int preparse(struct key_preparsed_payload *prep)
{
	struct secret *secret;

	if (!prep->data || !prep->datalen || prep->datalen > DTLS_MAX_KEY_PAYLOAD)
		return -EINVAL;
	secret = kmalloc(struct_size(secret, bytes, prep->datalen), GFP_KERNEL_ACCOUNT);
	if (!secret)
		return -ENOMEM;
	secret->origin = get_user_ns(current_user_ns());
	secret->len = prep->datalen;
	memcpy(secret->bytes, prep->data, secret->len);

	prep->quotalen = secret->len;
	prep->payload.data[SECRET] = secret;
	prep->payload.data[VERSION] = (void *)atomic_long_inc_return(&last_version);
	return 0;
}

static void free_preparse(struct key_preparsed_payload *prep)
{
	free_secret(&prep->payload);
}

/* The old secret goes with @prep. */
static int update(struct key *key, struct key_preparsed_payload *prep)
{
	int err = key_payload_reserve(key, prep->quotalen);

	if (err)
		return err;
	swap(key->payload.data[SECRET], prep->payload.data[SECRET]);
	WRITE_ONCE(key->payload.data[VERSION], prep->payload.data[VERSION]);
	return 0;
}

static void destroy(struct key *key)
{
	free_secret(&key->payload);
}

static void revoke(struct key *key)
{
	key_payload_reserve(key, 0);
	destroy(key);
}

static struct key_type key_type = {
	.name = DTLS_KEY_TYPE,
	.preparse = preparse,
	.free_preparse = free_preparse,
	.instantiate = generic_key_instantiate,
	.update = update,
	.revoke = revoke,
	.destroy = destroy,
	.describe = user_describe,
};

/* A service's session keyring often has no link to its user's. */
static struct key *find_in_user_keyring(const char *name)
{
	key_ref_t keyring, found;

	keyring = lookup_user_key(KEY_SPEC_USER_KEYRING, 0, KEY_NEED_SEARCH);
	if (IS_ERR(keyring))
		return ERR_CAST(keyring);
	found = keyring_search(keyring, &key_type, name, true);
	key_ref_put(keyring);
	return IS_ERR(found) ? ERR_CAST(found) : key_ref_to_ptr(found);
}

/* Returns a reference to a key that the current task may use. */
struct key *kdtls_keyring_find(const char *name)
{
	struct key *key = request_key(&key_type, name, NULL), *users;

	if (!IS_ERR(key))
		return key;
	users = find_in_user_keyring(name);
	return IS_ERR(users) ? key : users;
}

/* Returns 0 if @key can be used now. */
int kdtls_keyring_check(struct key *key)
{
	if (key->type != &key_type)
		return -EINVAL;
	return key_validate(key) ?: key_is_positive(key) ? 0 : -ENOKEY;
}

/* It only ever grows. */
unsigned long kdtls_keyring_version(const struct key *key)
{
	return (unsigned long)READ_ONCE(key->payload.data[VERSION]);
}

/* Returns a copy for kfree_sensitive(), so that a stalled reader cannot hold up a revocation. */
void *kdtls_keyring_read(struct key *key, unsigned int *len)
{
	const struct secret *secret;
	void *copy;
	int err;

	down_read(&key->sem);
	secret = key->payload.data[SECRET];
	err = kdtls_keyring_check(key);
	if (!err && !ns_capable(secret->origin, CAP_NET_ADMIN))
		err = -EACCES;
	if (!err) {
		*len = secret->len;
		copy = kmemdup(secret->bytes, secret->len, GFP_KERNEL);
		err = copy ? 0 : -ENOMEM;
	}
	up_read(&key->sem);
	return err ? ERR_PTR(err) : copy;
}

int __init kdtls_keyring_register(void)
{
	return register_key_type(&key_type);
}

void kdtls_keyring_unregister(void)
{
	unregister_key_type(&key_type);
}
