// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "recipe.h"

struct payload {
	socklen_t len;
	char bytes[DTLS_MAX_KEY_PAYLOAD];
};

struct payloads {
	unsigned int count;
	struct payload each[];
};

static int read_keys(struct payloads *payloads, const struct key_list *list, int fd,
		     struct kdtls_error *err)
{
	for (const struct named_key *key = list->keys; key < list->keys + list->count; key++) {
		struct payload *payload = &payloads->each[payloads->count];

		payload->len = sizeof(payload->bytes);
		memcpy(payload->bytes, &key->serial, sizeof(key->serial));
		if (getsockopt(fd, SOL_DTLS, DTLS_AGENT_KEY, payload->bytes, &payload->len))
			return request_error(err, errno, "cannot read the key %.200s: %m%s",
					     key->name,
					     errno == EACCES ?
						     "; add it in the agent's user namespace" :
						     "");
		payloads->count++;
	}
	return 0;
}

struct payloads *payloads_read(const struct request *request, int fd, struct kdtls_error *err)
{
	size_t count = request->identities.count + request->trust.count;
	struct payloads *payloads = malloc(sizeof(*payloads) + count * sizeof(struct payload));

	if (!payloads) {
		request_error(err, ENOMEM, "out of memory");
		return NULL;
	}
	payloads->count = 0;
	if (!read_keys(payloads, &request->identities, fd, err) &&
	    !read_keys(payloads, &request->trust, fd, err))
		return payloads;
	payloads_free(payloads);
	return NULL;
}

void payloads_free(struct payloads *payloads)
{
	for (unsigned int i = 0; payloads && i < payloads->count; i++)
		explicit_bzero(payloads->each[i].bytes, payloads->each[i].len);
	free(payloads);
}

bool recipe_needs_system_trust(const struct request *request)
{
	return !request->trust.count && request->peer_name;
}

/* A client's own deadline is the kernel's to keep, so that clients can share a configuration. */
static int timeout_of(const struct request *request, const struct policy *policy)
{
	int most = policy->settings.timeout_ms.value;

	return request->role == DTLS_ROLE_CLIENT ? most : MIN(request->timeout_ms, most);
}

static void describe_keys(FILE *text, const struct key_list *list)
{
	for (unsigned int i = 0; i < list->count; i++)
		fprintf(text, "%" PRIu64 ",", list->keys[i].version);
	fputc('\n', text);
}

/* A configuration holds the ticket keys and the sessions, so no two users ever share one. */
char *recipe_describe(const struct request *request, const struct policy *policy)
{
	char *description = NULL;
	size_t len;
	FILE *text = open_memstream(&description, &len);
	bool failed;

	if (!text)
		return NULL;
	fprintf(text, "%lu %u %d %d\n%s\n", policy->generation, request->uid, request->role,
		timeout_of(request, policy), request->alpn ?: "");
	describe_keys(text, &request->identities);
	describe_keys(text, &request->trust);
	if (request->role == DTLS_ROLE_SERVER)
		fprintf(text, "%s\n%s\n", request->peer_name ?: "", request->server_names ?: "");
	failed = ferror(text);
	if (!fclose(text) && !failed)
		return description;
	free(description);
	return NULL;
}

static bool is_pem(const struct payload *payload)
{
	return memmem(payload->bytes, payload->len, DTLS_KEY_PEM_MARK, strlen(DTLS_KEY_PEM_MARK));
}

static int add_keys(struct kdtls_config *config, const struct request *request,
		    const struct payload *payload, struct kdtls_error *err)
{
	for (unsigned int i = 0; i < request->identities.count; i++, payload++) {
		const char *name = request->identities.keys[i].name;

		if ((is_pem(payload) ? kdtls_config_add_certificate_data :
				       kdtls_config_add_psk_data)(config, name, payload->bytes,
								  payload->len, err))
			return -1;
	}
	for (unsigned int i = 0; i < request->trust.count; i++, payload++) {
		const char *name = request->trust.keys[i].name;

		/* Only in PEM can the kernel keep a renewal from dropping the CRLs. */
		if (!is_pem(payload))
			return request_error(err, ENOKEY, "the key %.200s holds no CAs in PEM; %s",
					     name, "add it with kdtls key add --ca");
		if (kdtls_config_add_ca_data(config, name, payload->bytes, payload->len, err))
			return -1;
	}
	return 0;
}

static unsigned int count_psks(const struct request *request, const struct payloads *payloads)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < request->identities.count; i++)
		count += !is_pem(&payloads->each[i]);
	return count;
}

/* Only the pre-shared keys would vouch for the peer, so revoking them would let others in. */
static int check_mixture(const struct request *request, const struct payloads *payloads,
			 struct kdtls_error *err)
{
	unsigned int psks = count_psks(request, payloads);

	if (!psks || psks == request->identities.count || request->trust.count ||
	    (request->role == DTLS_ROLE_SERVER && request->peer_name))
		return 0;
	return request_error(err, EINVAL, "%s; %s",
			     "a certificate is of no use beside pre-shared keys without DTLS_TRUST",
			     "set that, or name one kind of identity");
}

static int add_system_trust(struct kdtls_config *config, const struct request *request,
			    const struct policy *policy, const struct payloads *payloads,
			    struct kdtls_error *err)
{
	if (!recipe_needs_system_trust(request))
		return 0;
	/* No certificate stands in for a client's pre-shared key, unless it names a CA itself. */
	if (request->role == DTLS_ROLE_CLIENT && count_psks(request, payloads))
		return 0;
	if (request->role == DTLS_ROLE_SERVER && !policy->has_cas)
		return request_error(err, EINVAL, "%s; %s",
				     "a client's name is never checked against the system's roots",
				     "set DTLS_TRUST, or give kdtlsd a CA");
	return kdtls_config_share_ca(config, policy->trust, err);
}

static int add_names(struct kdtls_config *config, const struct request *request,
		     struct kdtls_error *err)
{
	/* The library would take it for a separator. */
	if (request->alpn && strchr(request->alpn, ':'))
		return request_error(err, EINVAL, "DTLS_ALPN has a colon; separate with commas");
	if (request->alpn && kdtls_config_set_text(config, KDTLS_ALPN, request->alpn, err))
		return -1;
	if (request->role == DTLS_ROLE_CLIENT || !request->peer_name)
		return 0;
	return kdtls_config_set_text(config, KDTLS_PEER_NAME, request->peer_name, err);
}

struct kdtls_config *recipe_make(const struct request *request, const struct policy *policy,
				 const struct payloads *payloads, struct kdtls_error *err)
{
	struct kdtls_config *config = policy_new_config(policy, err);

	/* Any user can fill a session cache, and the agent would pay for it. */
	if (config && !kdtls_config_set_number(config, KDTLS_CACHED_SESSIONS, 0, err) &&
	    !check_mixture(request, payloads, err) &&
	    !kdtls_config_set_number(config, KDTLS_TIMEOUT_MS, timeout_of(request, policy), err) &&
	    !add_names(config, request, err) && !add_keys(config, request, payloads->each, err) &&
	    !add_system_trust(config, request, policy, payloads, err))
		return config;
	kdtls_config_free(config);
	return NULL;
}
