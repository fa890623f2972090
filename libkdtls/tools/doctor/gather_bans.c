// SPDX-License-Identifier: MIT
/* The lines of modprobe.d that stop the module. libkmod does not tell where a setting is from. */
#include <fnmatch.h>

#include "facts.h"

/* In order of precedence: a file hides those of its name in later folders. */
#define CONFIGURATION "{/etc,/run,/usr/local/lib,/usr/lib,/lib}/modprobe.d/*.conf"

static bool is_ban(const struct module *module, const char *line)
{
	char *rest;
	const char *keyword = strtok_r(underscored(line), BLANKS, &rest);
	const char *name = strtok_r(NULL, BLANKS, &rest);
	const char *request = format("net_pf_%d_proto_%d_type_%d", AF_INET, IPPROTO_DTLS,
				     SOCK_DGRAM);

	if (!name)
		return false;
	/* It has no effect on a module that is loaded as a dependency. */
	if (is(keyword, "blacklist"))
		return is(name, MODULE_NAME);
	if (!*rest)
		return false;
	/* A command may do something more and then load the module after all. */
	if (is(keyword, "install"))
		return module_needs(module, name) && !contains(rest, "ignore_install") &&
		       !has_word(rest, "_i") && !contains(rest, "insmod");
	if (is(keyword, "alias"))
		return !fnmatch(name, request, 0) && !has_word(rest, MODULE_NAME);
	return false;
}

/* Returns the new end of the list. */
static struct ban **scan_file(struct ban **tail, const struct module *module, const char *path)
{
	char *rest = read_text(path);

	for (unsigned int number = 1; rest; number++) {
		const char *line = strsep(&rest, "\n");

		if (!is_ban(module, line))
			continue;
		*tail = malloc(sizeof(**tail));
		if (!*tail)
			err(EXIT_FAILURE, NULL);
		**tail = (struct ban){ .path = path, .line = number, .text = line };
		tail = &(*tail)->next;
	}
	return tail;
}

static bool is_hidden(char *const *paths, size_t index)
{
	for (size_t i = 0; i < index; i++) {
		if (is(strrchr(paths[i], '/'), strrchr(paths[index], '/')))
			return true;
	}
	return false;
}

struct ban *gather_bans(const struct module *module)
{
	glob_t files = find_paths(CONFIGURATION);
	struct ban *bans = NULL, **tail = &bans;

	for (size_t i = 0; i < files.gl_pathc; i++) {
		if (!is_hidden(files.gl_pathv, i))
			tail = scan_file(tail, module, files.gl_pathv[i]);
	}
	return bans;
}
