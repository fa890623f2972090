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
 * struct origin - names a user namespace without keeping it, since its keyrings keep the key
 * @address: never followed. Another namespace may get it, but counts only with the same
 * @owner: who had every capability in the first
 */
struct origin {
	const void *address;
	kuid_t owner;
};

/**
 * struct secret - what was added
 * @bytes: which only the agent interprets; behind @origins
 * @len: of @bytes
 * @levels: how many @origins there are
 * @origins: the adder's user namespace and its ancestors, by level. Anybody can be the
 *	agent in a namespace of their own, so the reader must have privilege in one of these
 */
struct secret {
	u8 *bytes;
	unsigned int len;
	unsigned int levels;
	struct origin origins[];
};

static atomic_long_t last_version;

static void free_secret(union key_payload *payload)
{
	kfree_sensitive(payload->data[SECRET]);
	payload->data[SECRET] = NULL;
}

static int preparse(struct key_preparsed_payload *prep)
{
	const struct user_namespace *ns = current_user_ns();
	struct secret *secret;

	if (!prep->data || !prep->datalen || prep->datalen > DTLS_MAX_KEY_PAYLOAD)
		return -EINVAL;
	secret = kmalloc(struct_size(secret, origins, ns->level + 1) + prep->datalen,
			 GFP_KERNEL_ACCOUNT);
	if (!secret)
		return -ENOMEM;
	secret->levels = ns->level + 1;
	for (; ns; ns = ns->parent)
		secret->origins[ns->level] = (struct origin){ ns, ns->owner };
	secret->bytes = (u8 *)&secret->origins[secret->levels];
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

static bool may_read(const struct secret *secret)
{
	struct user_namespace *ns = current_user_ns();

	return ns->level < secret->levels && secret->origins[ns->level].address == ns &&
	       uid_eq(secret->origins[ns->level].owner, ns->owner) && ns_capable(ns, CAP_NET_ADMIN);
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
	if (!err && !may_read(secret))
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
