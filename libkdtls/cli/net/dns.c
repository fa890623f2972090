// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/dns.h"

#define MAX_DOMAIN_LEN 253
#define MAX_LABEL_LEN 63
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
/* resolvconf names an entry after the device and the program that made it. */
#define ENTRY_SUFFIX ".kdtls"

bool is_domain_name(const char *text)
{
	if (strlen(text) > MAX_DOMAIN_LEN)
		return false;
	for (;;) {
		size_t len = strspn(text, LABEL_CHARACTERS);

		if (!len || len > MAX_LABEL_LEN || text[0] == '-' || text[len - 1] == '-')
			return false;
		/* If the last label is a number, the text is a mistyped address. */
		if (text[len] != '.')
			return !text[len] && strspn(text, "0123456789") < len;
		text += len + 1;
	}
}

char *dns_format(const struct net_setup *setup)
{
	char address[PREFIX_TEXT_SIZE], *lines;
	size_t len;
	FILE *stream = open_memstream(&lines, &len);
	bool failed;

	if (!stream)
		return NULL;
	for (size_t i = 0; i < setup->dns_servers.count; i++)
		fprintf(stream, "nameserver %s\n",
			prefix_format(&setup->dns_servers.items[i], address));
	for (size_t i = 0; i < setup->search_count; i++)
		fprintf(stream, "%s %s%s", i ? "" : "search", setup->search_domains[i],
			i + 1 < setup->search_count ? "" : "\n");
	failed = ferror(stream);
	if (!fclose(stream) && !failed)
		return lines;
	free(lines);
	return NULL;
}

/* Returns 0 or an error number. */
static int spawn(pid_t *child, const char *const *arguments, int input)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int errnum;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	errnum = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	if (!errnum)
		errnum = posix_spawnp(child, arguments[0], &actions, &attributes,
				      (char **)arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return errnum;
}

/* Runs @arguments with @lines as its input. Returns a problem or NULL. */
static const char *run_resolvconf(const char *const *arguments, const char *lines)
{
	int input = memfd_create("resolv.conf", MFD_CLOEXEC);
	int errnum, status;
	pid_t child = 0;

	if (input < 0)
		return strerror(errno);
	errnum = pwrite(input, lines, strlen(lines), 0) < 0 ? errno :
							      spawn(&child, arguments, input);
	close(input);
	if (errnum == ENOENT)
		return "no resolvconf program; install systemd-resolved or openresolv";
	if (errnum)
		return strerror(errnum);
	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return strerror(errno);
	return status ? "resolvconf has failed" : NULL;
}

bool dns_apply(const char *device, const char *lines, bool exclusive)
{
	char entry[IF_NAMESIZE + sizeof(ENTRY_SUFFIX)];
	const char *const add[] = { "resolvconf", "-a", entry, exclusive ? "-x" : NULL, NULL };
	const char *const delete[] = { "resolvconf", "-d", entry, "-f", NULL };
	const char *problem;

	snprintf(entry, sizeof(entry), "%s" ENTRY_SUFFIX, device);
	problem = run_resolvconf(*lines ? add : delete, lines);
	if (problem)
		warnx("%s: cannot %s its DNS settings: %s", device, *lines ? "apply" : "remove",
		      problem);
	return !problem;
}
