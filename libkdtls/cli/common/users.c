// SPDX-License-Identifier: MIT
#include <pwd.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/users.h"

struct user {
	uid_t uid;
	char *name;
};

static int compare_users(const void *left, const void *right)
{
	const struct user *a = left, *b = right;

	return (a->uid > b->uid) - (a->uid < b->uid);
}

/* Names are cached, since a lookup may query a directory server. */
const char *user_name(uid_t uid)
{
	static void *users;
	struct user **found = tfind(&(struct user){ .uid = uid }, &users, compare_users), *user;
	const struct passwd *account;

	if (found)
		return (*found)->name;
	account = getpwuid(uid);
	user = malloc(sizeof(*user));
	if (!user)
		return NULL;
	*user = (struct user){ uid, account ? strdup(account->pw_name) : NULL };
	tsearch(user, &users, compare_users);
	return user->name;
}

long long parse_id(const char *text, long long max)
{
	long long id = strtoll(text, NULL, 10);

	return *text && !text[strspn(text, "0123456789")] && id <= max ? id : -1;
}

bool user_parse(const char *text, uid_t *uid)
{
	const struct passwd *account = getpwnam(text);
	long long id = account ? (long long)account->pw_uid : parse_id(text, (uid_t)-1 - 1);

	*uid = id;
	return id >= 0;
}
