// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/process.h"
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
/* Runs @arguments with @lines as its input. Returns a problem or NULL. */
static const char *run_resolvconf(const char *const *arguments, const char *lines)
{
	pid_t child =
		process_start(&(struct process){ arguments, lines, .input_len = strlen(lines) });
	int status;

	if (!child && errno == ENOENT)
		return "no resolvconf program; install systemd-resolved or openresolv";
	if (!child)
		return strerror(errno);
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
