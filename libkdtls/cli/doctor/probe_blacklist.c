// SPDX-License-Identifier: MIT
/* Finds the lines of modprobe.d that block the module. libkmod does not tell a setting's source. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/fail.h"
#include "doctor/probe.h"
#include "doctor/text.h"

/* In order of precedence: a file overrides those of the same name in later directories. */
#define MODPROBE_CONFIG_FILES "{/etc,/run,/usr/local/lib,/usr/lib,/lib}/modprobe.d/*.conf"

static bool blocks_module(const struct module *module, const char *line)
{
	char *rest;
	const char *keyword = strtok_r(normalize_name(line), BLANKS, &rest);
	const char *name = strtok_r(NULL, BLANKS, &rest);
	const char *request = format("net_pf_%d_proto_%d_type_%d", AF_INET, IPPROTO_DTLS,
				     SOCK_DGRAM);

	if (!name)
		return false;
	/* "blacklist" has no effect on a module that is loaded as a dependency. */
	if (equals(keyword, "blacklist"))
		return equals(name, MODULE_NAME);
	if (!*rest)
		return false;
	/* An "install" command may still load the module itself. */
	if (equals(keyword, "install"))
		return module_needs(module, name) && !contains(rest, "ignore_install") &&
		       !has_word(rest, "_i") && !contains(rest, "insmod");
	if (equals(keyword, "alias"))
		return !fnmatch(name, request, 0) && !has_word(rest, MODULE_NAME);
	return false;
}

/* Returns the new end of the list. */
static struct blacklist_entry **scan_file(struct blacklist_entry **tail,
					  const struct module *module, const char *path)
{
	char *rest = read_text(path);

	for (unsigned int number = 1; rest; number++) {
		const char *line = strsep(&rest, "\n");

		if (!blocks_module(module, line))
			continue;
		*tail = check_alloc(malloc(sizeof(**tail)));
		**tail = (struct blacklist_entry){ .path = path, .line = number, .text = line };
		tail = &(*tail)->next;
	}
	return tail;
}

static bool is_overridden(char *const *paths, size_t index)
{
	for (size_t i = 0; i < index; i++) {
		if (equals(strrchr(paths[i], '/'), strrchr(paths[index], '/')))
			return true;
	}
	return false;
}

struct blacklist_entry *probe_blacklist(const struct module *module)
{
	glob_t files = find_paths(MODPROBE_CONFIG_FILES);
	struct blacklist_entry *blacklist = NULL, **tail = &blacklist;

	for (size_t i = 0; i < files.gl_pathc; i++) {
		if (!is_overridden(files.gl_pathv, i))
			tail = scan_file(tail, module, files.gl_pathv[i]);
	}
	return blacklist;
}
