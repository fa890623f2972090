// SPDX-License-Identifier: GPL-2.0-only
#include <keys/user-type.h>
#include <linux/cred.h>
#include <linux/kdtls.h>
#include <linux/key-type.h>
#include <linux/keyctl.h>
#include <linux/nsproxy.h>
#include <linux/seccomp.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <net/net_namespace.h>

#include "keyring.h"

/*
 * The words of a key's payload. The key's semaphore covers them. VERSION and CONTENTS are also
 * read without it, and outlast a revocation.
 */
enum {
	SECRET,
	VERSION,
	CONTENTS,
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
 * @bytes: which only the agent parses; behind @origins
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

static unsigned long kdtls_keyring_classify(const char *payload, size_t len)
{
	unsigned long contents;

	if (!strnstr(payload, DTLS_KEY_PEM_MARK, len))
		return KDTLS_HOLDS_PSKS;
	contents = strnstr(payload, "PRIVATE KEY-----", len) ? KDTLS_HOLDS_PRIVATE_KEY :
							       KDTLS_HOLDS_CAS;
	if (strnstr(payload, DTLS_KEY_PEM_MARK "X509 CRL-----", len))
		contents |= KDTLS_HOLDS_CRLS;
	return contents;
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
	prep->payload.data[CONTENTS] = (void *)kdtls_keyring_classify(secret->bytes, secret->len);
	return 0;
}

static void free_preparse(struct key_preparsed_payload *prep)
{
	free_secret(&prep->payload);
}

/* The key holds a reference to its tag, so no later namespace can have the same. */
bool kdtls_keyring_belongs_to(const struct key *key, const struct net *net)
{
	return key->domain_tag == net->key_domain;
}

static bool kdtls_keyring_is_local(const struct key *key)
{
	return kdtls_keyring_belongs_to(key, current->nsproxy->net_ns);
}

/* The helper of request_key(2) would fill a key for a requester in any namespace. */
static int kdtls_keyring_instantiate(struct key *key, struct key_preparsed_payload *prep)
{
	return kdtls_keyring_is_local(key) ? generic_key_instantiate(key, prep) : -EXDEV;
}

/*
 * The contents decide what an open socket demands of its peers. A listener whose pre-shared
 * keys became a certificate would admit everybody.
 */
static int kdtls_keyring_check_renewal(const struct key *key, unsigned long contents)
{
	unsigned long lost = kdtls_keyring_contents(key) & ~contents;

	if (!kdtls_keyring_is_local(key))
		return -EXDEV;
	if (lost & ~KDTLS_HOLDS_CRLS)
		return -EKEYREJECTED;
	return lost ? -ENODATA : 0;
}

/* The old secret goes with @prep. */
static int update(struct key *key, struct key_preparsed_payload *prep)
{
	int err = kdtls_keyring_check_renewal(key, (unsigned long)prep->payload.data[CONTENTS]) ?:
			  key_payload_reserve(key, prep->quotalen);

	if (err)
		return err;
	WRITE_ONCE(key->payload.data[CONTENTS], prep->payload.data[CONTENTS]);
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
	.flags = KEY_TYPE_NET_DOMAIN,
	.preparse = preparse,
	.free_preparse = free_preparse,
	.instantiate = kdtls_keyring_instantiate,
	.update = update,
	.revoke = revoke,
	.destroy = destroy,
	.describe = user_describe,
};

static struct key *kdtls_keyring_search(key_ref_t keyring, const char *name)
{
	key_ref_t found = keyring_search(keyring, &key_type, name, true);

	return IS_ERR(found) ? ERR_CAST(found) : key_ref_to_ptr(found);
}

/* A service's session keyring often has no link to its user's. */
static struct key *kdtls_keyring_find_in_any(const char *name)
{
	struct key *key = request_key(&key_type, name, NULL), *users;
	key_ref_t keyring;

	if (!IS_ERR(key))
		return key;
	keyring = lookup_user_key(KEY_SPEC_USER_KEYRING, 0, KEY_NEED_SEARCH);
	if (IS_ERR(keyring))
		return key;
	users = kdtls_keyring_search(keyring, name);
	key_ref_put(keyring);
	return IS_ERR(users) ? key : users;
}

/* Leaves out the keyrings that come with a user ID, unless one of the others links them. */
static struct key *kdtls_keyring_find_in_own(const char *name)
{
	const struct cred *cred = current_cred();
	struct key *keyrings[] = { cred->thread_keyring, cred->process_keyring,
				   cred->session_keyring };
	struct key *key;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(keyrings); i++) {
		if (!keyrings[i] || test_bit(KEY_FLAG_UID_KEYRING, &keyrings[i]->flags))
			continue;
		key = kdtls_keyring_search(make_key_ref(keyrings[i], true), name);
		if (!IS_ERR(key))
			return key;
	}
	return ERR_PTR(-EACCES);
}

/*
 * Returns a reference to a key of the current network namespace that the current task may use.
 *
 * Container runtimes keep a container from its user's keys with a new session keyring and a
 * seccomp filter against the keyring's calls. A module cannot ask a filter what it allows, so
 * a filtered task gets only what it has been given, or has linked by such a call.
 */
struct key *kdtls_keyring_find(const char *name)
{
	struct key *key = kdtls_keyring_find_in_any(name);

	if (IS_ERR(key) || seccomp_mode(&current->seccomp) == SECCOMP_MODE_DISABLED)
		return key;
	key_put(key);
	return kdtls_keyring_find_in_own(name);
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

/* Returns KDTLS_HOLDS_* bits. A key never loses one. */
unsigned long kdtls_keyring_contents(const struct key *key)
{
	return (unsigned long)READ_ONCE(key->payload.data[CONTENTS]);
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
	if (!err && !(kdtls_keyring_is_local(key) && may_read(secret)))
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
