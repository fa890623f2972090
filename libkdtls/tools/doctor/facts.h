/* SPDX-License-Identifier: MIT */
/*
 * What kdtls doctor finds out, without privilege and without judging it. A string is NULL
 * if it is absent or cannot be read. Nothing is freed, since the command ends at once.
 */
#ifndef KDTLS_DOCTOR_FACTS_H
#define KDTLS_DOCTOR_FACTS_H

#include "text.h"

#define MODULE_NAME "kdtls"
#define MODULES_FOLDER "/lib/modules"
#define USUAL_MODPROBE "/sbin/modprobe"
#define GRUB_SETTINGS "/etc/default/grub"

/* The outcome of making a socket, and of asking it for DTLS_ABI and DTLS_CIPHERS. */
struct probe {
	int socket_errno;
	int abi_errno;
	int abi;
	int ciphers_errno;
	struct dtls_ciphers ciphers;
	bool loaded;
	const char *loaded_version;
};

/* @config is the text of the kernel's configuration, and @keys that of /proc/keys. */
struct kernel {
	const char *release;
	const char *command_line;
	const char *config_path;
	const char *config;
	const char *modprobe;
	const char *keys;
	bool modprobe_missing;
	bool lacks_modules;
	bool modules_disabled;
	bool sig_enforce;
	bool locked_down;
	bool secure_boot;
	bool fips;
};

enum family {
	FAMILY_UNKNOWN,
	FAMILY_DEBIAN,
	FAMILY_UBUNTU,
	FAMILY_FEDORA,
};

/* @container is the sign that this is one. The last two are about this process. */
struct system {
	enum family family;
	const char *container;
	const char *grub_settings;
	bool has_modprobe;
	bool has_modules_folder;
	bool has_headers;
	bool seccomp;
	const char *security_label;
};

/*
 * @path is the file that modprobe would load, and the members down to @dependencies describe
 * it. @unindexed is a file for this kernel that modprobe does not know. @closed_index is
 * modprobe's index, if this user may not read it.
 */
struct module {
	const char *path;
	const char *version;
	const char *built_for;
	const char *signer;
	bool is_readable;
	bool is_signed;
	const char *dependencies;
	const char *unindexed;
	const char *other_release;
	const char *closed_index;
};

/* @failed_log is that of a build for this kernel, and @failure the module's own words in it. */
struct dkms {
	bool installed;
	const char *version;
	const char *certificate;
	const char *failed_log;
	const char *failure;
};

/* A line of modprobe.d that keeps the module from being loaded on demand. */
struct ban {
	struct ban *next;
	const char *path;
	unsigned int line;
	const char *text;
};

struct facts {
	struct probe probe;
	struct kernel kernel;
	struct system system;
	struct module module;
	struct dkms dkms;
	struct ban *bans;
};

/* The only one with an effect: socket() makes the kernel try to load the module. */
void gather_probe(struct probe *probe);
void gather_kernel(struct kernel *kernel);
void gather_system(struct system *system, const char *release);
void gather_module(struct module *module, const char *release);
void gather_dkms(struct dkms *dkms, const struct system *system, const char *release);
struct ban *gather_bans(const struct module *module);

/* The last word of the command line that sets @parameter, or NULL. */
const char *kernel_parameter(const struct kernel *kernel, const char *parameter);
/* Whether @name is the module, or one that it depends on. */
bool module_needs(const struct module *module, const char *name);

#endif /* KDTLS_DOCTOR_FACTS_H */
