/* SPDX-License-Identifier: MIT */
/*
 * What the help of both programs shares: the layout, and the options that mean the same in each.
 * A default in the help is printed from the constant that the subcommand uses.
 */
#ifndef KDTLS_HELP_H
#define KDTLS_HELP_H

#include "common/arguments.h"
#include "util/macros.h"

/* These start with an empty line. */
void help_heading(const char *topic);
void help_paragraph(const char *text);
/* Describes the option @id, or prints nothing if the subcommand of @args does not take it. */
__printf(3, 4) void help_option(const struct arguments *args, enum option_id id, const char *fmt,
				...);

/* Ends a subcommand's help with the option --help and a pointer to @manual. */
void help_end(const struct arguments *args, const char *manual);

/* A line in the list of a program's commands, and the text that follows the list. */
void help_command(const char *name, const char *summary);
void help_more(const char *program);

/* These print options under the current heading. @role says which end takes them. */
void help_crl(const struct arguments *args);
void help_vpn_offers(const struct arguments *args, const char *role);
/* These start a heading, under which the caller may add options. */
void help_vpn_device(const struct arguments *args);
void help_settings_file(const struct arguments *args, const char *manual);

#endif /* KDTLS_HELP_H */
