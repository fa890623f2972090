// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/users.h"
#include "log.h"
#include "policy.h"
#include "service/conf.h"
#include "common/thread.h"
#include "util/text.h"

#define MAX_FILE_SIZE (1 << 20)

static pthread_mutex_t current_lock = PTHREAD_MUTEX_INITIALIZER;
static struct policy *current;

static void log_error(void *path, unsigned int line, const char *text)
{
	if (line)
		log_message("%s:%u: %s", (const char *)path, line, text);
	else
		log_message("%s", text);
}

/*
 * The default file may be absent only if it has never been seen. A dangling symlink, or a file
 * removed before a reload, must not silently replace the configured CAs with the system's roots.
 */
static bool config_is_optional(const struct policy_sources *sources)
{
	static bool had_default;
	struct stat unused;

	if (sources->config)
		return false;
	had_default |= !lstat(DEFAULT_CONFIG_FILE, &unused) || errno != ENOENT;
	return !had_default;
}

static int read_settings(struct settings *settings, const char *path, bool optional)
{
	struct kdtls_text text;
	unsigned int errors;

	if (!conf_load(&text, path, MAX_FILE_SIZE, optional, log_error, (void *)path))
		return -1;
	errors = settings_parse(settings, text.data, text.len, log_error, (void *)path);
	kdtls_text_release(&text);
	return errors ? -1 : 0;
}

/* On failure, *@line is that of the setting at fault. */
static int apply_settings(struct kdtls_config *config, const struct settings *settings,
			  unsigned int *line, struct kdtls_error *err)
{
	const struct {
		enum kdtls_number_option option;
		const struct number_setting *setting;
	} numbers[] = {
		{ KDTLS_PROTOCOL, &settings->protocol },
		{ KDTLS_CID_LENGTH, &settings->cid_length },
		{ KDTLS_RETRANSMIT_MS, &settings->retransmit_ms },
		{ KDTLS_HANDSHAKE_DATAGRAM, &settings->handshake_size },
		{ KDTLS_MAX_HANDSHAKES, &settings->handshakes },
		{ KDTLS_TICKETS, &settings->tickets },
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		*line = numbers[i].setting->line;
		if (*line && kdtls_config_set_number(config, numbers[i].option,
						     numbers[i].setting->value, err))
			return -1;
	}
	*line = settings->groups.line;
	if (*line && kdtls_config_set_text(config, KDTLS_GROUPS, settings->groups.value, err))
		return -1;
	*line = settings->ciphers.line;
	if (*line && kdtls_config_set_text(config, KDTLS_CIPHERS, settings->ciphers.value, err))
		return -1;
	return 0;
}

struct kdtls_config *policy_new_config(const struct policy *policy, struct kdtls_error *err)
{
	struct kdtls_config *config = kdtls_config_new(err);
	unsigned int line;

	if (!config || !apply_settings(config, &policy->settings, &line, err))
		return config;
	kdtls_config_free(config);
	return NULL;
}

struct pki_command *policy_find_signer(const struct policy *policy, uid_t uid, const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(policy->signers); i++) {
		const struct policy_signer *signer = &policy->signers[i];

		if (signer->command && signer->uid == uid && !strcmp(signer->key, key))
			return signer->command;
	}
	return NULL;
}

static bool same_signers(const struct policy *a, const struct policy *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(a->signers); i++) {
		/* Equal users and commands give the same pointer. */
		if (a->signers[i].command != b->signers[i].command ||
		    strcmp(a->signers[i].key, b->signers[i].key))
			return false;
	}
	return true;
}

bool policy_same_settings(const struct policy *a, const struct policy *b)
{
	const struct settings *one = &a->settings, *other = &b->settings;

	return !a->ticket_keys && !b->ticket_keys && one->protocol.value == other->protocol.value &&
	       one->cid_length.value == other->cid_length.value &&
	       one->timeout_ms.value == other->timeout_ms.value &&
	       one->retransmit_ms.value == other->retransmit_ms.value &&
	       one->handshake_size.value == other->handshake_size.value &&
	       one->handshakes.value == other->handshakes.value &&
	       one->tickets.value == other->tickets.value &&
	       !strcmp(one->verify_command.value, other->verify_command.value) &&
	       same_signers(a, b) && !strcmp(one->groups.value, other->groups.value) &&
	       !strcmp(one->ciphers.value, other->ciphers.value);
}

typedef int read_fn(struct kdtls_config *config, const char *file, struct kdtls_error *err);

/* Reads the file that @setting names in the settings file @path. */
static int read_listed(struct kdtls_config *config, read_fn *read, const char *path,
		       const struct text_setting *setting)
{
	char *name = conf_resolve_path(path, setting->value);
	struct kdtls_error error = { .text = "out of memory" };
	int failed = name ? read(config, name, &error) : -1;

	if (failed)
		log_error((void *)path, setting->line, error.text);
	free(name);
	return failed;
}

static int read_flagged(struct kdtls_config *config, read_fn *read, const struct path_flags *flags)
{
	struct kdtls_error error;
	int failed = 0;

	for (unsigned int i = 0; i < flags->count; i++) {
		if (read(config, flags->paths[i], &error)) {
			log_message("%s", error.text);
			failed = -1;
		}
	}
	return failed;
}

static int make_holder(struct kdtls_config **holder)
{
	struct kdtls_error error;

	*holder = kdtls_config_new(&error);
	if (*holder)
		return 0;
	log_message("%s", error.text);
	return -1;
}

static int load_cas(struct policy *policy, const struct policy_sources *sources, const char *path)
{
	const struct list_setting *cas = &policy->settings.cas, *crls = &policy->settings.crls;
	int failed;

	policy->has_cas = sources->cas.count || cas->count;
	if (make_holder(&policy->ca_store))
		return -1;
	failed = read_flagged(policy->ca_store, kdtls_config_add_ca, &sources->cas);
	for (unsigned int i = 0; i < cas->count; i++) {
		if (sources->cas.count)
			log_error((void *)path, cas->items[i].line,
				  "--ca overrides this line, so its CAs and CRLs are not used");
		else
			failed |= read_listed(policy->ca_store, kdtls_config_add_ca, path,
					      &cas->items[i]);
	}
	/* No flag overrides a crl line, since that would admit more peers. */
	failed |= read_flagged(policy->ca_store, kdtls_config_add_crl, &sources->crls);
	for (unsigned int i = 0; i < crls->count; i++)
		failed |= read_listed(policy->ca_store, kdtls_config_add_crl, path,
				      &crls->items[i]);
	return failed;
}

static int load_ticket_keys(struct policy *policy, const char *path)
{
	const struct text_setting *setting = &policy->settings.ticket_keys;

	if (!setting->line)
		return 0;
	return make_holder(&policy->ticket_keys) ?:
		       read_listed(policy->ticket_keys, kdtls_config_set_ticket_keys, path,
				   setting);
}

int policy_give_ticket_keys(const struct policy *policy, struct kdtls_config *config, uid_t uid,
			    struct kdtls_error *err)
{
	char tenant[16];

	if (!policy->ticket_keys)
		return 0;
	snprintf(tenant, sizeof(tenant), "%u", uid);
	return kdtls_config_share_ticket_keys(config, policy->ticket_keys, tenant, err);
}

/* Returns a problem or NULL. */
static const char *load_signer(struct policy *policy, unsigned int index)
{
	const char *value = policy->settings.sign_commands.items[index].value;
	struct policy_signer *signer = &policy->signers[index];
	char user[SETTINGS_MAX_TEXT + 1] = "";
	struct signer_line parts;

	settings_split_signer(value, &parts);
	memcpy(user, value, parts.key - 1);
	memcpy(signer->key, value + parts.key, parts.key_end - parts.key);
	if (!user_parse(user, &signer->uid))
		return "there is no such user; give a name or a number";
	if (policy_find_signer(policy, signer->uid, signer->key))
		return "an earlier line has this user and key too";
	signer->command = pki_command_get(value + parts.command, signer->uid);
	return signer->command ? NULL : "out of memory";
}

static int load_signers(struct policy *policy, const char *path)
{
	const struct list_setting *lines = &policy->settings.sign_commands;
	int failed = 0;

	for (unsigned int i = 0; i < lines->count; i++) {
		const char *problem = load_signer(policy, i);

		if (problem) {
			log_error((void *)path, lines->items[i].line, problem);
			failed = -1;
		}
	}
	return failed;
}

/*
 * Reports settings that the library refuses when the file is loaded, rather than at each user's
 * handshake. The dummy PSK makes a list of only PSK cipher suites count as usable.
 */
static int check_settings(const struct policy *policy, const char *path)
{
	struct kdtls_error error;
	struct kdtls_config *trial = kdtls_config_new(&error);
	unsigned int line = 0;
	bool failed;

	failed = !trial || kdtls_config_share_ca(trial, policy->ca_store, &error) ||
		 kdtls_config_add_psk(trial, "trial", "trial", strlen("trial"), &error) ||
		 policy_give_ticket_keys(policy, trial, 0, &error) ||
		 apply_settings(trial, &policy->settings, &line, &error) ||
		 kdtls_config_check(trial, DTLS_ROLE_CLIENT, &error);
	if (failed)
		log_error((void *)path, line, error.text);
	kdtls_config_free(trial);
	return failed ? -1 : 0;
}

struct policy *policy_load(const struct policy_sources *sources)
{
	const char *path = sources->config ?: DEFAULT_CONFIG_FILE;
	struct policy *policy = calloc(1, sizeof(*policy));
	static unsigned long generations;

	if (!policy) {
		log_message("out of memory");
		return NULL;
	}
	policy->refs = 1;
	policy->generation = ++generations;
	if (!read_settings(&policy->settings, path, config_is_optional(sources)) &&
	    !load_cas(policy, sources, path) && !load_ticket_keys(policy, path) &&
	    !load_signers(policy, path) && !check_settings(policy, path))
		return policy;
	policy_put(policy);
	return NULL;
}

void policy_set_current(struct policy *policy)
{
	struct policy *old;

	pthread_mutex_lock(&current_lock);
	old = current;
	current = policy;
	pthread_mutex_unlock(&current_lock);
	policy_put(old);
}

struct policy *policy_get(void)
{
	struct policy *policy;

	pthread_mutex_lock(&current_lock);
	policy = current;
	policy->refs++;
	pthread_mutex_unlock(&current_lock);
	return policy;
}

void policy_put(struct policy *policy)
{
	if (!policy || --policy->refs)
		return;
	kdtls_config_free(policy->ca_store);
	kdtls_config_free(policy->ticket_keys);
	free(policy);
}
