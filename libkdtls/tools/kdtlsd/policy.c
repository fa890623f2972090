// SPDX-License-Identifier: MIT
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "log.h"
#include "policy.h"
#include "thread.h"

#define MAX_FILE (1 << 20)

static pthread_mutex_t current_lock = PTHREAD_MUTEX_INITIALIZER;
static struct policy *current;

static void report(void *path, unsigned int line, const char *text)
{
	if (line)
		log_always("%s:%u: %s", (const char *)path, line, text);
	else
		log_always("%s", text);
}

/* A broken link, or a file that has vanished since, must not bring back the system's roots. */
static bool has_no_file(const struct policy_sources *sources)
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
	FILE *file = fopen(path, "re");
	int errnum = file || (optional && errno == ENOENT) ? 0 : errno;
	char *text = malloc(MAX_FILE + 1);
	size_t len = 0;
	bool failed;

	if (!text)
		errnum = ENOMEM;
	else if (file)
		len = fread(text, 1, MAX_FILE + 1, file);
	if (len > MAX_FILE || (file && ferror(file)))
		errnum = len > MAX_FILE ? EFBIG : errno;
	if (file)
		fclose(file);
	if (errnum)
		log_always("cannot read %s: %s", path, strerror(errnum));
	failed = errnum || settings_parse(settings, text, len, report, (void *)path);
	free(text);
	return failed ? -1 : 0;
}

/* On failure, *@line is that of the setting at fault. */
static int apply(struct kdtls_config *config, const struct settings *settings, unsigned int *line,
		 struct kdtls_error *err)
{
	const struct {
		enum kdtls_number_option option;
		const struct number_setting *setting;
	} numbers[] = {
		{ KDTLS_PROTOCOL, &settings->protocol },
		{ KDTLS_CID_LENGTH, &settings->cid_length },
		{ KDTLS_RETRANSMIT_MS, &settings->retransmit_ms },
		{ KDTLS_MAX_HANDSHAKES, &settings->handshakes },
		{ KDTLS_TICKETS, &settings->tickets },
	};

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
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

	if (!config || !apply(config, &policy->settings, &line, err))
		return config;
	kdtls_config_free(config);
	return NULL;
}

bool policy_same_rules(const struct policy *a, const struct policy *b)
{
	const struct settings *one = &a->settings, *other = &b->settings;

	return one->protocol.value == other->protocol.value &&
	       one->cid_length.value == other->cid_length.value &&
	       one->timeout_ms.value == other->timeout_ms.value &&
	       one->retransmit_ms.value == other->retransmit_ms.value &&
	       one->handshakes.value == other->handshakes.value &&
	       one->tickets.value == other->tickets.value &&
	       !strcmp(one->groups.value, other->groups.value) &&
	       !strcmp(one->ciphers.value, other->ciphers.value);
}

/* A relative name starts from the folder of the file that has it. */
static int add_listed_ca(struct policy *policy, const char *path, const struct text_setting *ca)
{
	const char *slash = strrchr(path, '/');
	int folder_len = slash && *ca->value != '/' ? slash + 1 - path : 0;
	char name[PATH_MAX + sizeof(ca->value)];
	struct kdtls_error error;

	snprintf(name, sizeof(name), "%.*s%s", folder_len, path, ca->value);
	if (!kdtls_config_add_ca(policy->trust, name, &error))
		return 0;
	report((void *)path, ca->line, error.text);
	return -1;
}

static int load_trust(struct policy *policy, const struct policy_sources *sources, const char *path)
{
	const struct settings *settings = &policy->settings;
	struct kdtls_error error;
	int failed = 0;

	policy->has_cas = sources->ca_count || settings->ca_count;
	policy->trust = kdtls_config_new(&error);
	if (!policy->trust) {
		log_always("%s", error.text);
		return -1;
	}
	for (unsigned int i = 0; i < sources->ca_count; i++) {
		if (kdtls_config_add_ca(policy->trust, sources->cas[i], &error)) {
			log_always("%s", error.text);
			failed = -1;
		}
	}
	for (unsigned int i = 0; i < settings->ca_count; i++) {
		if (sources->ca_count)
			report((void *)path, settings->cas[i].line,
			       "--ca overrides this line, so its CAs and CRLs are not used");
		else
			failed |= add_listed_ca(policy, path, &settings->cas[i]);
	}
	return failed;
}

/*
 * Has the library object now, and not to each user. It checks that the suites fit the protocol
 * only when it freezes a configuration, which sharing from one does. The key lets PSK suites count.
 */
static int try_rules(const struct policy *policy, const char *path)
{
	struct kdtls_config *trial, *sharer = NULL;
	struct kdtls_error error;
	unsigned int line = 0;
	bool failed;

	trial = kdtls_config_new(&error);
	if (trial)
		sharer = kdtls_config_new(&error);
	failed = !sharer || kdtls_config_share_ca(trial, policy->trust, &error) ||
		 kdtls_config_add_psk(trial, "trial", "trial", strlen("trial"), &error) ||
		 apply(trial, &policy->settings, &line, &error) ||
		 kdtls_config_share_ca(sharer, trial, &error);
	if (failed)
		report((void *)path, line, error.text);
	kdtls_config_free(sharer);
	kdtls_config_free(trial);
	return failed ? -1 : 0;
}

struct policy *policy_load(const struct policy_sources *sources)
{
	const char *path = sources->config ?: DEFAULT_CONFIG_FILE;
	struct policy *policy = calloc(1, sizeof(*policy));
	static unsigned long generations;

	if (!policy) {
		log_always("out of memory");
		return NULL;
	}
	policy->refs = 1;
	policy->generation = ++generations;
	if (!read_settings(&policy->settings, path, has_no_file(sources)) &&
	    !load_trust(policy, sources, path) && !try_rules(policy, path))
		return policy;
	policy_put(policy);
	return NULL;
}

void policy_make_current(struct policy *policy)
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
	kdtls_config_free(policy->trust);
	free(policy);
}
