// SPDX-License-Identifier: MIT
/* The distribution, and what confines this process. */
#include <sys/stat.h>

#include "doctor/probe.h"
#include "doctor/text.h"

/* The initial PID namespace has a fixed inode number, PROC_PID_INIT_INO. */
#define INIT_PID_NS_INODE 0xeffffffcU

static enum distro detect_distro(void)
{
	const char *text = read_text("/etc/os-release") ?: read_text("/usr/lib/os-release");
	const char *names = format("%s %s", line_after(text, "ID=") ?: "",
				   line_after(text, "ID_LIKE=") ?: "");

	if (has_word(names, "ubuntu"))
		return DISTRO_UBUNTU;
	if (has_word(names, "debian"))
		return DISTRO_DEBIAN;
	if (has_word(names, "fedora") || has_word(names, "rhel"))
		return DISTRO_FEDORA;
	return DISTRO_UNKNOWN;
}

static const char *detect_container(const struct system *system)
{
	struct stat namespace;

	if (exists("/run/.containerenv"))
		return "/run/.containerenv exists";
	/* /.dockerenv stays in an image that is later booted, so check the namespace too. */
	if (stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == INIT_PID_NS_INODE)
		return NULL;
	if (exists("/.dockerenv"))
		return "/.dockerenv exists";
	if (!system->has_modules_dir)
		return "it has a PID namespace of its own, and none of the kernel's modules";
	return NULL;
}

static const char *find_security_label(void)
{
	const char *label = read_text("/proc/self/attr/current");

	/* These mean no AppArmor profile and no SELinux policy. */
	return equals(label, "unconfined") || equals(label, "kernel") ? NULL : label;
}

void probe_system(struct system *system, const char *release)
{
	system->distro = detect_distro();
	system->grub_settings = read_text(GRUB_SETTINGS);
	system->has_modprobe = !is_absent(DEFAULT_MODPROBE);
	system->has_modules_dir = !is_absent(format(MODULES_DIR "/%s", release));
	system->has_headers = !is_absent(format(MODULES_DIR "/%s/build/Makefile", release));
	system->container = detect_container(system);
	system->seccomp = equals(line_after(read_text("/proc/self/status"), "Seccomp:\t"), "2");
	system->security_label = find_security_label();
}
