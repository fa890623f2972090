// SPDX-License-Identifier: MIT
/* Why modprobe finds no file for this kernel. */
#include "doctor/check.h"
#include "doctor/probe.h"
#include "doctor/report.h"
#include "doctor/text.h"

static const char no_headers[] =
	"the kernel's headers are missing from %s/%s/build, so the module cannot be built";

void check_missing_module(const struct host_info *host)
{
	const char *release = host->kernel.release;
	const struct module *module = &host->module;
	const struct dkms *dkms = &host->dkms;

	if (module->unreadable_index) {
		problem("the module is not loaded, and this user may not read %s",
			module->unreadable_index);
		look("kdtls doctor");
		return;
	}
	if (module->unindexed) {
		problem("%s is not in modprobe's index", module->unindexed);
		fix("depmod %s", shell_quote(release));
		return;
	}
	if (!host->system.has_headers) {
		problem(no_headers, MODULES_DIR, release);
		if (!host->system.has_modules_dir)
			note("so are its modules; if an upgrade removed them, reboot instead");
		remedy_headers(host);
	}
	if (dkms->failed_log) {
		problem("the module is not built for this kernel, %s: DKMS tried and failed",
			release);
		if (dkms->failure)
			note("%s", dkms->failure);
		look("cat %s", shell_quote(dkms->failed_log));
		note("mend what the log complains of, and then build again");
	} else if (dkms->version) {
		problem("the module is not built for this kernel, %s; DKMS has the source of %s",
			release, dkms->version);
	} else if (module->other_release) {
		problem("the module is not built for this kernel, %s, but for %s", release,
			module->other_release);
	} else {
		problem("the module is not installed: it is neither in %s nor in /usr/src",
			MODULES_DIR);
	}
	remedy_build(host);
}
