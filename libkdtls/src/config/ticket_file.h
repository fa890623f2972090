/* SPDX-License-Identifier: MIT */
/* Ticket keys that the application gives, in the format of kdtls-ticket-keys(5). */
#ifndef LIBKDTLS_CONFIG_TICKET_FILE_H
#define LIBKDTLS_CONFIG_TICKET_FILE_H

#include "config/config.h"

/*
 * Sets @config->given_keys.scope. Servers that share keys resume each other's clients only if
 * their scopes are equal, and their policy digests too.
 */
int kdtls_ticket_file_set_scope(struct kdtls_config *config, struct kdtls_error *err);

#endif /* LIBKDTLS_CONFIG_TICKET_FILE_H */
