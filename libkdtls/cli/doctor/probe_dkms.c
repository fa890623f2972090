// SPDX-License-Identifier: MIT
/* The module's source in /usr/src, and the state of its DKMS build. */
#include <string.h>

#include "doctor/probe.h"
#include "doctor/text.h"

#define SOURCE_PREFIX "/usr/src/" MODULE_NAME "-"
#define DKMS_TREE "/var/lib/dkms"
#define UBUNTU_CERTIFICATE "/var/lib/shim-signed/mok/MOK.der"

static const char *newest_source(void)
{
	glob_t found = find_paths(SOURCE_PREFIX "[0-9]*");
	const char *newest = NULL;

	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *version = found.gl_pathv[i] + strlen(SOURCE_PREFIX);

		if (is_absent(format("%s/dkms.conf", found.gl_pathv[i])))
			continue;
		if (!newest || strverscmp(version, newest) > 0)
			newest = version;
	}
	return newest;
}

/* make prints an error as "FILE:LINE: *** MESSAGE.  Stop." */
static const char *find_failure(const char *log)
{
	char *message = line_after(strstr(log, "*** " MODULE_NAME ": "), "*** ");
	char *end = message ? strstr(message, ".  ") : NULL;

	if (end)
		*end = '\0';
	return message;
}

/* DKMS moves the log away after a successful build. The log's first line names the kernel. */
static void read_log(struct dkms *dkms, const char *release)
{
	const char *path = format(DKMS_TREE "/" MODULE_NAME "/%s/build/make.log", dkms->version);
	const char *log = read_text(path);

	if (!has_word(line_after(log, "DKMS "), release))
		return;
	dkms->failed_log = path;
	dkms->failure = find_failure(log);
}

static const char *find_certificate(const struct system *system)
{
	glob_t settings = find_paths("/etc/dkms/framework.conf{,.d/*.conf}");
	const char *path = system->distro == DISTRO_UBUNTU ? UBUNTU_CERTIFICATE :
							     DKMS_TREE "/mok.pub";

	for (size_t i = 0; i < settings.gl_pathc; i++) {
		char *value = line_after(read_text(settings.gl_pathv[i]), "mok_certificate=");

		path = (value ? strtok(value, "\"'") : NULL) ?: path;
	}
	return path;
}

void probe_dkms(struct dkms *dkms, const struct system *system, const char *release)
{
	dkms->installed = find_paths("{,/usr,/usr/local}/{bin,sbin}/dkms").gl_pathc;
	dkms->certificate = find_certificate(system);
	dkms->version = newest_source();
	if (dkms->version)
		read_log(dkms, release);
}
