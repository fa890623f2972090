// SPDX-License-Identifier: MIT
/* Why modprobe finds no file for this kernel. */
#include "judge.h"

void judge_absent_file(const struct facts *facts)
{
	const char *release = facts->kernel.release;
	const struct module *module = &facts->module;
	const struct dkms *dkms = &facts->dkms;

	if (module->closed_index) {
		problem("the module is not loaded, and this user may not read %s",
			module->closed_index);
		look("kdtls doctor");
		return;
	}
	if (module->unindexed) {
		problem("%s is not in modprobe's index", module->unindexed);
		fix("depmod %s", shell_word(release));
		return;
	}
	if (!facts->system.has_headers) {
		problem("the kernel's headers are missing from " MODULES_FOLDER
			"/%s/build, so the module cannot be built",
			release);
		if (!facts->system.has_modules_folder)
			note("so are its modules; if an upgrade removed them, reboot instead");
		remedy_headers(facts);
	}
	if (dkms->failed_log) {
		problem(NOT_BUILT ": DKMS tried and failed", release);
		if (dkms->failure)
			note("%s", dkms->failure);
		look("cat %s", shell_word(dkms->failed_log));
		note("mend what the log complains of, and then build again");
	} else if (dkms->version) {
		problem(NOT_BUILT "; DKMS has the source of %s", release, dkms->version);
	} else if (module->other_release) {
		problem(NOT_BUILT ", but for %s", release, module->other_release);
	} else {
		problem("the module is not installed: it is neither in " MODULES_FOLDER
			" nor in /usr/src");
	}
	remedy_build(facts);
}
