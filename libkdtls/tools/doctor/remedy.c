// SPDX-License-Identifier: MIT
#include "judge.h"

static bool uses_apt(const struct facts *facts)
{
	return facts->system.family == FAMILY_DEBIAN || facts->system.family == FAMILY_UBUNTU;
}

static bool uses_dnf(const struct facts *facts)
{
	return facts->system.family == FAMILY_FEDORA;
}

void remedy_package(const struct facts *facts, const char *name)
{
	if (uses_apt(facts))
		fix("apt install %s", name);
	else if (uses_dnf(facts))
		fix("dnf install %s", name);
	else
		note("install your distribution's package of %s", name);
}

void remedy_headers(const struct facts *facts)
{
	const char *release = facts->kernel.release;

	if (uses_apt(facts))
		remedy_package(facts, shell_word(format("linux-headers-%s", release)));
	else if (uses_dnf(facts))
		remedy_package(facts, shell_word(format("kernel-devel-%s", release)));
	else
		remedy_package(facts, "this kernel's headers");
}

void remedy_kernel(const struct facts *facts)
{
	static const char *const packages[] = {
		[FAMILY_UNKNOWN] = "the kernel and its headers",
		[FAMILY_DEBIAN] =
			"linux-image-$(dpkg --print-architecture) linux-headers-$(dpkg --print-architecture)",
		[FAMILY_UBUNTU] = "linux-generic",
		[FAMILY_FEDORA] = "kernel kernel-devel",
	};

	if (facts->system.container) {
		note("a container runs on its host's kernel, so the host needs another");
		return;
	}
	remedy_package(facts, packages[facts->system.family]);
	fix("reboot");
}

void remedy_install(const struct facts *facts)
{
	if (!uses_apt(facts) && !uses_dnf(facts)) {
		note("run this in the source of kdtls");
		fix("make install-module");
		return;
	}
	note("run this where the packages of kdtls are, or 'make install-module' in its source");
	remedy_package(facts, uses_apt(facts) ? "./kdtls-dkms_*.deb" : "./kdtls-dkms-*.rpm");
}

static void run_dkms(const struct facts *facts, const char *action)
{
	fix("dkms %s %s -k %s", action, shell_word(format(MODULE_NAME "/%s", facts->dkms.version)),
	    shell_word(facts->kernel.release));
}

static void provide_dkms(const struct facts *facts)
{
	if (!facts->dkms.installed)
		remedy_package(facts, "dkms");
}

/* Without --force, DKMS does nothing if its records say that the module is there. */
void remedy_build(const struct facts *facts)
{
	if (!facts->dkms.version) {
		remedy_install(facts);
		return;
	}
	provide_dkms(facts);
	run_dkms(facts, "install --force");
}

void remedy_rebuild(const struct facts *facts)
{
	if (!facts->system.has_headers)
		remedy_headers(facts);
	if (!facts->dkms.version) {
		remedy_install(facts);
		return;
	}
	provide_dkms(facts);
	run_dkms(facts, "build --force");
	run_dkms(facts, "install --force");
}

void remedy_reload(const struct facts *facts)
{
	if (facts->kernel.modules_disabled) {
		fix("reboot");
		return;
	}
	note("first end the programs that have DTLS sockets%s",
	     facts->system.container ? ", and run these on the container's host" : "");
	fix("rmmod " MODULE_NAME);
	fix("modprobe " MODULE_NAME);
}

void remedy_command_line(const struct facts *facts, const char *word, const char *replacement)
{
	bool is_plain = shell_word(word) == word && !strchr(word, '/');
	bool is_ours = is_plain && !facts->system.container;

	if (is_ours && uses_dnf(facts)) {
		fix("grubby --update-kernel=ALL --remove-args=%s", word);
		if (*replacement)
			fix("grubby --update-kernel=ALL --args=%s", replacement);
	} else if (is_ours && uses_apt(facts) && has_word(facts->system.grub_settings, word)) {
		fix("sed -i 's/\\b%s\\b/%s/' " GRUB_SETTINGS, word, replacement);
		fix("update-grub");
	} else {
		note("in the boot loader's settings, %s, and reboot",
		     *replacement ? format("change %s to %s", word, replacement) :
				    format("remove %s", word));
		return;
	}
	fix("reboot");
}
