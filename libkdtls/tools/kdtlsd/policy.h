/* SPDX-License-Identifier: MIT */
/* The system's rules for every handshake, as they were at the start or at one reload. */
#ifndef KDTLSD_POLICY_H
#define KDTLSD_POLICY_H

#include <stdatomic.h>
#include <stdbool.h>

#include <kdtls.h>

#include "settings.h"

#define DEFAULT_CONFIG_FILE "/etc/kdtls/kdtlsd.conf"

/* What the command line names. Without @config, the default file is read if it exists. */
struct policy_sources {
	const char *config;
	const char *cas[SETTINGS_MAX_CAS];
	unsigned int ca_count;
};

/**
 * struct policy - never changes once loaded
 * @refs: one for being current, and one for each thread that works under it
 * @generation: tells it from every other
 * @settings: from the file
 * @trust: holds the CAs or the system's roots, for all to share
 * @has_cas: the operator has named CAs
 */
struct policy {
	atomic_uint refs;
	unsigned long generation;
	struct settings settings;
	struct kdtls_config *trust;
	bool has_cas;
};

/* For the main thread. Logs every mistake and then returns NULL. */
struct policy *policy_load(const struct policy_sources *sources);
/* Takes over the caller's reference. */
void policy_make_current(struct policy *policy);
struct policy *policy_get(void);
/* Takes NULL. */
void policy_put(struct policy *policy);

/* A configuration with all that @policy sets but its trust and its time-out. */
struct kdtls_config *policy_new_config(const struct policy *policy, struct kdtls_error *err);
/* Whether policy_new_config() and the time-out are the same under both. */
bool policy_same_rules(const struct policy *a, const struct policy *b);

#endif /* KDTLSD_POLICY_H */
