// SPDX-License-Identifier: MIT
/* The distribution, and what confines this process. */
#include <sys/stat.h>

#include "facts.h"

/* The kernel gives the first namespace of each kind a fixed inode. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

static enum family find_family(void)
{
	const char *text = read_text("/etc/os-release") ?: read_text("/usr/lib/os-release");
	const char *names = format("%s %s", line_after(text, "ID=") ?: "",
				   line_after(text, "ID_LIKE=") ?: "");

	if (has_word(names, "ubuntu"))
		return FAMILY_UBUNTU;
	if (has_word(names, "debian"))
		return FAMILY_DEBIAN;
	if (has_word(names, "fedora") || has_word(names, "rhel"))
		return FAMILY_FEDORA;
	return FAMILY_UNKNOWN;
}

static const char *find_container(const struct system *system)
{
	struct stat namespace;

	if (exists("/run/.containerenv"))
		return "/run/.containerenv exists";
	/* Docker's mark stays in an image that is later booted, so it is not enough. */
	if (stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == FIRST_PID_NAMESPACE)
		return NULL;
	if (exists("/.dockerenv"))
		return "/.dockerenv exists";
	if (!system->has_modules_folder)
		return "it has a PID namespace of its own, and none of the kernel's modules";
	return NULL;
}

static const char *find_security_label(void)
{
	const char *label = read_text("/proc/self/attr/current");

	/* AppArmor's word for no profile, and SELinux's for no policy. */
	return is(label, "unconfined") || is(label, "kernel") ? NULL : label;
}

void gather_system(struct system *system, const char *release)
{
	system->family = find_family();
	system->grub_settings = read_text(GRUB_SETTINGS);
	system->has_modprobe = !is_absent(USUAL_MODPROBE);
	system->has_modules_folder = !is_absent(format(MODULES_FOLDER "/%s", release));
	system->has_headers = !is_absent(format(MODULES_FOLDER "/%s/build/Makefile", release));
	system->container = find_container(system);
	system->seccomp = is(line_after(read_text("/proc/self/status"), "Seccomp:\t"), "2");
	system->security_label = find_security_label();
}
