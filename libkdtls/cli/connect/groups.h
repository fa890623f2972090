/* SPDX-License-Identifier: MIT */
/* The groups of options that --for starts, each of which serves the clients from one prefix. */
#ifndef KDTLS_CONNECT_GROUPS_H
#define KDTLS_CONNECT_GROUPS_H

#include <kdtls.h>

#include "common/arguments.h"

struct client_group;

/*
 * Returns the configuration of the options before any --for. Sets *@groups, to NULL if there is no
 * --for. They last as long as the process. Exits after an error.
 */
struct kdtls_config *groups_make_configs(const struct arguments *args,
					 struct client_group **groups);
/* Its argument is that list. */
kdtls_select_fn groups_select;

#endif /* KDTLS_CONNECT_GROUPS_H */
