// SPDX-License-Identifier: MIT
#include <err.h>

#include <kdtls.h>

#include "inspect/module.h"

static const char not_loaded[] = {
	"the kdtls kernel module is not loaded, so no DTLS socket exists; making one loads it, and 'kdtls doctor' tells if that works",
};

void warn_if_module_missing(void)
{
	if (!kdtls_inspect_counters(NULL, 0, NULL, NULL))
		warnx(not_loaded);
}
