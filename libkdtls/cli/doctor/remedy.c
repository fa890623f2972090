// SPDX-License-Identifier: MIT
#include <string.h>

#include "doctor/check.h"
#include "doctor/probe.h"
#include "doctor/report.h"
#include "doctor/text.h"

static bool uses_apt(const struct host_info *host)
{
	return host->system.distro == DISTRO_DEBIAN || host->system.distro == DISTRO_UBUNTU;
}

static bool uses_dnf(const struct host_info *host)
{
	return host->system.distro == DISTRO_FEDORA;
}

void remedy_package(const struct host_info *host, const char *name)
{
	if (uses_apt(host))
		fix("apt install %s", name);
	else if (uses_dnf(host))
		fix("dnf install %s", name);
	else
		note("install your distribution's package of %s", name);
}

void remedy_headers(const struct host_info *host)
{
	const char *release = host->kernel.release;

	if (uses_apt(host))
		remedy_package(host, shell_quote(format("linux-headers-%s", release)));
	else if (uses_dnf(host))
		remedy_package(host, shell_quote(format("kernel-devel-%s", release)));
	else
		remedy_package(host, "this kernel's headers");
}

void remedy_kernel(const struct host_info *host)
{
	static const char *const packages[] = {
		[DISTRO_UNKNOWN] = "the kernel and its headers",
		[DISTRO_DEBIAN] =
			"linux-image-$(dpkg --print-architecture) linux-headers-$(dpkg --print-architecture)",
		[DISTRO_UBUNTU] = "linux-generic",
		[DISTRO_FEDORA] = "kernel kernel-devel",
	};

	if (host->system.container) {
		note("a container runs on its host's kernel, so the host needs another");
		return;
	}
	remedy_package(host, packages[host->system.distro]);
	fix("reboot");
}

void remedy_install(const struct host_info *host)
{
	if (!uses_apt(host) && !uses_dnf(host)) {
		note("run this in the source of kdtls");
		fix("make install-module");
		return;
	}
	note("run this where the packages of kdtls are, or 'make install-module' in its source");
	remedy_package(host, uses_apt(host) ? "./kdtls-dkms_*.deb" : "./kdtls-dkms-*.rpm");
}

static void run_dkms(const struct host_info *host, const char *action)
{
	fix("dkms %s %s -k %s", action, shell_quote(format(MODULE_NAME "/%s", host->dkms.version)),
	    shell_quote(host->kernel.release));
}

static void remedy_dkms(const struct host_info *host)
{
	if (!host->dkms.installed)
		remedy_package(host, "dkms");
}

/* Without --force, DKMS does nothing if its records say that the module is there. */
void remedy_build(const struct host_info *host)
{
	if (!host->dkms.version) {
		remedy_install(host);
		return;
	}
	remedy_dkms(host);
	run_dkms(host, "install --force");
}

void remedy_rebuild(const struct host_info *host)
{
	if (!host->system.has_headers)
		remedy_headers(host);
	if (!host->dkms.version) {
		remedy_install(host);
		return;
	}
	remedy_dkms(host);
	run_dkms(host, "build --force");
	run_dkms(host, "install --force");
}

static const char end_programs_on_host[] =
	"first end the programs that have DTLS sockets, and run these on the container's host";

void remedy_reload(const struct host_info *host)
{
	if (host->kernel.modules_disabled) {
		fix("reboot");
		return;
	}
	if (host->system.container)
		note(end_programs_on_host);
	else
		note("first end the programs that have DTLS sockets");
	fix("rmmod kdtls");
	fix("modprobe kdtls");
}

void remedy_command_line(const struct host_info *host, const char *word, const char *replacement)
{
	bool is_plain = shell_quote(word) == word && !strchr(word, '/');
	bool can_edit = is_plain && !host->system.container;

	if (can_edit && uses_dnf(host)) {
		fix("grubby --update-kernel=ALL --remove-args=%s", word);
		if (*replacement)
			fix("grubby --update-kernel=ALL --args=%s", replacement);
	} else if (can_edit && uses_apt(host) && has_word(host->system.grub_settings, word)) {
		fix("sed -i 's/\\b%s\\b/%s/' %s", word, replacement, GRUB_SETTINGS);
		fix("update-grub");
	} else {
		if (*replacement)
			note("in the boot loader's settings, change %s to %s, and reboot", word,
			     replacement);
		else
			note("in the boot loader's settings, remove %s, and reboot", word);
		return;
	}
	fix("reboot");
}
