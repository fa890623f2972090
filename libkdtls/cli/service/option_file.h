/* SPDX-License-Identifier: MIT */
/* --config: reads a settings file as if its lines were a subcommand's options. */
#ifndef KDTLS_SERVICE_OPTION_FILE_H
#define KDTLS_SERVICE_OPTION_FILE_H

#include <stdbool.h>
#include <stddef.h>

#include "common/arguments.h"
#include "service/conf.h"

/**
 * struct option_set - the options of a settings file, followed by those of the command line
 * @args: all of them. The values are copies, and so are operands from the file
 * @count: the number of options
 * @capacity: the room in @args.options
 * @role_line: the line of the "server" or "client" setting, or 0
 * @section_line: the line of the last section, or 0
 * @role_text: the copy of that setting that holds the operands, or NULL
 */
struct option_set {
	struct arguments args;
	size_t count;
	size_t capacity;
	unsigned int role_line;
	unsigned int section_line;
	char *role_text;
};

/*
 * Fills @set from @flags, and from the file of their --config if there is one. Errors go to
 * @mistakes, which may be NULL only without a file. Returns false if @set is not fit for use; it
 * must be freed either way.
 */
bool option_set_load(struct option_set *set, const struct arguments *flags,
		     const struct conf_format *format, struct mistakes *mistakes);
/* Adds an option to a loaded set, and owns @value. If that is NULL, memory has run out. */
bool option_set_add(struct option_set *set, enum option_id id, char *value);
/* Wipes the values too, since some are keys. */
void option_set_free(struct option_set *set);

/* A conf_error_fn for any file that a struct argument names as its @file. */
void option_file_report(void *origin, unsigned int line, const char *text);

#endif /* KDTLS_SERVICE_OPTION_FILE_H */
