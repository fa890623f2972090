// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "common/config.h"
#include "common/fail.h"
#include "connect/groups.h"
#include "net/prefix.h"

/* The last of a list stands for the options before any --for, and has no @prefix. */
struct client_group {
	struct kdtls_prefix prefix;
	struct kdtls_config *config;
};

static bool ends_group(const struct argument *option)
{
	return option->id == OPT_FOR || option->id == OPT_COUNT;
}

static bool concerns_whole_server(enum option_id id)
{
	return id == OPT_CID || id == OPT_ECHO || id == OPT_REUSE_PORT || id == OPT_IDLE ||
	       id == OPT_PACK;
}

/* A group replaces all options of a kind, or else its own CA would only add to the others. */
static enum option_id kind_of(enum option_id id)
{
	if (id == OPT_KEY || id == OPT_SIGN_COMMAND)
		return OPT_CERT;
	if (id == OPT_CRL || id == OPT_FINGERPRINT || id == OPT_PSK || id == OPT_PSK_FILE ||
	    id == OPT_INSECURE)
		return OPT_CA;
	return id;
}

static bool gives_kind(const struct argument *group, enum option_id id)
{
	while (!ends_group(group) && kind_of(group->id) != kind_of(id))
		group++;
	return !ends_group(group);
}

/* Combines the options from @own on with those that they inherit. */
static struct kdtls_config *make_group_config(const struct arguments *args,
					      const struct argument *own, size_t most)
{
	struct argument *options = check_alloc(calloc(most + 1, sizeof(*options))), *next = options;
	struct arguments combined = *args;
	struct kdtls_config *config;
	size_t inherited;

	for (const struct argument *option = args->options; !ends_group(option); option++) {
		if (gives_kind(own, option->id))
			continue;
		*next = *option;
		/* make_config() overwrites the key of a --psk, which later groups still need. */
		next++->value = option->value ? check_alloc(strdup(option->value)) : NULL;
	}
	inherited = next - options;
	for (; !ends_group(own); own++)
		*next++ = *own;
	next->id = OPT_COUNT;
	combined.options = options;
	config = make_config(true, &combined);
	while (inherited--)
		free(options[inherited].value);
	free(options);
	return config;
}

static void add_group(struct client_group *groups, const struct arguments *args,
		      const struct argument *start, size_t most)
{
	struct kdtls_prefix prefix;
	struct kdtls_error error;
	const char *problem = prefix_parse_network(&prefix, start->value);

	if (problem)
		usage_error("--for %s: %s", start->value, problem);
	if (ends_group(start + 1))
		usage_error("--for %s has no options after it", start->value);
	for (const struct argument *option = start + 1; !ends_group(option); option++) {
		if (concerns_whole_server(option->id))
			usage_error("%s applies to all clients; give it before any --for",
				    option->name);
	}
	for (; groups->config; groups++) {
		if (!memcmp(&groups->prefix, &prefix, sizeof(prefix)))
			usage_error("--for %s is given twice", start->value);
	}
	*groups = (struct client_group){ prefix, make_group_config(args, start + 1, most) };
	if (kdtls_config_check(groups->config, DTLS_ROLE_SERVER, &error))
		fail(&error);
}

struct kdtls_config *groups_make_configs(const struct arguments *args, struct client_group **groups)
{
	size_t count = option_count(args, OPT_FOR), total = 0;

	*groups = NULL;
	if (!count)
		return make_config(true, args);
	while (args->options[total].id != OPT_COUNT)
		total++;
	*groups = check_alloc(calloc(count + 1, sizeof(**groups)));
	for (size_t i = 0; i < total; i++) {
		if (args->options[i].id == OPT_FOR)
			add_group(*groups, args, &args->options[i], total);
	}
	(*groups)[count].config = make_group_config(args, args->options, total);
	return (*groups)[count].config;
}

struct kdtls_config *groups_select(void *arg, const struct kdtls_offer *offer, int *alert)
{
	struct kdtls_prefix peer = prefix_from_sockaddr(offer->peer);
	const struct client_group *group = arg, *best = NULL;

	for (; group->prefix.family; group++) {
		if (prefix_contains(&group->prefix, &peer) &&
		    (!best || group->prefix.len > best->prefix.len))
			best = group;
	}
	return (best ?: group)->config;
}
