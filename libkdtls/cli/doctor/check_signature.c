// SPDX-License-Identifier: MIT
/* Whether the kernel refuses the module for its signature. */
#include "doctor/check.h"
#include "doctor/probe.h"
#include "doctor/report.h"
#include "doctor/text.h"

/*
 * Names what enforces module signatures, or returns NULL. Secure Boot enforces them only through
 * sig_enforce or lockdown.
 */
static const char *find_enforcer(const struct kernel *kernel)
{
	if (!kernel->sig_enforce && !kernel->locked_down)
		return NULL;
	if (kernel->secure_boot)
		return "Secure Boot";
	return kernel->sig_enforce ? "signature enforcement (sig_enforce)" : "kernel lockdown";
}

static void advise_on_signature(const struct host_info *host)
{
	const struct kernel *kernel = &host->kernel;
	const char *word = kernel_parameter(kernel, kernel->sig_enforce ? "module.sig_enforce" :
									  "lockdown");

	if (kernel->secure_boot) {
		if (!host->module.is_signed || !host->dkms.version)
			remedy_rebuild(host);
		note("enrol DKMS's key; the next boot asks for the password that you choose");
		fix("mokutil --import %s", shell_quote(host->dkms.certificate));
		fix("reboot");
		return;
	}
	note("Secure Boot is not seen to be on, and only with it can a key be enrolled");
	if (word)
		remedy_command_line(host, word, "");
	else
		note("sign the module with a key that is built into the kernel, or end the demand");
}

void check_signature(const struct host_info *host)
{
	const char *enforcer = find_enforcer(&host->kernel), *keys = host->kernel.keys;
	const struct module *module = &host->module;

	if (!enforcer || !module->is_readable)
		return;
	if (!module->is_signed) {
		problem("the module is refused by %s: %s is not signed", enforcer, module->path);
	} else if (keys && module->signer && !contains(keys, module->signer)) {
		problem("the module is refused by %s: its key, '%s', is not enrolled", enforcer,
			module->signer);
	} else if (!problem_count()) {
		problem("the module may be refused by %s: it is signed, but does not load",
			enforcer);
		note("the kernel's log tells if it distrusts the key, '%s'",
		     module->signer ?: "unnamed");
		look("modprobe kdtls");
		look("dmesg");
	} else {
		return;
	}
	advise_on_signature(host);
}
