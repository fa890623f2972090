/* SPDX-License-Identifier: MIT */
#ifndef TESTS_KDTLSD_KEYRING_H
#define TESTS_KDTLSD_KEYRING_H

/*
 * Adds or updates the key @name in the process keyring, with the content of @file and then of
 * @more, unless that is NULL. Returns its serial, or -1.
 */
int key_from_files(const char *name, const char *file, const char *more);
int key_from_text(const char *name, const char *text);

#endif /* TESTS_KDTLSD_KEYRING_H */
