/* SPDX-License-Identifier: MIT */
/* The file that keeps a pool's leases across restarts. kdtls-tunnel.conf(5) has its format. */
#ifndef KDTLS_VPN_LEASE_FILE_H
#define KDTLS_VPN_LEASE_FILE_H

#include <stdbool.h>

#include <kdtls.h>

#include "common/arguments.h"

#define DEFAULT_STATE_FOLDER "/var/lib/kdtls"

/* Returns false if memory runs out. */
typedef bool lease_fn(void *arg, const struct kdtls_prefix *address, const char *key);

/* Returns the default path of a file for @device, to be freed, or NULL without memory. */
char *state_default_path(const char *device, const char *suffix);
/*
 * Calls @visit for each lease, in order. A missing file has none. Errors go to @mistakes. Returns
 * the length of a last line that a power cut has left incomplete, or 0.
 */
size_t lease_file_read(const char *path, struct mistakes *mistakes, lease_fn *visit, void *arg);
/* Removes that many bytes from the end. Returns 0 or an errno. */
int lease_file_cut(const char *path, size_t len);

/* These create a missing file, and return 0 or an errno. A failure leaves the file as it was. */
int lease_file_create(const char *path, bool with_folder);
int lease_file_append(const char *path, const struct kdtls_prefix *address, const char *key);

#endif /* KDTLS_VPN_LEASE_FILE_H */
