// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/fail.h"
#include "service/conf.h"
#include "service/option_file.h"
#include "util/text.h"

#define MAX_FILE_SIZE (64 << 20)
#define PSK_LABEL "psk:"

/**
 * struct loader - the state of reading one file
 * @set: the result
 * @reader: the position in the file
 * @origin: the file and the mistakes, for each of its options
 * @set_on: for each option that cannot be repeated, the line that has set it
 * @section_is_empty: the current section has had no setting yet
 * @peer: the identity that it is for
 */
struct loader {
	struct option_set *set;
	struct conf_reader reader;
	struct argument origin;
	unsigned int set_on[OPT_COUNT];
	bool section_is_empty;
	char peer[CONF_MAX_LINE];
};

static void free_value(char *value)
{
	if (value)
		explicit_bzero(value, strlen(value));
	free(value);
}

/* Takes ownership of the value, which is NULL if it could not be allocated. */
static bool append(struct option_set *set, const struct argument *option)
{
	bool lacks_value = option->id != OPT_COUNT && set->args.specs[option->id].value &&
			   !option->value;
	struct argument *options = set->args.options;

	if (!lacks_value && set->count == set->capacity) {
		options = reallocarray(options, 2 * set->capacity + 16, sizeof(*options));
		if (options) {
			set->args.options = options;
			set->capacity = 2 * set->capacity + 16;
		}
	}
	if (lacks_value || !options) {
		free_value(option->value);
		option_out_of_memory(option);
		return false;
	}
	options[set->count++] = *option;
	return true;
}

void option_file_report(void *origin, unsigned int line, const char *text)
{
	struct argument where = *(struct argument *)origin;

	where.line = line;
	if (line) {
		option_error(&where, "%s", text);
		return;
	}
	/* The text names the file, which may be readable at the next try. */
	where.file = NULL;
	option_fail_text(&where, text);
}

static void add_option(struct loader *loader, enum option_id id, char *value)
{
	struct argument option = loader->origin;

	option.id = id;
	option.name = loader->reader.name;
	option.value = value;
	option.line = loader->reader.position.number;
	append(loader->set, &option);
}

/* Returns OPT_COUNT if the current line is none of the subcommand's settings. */
static enum option_id find_option(struct loader *loader)
{
	const struct arguments *args = &loader->set->args;
	enum option_id id = 0;

	while (id < OPT_COUNT && !(args->specs[id].commands & args->command_bit &&
				   !(args->specs[id].traits & OPTION_ONLY_FLAG) &&
				   conf_is(&loader->reader, args->specs[id].name + strlen("--"))))
		id++;
	return id;
}

static void read_switch(struct loader *loader, enum option_id id)
{
	struct conf_reader *reader = &loader->reader;

	if (!strcasecmp(reader->value, "yes"))
		add_option(loader, id, NULL);
	else if (strcasecmp(reader->value, "no"))
		conf_error(reader, "%s takes yes or no, not '%.40s'", reader->name, reader->value);
}

static void read_option(struct loader *loader, enum option_id id)
{
	const struct option_spec *spec = &loader->set->args.specs[id];
	struct conf_reader *reader = &loader->reader;

	if (!conf_read_value(reader, spec->value ? NULL : "yes") ||
	    (!(spec->traits & OPTION_REPEATS) && !conf_set_once(reader, &loader->set_on[id])))
		return;
	if (spec->traits & OPTION_IS_LIST)
		conf_compact_list(reader->value);
	if (!spec->value)
		read_switch(loader, id);
	else if (spec->traits & OPTION_IS_PATH)
		add_option(loader, id, conf_resolve_path(loader->origin.file, reader->value));
	else
		add_option(loader, id, strdup(reader->value));
}

/* "server = ADDRESS PORT" and "client = HOST PORT" stand for the operands. */
static void read_role(struct loader *loader)
{
	struct conf_reader *reader = &loader->reader;
	struct option_set *set = loader->set;
	const char *host, *port;
	char *rest;

	if (!conf_read_value(reader, NULL))
		return;
	if (set->role_line || set->args.operand_count) {
		conf_error(
			reader,
			"the role is given twice; keep one server or client, here or on the command line");
		return;
	}
	set->role_line = reader->position.number;
	set->role_text = strdup(reader->value);
	if (!set->role_text) {
		option_out_of_memory(&loader->origin);
		return;
	}
	host = strtok_r(set->role_text, CONF_BLANKS, &rest);
	port = strtok_r(NULL, CONF_BLANKS, &rest);
	if (!port || strtok_r(NULL, CONF_BLANKS, &rest)) {
		conf_error(reader, "%s takes an address and a port, with a blank between them",
			   reader->name);
		return;
	}
	set->args.operands[0] = reader->name;
	set->args.operands[1] = host;
	set->args.operands[2] = port;
	set->args.operand_count = 3;
}

static void end_section(struct loader *loader)
{
	if (loader->section_is_empty)
		option_file_report(&loader->origin, loader->set->section_line,
				   "this section is empty; give it allow or psk, or remove it");
	loader->section_is_empty = false;
}

static void begin_section(struct loader *loader)
{
	struct conf_reader *reader = &loader->reader;
	const char *text = reader->section;
	size_t len = strcspn(text, CONF_BLANKS);

	end_section(loader);
	if (len != strlen("peer") || strncasecmp(text, "peer", len) || !text[len]) {
		conf_error(reader, "a section starts with [peer IDENTITY]");
		reader->aborted = true;
		return;
	}
	strcpy(loader->peer, text + len + strspn(text + len, CONF_BLANKS));
	loader->set->section_line = reader->position.number;
	loader->section_is_empty = true;
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* A setting in a section is the flag that names the peer: --allow ID=PREFIX or --psk ID:HEX. */
static void read_peer_option(struct loader *loader, enum option_id id)
{
	struct conf_reader *reader = &loader->reader;
	const char *peer = loader->peer;
	char *value;

	if (id != OPT_ALLOW && id != OPT_PSK) {
		conf_error(reader, "%s is not a peer's setting; put it before the first section",
			   reader->name);
		return;
	}
	if (!conf_read_value(reader, NULL))
		return;
	if (strchr(reader->value, id == OPT_PSK ? ':' : '=')) {
		conf_error(reader, "the section names the peer, so %s takes no identity here",
			   reader->name);
		return;
	}
	if (id == OPT_PSK && (starts_with(peer, "name:") || starts_with(peer, "sha256:"))) {
		conf_error(reader, "this peer has a certificate, so it takes no psk");
		return;
	}
	if (id == OPT_PSK && starts_with(peer, PSK_LABEL))
		peer += strlen(PSK_LABEL);
	if (asprintf(&value, "%s%c%s", peer, id == OPT_PSK ? ':' : '=', reader->value) < 0)
		value = NULL;
	add_option(loader, id, value);
}

static void read_setting(struct loader *loader)
{
	struct conf_reader *reader = &loader->reader;
	bool is_role = conf_is(reader, "server") || conf_is(reader, "client");
	enum option_id id = find_option(loader);

	loader->section_is_empty = false;
	if (id == OPT_COUNT && !is_role)
		conf_error_unknown(reader);
	else if (loader->set->section_line)
		read_peer_option(loader, id);
	else if (is_role)
		read_role(loader);
	else
		read_option(loader, id);
}

/* Returns false if the file could not be read to its end. */
static bool read_file(struct option_set *set, const struct argument *origin,
		      const struct conf_format *format)
{
	struct loader loader = { .set = set, .origin = *origin };
	struct conf_reader *reader = &loader.reader;
	struct kdtls_text text;

	if (!conf_load(&text, origin->file, MAX_FILE_SIZE, false, option_file_report,
		       &loader.origin))
		return false;
	*reader = (struct conf_reader){ .format = format,
					.data = text.data,
					.len = text.len,
					.report = option_file_report,
					.arg = &loader.origin };
	while (conf_next(reader)) {
		if (reader->section)
			begin_section(&loader);
		else
			read_setting(&loader);
	}
	if (!reader->aborted)
		end_section(&loader);
	kdtls_text_release(&text);
	return !reader->aborted;
}

bool option_set_load(struct option_set *set, const struct arguments *flags,
		     const struct conf_format *format, struct mistakes *mistakes)
{
	const struct argument end = {
		.id = OPT_COUNT,
		.file = option_find(flags, OPT_CONFIG)->value,
		.mistakes = mistakes,
	};

	*set = (struct option_set){ .args = *flags };
	set->args.options = NULL;
	if (option_count(flags, OPT_CONFIG) > 1)
		usage_error("--config is given twice; only one file is read");
	if (end.file && !read_file(set, &end, format))
		return false;
	for (const struct argument *flag = flags->options; flag->id != OPT_COUNT; flag++) {
		struct argument copy = *flag;

		copy.value = flag->value ? strdup(flag->value) : NULL;
		copy.mistakes = mistakes;
		if (!append(set, &copy))
			return false;
	}
	return append(set, &end);
}

bool option_set_add(struct option_set *set, enum option_id id, char *value)
{
	struct argument end = set->args.options[--set->count], option = end;

	option.id = id;
	option.name = set->args.specs[id].name;
	option.value = value;
	return append(set, &option) && append(set, &end);
}

void option_set_free(struct option_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		free_value(set->args.options[i].value);
	free(set->args.options);
	free(set->role_text);
	*set = (struct option_set){};
}
