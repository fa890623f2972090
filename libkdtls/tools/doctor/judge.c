// SPDX-License-Identifier: MIT
/* From facts to problems. Each problem names its evidence, and none is reported without. */
#include "report.h"

#define OLDEST_KERNEL "6.1"

/* Only an option that the configuration says is off counts: a later kernel may rename one. */
static bool option_is_off(const struct kernel *kernel, const char *option)
{
	return line_after(kernel->config, format("# %s is not set", option));
}

static void judge_ciphers(const struct facts *facts)
{
	static const struct {
		const char *option;
		const char *needed_for;
	} ciphers[] = {
		{ "CONFIG_CRYPTO_AES", "the AES suites" },
		{ "CONFIG_CRYPTO_GCM", "the GCM suites" },
		{ "CONFIG_CRYPTO_CCM", "the CCM suites" },
		{ "CONFIG_CRYPTO_CHACHA20POLY1305", "the ChaCha20 suites" },
		{ "CONFIG_CRYPTO_HMAC", "DTLS 1.3" },
		{ "CONFIG_CRYPTO_SHA256", "DTLS 1.3 with SHA-256" },
		{ "CONFIG_CRYPTO_SHA512", "DTLS 1.3 with SHA-384" },
	};
	const char *lacking = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(ciphers); i++) {
		if (!option_is_off(&facts->kernel, ciphers[i].option))
			continue;
		if (!lacking)
			problem("the module works, but the kernel lacks ciphers, says %s",
				facts->kernel.config_path);
		lacking = ciphers[i].option;
		note("%s is needed for %s", lacking, ciphers[i].needed_for);
	}
	if (lacking)
		remedy_kernel(facts);
}

/* A socket could be made. */
static void judge_loaded(const struct facts *facts)
{
	const char *loaded = facts->probe.loaded_version, *installed = facts->module.version;
	int revision = facts->probe.abi & ~DTLS_ABI_MAGIC_MASK;

	if ((facts->probe.abi & DTLS_ABI_MAGIC_MASK) != DTLS_ABI_MAGIC) {
		problem("another module has IP protocol %d: its sockets do not answer as kdtls does",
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
	static const char *const options[] = { "CONFIG_IPV6" };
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

static void judge_absent_file(const struct facts *facts)
{
	const char *release = facts->kernel.release;
	const struct module *module = &facts->module;
	const struct dkms *dkms = &facts->dkms;

	if (module->unindexed) {
		problem("%s is not in modprobe's index", module->unindexed);
		fix("depmod %s", shell_word(release));
		return;
	}
	if (!facts->system.has_headers) {
		problem("the kernel's headers are missing from " MODULES_FOLDER
			"/%s/build, so the module cannot be built",
			release);
		if (!facts->system.has_modules_folder)
			note("so are its modules; if an upgrade has removed this kernel, reboot instead");
		remedy_headers(facts);
	}
	if (dkms->failed_log) {
		problem("the module is not built for this kernel, %s: DKMS tried and failed",
			release);
		if (dkms->failure)
			note("%s", dkms->failure);
		look("cat %s", shell_word(dkms->failed_log));
		note("mend what the log complains of, and then build again");
	} else if (dkms->version) {
		problem("the module is not built for this kernel, %s, though DKMS has the source of %s",
			release, dkms->version);
	} else if (module->other_release) {
		problem("the module is not built for this kernel, %s, but for %s", release,
			module->other_release);
	} else {
		problem("the module is not installed: it is neither in " MODULES_FOLDER
			" nor in /usr/src");
	}
	remedy_build(facts);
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

/* The last word of the command line that sets @parameter, or NULL. */
static const char *find_parameter(const struct kernel *kernel, const char *parameter)
{
	char *rest = copy(kernel->command_line ?: "");
	const char *found = NULL;

	while (rest) {
		const char *word = strsep(&rest, BLANKS);

		if (line_after(underscored(word), format("%s=", parameter)))
			found = word;
	}
	return found;
}

/* Reports @word, as in module_blacklist=a,b, if its list has a module that @module needs. */
static void judge_boot_list(const struct facts *facts, const struct module *module,
			    const char *word)
{
	char *rest = copy(word);
	const char *parameter = strsep(&rest, "="), *others = NULL;
	bool listed = false;

	while (rest) {
		const char *name = strsep(&rest, ",");

		if (module_needs(module, name))
			listed = true;
		else
			others = others ? format("%s,%s", others, name) : name;
	}
	if (!listed)
		return;
	problem("the module is blacklisted on the kernel's command line: %s", word);
	remedy_command_line(facts, word, others ? format("%s=%s", parameter, others) : "");
}

/* The kernel obeys its last list. modprobe obeys each of its own, but not for dependencies. */
static void judge_command_line(const struct facts *facts)
{
	const char *kernel_list = find_parameter(&facts->kernel, "module_blacklist");
	char *rest = copy(facts->kernel.command_line ?: "");
	const struct module alone = {};

	if (kernel_list)
		judge_boot_list(facts, &facts->module, kernel_list);
	while (rest) {
		const char *word = strsep(&rest, BLANKS);

		if (line_after(word, "modprobe.blacklist="))
			judge_boot_list(facts, &alone, word);
	}
}

static void judge_bans(const struct facts *facts)
{
	for (const struct ban *ban = facts->bans; ban; ban = ban->next) {
		problem("the module is blacklisted in %s, line %u: %s", ban->path, ban->line,
			ban->text);
		fix("sed -i '%us/^/#/' %s", ban->line, shell_word(ban->path));
	}
}

/* What demands signatures, or NULL. Secure Boot does so only by way of one of the others. */
static const char *find_enforcer(const struct kernel *kernel)
{
	if (!kernel->sig_enforce && !kernel->locked_down)
		return NULL;
	if (kernel->secure_boot)
		return "Secure Boot";
	return kernel->sig_enforce ? "signature enforcement (sig_enforce)" : "kernel lockdown";
}

static void advise_on_signature(const struct facts *facts)
{
	const struct kernel *kernel = &facts->kernel;
	const char *word = find_parameter(kernel,
					  kernel->sig_enforce ? "module.sig_enforce" : "lockdown");

	if (kernel->secure_boot) {
		if (!facts->module.is_signed || !facts->dkms.version)
			remedy_rebuild(facts);
		note("enrol the key that DKMS signs with; the next boot asks for the password you choose");
		fix("mokutil --import %s", shell_word(facts->dkms.certificate));
		fix("reboot");
		return;
	}
	note("without Secure Boot no key can be enrolled: sign with the kernel's own, or end the demand");
	if (word) {
		remedy_command_line(facts, word, "");
	} else {
		note("the command line does not make it, so the kernel's build or a program has");
		fix(MODULES_FOLDER "/%s/build/scripts/sign-file sha256 KEY CERTIFICATE %s",
		    kernel->release, shell_word(facts->module.path));
	}
}

static void judge_signature(const struct facts *facts)
{
	const char *enforcer = find_enforcer(&facts->kernel), *keys = facts->kernel.keys;
	const struct module *module = &facts->module;

	if (!enforcer || !module->is_readable)
		return;
	if (!module->is_signed) {
		problem("the module is refused by %s: %s is not signed", enforcer, module->path);
	} else if (keys && module->signer && !contains(keys, module->signer)) {
		problem("the module is refused by %s: its key, '%s', is not enrolled", enforcer,
			module->signer);
	} else if (!problem_count()) {
		problem("the module may be refused by %s: it is signed, but does not load",
			enforcer);
		note("if its key, '%s', is not enrolled, this says 'Key was rejected'",
		     module->signer ?: "unnamed");
		look("modprobe " MODULE_NAME);
	} else {
		return;
	}
	advise_on_signature(facts);
}

/* A file for another release is not always a fault: a kernel with the same symbols takes it. */
static void judge_remainder(const struct facts *facts)
{
	const struct module *module = &facts->module;

	if (module->built_for && !is(module->built_for, facts->kernel.release)) {
		problem("the module is not built for this kernel, %s: %s is for %s",
			facts->kernel.release, module->path, module->built_for);
		remedy_rebuild(facts);
		return;
	}
	problem("%s does not load on demand, and the cause is not known", module->path);
	note("the first command loads it or says why not");
	look("modprobe --verbose " MODULE_NAME);
	look("dmesg");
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
