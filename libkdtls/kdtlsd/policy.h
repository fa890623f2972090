/* SPDX-License-Identifier: MIT */
/* The system-wide settings and CAs for every handshake, as loaded at start or by one reload. */
#ifndef KDTLSD_POLICY_H
#define KDTLSD_POLICY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include <kdtls.h>

#include "common/pki_command.h"
#include "settings.h"

#define DEFAULT_CONFIG_FILE "/etc/kdtls/kdtlsd.conf"

struct path_flags {
	unsigned int count;
	const char *paths[SETTINGS_MAX_PATHS];
};

/* Files named on the command line. Without @config, the default file is read if it exists. */
struct policy_sources {
	const char *config;
	struct path_flags cas;
	struct path_flags crls;
};

/* A sign-command, which only the key named @key of the user @uid may use. */
struct policy_signer {
	uid_t uid;
	char key[SETTINGS_MAX_TEXT + 1];
	struct pki_command *command;
};

/**
 * struct policy - immutable once loaded, and freed with its last reference
 * @refs: one while it is current, and one for each client or listener that uses it
 * @generation: unique to this load
 * @settings: from the configuration file
 * @ca_store: holds the configured CAs or the system's roots, which other configurations share
 * @ticket_keys: holds the configured ticket keys, from which each user's are derived; or NULL
 * @signers: one for each sign-command
 * @has_cas: the operator has configured CAs
 */
struct policy {
	atomic_uint refs;
	unsigned long generation;
	struct settings settings;
	struct kdtls_config *ca_store;
	struct kdtls_config *ticket_keys;
	struct policy_signer signers[SETTINGS_MAX_PATHS];
	bool has_cas;
};

/* Main thread only. On failure, logs every error and returns NULL. */
struct policy *policy_load(const struct policy_sources *sources);
/* Takes over the caller's reference. */
void policy_set_current(struct policy *policy);
struct policy *policy_get(void);
/* @policy may be NULL. */
void policy_put(struct policy *policy);

/* Returns a new configuration with all of @policy's settings but its files and its timeout. */
struct kdtls_config *policy_new_config(const struct policy *policy, struct kdtls_error *err);
/* Gives @config the ticket keys of the user @uid, if the settings name a file of keys. */
int policy_give_ticket_keys(const struct policy *policy, struct kdtls_config *config, uid_t uid,
			    struct kdtls_error *err);
/* Returns the sign-command for that user's key of that name, or NULL. */
struct pki_command *policy_find_signer(const struct policy *policy, uid_t uid, const char *key);
/* Whether both give the same configurations but for CAs, and neither has ticket keys. */
bool policy_same_settings(const struct policy *a, const struct policy *b);

#endif /* KDTLSD_POLICY_H */
