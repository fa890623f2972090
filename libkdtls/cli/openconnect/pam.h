/* SPDX-License-Identifier: MIT */
#ifndef KDTLS_OPENCONNECT_PAM_H
#define KDTLS_OPENCONNECT_PAM_H

#include "openconnect/check.h"

/*
 * Asks PAM about a password and its account, or only about the account, and talks to the worker
 * through @socket. It blocks. @service is a name, or the path of a service's file.
 */
void pam_check(const char *service, const struct question *question, int socket,
	       struct verdict *verdict);

#endif /* KDTLS_OPENCONNECT_PAM_H */
