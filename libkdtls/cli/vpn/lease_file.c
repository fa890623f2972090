// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "net/prefix.h"
#include "service/conf.h"
#include "service/option_file.h"
#include "vpn/lease_file.h"
#include "util/text.h"

#define MAX_FILE_SIZE (256 << 20)
#define HEADER                                                                         \
	"# The addresses that kdtls tunnel has given out: see kdtls-tunnel.conf(5).\n" \
	"version = 1\n"

static const struct conf_format format = {
	.program = "kdtls",
	.manual = "kdtls-tunnel.conf(5)",
	.version = "1",
};

char *state_default_path(const char *device, const char *suffix)
{
	/* systemd sets this, to a list with colons. */
	const char *folder = getenv("STATE_DIRECTORY") ?: DEFAULT_STATE_FOLDER;
	char *path;

	if (asprintf(&path, "%.*s/%s.%s", (int)strcspn(folder, ":"), folder, device, suffix) < 0)
		return NULL;
	return path;
}

static void read_lease(struct conf_reader *reader, lease_fn *visit, void *arg)
{
	struct kdtls_prefix address;
	const char *text, *key;
	char *rest;

	if (!conf_is(reader, "lease")) {
		conf_error_unknown(reader);
		return;
	}
	if (!conf_read_value(reader, NULL))
		return;
	text = strtok_r(reader->value, CONF_BLANKS, &rest);
	key = strtok_r(NULL, CONF_BLANKS, &rest);
	if (!key || strtok_r(NULL, CONF_BLANKS, &rest) || prefix_parse_address(&address, text) ||
	    address.len != prefix_max_len(address.family))
		conf_error(reader, "lease takes an IP address and an identity");
	else if (!visit(arg, &address, key))
		option_out_of_memory(reader->arg);
}

static void ignore_error(void *origin, unsigned int line, const char *text)
{
}

/* Returns the number of errors. */
static unsigned int read_leases(const char *data, size_t len, conf_error_fn *report,
				struct argument *origin, lease_fn *visit, void *arg)
{
	struct conf_reader reader = {
		.format = &format, .data = data, .len = len, .report = report, .arg = origin
	};

	while (conf_next(&reader))
		read_lease(&reader, visit, arg);
	return reader.errors;
}

size_t lease_file_read(const char *path, struct mistakes *mistakes, lease_fn *visit, void *arg)
{
	struct argument origin = { .file = path, .mistakes = mistakes };
	struct kdtls_text text;
	size_t whole, rest;

	if (!conf_load(&text, path, MAX_FILE_SIZE, true, option_file_report, &origin))
		return 0;
	for (whole = text.len; whole && text.data[whole - 1] != '\n';)
		whole--;
	/* A file without any whole line is not one that this program has written. */
	whole = whole ?: text.len;
	rest = text.len - whole;
	read_leases(text.data, whole, option_file_report, &origin, visit, arg);
	if (rest && !read_leases(text.data + whole, rest, ignore_error, &origin, visit, arg))
		rest = 0;
	kdtls_text_release(&text);
	return rest;
}

int lease_file_cut(const char *path, size_t len)
{
	struct stat status;

	return stat(path, &status) || truncate(path, status.st_size - len) ? errno : 0;
}

/* The text is on the disk before a client uses the address, so a power cut loses no lease. */
static int append(const char *path, const char *text)
{
	int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_DSYNC | O_CLOEXEC, 0600), errnum = 0;
	char last = '\n';
	off_t size;

	if (fd < 0)
		return errno;
	size = lseek(fd, 0, SEEK_END);
	/* An editor may have left the last line open. */
	if (size < 0 || (size && pread(fd, &last, 1, size - 1) < 0)) {
		errnum = errno;
	} else if (dprintf(fd, "%s%s%s", size ? "" : HEADER, last == '\n' ? "" : "\n", text) < 0) {
		errnum = errno;
		if (ftruncate(fd, size))
			errnum = errno;
	}
	close(fd);
	return errnum;
}

int lease_file_create(const char *path, bool with_folder)
{
	if (with_folder && mkdir(dirname(strdupa(path)), 0755) && errno != EEXIST)
		return errno;
	return append(path, "");
}

int lease_file_append(const char *path, const struct kdtls_prefix *address, const char *key)
{
	char text[PREFIX_TEXT_SIZE], line[CONF_MAX_LINE];

	snprintf(line, sizeof(line), "lease = %s %s\n", prefix_format(address, text), key);
	return append(path, line);
}
