/* SPDX-License-Identifier: MIT */
/*
 * Hooks for libkdtls that run the operator's shell commands, as kdtls(1) describes under
 * --sign-command and --verify-command. They answer later, so other handshakes go on meanwhile.
 * kdtlsd uses them too.
 */
#ifndef KDTLS_COMMON_PKI_COMMAND_H
#define KDTLS_COMMON_PKI_COMMAND_H

#include <sys/types.h>

#include <kdtls.h>

struct pki_command;

/*
 * Returns the hooks' argument for running @text on behalf of the user @uid, or NULL without
 * memory. It is never freed, since a session may outlive the settings that it was made from.
 */
struct pki_command *pki_command_get(const char *text, uid_t uid);

kdtls_sign_fn pki_command_sign;
kdtls_verify_fn pki_command_verify;

#endif /* KDTLS_COMMON_PKI_COMMAND_H */
