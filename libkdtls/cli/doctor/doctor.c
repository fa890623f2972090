// SPDX-License-Identifier: MIT
/* kdtls doctor: says why the module does not load, or that all is well. */
#include <stdlib.h>

#include "common/arguments.h"
#include "doctor/check.h"
#include "doctor/doctor.h"
#include "doctor/probe.h"
#include "doctor/report.h"

static void name_driver(const char *cipher, const char *driver)
{
	if (driver)
		note("%s runs on %s", cipher, driver);
}

int run_doctor(const struct arguments *args)
{
	struct host_info host = {};
	const char *release;

	expect_no_operands(args);
	probe_socket(&host.probe);
	probe_kernel(&host.kernel);
	release = host.kernel.release;
	probe_system(&host.system, release);
	if (!host.system.container)
		probe_module(&host.module, release);
	probe_dkms(&host.dkms, &host.system, release);
	host.blacklist = probe_blacklist(&host.module);

	check_all(&host);
	if (problem_count())
		return EXIT_FAILURE;
	report(LINE_OK, "kdtls %s is loaded in Linux %s",
	       host.probe.loaded_version ?: "of unknown version", release);
	name_driver("AES-GCM", host.probe.gcm_driver);
	name_driver("AES-CCM", host.probe.ccm_driver);
	name_driver("ChaCha20-Poly1305", host.probe.chacha_driver);
	return EXIT_SUCCESS;
}
