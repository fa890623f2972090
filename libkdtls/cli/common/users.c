// SPDX-License-Identifier: MIT
#include <pwd.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/fail.h"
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
	user = check_alloc(malloc(sizeof(*user)));
	*user = (struct user){ uid, account ? check_alloc(strdup(account->pw_name)) : NULL };
	check_alloc(tsearch(user, &users, compare_users));
	return user->name;
}
