// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>

#include "doctor/check.h"
#include "doctor/probe.h"
#include "doctor/report.h"
#include "doctor/text.h"
#include "util/macros.h"

#define OLDEST_KERNEL "6.1"

/* An absent option does not count as off, since a later kernel may have renamed it. */
static bool option_is_off(const struct kernel *kernel, const char *option)
{
	return line_after(kernel->config, format("# %s is not set", option));
}

/* One cipher for each crypto driver that can be missing. */
static const struct cipher_driver {
	enum dtls_cipher id;
	const char *name;
	const char *option;
	const char *module;
} cipher_drivers[] = {
	{ DTLS_CIPHER_AES_128_GCM, "AES-GCM", "CONFIG_CRYPTO_GCM", "gcm" },
	{ DTLS_CIPHER_AES_256_GCM, "AES-256-GCM with SHA-384", "CONFIG_CRYPTO_SHA512",
	  "crypto-sha384" },
	{ DTLS_CIPHER_CHACHA20_POLY1305, "ChaCha20-Poly1305", "CONFIG_CRYPTO_CHACHA20POLY1305",
	  "chacha20poly1305" },
	{ DTLS_CIPHER_AES_128_CCM, "AES-CCM", "CONFIG_CRYPTO_CCM", "ccm" },
};

static void report_missing_cipher(const struct host_info *host, const struct cipher_driver *cipher)
{
	const struct kernel *kernel = &host->kernel;

	problem("the module works, but the kernel lacks %s, so those suites are not offered",
		cipher->name);
	if (kernel->fips && cipher->id == DTLS_CIPHER_CHACHA20_POLY1305) {
		note("FIPS mode forbids it; this matters only to a peer that has no AES suite");
	} else if (option_is_off(kernel, cipher->option)) {
		note("it needs %s, which is off, says %s", cipher->option, kernel->config_path);
		remedy_kernel(host);
	} else {
		note("this loads its driver, or says why not");
		look("modprobe --verbose %s", cipher->module);
	}
}

static void check_ciphers(const struct host_info *host)
{
	const struct socket_probe *probe = &host->probe;

	if (probe->ciphers_errno) {
		problem("the module cannot list its ciphers: %s", strerror(probe->ciphers_errno));
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(cipher_drivers); i++) {
		if (!(probe->ciphers.dtls_1_3 & 1U << cipher_drivers[i].id))
			report_missing_cipher(host, &cipher_drivers[i]);
	}
}

/* For when socket() succeeded. */
static void check_loaded(const struct host_info *host)
{
	const char *loaded = host->probe.loaded_version, *installed = host->module.version;
	int revision = host->probe.abi & ~DTLS_ABI_MAGIC_MASK;

	if ((host->probe.abi & DTLS_ABI_MAGIC_MASK) != DTLS_ABI_MAGIC) {
		problem("another module has IP protocol %d: its sockets are not those of kdtls",
			IPPROTO_DTLS);
		note("find it among these, and unload it with rmmod");
		look("lsmod");
	} else if (loaded && installed && strverscmp(loaded, installed) < 0) {
		problem("the loaded module is version %s, older than the installed %s", loaded,
			installed);
		remedy_reload(host);
	} else if (revision < DTLS_ABI_REVISION) {
		problem("the loaded module is too old: it has ABI revision %d, and %d is needed",
			revision, DTLS_ABI_REVISION);
		remedy_install(host);
		remedy_reload(host);
	} else {
		check_ciphers(host);
	}
}

static void report_denial(const struct host_info *host, const char *call, int errnum)
{
	const struct system *system = &host->system;

	problem("a security policy refuses DTLS sockets to this process: %s: %s", call,
		strerror(errnum));
	if (system->seccomp)
		note("the process has a seccomp filter, from its service or its container");
	if (system->security_label)
		note("its security label is %s", system->security_label);
	note("the policy must allow IP protocol %d with SOCK_DGRAM; its log may name the rule",
	     IPPROTO_DTLS);
	look("journalctl --since=-5min _TRANSPORT=audit _TRANSPORT=kernel");
}

/* Returns false if the module cannot work on this kernel, so that other checks are moot. */
static bool check_kernel(const struct host_info *host)
{
	/* rules.mk takes these from dkms.conf. */
	static const char *const options[] = { REQUIRED_KERNEL_OPTIONS };
	const struct kernel *kernel = &host->kernel;

	if (kernel->lacks_modules) {
		problem("Linux %s was built without support for modules: it has no /proc/modules",
			kernel->release);
		note("kdtls needs a kernel with CONFIG_MODULES, as distributions ship");
	} else if (strverscmp(kernel->release, OLDEST_KERNEL) < 0) {
		problem("Linux %s is too old: kdtls needs %s or later", kernel->release,
			OLDEST_KERNEL);
		note("if the distribution has no such kernel, upgrade it first");
	} else {
		for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
			if (option_is_off(kernel, options[i]))
				problem("the kernel lacks %s, says %s", options[i],
					kernel->config_path);
		}
	}
	if (!problem_count())
		return true;
	remedy_kernel(host);
	return false;
}

static const char no_modprobe[] =
	"the kernel cannot load modules on demand: kernel.modprobe names %s, which does not exist";

static void check_modprobe(const struct host_info *host)
{
	const struct kernel *kernel = &host->kernel;

	if (!kernel->modprobe_missing)
		return;
	if (*kernel->modprobe)
		problem(no_modprobe, kernel->modprobe);
	else
		problem("the kernel cannot load modules on demand: kernel.modprobe is empty");
	if (!host->system.has_modprobe)
		remedy_package(host, "kmod");
	if (!equals(kernel->modprobe, DEFAULT_MODPROBE))
		fix("sysctl kernel.modprobe=%s", DEFAULT_MODPROBE);
}

static const char load_early_on_host[] = {
	"have the module loaded early in the boot, before that is set; run these on the container's host",
};

static void check_modules_disabled(const struct host_info *host)
{
	if (!host->kernel.modules_disabled)
		return;
	problem("loading modules is disabled until the next boot: kernel.modules_disabled is 1");
	if (host->system.container)
		note(load_early_on_host);
	else
		note("have the module loaded early in the boot, before that is set");
	fix("sh -c 'echo kdtls >/etc/modules-load.d/kdtls.conf'");
	fix("reboot");
}

/* Comes last: a module built for another release can still load if the symbols match. */
static void check_other_causes(const struct host_info *host)
{
	const struct module *module = &host->module;

	if (module->built_for && !equals(module->built_for, host->kernel.release)) {
		problem("the module is not built for this kernel, %s: %s is for %s",
			host->kernel.release, module->path, module->built_for);
		remedy_rebuild(host);
		return;
	}
	problem("%s does not load on demand, and the cause is not known", module->path);
	note("the first command loads it or says why not");
	look("modprobe --verbose kdtls");
	look("dmesg");
	if (geteuid())
		look("kdtls doctor");
}

static void check_unloaded(const struct host_info *host)
{
	if (!check_kernel(host))
		return;
	/* The files in a container say nothing about those of its host. */
	if (host->system.container) {
		problem("the module is not loaded, and this is a container: %s",
			host->system.container);
		note("only the host can load it; run this there, and 'kdtls doctor' if it fails");
		fix("modprobe kdtls");
	} else {
		if (!host->module.path)
			check_missing_module(host);
		check_modprobe(host);
		check_blacklist(host);
	}
	check_command_line(host);
	check_modules_disabled(host);
	if (!host->system.container)
		check_signature(host);
	if (!problem_count())
		check_other_causes(host);
}

static bool is_denial(int errnum)
{
	return errnum == EACCES || errnum == EPERM;
}

void check_all(const struct host_info *host)
{
	const struct socket_probe *probe = &host->probe;

	if (is_denial(probe->socket_errno))
		report_denial(host, "socket()", probe->socket_errno);
	else if (is_denial(probe->abi_errno))
		report_denial(host, "getsockopt()", probe->abi_errno);
	else if (!probe->socket_errno)
		check_loaded(host);
	else if (probe->socket_errno == EPROTONOSUPPORT && !probe->loaded)
		check_unloaded(host);
	else if (probe->loaded)
		problem("socket() fails, though the module is loaded: %s",
			strerror(probe->socket_errno));
	else
		problem("socket() fails: %s", strerror(probe->socket_errno));
}
