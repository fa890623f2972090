/* SPDX-License-Identifier: MIT */
/*
 * What kdtls doctor collects about the host, without privileges; check.h interprets it. A string is
 * NULL if it is absent or unreadable. Nothing is freed, since the command exits at once.
 */
#ifndef KDTLS_DOCTOR_PROBE_H
#define KDTLS_DOCTOR_PROBE_H

#include <stdbool.h>

#include <kdtls.h>

#define MODULE_NAME "kdtls"
#define MODULES_DIR "/lib/modules"
#define DEFAULT_MODPROBE "/sbin/modprobe"
#define GRUB_SETTINGS "/etc/default/grub"

/* The results of socket(), of getsockopt() for DTLS_ABI and DTLS_CIPHERS, and what sysfs says. */
struct socket_probe {
	int socket_errno;
	int abi_errno;
	int abi;
	int ciphers_errno;
	struct dtls_ciphers ciphers;
	bool loaded;
	const char *loaded_version;
	const char *gcm_driver;
	const char *ccm_driver;
	const char *chacha_driver;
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

enum distro {
	DISTRO_UNKNOWN,
	DISTRO_DEBIAN,
	DISTRO_UBUNTU,
	DISTRO_FEDORA,
};

/*
 * @container is the evidence that this is a container, or NULL. @seccomp and @security_label
 * describe this process.
 */
struct system {
	enum distro distro;
	const char *container;
	const char *grub_settings;
	bool has_modprobe;
	bool has_modules_dir;
	bool has_headers;
	bool seccomp;
	const char *security_label;
};

/*
 * @path is the file that modprobe would load, and the members down to @dependencies describe it.
 * @unindexed is a file for this kernel that is not in modprobe's index. @unreadable_index is the
 * path of that index, if this user may not read it.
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
	const char *unreadable_index;
};

/* @failed_log is the log of a failed build for this kernel, and @failure is our error in it. */
struct dkms {
	bool installed;
	const char *version;
	const char *certificate;
	const char *failed_log;
	const char *failure;
};

/* A line of modprobe.d that keeps the module from being loaded on demand. */
struct blacklist_entry {
	struct blacklist_entry *next;
	const char *path;
	unsigned int line;
	const char *text;
};

struct host_info {
	struct socket_probe probe;
	struct kernel kernel;
	struct system system;
	struct module module;
	struct dkms dkms;
	struct blacklist_entry *blacklist;
};

/* This is the only probe with a side effect: socket() makes the kernel try to load the module. */
void probe_socket(struct socket_probe *probe);
void probe_kernel(struct kernel *kernel);
void probe_system(struct system *system, const char *release);
void probe_module(struct module *module, const char *release);
void probe_dkms(struct dkms *dkms, const struct system *system, const char *release);
struct blacklist_entry *probe_blacklist(const struct module *module);

/* Returns the last word of the kernel command line that sets @parameter, or NULL. */
const char *kernel_parameter(const struct kernel *kernel, const char *parameter);
/* Whether @name is the module, or one that it depends on. */
bool module_needs(const struct module *module, const char *name);

#endif /* KDTLS_DOCTOR_PROBE_H */
