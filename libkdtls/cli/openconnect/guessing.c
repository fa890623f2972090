// SPDX-License-Identifier: MIT
/*
 * After a few failures each one brings a wait, which doubles. A success forgives nothing, or a
 * guesser could log in to an account of their own in between. Only time does.
 *
 * A source is an IPv4 address or an IPv6 /64. A site, which has many of the latter, is counted too.
 * A user's wait applies only to sites that have failed lately. So a crowd of machines gets few
 * tries each, and yet cannot lock the user out.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/deadline.h"
#include "net/prefix.h"
#include "openconnect/form.h"
#include "openconnect/guessing.h"

#define SOURCE_TRIES 5
#define SITE_TRIES 50
#define USER_TRIES 10
#define FIRST_WAIT (5 * (int64_t)USEC_PER_SEC)
#define MOST_DOUBLINGS 9
/* One failure is forgotten in this time, counted from the end of the last wait. */
#define FORGET_INTERVAL (300 * (int64_t)USEC_PER_SEC)
#define MAX_RECORDS 65536
#define KEY_SIZE (1 + MAX_USER_NAME + 1)

/**
 * struct failures - of one source or one user
 * @link: entry in the list by age
 * @count: how many were remembered at the last one
 * @wait_until: the end of the wait, or else the time of the last one
 * @key: its key in the map
 */
struct failures {
	TAILQ_ENTRY(failures) link;
	int64_t count;
	int64_t wait_until;
	char key[];
};

struct kdtls_prefix source_site(const struct kdtls_prefix *address)
{
	return prefix_truncate(address, address->family == AF_INET ? 32 : 48);
}

static const char *site_key(const struct kdtls_prefix *address, char key[KEY_SIZE])
{
	struct kdtls_prefix site = source_site(address);

	return prefix_format(&site, key);
}

static const char *source_key(const struct kdtls_prefix *address, char key[KEY_SIZE])
{
	struct kdtls_prefix source = prefix_truncate(address, address->family == AF_INET ? 32 : 64);

	return prefix_format(&source, key);
}

void guessing_init(struct guessing *guessing)
{
	*guessing = (struct guessing){};
	TAILQ_INIT(&guessing->by_age);
}

/* Some directories ignore the case of names, and blanks around them. */
static const char *user_key(const char *user, char key[KEY_SIZE])
{
	size_t len = 0;

	key[len++] = '@';
	for (; *user && len < KEY_SIZE - 1; user++) {
		if (*user != ' ')
			key[len++] = tolower((unsigned char)*user);
	}
	key[len] = '\0';
	return key;
}

static int64_t count_at(const struct failures *failures, int64_t now)
{
	if (!failures)
		return 0;
	return MAX(failures->count - MAX(now - failures->wait_until, 0) / FORGET_INTERVAL, 0);
}

static const struct failures *find(const struct guessing *guessing, const char *key)
{
	return map_get(&guessing->records, map_text(key));
}

static int64_t wait_of(const struct failures *failures, int64_t now)
{
	return failures ? MAX(failures->wait_until - now, 0) : 0;
}

int64_t guessing_wait(const struct guessing *guessing, const struct kdtls_prefix *source,
		      const char *user, int64_t now)
{
	const struct failures *of_site;
	char key[KEY_SIZE];
	int64_t of_source, of_user;

	of_site = find(guessing, site_key(source, key));
	of_source = wait_of(find(guessing, source_key(source, key)), now);
	if (!count_at(of_site, now))
		return of_source;
	of_user = wait_of(find(guessing, user_key(user, key)), now);
	return MAX(MAX(of_source, of_user), wait_of(of_site, now));
}

bool guessing_is_last_try(const struct guessing *guessing, const struct kdtls_prefix *source,
			  int64_t now)
{
	char key[KEY_SIZE];

	return count_at(find(guessing, source_key(source, key)), now) >= SOURCE_TRIES - 1;
}

static void forget_oldest(struct guessing *guessing)
{
	struct failures *oldest = TAILQ_FIRST(&guessing->by_age);

	TAILQ_REMOVE(&guessing->by_age, oldest, link);
	map_remove(&guessing->records, map_text(oldest->key));
	guessing->count--;
	free(oldest);
}

/* The result is on no list. Returns NULL without memory. */
static struct failures *take_record(struct guessing *guessing, const char *key)
{
	struct failures *failures = map_get(&guessing->records, map_text(key));

	if (failures) {
		TAILQ_REMOVE(&guessing->by_age, failures, link);
		return failures;
	}
	if (guessing->count == MAX_RECORDS)
		forget_oldest(guessing);
	failures = calloc(1, sizeof(*failures) + strlen(key) + 1);
	if (!failures || !map_set(&guessing->records, map_text(key), failures)) {
		free(failures);
		return NULL;
	}
	strcpy(failures->key, key);
	guessing->count++;
	return failures;
}

static void add_failure(struct guessing *guessing, const char *key, int tries, int64_t now)
{
	struct failures *failures = take_record(guessing, key);

	if (!failures)
		return;
	failures->count = MIN(count_at(failures, now) + 1, tries + MOST_DOUBLINGS);
	failures->wait_until = now;
	if (failures->count >= tries)
		failures->wait_until += FIRST_WAIT << (failures->count - tries);
	TAILQ_INSERT_TAIL(&guessing->by_age, failures, link);
}

void guessing_count_failure(struct guessing *guessing, const struct kdtls_prefix *source,
			    const char *user, int64_t now)
{
	char key[KEY_SIZE];

	add_failure(guessing, source_key(source, key), SOURCE_TRIES, now);
	if (source->family != AF_INET)
		add_failure(guessing, site_key(source, key), SITE_TRIES, now);
	add_failure(guessing, user_key(user, key), USER_TRIES, now);
}
