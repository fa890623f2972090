// SPDX-License-Identifier: MIT
/* Blacklists, in modprobe.d and on the kernel's command line. */
#include "judge.h"

/* Reports @word, as in module_blacklist=a,b, if its list has a module that @module needs. */
static void judge_boot_list(const struct facts *facts, const struct module *module,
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
	remedy_command_line(facts, word, others ? format("%s=%s", parameter, others) : "");
}

/* The kernel obeys its last list. modprobe obeys each of its own, but not for dependencies. */
void judge_command_line(const struct facts *facts)
{
	const char *kernel_list = kernel_parameter(&facts->kernel, "module_blacklist");
	char *rest = copy(facts->kernel.command_line ?: "");
	const struct module alone = {};

	if (kernel_list)
		judge_boot_list(facts, &facts->module, kernel_list);
	while (rest) {
		const char *word = strsep(&rest, BLANKS);

		if (line_after(word, "modprobe.blacklist="))
			judge_boot_list(facts, &alone, word);
	}
}

void judge_bans(const struct facts *facts)
{
	for (const struct ban *ban = facts->bans; ban; ban = ban->next) {
		problem("the module is blacklisted in %s, line %u: %s", ban->path, ban->line,
			ban->text);
		fix("sed -i '%us/^/#/' %s", ban->line, shell_word(ban->path));
	}
}
