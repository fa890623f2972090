// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "config_builder.h"
#include "config_cache.h"
#include "common/thread.h"
#include "util/clock.h"

#define MAX_IDLE_ENTRIES 64

/**
 * struct config_cache_entry - a configuration, freed some time after its last user has gone
 * @link: in @entries; an entry moves to the tail when it becomes idle
 * @key: from config_builder_cache_key()
 * @users: how many clients and listeners hold a reference
 * @idle_since_ms: when @users fell to 0
 * @build_lock: protects @config until it is set; only threads of one uid ever wait for it
 * @config: NULL until one of the users has built it
 *
 * @entries_lock protects @link, @users and @idle_since_ms. The two locks never nest.
 */
struct config_cache_entry {
	TAILQ_ENTRY(config_cache_entry) link;
	char *key;
	unsigned int users;
	int64_t idle_since_ms;
	pthread_mutex_t build_lock; /* never held with entries_lock */
	struct kdtls_config *config;
};

static pthread_mutex_t entries_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, config_cache_entry) entries = TAILQ_HEAD_INITIALIZER(entries);
static unsigned int idle_count;

/* Takes ownership of @key, and returns a reference. The caller holds @entries_lock. */
static struct config_cache_entry *find_or_insert(char *key)
{
	struct config_cache_entry *entry;

	TAILQ_FOREACH(entry, &entries, link) {
		if (strcmp(entry->key, key))
			continue;
		idle_count -= !entry->users++;
		free(key);
		return entry;
	}
	entry = malloc(sizeof(*entry));
	if (!entry) {
		free(key);
		return NULL;
	}
	*entry = (struct config_cache_entry){ .key = key, .users = 1 };
	pthread_mutex_init(&entry->build_lock, NULL);
	TAILQ_INSERT_TAIL(&entries, entry, link);
	return entry;
}

static struct config_cache_entry *find_or_build(const struct request *request,
						const struct policy *policy,
						const struct key_payloads *payloads,
						struct kdtls_error *err)
{
	char *key = config_builder_cache_key(request, policy);
	struct config_cache_entry *entry;
	bool built;

	pthread_mutex_lock(&entries_lock);
	entry = key ? find_or_insert(key) : NULL;
	pthread_mutex_unlock(&entries_lock);
	if (!entry) {
		request_set_error(err, ENOMEM, "out of memory");
		return NULL;
	}

	pthread_mutex_lock(&entry->build_lock);
	if (!entry->config)
		entry->config = config_builder_build(request, policy, payloads, err);
	built = entry->config;
	pthread_mutex_unlock(&entry->build_lock);
	if (built)
		return entry;
	config_cache_put(entry);
	return NULL;
}

/*
 * The keys are read even on a cache hit, so that the kernel checks permission for each use. Reading
 * may block, so it is done before any lock is taken.
 */
struct config_cache_entry *config_cache_get(const struct request *request, int fd,
					    const struct policy *policy, struct kdtls_error *err)
{
	struct key_payloads *payloads = key_payloads_read(request, fd, err);
	struct config_cache_entry *entry = payloads ?
						   find_or_build(request, policy, payloads, err) :
						   NULL;

	key_payloads_free(payloads);
	return entry;
}

struct kdtls_config *config_cache_config(const struct config_cache_entry *entry)
{
	return entry->config;
}

/* The caller holds @entries_lock. */
static void evict_idle(void)
{
	struct config_cache_entry *entry = TAILQ_FIRST(&entries), *next;
	int64_t expired_ms = kdtls_now_ms() - CONFIG_CACHE_IDLE_MS;

	for (; entry && idle_count; entry = next) {
		next = TAILQ_NEXT(entry, link);
		if (entry->users)
			continue;
		if (idle_count <= MAX_IDLE_ENTRIES && entry->idle_since_ms > expired_ms)
			return;
		TAILQ_REMOVE(&entries, entry, link);
		idle_count--;
		kdtls_config_free(entry->config);
		pthread_mutex_destroy(&entry->build_lock);
		free(entry->key);
		free(entry);
	}
}

void config_cache_put(struct config_cache_entry *entry)
{
	if (!entry)
		return;
	pthread_mutex_lock(&entries_lock);
	if (!--entry->users) {
		entry->idle_since_ms = kdtls_now_ms();
		TAILQ_REMOVE(&entries, entry, link);
		TAILQ_INSERT_TAIL(&entries, entry, link);
		idle_count++;
		evict_idle();
	}
	pthread_mutex_unlock(&entries_lock);
}

void config_cache_expire(void)
{
	pthread_mutex_lock(&entries_lock);
	evict_idle();
	pthread_mutex_unlock(&entries_lock);
}
