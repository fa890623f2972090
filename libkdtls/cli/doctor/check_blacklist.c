// SPDX-License-Identifier: MIT
/* Blacklists, in modprobe.d and on the kernel's command line. */
#include <string.h>

#include "doctor/check.h"
#include "doctor/probe.h"
#include "doctor/report.h"
#include "doctor/text.h"

/* Reports @word, such as module_blacklist=a,b, if it lists kdtls or a dependency in @module. */
static void check_boot_blacklist(const struct host_info *host, const struct module *module,
				 const char *word)
{
	char *rest = copy(word);
	const char *parameter = strsep(&rest, "="), *others = NULL;
	bool listed = false;

	while (rest) {
		const char *name = strsep(&rest, ",");

		if (module_needs(module, name))
			listed = true;
		else
			others = others ? format("%s,%s", others, name) : name;
	}
	if (!listed)
		return;
	problem("the module is blacklisted on the kernel's command line: %s", word);
	remedy_command_line(host, word, others ? format("%s=%s", parameter, others) : "");
}

/*
 * The kernel obeys only the last module_blacklist=. modprobe obeys every modprobe.blacklist=, but
 * not for dependencies.
 */
void check_command_line(const struct host_info *host)
{
	const char *kernel_list = kernel_parameter(&host->kernel, "module_blacklist");
	char *rest = copy(host->kernel.command_line ?: "");
	const struct module no_dependencies = {};

	if (kernel_list)
		check_boot_blacklist(host, &host->module, kernel_list);
	while (rest) {
		const char *word = strsep(&rest, BLANKS);

		if (line_after(word, "modprobe.blacklist="))
			check_boot_blacklist(host, &no_dependencies, word);
	}
}

void check_blacklist(const struct host_info *host)
{
	for (const struct blacklist_entry *entry = host->blacklist; entry; entry = entry->next) {
		problem("the module is blacklisted in %s, line %u: %s", entry->path, entry->line,
			entry->text);
		fix("sed -i '%us/^/#/' %s", entry->line, shell_quote(entry->path));
	}
}
