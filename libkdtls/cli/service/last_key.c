// SPDX-License-Identifier: MIT
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "common/arguments.h"
#include "common/config.h"
#include "service/conf.h"
#include "service/last_key.h"
#include "service/option_file.h"
#include "util/text.h"

#define MAX_EMPTY_SIZE (1 << 20)
#define VERSION_LINE "version 2"

/* A pipe that has been read once is empty too, but says nothing about the keys. */
static bool is_empty_file(const char *path)
{
	struct kdtls_line line = {};
	struct kdtls_text text;
	struct stat status;
	bool is_empty = true;

	if (stat(path, &status) || !S_ISREG(status.st_mode) ||
	    kdtls_text_read(&text, path, MAX_EMPTY_SIZE))
		return false;
	while (is_empty && kdtls_line_next(&line, text.data, text.len)) {
		size_t blanks = strspn(text.data + line.start, CONF_BLANKS),
		       len = line.len - blanks;
		const char *start = text.data + line.start + blanks;

		is_empty = !len || *start == '#' ||
			   (len == strlen(VERSION_LINE) && !strncmp(start, VERSION_LINE, len));
	}
	kdtls_text_release(&text);
	return is_empty;
}

/* Returns a value for --psk, or NULL. */
static char *make_unknown_key(void)
{
	uint64_t random[5];
	char *value;

	if (getrandom(random, sizeof(random), 0) < 0 ||
	    asprintf(&value,
		     "nobody-%" PRIu64 ":%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64,
		     random[0], random[1], random[2], random[3], random[4]) < 0)
		value = NULL;
	explicit_bzero(random, sizeof(random));
	return value;
}

static bool replace_file(struct argument *option)
{
	char *key = make_unknown_key();

	if (!key) {
		option_out_of_memory(option);
		return false;
	}
	warnx("%s holds no key, so it admits no client", option->value);
	free(option->value);
	option->id = OPT_PSK;
	option->value = key;
	return true;
}

bool last_key_replace(struct option_set *set, bool is_reload)
{
	const struct arguments *args = &set->args;

	for (struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		if (option->id == OPT_PSK_FILE && is_empty_file(option->value) &&
		    !replace_file(option))
			return false;
	}
	if (!is_reload || has_psks(args) || has_keypair(args))
		return true;
	warnx("no key is left, so no client is admitted; add one before the next start");
	return option_set_add(set, OPT_PSK, make_unknown_key());
}
