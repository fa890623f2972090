/* SPDX-License-Identifier: MIT */
/* The XML of a login: the forms that a server sends, and a client's replies. This does no I/O. */
#ifndef KDTLS_OPENCONNECT_FORM_H
#define KDTLS_OPENCONNECT_FORM_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_USER_NAME 128
/* PAM_MAX_RESP_SIZE, without the NUL */
#define MAX_PASSWORD 511

/**
 * struct form_reply - what a client has filled in; the caller wipes it
 * @user: empty if it has given none
 * @password: or its answer to a later prompt
 * @has_password: it has given one, if only an empty one
 */
struct form_reply {
	char user[MAX_USER_NAME + 1];
	char password[MAX_PASSWORD + 1];
	bool has_password;
};

/* Returns false unless @xml is a <config-auth> document whose fields fit. */
bool form_parse(struct form_reply *reply, const char *xml, size_t len);
/* Whether PAM modules and their helpers can take @name for nothing but a name. */
bool is_user_name(const char *name);

/* These return a document to be freed, or NULL without memory. The texts may hold any bytes. */
char *form_ask_password(const char *error);
char *form_ask_answer(const char *message, const char *prompt);
char *form_success(void);

#endif /* KDTLS_OPENCONNECT_FORM_H */
