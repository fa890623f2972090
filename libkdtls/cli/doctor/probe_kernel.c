// SPDX-License-Identifier: MIT
/* The running kernel's configuration and state. */
#include <err.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <kdtls.h>

#include "doctor/probe.h"
#include "doctor/text.h"
#include "util/macros.h"

#define SECURE_BOOT "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

void probe_socket(struct socket_probe *probe)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, IPPROTO_DTLS);
	socklen_t len = sizeof(probe->abi);

	if (fd < 0) {
		probe->socket_errno = errno;
	} else {
		if (getsockopt(fd, SOL_DTLS, DTLS_ABI, &probe->abi, &len))
			probe->abi_errno = errno;
		len = sizeof(probe->ciphers);
		if (getsockopt(fd, SOL_DTLS, DTLS_CIPHERS, &probe->ciphers, &len))
			probe->ciphers_errno = errno;
		close(fd);
	}
	probe->loaded = exists("/sys/module/" MODULE_NAME);
	probe->loaded_version = read_text("/sys/module/" MODULE_NAME "/version");
	probe->gcm_driver = read_text("/sys/module/" MODULE_NAME "/parameters/gcm_driver");
	probe->ccm_driver = read_text("/sys/module/" MODULE_NAME "/parameters/ccm_driver");
	probe->chacha_driver = read_text("/sys/module/" MODULE_NAME "/parameters/chacha_driver");
}

static bool secure_boot_is_on(void)
{
	FILE *file = fopen(SECURE_BOOT, "re");
	struct {
		uint8_t attributes[4];
		uint8_t value;
	} variable;
	bool on;

	if (!file)
		return false;
	on = fread(&variable, sizeof(variable), 1, file) == 1 && variable.value == 1;
	fclose(file);
	return on;
}

/* Only root sees the kernel's own keyrings, and a list without them proves nothing. */
static const char *read_keys(void)
{
	const char *keys = read_text("/proc/keys");

	return contains(keys, " .builtin_trusted_keys: ") ? keys : NULL;
}

static void read_config(struct kernel *kernel)
{
	static const char *const paths[][2] = {
		{ "/boot/config-", "" },
		{ MODULES_DIR "/", "/config" },
		{ MODULES_DIR "/", "/build/.config" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths) && !kernel->config; i++) {
		kernel->config_path = format("%s%s%s", paths[i][0], kernel->release, paths[i][1]);
		kernel->config = read_text(kernel->config_path);
	}
}

void probe_kernel(struct kernel *kernel)
{
	const char *lockdown = read_text("/sys/kernel/security/lockdown");
	const char *disabled = read_text("/proc/sys/kernel/modules_disabled");
	struct utsname names;

	if (uname(&names))
		err(EXIT_FAILURE, "cannot get the kernel's release");
	kernel->release = copy(names.release);
	kernel->command_line = read_text("/proc/cmdline");
	read_config(kernel);

	/* A sandbox may hide all of /proc, or all but the processes. */
	kernel->lacks_modules = exists("/proc/sys/kernel/osrelease") && !disabled &&
				is_absent("/proc/modules");
	kernel->modules_disabled = equals(disabled, "1");
	kernel->modprobe = read_text("/proc/sys/kernel/modprobe");
	kernel->modprobe_missing = kernel->modprobe && is_absent(kernel->modprobe);

	kernel->sig_enforce = equals(read_text("/sys/module/module/parameters/sig_enforce"), "Y");
	kernel->locked_down = lockdown && !contains(lockdown, "[none]");
	kernel->secure_boot = secure_boot_is_on();
	kernel->fips = equals(read_text("/proc/sys/crypto/fips_enabled"), "1");
	kernel->keys = read_keys();
}

const char *kernel_parameter(const struct kernel *kernel, const char *parameter)
{
	char *rest = copy(kernel->command_line ?: "");
	const char *found = NULL;

	while (rest) {
		const char *word = strsep(&rest, BLANKS);

		if (line_after(normalize_name(word), format("%s=", parameter)))
			found = word;
	}
	return found;
}
