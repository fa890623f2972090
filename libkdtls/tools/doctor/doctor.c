// SPDX-License-Identifier: MIT
/* kdtls doctor: says why the module does not load, or that all is well. */
#include "judge.h"

int run_doctor(const struct options *options)
{
	struct facts facts = {};
	const char *release;

	gather_probe(&facts.probe);
	gather_kernel(&facts.kernel);
	release = facts.kernel.release;
	gather_system(&facts.system, release);
	if (!facts.system.container)
		gather_module(&facts.module, release);
	gather_dkms(&facts.dkms, &facts.system, release);
	facts.bans = gather_bans(&facts.module);

	judge(&facts);
	if (problem_count())
		return EXIT_FAILURE;
	report(LINE_WELL, "kdtls %s is loaded in Linux %s",
	       facts.probe.loaded_version ?: "of unknown version", release);
	return EXIT_SUCCESS;
}
