// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "config_builder.h"
#include "pins.h"
#include "util/signer_payload.h"

struct key_payload {
	socklen_t len;
	char bytes[DTLS_MAX_KEY_PAYLOAD];
};

struct key_payloads {
	unsigned int count;
	struct key_payload keys[];
};

static int key_read_error(const char *name, struct kdtls_error *err)
{
	if (errno == EACCES)
		return request_set_error(
			err, errno,
			"cannot read the key %.200s: %m; add it in the agent's user namespace",
			name);
	return request_set_error(err, errno, "cannot read the key %.200s: %m", name);
}

static int read_keys(struct key_payloads *payloads, const struct key_list *list, int fd,
		     struct kdtls_error *err)
{
	for (const struct named_key *key = list->keys; key < list->keys + list->count; key++) {
		struct key_payload *payload = &payloads->keys[payloads->count];

		payload->len = sizeof(payload->bytes);
		memcpy(payload->bytes, &key->serial, sizeof(key->serial));
		if (getsockopt(fd, SOL_DTLS, DTLS_AGENT_KEY, payload->bytes, &payload->len))
			return key_read_error(key->name, err);
		payloads->count++;
	}
	return 0;
}

struct key_payloads *key_payloads_read(const struct request *request, int fd,
				       struct kdtls_error *err)
{
	size_t count = request->identities.count + request->trust.count;
	struct key_payloads *payloads =
		malloc(sizeof(*payloads) + count * sizeof(struct key_payload));

	if (!payloads) {
		request_set_error(err, ENOMEM, "out of memory");
		return NULL;
	}
	payloads->count = 0;
	if (!read_keys(payloads, &request->identities, fd, err) &&
	    !read_keys(payloads, &request->trust, fd, err))
		return payloads;
	key_payloads_free(payloads);
	return NULL;
}

void key_payloads_free(struct key_payloads *payloads)
{
	for (unsigned int i = 0; payloads && i < payloads->count; i++)
		explicit_bzero(payloads->keys[i].bytes, payloads->keys[i].len);
	free(payloads);
}

bool config_builder_needs_policy_ca(const struct request *request)
{
	return !request->trust.count && request->peer_name;
}

/* The kernel enforces each client's own timeout, so clients can share a configuration. */
static int handshake_timeout_ms(const struct request *request, const struct policy *policy)
{
	int limit = policy->settings.timeout_ms.value;

	return request->role == DTLS_ROLE_CLIENT ? limit : MIN(request->timeout_ms, limit);
}

static void print_key_versions(FILE *text, const struct key_list *list)
{
	for (unsigned int i = 0; i < list->count; i++)
		fprintf(text, "%" PRIu64 ",", list->keys[i].version);
	fputc('\n', text);
}

/* Includes the uid: a configuration holds ticket keys and sessions, which users must not share. */
char *config_builder_cache_key(const struct request *request, const struct policy *policy)
{
	char *key = NULL;
	size_t len;
	FILE *text = open_memstream(&key, &len);
	bool failed;

	if (!text)
		return NULL;
	fprintf(text, "%lu %u %d %d\n%s\n", policy->generation, request->uid, request->role,
		handshake_timeout_ms(request, policy), request->alpn ?: "");
	print_key_versions(text, &request->identities);
	print_key_versions(text, &request->trust);
	if (request->role == DTLS_ROLE_SERVER)
		fprintf(text, "%s\n%s\n", request->peer_name ?: "", request->server_names ?: "");
	failed = ferror(text);
	if (!fclose(text) && !failed)
		return key;
	free(key);
	return NULL;
}

static bool contains(const struct key_payload *payload, const char *text)
{
	return memmem(payload->bytes, payload->len, text, strlen(text));
}

static bool is_pem(const struct key_payload *payload)
{
	return contains(payload, DTLS_KEY_PEM_MARK);
}

/*
 * Anyone can get a certificate, so only the operator's settings give access to its private key.
 * The socket's owner is not proof enough, since a socket may have been passed to another user.
 */
static struct pki_command *find_signer(const struct request *request, const struct policy *policy,
				       const struct named_key *key)
{
	if (key->owner && key->owner != request->uid)
		return NULL;
	return policy_find_signer(policy, request->uid, key->name);
}

static int add_signer(struct kdtls_config *config, const char *name,
		      const struct key_payload *payload, struct pki_command *signer,
		      struct kdtls_error *err)
{
	size_t skip = strlen(KDTLS_SIGNER_HEADER);

	if (!signer)
		return request_set_error(
			err, ENOKEY,
			"the key %.200s has no private key, and kdtlsd.conf has no sign-command for it and this user",
			name);
	return kdtls_config_add_signer_data(config, name, payload->bytes + skip,
					    payload->len - skip, pki_command_sign, signer, err);
}

static bool has_external_key(const struct key_payload *payload)
{
	return payload->len >= strlen(KDTLS_SIGNER_HEADER) &&
	       !memcmp(payload->bytes, KDTLS_SIGNER_HEADER, strlen(KDTLS_SIGNER_HEADER));
}

/* No password is ever set, so the library runs no key derivation that a user has chosen. */
static int add_identity(struct kdtls_config *config, const char *name,
			const struct key_payload *payload, struct kdtls_error *err)
{
	if (!is_pem(payload))
		return kdtls_config_add_psk_data(config, name, payload->bytes, payload->len, err);
	if (!contains(payload, "CERTIFICATE-----"))
		return kdtls_config_add_raw_key_data(config, name, payload->bytes, payload->len,
						     err);
	return kdtls_config_add_certificate_data(config, name, payload->bytes, payload->len, err);
}

static int add_trust(struct kdtls_config *config, const char *name,
		     const struct key_payload *payload, struct kdtls_error *err)
{
	/* The kernel stops a key update from dropping the CRLs, but can see them only in PEM. */
	if (!is_pem(payload))
		return request_set_error(
			err, ENOKEY,
			"the key %.200s holds no CAs in PEM; add it with kdtls key add --ca", name);
	if (!pins_are_in(payload->bytes, payload->len))
		return kdtls_config_add_ca_data(config, name, payload->bytes, payload->len, err);
	if (pins_add(config, payload->bytes, payload->len))
		return 0;
	return request_set_error(
		err, ENOKEY,
		"the key %.200s has a damaged list of fingerprints; add it with kdtls key add --fingerprint",
		name);
}

static int add_keys(struct kdtls_config *config, const struct request *request,
		    const struct policy *policy, const struct key_payload *payload,
		    struct kdtls_error *err)
{
	unsigned int pin_keys = 0;

	for (unsigned int i = 0; i < request->identities.count; i++, payload++) {
		const struct named_key *key = &request->identities.keys[i];
		int failed;

		if (has_external_key(payload))
			failed = add_signer(config, key->name, payload,
					    find_signer(request, policy, key), err);
		else
			failed = add_identity(config, key->name, payload, err);
		if (failed)
			return -1;
	}
	for (unsigned int i = 0; i < request->trust.count; i++, payload++) {
		pin_keys += pins_are_in(payload->bytes, payload->len);
		if (add_trust(config, request->trust.keys[i].name, payload, err))
			return -1;
	}
	/* A peer would have to pass both checks, so revoking either key would let others in. */
	if (pin_keys && pin_keys < request->trust.count)
		return request_set_error(
			err, EINVAL, "DTLS_TRUST names both CAs and fingerprints; name one kind");
	return 0;
}

static unsigned int count_psks(const struct request *request, const struct key_payloads *payloads)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < request->identities.count; i++)
		count += !is_pem(&payloads->keys[i]);
	return count;
}

/*
 * Refuses a certificate together with PSKs when no CA verifies the peer. Only the PSKs would
 * authenticate it, so revoking them would let other peers in.
 */
static int check_mixed_identities(const struct request *request,
				  const struct key_payloads *payloads, struct kdtls_error *err)
{
	unsigned int psks = count_psks(request, payloads);

	if (!psks || psks == request->identities.count || request->trust.count ||
	    (request->role == DTLS_ROLE_SERVER && request->peer_name))
		return 0;
	return request_set_error(
		err, EINVAL,
		"a certificate is of no use beside pre-shared keys without DTLS_TRUST; set that, or name one kind of identity");
}

static int add_policy_ca(struct kdtls_config *config, const struct request *request,
			 const struct policy *policy, const struct key_payloads *payloads,
			 struct kdtls_error *err)
{
	if (!config_builder_needs_policy_ca(request))
		return 0;
	/* A client with a PSK accepts a certificate instead only if it sets DTLS_TRUST. */
	if (request->role == DTLS_ROLE_CLIENT && count_psks(request, payloads))
		return 0;
	if (request->role == DTLS_ROLE_SERVER && !policy->has_cas)
		return request_set_error(
			err, EINVAL,
			"a client's name is never checked against the system's roots; set DTLS_TRUST, or give kdtlsd a CA");
	return kdtls_config_share_ca(config, policy->ca_store, err);
}

/* A ticket would let a peer skip the verify-command, so a configuration gets only one of them. */
static int add_verifier_or_tickets(struct kdtls_config *config, const struct request *request,
				   const struct policy *policy, struct kdtls_error *err)
{
	const struct text_setting *setting = &policy->settings.verify_command;
	struct pki_command *command;

	/* The hook would make a listener that checks no certificates demand one. */
	if (!setting->line || (!request->trust.count && !request->peer_name))
		return policy_give_ticket_keys(policy, config, request->uid, err);
	command = pki_command_get(setting->value, request->uid);
	if (!command)
		return request_set_error(err, ENOMEM, "out of memory");
	return kdtls_config_set_number(config, KDTLS_TICKETS, 0, err) ?:
		       kdtls_config_set_verify_hook(config, pki_command_verify, command, err);
}

static int add_names(struct kdtls_config *config, const struct request *request,
		     struct kdtls_error *err)
{
	/* libkdtls would treat a colon as a separator. */
	if (request->alpn && strchr(request->alpn, ':'))
		return request_set_error(err, EINVAL,
					 "DTLS_ALPN has a colon; separate with commas");
	if (request->alpn && kdtls_config_set_text(config, KDTLS_ALPN, request->alpn, err))
		return -1;
	if (request->role == DTLS_ROLE_CLIENT || !request->peer_name)
		return 0;
	return kdtls_config_set_text(config, KDTLS_PEER_NAME, request->peer_name, err);
}

struct kdtls_config *config_builder_build(const struct request *request,
					  const struct policy *policy,
					  const struct key_payloads *payloads,
					  struct kdtls_error *err)
{
	struct kdtls_config *config = policy_new_config(policy, err);

	/* No session cache: any user could fill it, at the cost of the agent's memory. */
	if (config && !kdtls_config_set_number(config, KDTLS_CACHED_SESSIONS, 0, err) &&
	    !check_mixed_identities(request, payloads, err) &&
	    !kdtls_config_set_number(config, KDTLS_TIMEOUT_MS,
				     handshake_timeout_ms(request, policy), err) &&
	    !add_names(config, request, err) &&
	    !add_keys(config, request, policy, payloads->keys, err) &&
	    !add_verifier_or_tickets(config, request, policy, err) &&
	    !add_policy_ca(config, request, policy, payloads, err))
		return config;
	kdtls_config_free(config);
	return NULL;
}
