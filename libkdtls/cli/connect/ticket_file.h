/* SPDX-License-Identifier: MIT */
/* The file of --ticket, which is as secret as a key. */
#ifndef KDTLS_CONNECT_TICKET_FILE_H
#define KDTLS_CONNECT_TICKET_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* Returns the content, which the caller frees, or NULL if the file is missing or empty. */
void *ticket_load(const char *path, size_t *len);
bool ticket_save(const char *path, const void *ticket, size_t len);

#endif /* KDTLS_CONNECT_TICKET_FILE_H */
