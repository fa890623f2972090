// SPDX-License-Identifier: GPL-2.0-only
#include <keys/user-type.h>
#include <linux/cred.h>
#include <linux/kdtls.h>
#include <linux/key-type.h>
#include <linux/keyctl.h>
#include <linux/net.h>
#include <linux/nsproxy.h>
#include <linux/seccomp.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <net/net_namespace.h>

#include "agent/keyring.h"

/*
 * Indexes into key->payload.data[], which the key's semaphore protects. VERSION and CONTENTS are
 * also read without it, and stay valid after revocation.
 */
enum {
	SECRET,
	VERSION,
	CONTENTS,
};

/**
 * struct kdtls_keyring_userns - identifies a user namespace without holding a reference
 * @address: only compared, never dereferenced; a later namespace may reuse it
 * @owner: must match too. That user had every capability in the original namespace, so a reused
 *     address gives nothing away
 *
 * A reference would form a cycle, since the namespace's keyrings hold the key.
 */
struct kdtls_keyring_userns {
	const void *address;
	kuid_t owner;
};

/**
 * struct kdtls_keyring_secret - a key's payload, and who may read it
 * @bytes: the payload, which only the agent parses; stored after @namespaces
 * @len: of @bytes
 * @levels: the number of @namespaces
 * @namespaces: the user namespace of the task that added it, and its ancestors, by level. Anyone
 *     can be the agent in a namespace of their own, so the reader must be privileged in one of
 *     these
 */
struct kdtls_keyring_secret {
	u8 *bytes;
	unsigned int len;
	unsigned int levels;
	struct kdtls_keyring_userns namespaces[];
};

static atomic_long_t kdtls_keyring_last_version;

static void kdtls_keyring_free_secret(union key_payload *payload)
{
	kfree_sensitive(payload->data[SECRET]);
	payload->data[SECRET] = NULL;
}

static unsigned long kdtls_keyring_classify(const char *payload, size_t len)
{
	unsigned long contents;

	if (!strnstr(payload, DTLS_KEY_PEM_MARK, len))
		return KDTLS_HOLDS_PSKS;
	if (strnstr(payload, "PRIVATE KEY-----", len))
		contents = KDTLS_HOLDS_PRIVATE_KEY;
	else if (strnstr(payload, DTLS_KEY_PINS_MARK, len))
		contents = KDTLS_HOLDS_PINS;
	else
		contents = KDTLS_HOLDS_CAS;
	if (strnstr(payload, DTLS_KEY_PEM_MARK "X509 CRL-----", len))
		contents |= KDTLS_HOLDS_CRLS;
	return contents;
}

static int kdtls_keyring_preparse(struct key_preparsed_payload *prep)
{
	const struct user_namespace *ns = current_user_ns();
	struct kdtls_keyring_secret *secret;

	if (!prep->data || !prep->datalen || prep->datalen > DTLS_MAX_KEY_PAYLOAD)
		return -EINVAL;
	secret = kmalloc(struct_size(secret, namespaces, ns->level + 1) + prep->datalen,
			 GFP_KERNEL_ACCOUNT);
	if (!secret)
		return -ENOMEM;
	secret->levels = ns->level + 1;
	for (; ns; ns = ns->parent)
		secret->namespaces[ns->level] = (struct kdtls_keyring_userns){ ns, ns->owner };
	secret->bytes = (u8 *)&secret->namespaces[secret->levels];
	secret->len = prep->datalen;
	memcpy(secret->bytes, prep->data, secret->len);

	prep->quotalen = secret->len;
	prep->payload.data[SECRET] = secret;
	prep->payload.data[VERSION] = (void *)atomic_long_inc_return(&kdtls_keyring_last_version);
	prep->payload.data[CONTENTS] = (void *)kdtls_keyring_classify(secret->bytes, secret->len);
	return 0;
}

static void kdtls_keyring_free_preparse(struct key_preparsed_payload *prep)
{
	kdtls_keyring_free_secret(&prep->payload);
}

/* The key holds a reference to its domain tag, so no later namespace can reuse the tag. */
bool kdtls_keyring_belongs_to(const struct key *key, const struct net *net)
{
	return key->domain_tag == net->key_domain;
}

static bool kdtls_keyring_is_local(const struct key *key)
{
	return kdtls_keyring_belongs_to(key, current->nsproxy->net_ns);
}

/* Without this check, the request_key(2) helper could instantiate a key for any namespace. */
static int kdtls_keyring_instantiate(struct key *key, struct key_preparsed_payload *prep)
{
	return kdtls_keyring_is_local(key) ? generic_key_instantiate(key, prep) : -EXDEV;
}

/*
 * An update must keep the kind of contents, and any CRLs, since they decide how open sockets
 * authenticate peers. A listener whose PSKs became a certificate would admit everybody.
 */
static int kdtls_keyring_check_update(const struct key *key, unsigned long contents)
{
	unsigned long lost = kdtls_keyring_contents(key) & ~contents;

	if (!kdtls_keyring_is_local(key))
		return -EXDEV;
	if (lost & ~KDTLS_HOLDS_CRLS)
		return -EKEYREJECTED;
	return lost ? -ENODATA : 0;
}

/* The old secret is swapped into @prep, and freed with it. */
static int kdtls_keyring_update(struct key *key, struct key_preparsed_payload *prep)
{
	int err = kdtls_keyring_check_update(key, (unsigned long)prep->payload.data[CONTENTS]) ?:
			  key_payload_reserve(key, prep->quotalen);

	if (err) {
		net_dbg_ratelimited("key %d: update refused (%pe)\n", key_serial(key),
				    ERR_PTR(err));
		return err;
	}
	WRITE_ONCE(key->payload.data[CONTENTS], prep->payload.data[CONTENTS]);
	swap(key->payload.data[SECRET], prep->payload.data[SECRET]);
	WRITE_ONCE(key->payload.data[VERSION], prep->payload.data[VERSION]);
	return 0;
}

static void kdtls_keyring_destroy(struct key *key)
{
	kdtls_keyring_free_secret(&key->payload);
}

static void kdtls_keyring_revoke(struct key *key)
{
	key_payload_reserve(key, 0);
	kdtls_keyring_destroy(key);
}

static struct key_type kdtls_keyring_type = {
	.name = DTLS_KEY_TYPE,
	.flags = KEY_TYPE_NET_DOMAIN,
	.preparse = kdtls_keyring_preparse,
	.free_preparse = kdtls_keyring_free_preparse,
	.instantiate = kdtls_keyring_instantiate,
	.update = kdtls_keyring_update,
	.revoke = kdtls_keyring_revoke,
	.destroy = kdtls_keyring_destroy,
	.describe = user_describe,
};

static struct key *kdtls_keyring_search(key_ref_t keyring, const char *name)
{
	key_ref_t found = keyring_search(keyring, &kdtls_keyring_type, name, true);

	return IS_ERR(found) ? ERR_CAST(found) : key_ref_to_ptr(found);
}

/* Also searches the user keyring, which a service's session keyring often does not link. */
static struct key *kdtls_keyring_find_in_any(const char *name)
{
	struct key *key = request_key(&kdtls_keyring_type, name, NULL), *user_key;
	key_ref_t keyring;

	if (!IS_ERR(key))
		return key;
	keyring = lookup_user_key(KEY_SPEC_USER_KEYRING, 0, KEY_NEED_SEARCH);
	if (IS_ERR(keyring))
		return key;
	user_key = kdtls_keyring_search(keyring, name);
	key_ref_put(keyring);
	return IS_ERR(user_key) ? key : user_key;
}

/* Searches only the task's own keyrings. A per-uid keyring counts only if one of them links it. */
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
 * Container runtimes hide the user's keys from a container with a new session keyring and a seccomp
 * filter that blocks the keyring system calls. A module cannot ask what a filter allows, so a task
 * with any filter gets only keys that it was given, or has linked by such a call.
 */
struct key *kdtls_keyring_find(const char *name)
{
	struct key *key = kdtls_keyring_find_in_any(name);

	if (IS_ERR(key) || seccomp_mode(&current->seccomp) == SECCOMP_MODE_DISABLED)
		return key;
	key_put(key);
	key = kdtls_keyring_find_in_own(name);
	if (IS_ERR(key))
		net_dbg_ratelimited(
			"key refused: pid %d has a seccomp filter, and the key is not in its own keyrings\n",
			task_pid_nr(current));
	return key;
}

/* Returns 0 if @key can be used now. */
int kdtls_keyring_check(struct key *key)
{
	if (key->type != &kdtls_keyring_type)
		return -EINVAL;
	return key_validate(key) ?: key_is_positive(key) ? 0 : -ENOKEY;
}

/* Increases with each update of the key. */
unsigned long kdtls_keyring_version(const struct key *key)
{
	return (unsigned long)READ_ONCE(key->payload.data[VERSION]);
}

/* Returns KDTLS_HOLDS_* bits. No update clears one. */
unsigned long kdtls_keyring_contents(const struct key *key)
{
	return (unsigned long)READ_ONCE(key->payload.data[CONTENTS]);
}

static bool kdtls_keyring_may_read(const struct kdtls_keyring_secret *secret)
{
	struct user_namespace *ns = current_user_ns();

	return ns->level < secret->levels && secret->namespaces[ns->level].address == ns &&
	       uid_eq(secret->namespaces[ns->level].owner, ns->owner) &&
	       ns_capable(ns, CAP_NET_ADMIN);
}

/* Returns a copy, so that a blocked reader cannot delay revocation. Free with kfree_sensitive(). */
void *kdtls_keyring_read(struct key *key, unsigned int *len)
{
	const struct kdtls_keyring_secret *secret;
	void *copy;
	int err;

	down_read(&key->sem);
	secret = key->payload.data[SECRET];
	err = kdtls_keyring_check(key);
	if (!err && !(kdtls_keyring_is_local(key) && kdtls_keyring_may_read(secret))) {
		net_dbg_ratelimited(
			"key %d: read refused: the agent has no privilege in the namespace where it was added\n",
			key_serial(key));
		err = -EACCES;
	}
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
	return register_key_type(&kdtls_keyring_type);
}

void kdtls_keyring_unregister(void)
{
	unregister_key_type(&kdtls_keyring_type);
}
