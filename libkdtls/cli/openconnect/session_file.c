// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/escape.h"
#include "common/fail.h"
#include "common/users.h"
#include "openconnect/session_file.h"
#include "service/conf.h"
#include "util/hex.h"
#include "vpn/lease_file.h"

#define MAX_FILE_SIZE (4 * MAX_CHAIN_LEN)
#define BYTES_PER_LINE 512
#define NEW_SUFFIX ".new"

static const struct conf_format format = {
	.program = "kdtls-openconnect",
	.manual = "kdtls-openconnect(8)",
	.version = "1",
};

/* Whoever can write there can make up a session. */
static const char *find_problem(const char *path)
{
	struct stat status;

	if ((mkdir(path, 0700) && errno != EEXIST) || stat(path, &status) || access(path, W_OK))
		return strerror(errno);
	if (!S_ISDIR(status.st_mode))
		return strerror(ENOTDIR);
	if (status.st_uid != geteuid() || status.st_mode & 0022)
		return "another user can write there";
	return NULL;
}

char *session_folder_open(const char *given, const char *device)
{
	char *path = check_alloc(given ? strdup(given) : state_default_path(device, "sessions"));
	const char *problem;

	if (!given)
		mkdir(dirname(strdupa(path)), 0700);
	problem = find_problem(path);
	if (!problem)
		return path;
	if (given)
		errx(EXIT_FAILURE, "cannot keep the sessions in %s: %s", path, problem);
	warnx("cannot keep the sessions in %s: %s; without --sessions FOLDER, a restart ends them",
	      path, problem);
	free(path);
	return NULL;
}

static const char *path_of(const char *folder, const char *key, const char *suffix,
			   char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%s%s", folder, key, suffix);
	return path;
}

static void write_hex(FILE *file, const char *name, const void *bytes, size_t len)
{
	for (size_t start = 0; start < len; start += BYTES_PER_LINE) {
		fprintf(file, "%s = ", name);
		for (size_t i = start; i < MIN(start + BYTES_PER_LINE, len); i++)
			fprintf(file, "%02x", ((const uint8_t *)bytes)[i]);
		fputc('\n', file);
	}
}

static void write_record(FILE *file, const struct session_record *record)
{
	char text[PREFIX_TEXT_SIZE];

	fprintf(file, "# A session of %s: see %s.\nversion = %s\n", format.program, format.manual,
		format.version);
	fprintf(file, "logged-in = %lld\nfrom = %s\nmachine = %u\n", (long long)record->logged_in,
		record->host, record->machine);
	for (int i = 0; i < POOL_FAMILIES; i++) {
		if (record->addresses[i].family)
			fprintf(file, "address = %s\n", prefix_format(&record->addresses[i], text));
	}
	write_hex(file, "user", record->user, strlen(record->user));
	write_hex(file, "certificates", record->chain, record->chain_len);
}

/* There is no fsync(): all that a power cut can cost is a new login. */
void session_file_write(const char *folder, const struct session_record *record)
{
	char path[PATH_MAX], draft[PATH_MAX];
	bool failed;
	FILE *file;

	if (!folder)
		return;
	file = fopen(path_of(folder, record->key, NEW_SUFFIX, draft), "we");
	if (file) {
		write_record(file, record);
		failed = ferror(file);
		if (!fclose(file) && !failed &&
		    !rename(draft, path_of(folder, record->key, "", path)))
			return;
	}
	warn("cannot save a session in %s", folder);
	unlink(draft);
}

void session_file_touch(const char *folder, const struct session_record *record)
{
	char path[PATH_MAX];

	if (folder && utimensat(AT_FDCWD, path_of(folder, record->key, "", path), NULL, 0))
		session_file_write(folder, record);
}

void session_file_remove(const char *folder, const struct session_record *record)
{
	char path[PATH_MAX];

	if (folder && unlink(path_of(folder, record->key, "", path)) && errno != ENOENT)
		warn("cannot remove the ended session %s", path);
}

static bool read_address(struct session_record *record, const char *text)
{
	struct kdtls_prefix address;

	if (prefix_parse_address(&address, text))
		return false;
	record->addresses[address.family == AF_INET6] = address;
	return true;
}

static bool read_user(struct session_record *record, const char *text)
{
	size_t len = MAX_USER_NAME;

	return !kdtls_hex_decode(text, "", (unsigned char *)record->user, &len) &&
	       strlen(record->user) == len && is_user_name(record->user);
}

static bool read_certificates(struct session_record *record, const char *text)
{
	size_t len = MIN(strlen(text) / 2, MAX_CHAIN_LEN - record->chain_len);
	uint8_t *chain = len ? realloc(record->chain, record->chain_len + len) : NULL;

	if (!chain)
		return false;
	record->chain = chain;
	if (kdtls_hex_decode(text, "", chain + record->chain_len, &len))
		return false;
	record->chain_len += len;
	return true;
}

static bool read_setting(struct conf_reader *reader, struct session_record *record)
{
	const char *value = reader->value;
	struct kdtls_prefix host;

	if (conf_is(reader, "logged-in")) {
		record->logged_in = parse_id(value, LONG_MAX);
		return record->logged_in > 0;
	}
	if (conf_is(reader, "machine")) {
		record->machine = parse_id(value, INT_MAX);
		return record->machine <= INT_MAX;
	}
	if (conf_is(reader, "from"))
		return !prefix_parse_address(&host, value) && prefix_format(&host, record->host);
	if (conf_is(reader, "address"))
		return read_address(record, value);
	if (conf_is(reader, "user"))
		return read_user(record, value);
	return conf_is(reader, "certificates") && read_certificates(record, value);
}

static void report(void *path, unsigned int line, const char *text)
{
	if (line)
		warnx("%s:%u: %s", (const char *)path, line, escaped(text, NULL));
	else
		warnx("%s", escaped(text, NULL));
}

static bool read_record(char *path, struct session_record *record)
{
	struct conf_reader reader = { .format = &format, .report = report, .arg = path };
	struct kdtls_text text;
	bool is_cut;

	if (!conf_load(&text, path, MAX_FILE_SIZE, false, report, path))
		return false;
	reader.data = text.data;
	reader.len = text.len;
	while (conf_next(&reader)) {
		if (conf_read_value(&reader, NULL) && !read_setting(&reader, record))
			conf_error(&reader, "this line is not valid");
	}
	/* The start of a user's name would be another user's. */
	is_cut = !text.len || text.data[text.len - 1] != '\n';
	kdtls_text_release(&text);
	if (!reader.errors && !is_cut && record->logged_in && !*record->user != !record->chain_len)
		return true;
	warnx("%s is not a whole session, so its client must log in again", path);
	free(record->chain);
	return false;
}

void session_folder_read(const char *folder, time_t oldest, session_record_fn *visit, void *arg)
{
	DIR *entries = opendir(folder);
	const struct dirent *entry;

	if (!entries)
		err(EXIT_FAILURE, "cannot read the sessions in %s", folder);
	while ((entry = readdir(entries))) {
		size_t len = strspn(entry->d_name, "0123456789abcdef");
		bool is_draft = !strcmp(entry->d_name + len, NEW_SUFFIX);
		struct session_record record = {};
		char path[PATH_MAX];
		struct stat status;

		/* Any other file is not ours to remove. */
		if (len != SESSION_KEY_SIZE - 1 || (entry->d_name[len] && !is_draft) ||
		    stat(path_of(folder, entry->d_name, "", path), &status))
			continue;
		memcpy(record.key, entry->d_name, len);
		if (is_draft || status.st_mtime < oldest)
			unlink(path);
		else if (read_record(path, &record))
			visit(arg, &record, status.st_mtime);
	}
	closedir(entries);
}
