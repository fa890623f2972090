// SPDX-License-Identifier: MIT
#include "judge.h"

#define OLDEST_KERNEL "6.1"

/* Only an option that the configuration says is off counts: a later kernel may rename one. */
static bool option_is_off(const struct kernel *kernel, const char *option)
{
	return line_after(kernel->config, format("# %s is not set", option));
}

/* Each of these stands for all that need the same driver. */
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

static void judge_missing_cipher(const struct facts *facts, const struct cipher_driver *cipher)
{
	const struct kernel *kernel = &facts->kernel;

	problem("the module works, but the kernel lacks %s, so those suites are not offered",
		cipher->name);
	if (kernel->fips && cipher->id == DTLS_CIPHER_CHACHA20_POLY1305) {
		note("FIPS mode forbids it; this matters only to a peer that has no AES suite");
	} else if (option_is_off(kernel, cipher->option)) {
		note("it needs %s, which is off, says %s", cipher->option, kernel->config_path);
		remedy_kernel(facts);
	} else {
		note("this loads its driver, or says why not");
		look("modprobe --verbose %s", cipher->module);
	}
}

static void judge_ciphers(const struct facts *facts)
{
	const struct probe *probe = &facts->probe;

	if (probe->ciphers_errno) {
		problem("the module cannot list its ciphers: %s", strerror(probe->ciphers_errno));
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(cipher_drivers); i++) {
		if (!(probe->ciphers.dtls_1_3 & 1U << cipher_drivers[i].id))
			judge_missing_cipher(facts, &cipher_drivers[i]);
	}
}

/* A socket could be made. */
static void judge_loaded(const struct facts *facts)
{
	const char *loaded = facts->probe.loaded_version, *installed = facts->module.version;
	int revision = facts->probe.abi & ~DTLS_ABI_MAGIC_MASK;

	if ((facts->probe.abi & DTLS_ABI_MAGIC_MASK) != DTLS_ABI_MAGIC) {
		problem("another module has IP protocol %d: its sockets are not those of kdtls",
			IPPROTO_DTLS);
		note("find it among these, and unload it with rmmod");
		look("lsmod");
	} else if (loaded && installed && strverscmp(loaded, installed) < 0) {
		problem("the loaded module is version %s, older than the installed %s", loaded,
			installed);
		remedy_reload(facts);
	} else if (revision < DTLS_ABI_REVISION) {
		problem("the loaded module is too old: it has ABI revision %d, and %d is needed",
			revision, DTLS_ABI_REVISION);
		remedy_install(facts);
		remedy_reload(facts);
	} else {
		judge_ciphers(facts);
	}
}

static void judge_refusal(const struct facts *facts, const char *call, int errnum)
{
	const struct system *system = &facts->system;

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

/* Returns false if no module can work on this kernel, so that nothing else matters. */
static bool judge_kernel(const struct facts *facts)
{
	/* As in kdtls/compat/Kbuild.requirements, less GRO_CELLS, which is never "not set". */
	static const char *const options[] = { "CONFIG_INET",	     "CONFIG_IPV6",
					       "CONFIG_CRYPTO_AES",  "CONFIG_CRYPTO_GCM",
					       "CONFIG_CRYPTO_HMAC", "CONFIG_CRYPTO_SHA256",
					       "CONFIG_KEYS" };
	const struct kernel *kernel = &facts->kernel;

	if (kernel->lacks_modules) {
		problem("Linux %s was built without support for modules: it has no /proc/modules",
			kernel->release);
		note("kdtls needs a kernel with CONFIG_MODULES, as distributions ship");
	} else if (strverscmp(kernel->release, OLDEST_KERNEL) < 0) {
		problem("Linux %s is too old: kdtls needs " OLDEST_KERNEL " or later",
			kernel->release);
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
	remedy_kernel(facts);
	return false;
}

static void judge_loader(const struct facts *facts)
{
	const struct kernel *kernel = &facts->kernel;

	if (!kernel->modprobe_missing)
		return;
	problem("the kernel cannot load modules on demand: kernel.modprobe %s",
		*kernel->modprobe ? format("names %s, which does not exist", kernel->modprobe) :
				    "is empty");
	if (!facts->system.has_modprobe)
		remedy_package(facts, "kmod");
	if (!is(kernel->modprobe, USUAL_MODPROBE))
		fix("sysctl kernel.modprobe=" USUAL_MODPROBE);
}

static void judge_disabled(const struct facts *facts)
{
	if (!facts->kernel.modules_disabled)
		return;
	problem("loading modules is disabled until the next boot: kernel.modules_disabled is 1");
	note("have the module loaded early in the boot, before that is set%s",
	     facts->system.container ? "; run these on the container's host" : "");
	fix("sh -c 'echo " MODULE_NAME " >/etc/modules-load.d/" MODULE_NAME ".conf'");
	fix("reboot");
}

/* A file for another release is not always a fault: a kernel with the same symbols takes it. */
static void judge_remainder(const struct facts *facts)
{
	const struct module *module = &facts->module;

	if (module->built_for && !is(module->built_for, facts->kernel.release)) {
		problem(NOT_BUILT ": %s is for %s", facts->kernel.release, module->path,
			module->built_for);
		remedy_rebuild(facts);
		return;
	}
	problem("%s does not load on demand, and the cause is not known", module->path);
	note("the first command loads it or says why not");
	look("modprobe --verbose " MODULE_NAME);
	look("dmesg");
	if (geteuid())
		look("kdtls doctor");
}

static void judge_unloaded(const struct facts *facts)
{
	if (!judge_kernel(facts))
		return;
	/* The files in a container say nothing about those of its host. */
	if (facts->system.container) {
		problem("the module is not loaded, and this is a container: %s",
			facts->system.container);
		note("only the host can load it; run this there, and 'kdtls doctor' if it fails");
		fix("modprobe " MODULE_NAME);
	} else {
		if (!facts->module.path)
			judge_absent_file(facts);
		judge_loader(facts);
		judge_bans(facts);
	}
	judge_command_line(facts);
	judge_disabled(facts);
	if (!facts->system.container)
		judge_signature(facts);
	if (!problem_count())
		judge_remainder(facts);
}

static bool is_refusal(int errnum)
{
	return errnum == EACCES || errnum == EPERM;
}

void judge(const struct facts *facts)
{
	const struct probe *probe = &facts->probe;

	if (is_refusal(probe->socket_errno))
		judge_refusal(facts, "socket()", probe->socket_errno);
	else if (is_refusal(probe->abi_errno))
		judge_refusal(facts, "getsockopt()", probe->abi_errno);
	else if (!probe->socket_errno)
		judge_loaded(facts);
	else if (probe->socket_errno == EPROTONOSUPPORT && !probe->loaded)
		judge_unloaded(facts);
	else
		problem("socket() fails%s: %s",
			probe->loaded ? ", though the module is loaded" : "",
			strerror(probe->socket_errno));
}
