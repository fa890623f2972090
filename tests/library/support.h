/* SPDX-License-Identifier: MIT */
/* What the library's tests share, on the host and in the guest. */
#ifndef TESTS_LIBRARY_SUPPORT_H
#define TESTS_LIBRARY_SUPPORT_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include <kdtls.h>

#define KEY "0123456789abcdef"

/* The protocol that the configurations below are limited to, or 0. */
extern int protocol;

/* Runs @tests once for each protocol that the library speaks, and returns the failures. */
int run_per_protocol(const struct CMUnitTest *tests, size_t count);
int run_per_protocol_and_1_3(const struct CMUnitTest *tests, size_t count,
			     const struct CMUnitTest *only_1_3, size_t more);

/* The path of a file that ./certificates made. The last few results stay valid. */
const char *pki(const char *name, const char *suffix);
/* The content of a file, with a NUL after it, to be freed. */
char *slurp(const char *path, size_t *len);
/* Replaces the content of this program's scratch file, and returns its path. */
const char *scratch_file(const void *data, size_t len);
/* The same for @text, with @start in front and @newline for each newline. */
const char *rewrite(const char *text, const char *start, const char *newline, bool utf16);
/* The same for the files of pki() in @names, joined. A word with a '+' in front is text. */
const char *joined(const char *names);

/* A configuration with the certificate @self and the CA @ca; either may be NULL. */
struct kdtls_config *make_config(const char *self, const char *ca);
/* The same with the CAs and CRLs in @files, as for joined(). */
struct kdtls_config *trusting(const char *self, const char *files);
void add_certificate(struct kdtls_config *config, const char *name);
void add_fingerprint(struct kdtls_config *config, const char *name);
/* Gives @identity the key KEY. */
void add_psk(struct kdtls_config *config, const char *identity);
void set_text(struct kdtls_config *config, enum kdtls_text_option option, const char *value);
void set_number(struct kdtls_config *config, enum kdtls_number_option option, long value);

/* Fails with the error's text if @result is negative. */
void assert_done(int result, const struct kdtls_error *error);
/* The error is one line, of @kind, that contains @words. */
void assert_error(const struct kdtls_error *error, int kind, const char *words);
/* A NULL @value expects no such fact. */
void assert_fact(const struct kdtls_session *session, enum kdtls_fact fact, const char *value);
void assert_child_succeeds(pid_t child);

/* Where a record that holds a whole hello has the length of the session ID */
#define SESSION_ID_AT (13 + 12 + 2 + 32)
/* Gives such a hello a session ID in place of none, and returns the record's new length. */
size_t add_session_id(unsigned char *hello, size_t len);

#endif /* TESTS_LIBRARY_SUPPORT_H */
