// SPDX-License-Identifier: MIT
/* The module's files, both in modprobe's index and on disk. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <libkmod.h>

#include "doctor/probe.h"
#include "doctor/text.h"

#define MODULE_FILES MODULES_DIR "/*/{,*/,*/*/}" MODULE_NAME ".ko{,.gz,.xz,.zst}"

bool module_needs(const struct module *module, const char *name)
{
	return equals(name, MODULE_NAME) || (*name && has_word(module->dependencies, name));
}

static void read_modinfo(struct module *module, const struct kmod_module *file)
{
	struct kmod_list *fields = NULL, *field;

	module->is_readable = kmod_module_get_info(file, &fields) > 0;
	for (field = fields; field; field = kmod_list_next(fields, field)) {
		const char *key = kmod_module_info_get_key(field);
		const char *value = kmod_module_info_get_value(field);

		if (equals(key, "version"))
			module->version = copy(value);
		else if (equals(key, "vermagic"))
			module->built_for = format("%.*s", (int)strcspn(value, " "), value);
		else if (equals(key, "sig_id"))
			module->is_signed = true;
		else if (equals(key, "signer") && *value)
			module->signer = copy(value);
	}
	kmod_module_info_free_list(fields);
}

static void read_dependencies(struct module *module, const struct kmod_module *file)
{
	struct kmod_list *all = kmod_module_get_dependencies(file), *each;

	for (each = all; each; each = kmod_list_next(all, each)) {
		struct kmod_module *dependency = kmod_module_get_module(each);

		module->dependencies = format("%s %s", module->dependencies ?: "",
					      kmod_module_get_name(dependency));
		kmod_module_unref(dependency);
	}
	kmod_module_unref_list(all);
}

static void look_up(struct module *module, const char *release)
{
	const char *const no_configuration[] = { NULL };
	struct kmod_ctx *kmod = kmod_new(format(MODULES_DIR "/%s", release), no_configuration);
	struct kmod_module *file;
	const char *path;

	if (!kmod || kmod_module_new_from_name(kmod, MODULE_NAME, &file))
		errx(EXIT_FAILURE, "cannot start libkmod");
	kmod_set_log_fn(kmod, NULL, NULL);
	path = kmod_module_get_path(file);
	/* The index may list a file that has been deleted. */
	if (path && !is_absent(path)) {
		module->path = copy(path);
		read_modinfo(module, file);
		read_dependencies(module, file);
	}
	kmod_module_unref(file);
	kmod_unref(kmod);
}

static void search_disk(struct module *module, const char *release)
{
	glob_t files = find_paths(MODULE_FILES);

	for (size_t i = 0; i < files.gl_pathc; i++) {
		char *rest = copy(files.gl_pathv[i] + strlen(MODULES_DIR "/"));
		const char *its_release = strsep(&rest, "/");
		const char *dir = strsep(&rest, "/");

		/* depmod skips these two directories, and glob() lists dangling symlinks. */
		if (equals(dir, "build") || equals(dir, "source") || !exists(files.gl_pathv[i]))
			continue;
		if (equals(its_release, release))
			module->unindexed = files.gl_pathv[i];
		else
			module->other_release = its_release;
	}
}

void probe_module(struct module *module, const char *release)
{
	const char *index = format(MODULES_DIR "/%s/modules.dep.bin", release);

	if (access(index, R_OK) && errno == EACCES)
		module->unreadable_index = index;
	look_up(module, release);
	if (!module->path)
		search_disk(module, release);
}
