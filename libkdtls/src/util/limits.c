// SPDX-License-Identifier: MIT
#include <stdint.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "util/limits.h"

/* The most memory that one handshake adds to a process that runs thousands. */
#define HANDSHAKE_BYTES 200000

int kdtls_default_max_handshakes(int files_each)
{
	struct rlimit files = { .rlim_cur = RLIM_INFINITY };
	uint64_t fit;

	getrlimit(RLIMIT_NOFILE, &files);
	fit = MIN(files.rlim_cur / files_each,
		  (uint64_t)get_phys_pages() * getpagesize() / HANDSHAKE_BYTES);
	return MAX(MIN(fit / 2, KDTLS_DEFAULT_MAX_HANDSHAKES), 1);
}
