// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "cache.h"
#include "recipe.h"
#include "thread.h"

#define MAX_IDLE 64

/**
 * struct cached - one configuration
 * @link: in @entries; one that becomes idle goes to the end
 * @description: from recipe_describe()
 * @holders: the clients and listeners that use it
 * @idle_since: when the last of them let go
 * @making: covers @config until that is set; only one user's threads ever wait for it
 * @config: NULL until a holder has made it
 *
 * @entries_lock covers @link, @holders and @idle_since. The two locks never nest.
 */
struct cached {
	TAILQ_ENTRY(cached) link;
	char *description;
	unsigned int holders;
	int64_t idle_since;
	pthread_mutex_t making; /* see above */
	struct kdtls_config *config;
};

static pthread_mutex_t entries_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, cached) entries = TAILQ_HEAD_INITIALIZER(entries);
static unsigned int idle_count;

/* Takes over @description. The caller holds @entries_lock. */
static struct cached *hold(char *description)
{
	struct cached *cached;

	TAILQ_FOREACH(cached, &entries, link) {
		if (strcmp(cached->description, description))
			continue;
		idle_count -= !cached->holders++;
		free(description);
		return cached;
	}
	cached = malloc(sizeof(*cached));
	if (!cached) {
		free(description);
		return NULL;
	}
	*cached = (struct cached){ .description = description, .holders = 1 };
	pthread_mutex_init(&cached->making, NULL);
	TAILQ_INSERT_TAIL(&entries, cached, link);
	return cached;
}

static struct cached *find_or_make(const struct request *request, const struct policy *policy,
				   const struct payloads *payloads, struct kdtls_error *err)
{
	char *description = recipe_describe(request, policy);
	struct cached *cached;
	bool made;

	pthread_mutex_lock(&entries_lock);
	cached = description ? hold(description) : NULL;
	pthread_mutex_unlock(&entries_lock);
	if (!cached) {
		request_error(err, ENOMEM, "out of memory");
		return NULL;
	}

	pthread_mutex_lock(&cached->making);
	if (!cached->config)
		cached->config = recipe_make(request, policy, payloads, err);
	made = cached->config;
	pthread_mutex_unlock(&cached->making);
	if (made)
		return cached;
	cache_put(cached);
	return NULL;
}

/* The keys are read even for a hit, so that the kernel judges each use, and under no lock. */
struct cached *cache_get(const struct request *request, int fd, const struct policy *policy,
			 struct kdtls_error *err)
{
	struct payloads *payloads = payloads_read(request, fd, err);
	struct cached *cached = payloads ? find_or_make(request, policy, payloads, err) : NULL;

	payloads_free(payloads);
	return cached;
}

struct kdtls_config *cached_config(const struct cached *cached)
{
	return cached->config;
}

/* The caller holds @entries_lock. */
static void trim(void)
{
	struct cached *cached = TAILQ_FIRST(&entries), *next;
	int64_t stale = now_ms() - CACHE_SWEEP_MS;

	for (; cached && idle_count; cached = next) {
		next = TAILQ_NEXT(cached, link);
		if (cached->holders)
			continue;
		if (idle_count <= MAX_IDLE && cached->idle_since > stale)
			return;
		TAILQ_REMOVE(&entries, cached, link);
		idle_count--;
		kdtls_config_free(cached->config);
		pthread_mutex_destroy(&cached->making);
		free(cached->description);
		free(cached);
	}
}

void cache_put(struct cached *cached)
{
	if (!cached)
		return;
	pthread_mutex_lock(&entries_lock);
	if (!--cached->holders) {
		cached->idle_since = now_ms();
		TAILQ_REMOVE(&entries, cached, link);
		TAILQ_INSERT_TAIL(&entries, cached, link);
		idle_count++;
		trim();
	}
	pthread_mutex_unlock(&entries_lock);
}

void cache_sweep(void)
{
	pthread_mutex_lock(&entries_lock);
	trim();
	pthread_mutex_unlock(&entries_lock);
}
