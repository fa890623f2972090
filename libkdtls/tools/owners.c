// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <search.h>

#include "command.h"
#include "owners.h"

#define SOCKET_LINK "socket:["

struct user {
	uid_t uid;
	char *name;
};

/* Sorted by inode and then pid, without repeats. */
static struct holder *holders;
static size_t holder_count;

static void *need(void *memory)
{
	if (!memory)
		err(EXIT_FAILURE, NULL);
	return memory;
}

static void add_holder(struct holder holder)
{
	static size_t room;

	if (holder_count == room) {
		room = 2 * room + 64;
		holders = need(reallocarray(holders, room, sizeof(*holders)));
	}
	holders[holder_count++] = holder;
}

/* NULL if the process has gone. */
static char *process_name(pid_t pid)
{
	char path[32], name[64];
	ssize_t len;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	len = read(fd, name, sizeof(name));
	close(fd);
	/* Only the last newline is the kernel's. */
	return len > 0 ? need(strndup(name, len - 1)) : NULL;
}

static void scan_process(pid_t pid)
{
	const char *name = NULL;
	struct dirent *file;
	char path[32];
	DIR *files;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	files = opendir(path);
	if (!files)
		return;
	while ((file = readdir(files))) {
		char link[40] = "";

		if (readlinkat(dirfd(files), file->d_name, link, sizeof(link) - 1) < 0 ||
		    strncmp(link, SOCKET_LINK, strlen(SOCKET_LINK)))
			continue;
		name = name ?: process_name(pid);
		if (!name)
			break;
		add_holder((struct holder){ strtoull(link + strlen(SOCKET_LINK), NULL, 10), name,
					    pid });
	}
	closedir(files);
}

static int compare_holders(const void *left, const void *right)
{
	const struct holder *a = left, *b = right;

	if (a->inode != b->inode)
		return a->inode < b->inode ? -1 : 1;
	return a->pid - b->pid;
}

static void scan_processes(void)
{
	DIR *processes = opendir("/proc");
	struct dirent *process;
	size_t last = 0;

	if (!processes)
		return;
	while ((process = readdir(processes))) {
		if (atoi(process->d_name) > 0)
			scan_process(atoi(process->d_name));
	}
	closedir(processes);
	if (!holder_count)
		return;

	qsort(holders, holder_count, sizeof(*holders), compare_holders);
	for (size_t i = 1; i < holder_count; i++) {
		if (compare_holders(&holders[last], &holders[i]))
			holders[++last] = holders[i];
	}
	holder_count = last + 1;
}

size_t find_holders(uint64_t inode, const struct holder **first)
{
	static bool scanned;
	size_t low = 0, high;

	if (!scanned)
		scan_processes();
	scanned = true;

	for (high = holder_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (holders[middle].inode < inode)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < holder_count && holders[high].inode == inode)
		high++;
	*first = high > low ? &holders[low] : NULL;
	return high - low;
}

static int compare_users(const void *left, const void *right)
{
	const struct user *a = left, *b = right;

	return (a->uid > b->uid) - (a->uid < b->uid);
}

/* Each is looked up once, as that may take a trip to a directory server. */
const char *user_name(uid_t uid)
{
	static void *users;
	struct user **found = tfind(&(struct user){ .uid = uid }, &users, compare_users), *user;
	const struct passwd *account;

	if (found)
		return (*found)->name;
	account = getpwuid(uid);
	user = need(malloc(sizeof(*user)));
	*user = (struct user){ uid, account ? need(strdup(account->pw_name)) : NULL };
	need(tsearch(user, &users, compare_users));
	return user->name;
}
