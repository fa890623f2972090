/* SPDX-License-Identifier: MIT */
/* Slows down the guessing of passwords. This does no I/O; times are in microseconds. */
#ifndef KDTLS_OPENCONNECT_GUESSING_H
#define KDTLS_OPENCONNECT_GUESSING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include <kdtls.h>

#include "common/map.h"

/**
 * struct guessing - the recent failures, by their source and by their user
 * @records: maps the key of each to its struct failures, which it owns
 * @by_age: the same, with the oldest last failure first
 * @count: how many there are
 */
struct guessing {
	struct map records;

	TAILQ_HEAD(, failures) by_age;
	size_t count;
};

/* Returns all that one subscriber may have: an IPv4 address, or an IPv6 /48. */
struct kdtls_prefix source_site(const struct kdtls_prefix *address);

void guessing_init(struct guessing *guessing);
/* Returns how long the address @source must still wait before it tries a password of @user. */
int64_t guessing_wait(const struct guessing *guessing, const struct kdtls_prefix *source,
		      const char *user, int64_t now);
/* Whether its next failure brings a wait, so that it may make only one try at a time. */
bool guessing_is_last_try(const struct guessing *guessing, const struct kdtls_prefix *source,
			  int64_t now);
void guessing_count_failure(struct guessing *guessing, const struct kdtls_prefix *source,
			    const char *user, int64_t now);

#endif /* KDTLS_OPENCONNECT_GUESSING_H */
