/* SPDX-License-Identifier: MIT */
/* The settings of kdtls-openconnect, which extend the tunnel's. */
#ifndef KDTLS_OPENCONNECT_SETTINGS_H
#define KDTLS_OPENCONNECT_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <kdtls.h>
#include <openssl/ssl.h>

#include "common/arguments.h"
#include "vpn/settings.h"

#define DEFAULT_USER "nobody"
#define DEFAULT_MAX_SESSIONS 32
#define DEFAULT_MTU 1500
#define DEFAULT_PROBE_SECONDS 10
#define DEFAULT_SERVER_STEP_SECONDS 30
#define DEFAULT_CLIENT_STEP_SECONDS 10
#define DEFAULT_REKEY_SECONDS (2 * 3600)
#define DEFAULT_COOKIE_SECONDS 300
#define DEFAULT_SESSION_SECONDS (7 * 24 * 3600)

/**
 * struct oc_settings - a reload replaces them as a whole; times are in microseconds
 * @vpn: its config has the certificate and the trust for TLS, and makes no DTLS handshake
 * @timeout: for each step of connecting
 * @rekey_time: how long one TLS connection and its keys are used
 * @context: a client's TLS context
 * @login_command: gives a client its cookie, or is NULL
 * @has_own_trust: the operator has said whom to trust, in place of the system's roots
 * @checks_chain: a client has an option that the pin of a login cannot satisfy
 * @pam: the service that checks passwords, a path to its file, or NULL
 * @sessions: the folder that keeps a server's sessions, or NULL for the default
 * @max_sessions: of one identity
 * @cookie_timeout: how long a session outlasts its connection
 * @session_timeout: how long it lasts at most
 * @uid: of the processes that handle what strangers send
 * @gid: their group
 * @identity_len: of @identity, or 0
 * @identity: this end's chain and private key, as PEM
 */
struct oc_settings {
	struct tunnel_settings vpn;
	int64_t timeout;
	int64_t rekey_time;
	SSL_CTX *context;
	const char *login_command;
	bool has_own_trust;
	bool checks_chain;
	const char *pam;
	const char *sessions;
	unsigned int max_sessions;
	int64_t cookie_timeout;
	int64_t session_timeout;
	uid_t uid;
	gid_t gid;
	size_t identity_len;
	char identity[DTLS_MAX_KEY_PAYLOAD];
};

static inline const struct oc_settings *oc_settings_of(const struct tunnel_settings *settings)
{
	return (const struct oc_settings *)settings;
}

/* The parts of a struct settings_kind */
void oc_settings_read(void *settings, const struct arguments *args);
void oc_settings_release(void *settings);
const char *oc_settings_find_fixed_change(const void *old, const void *next);

#endif /* KDTLS_OPENCONNECT_SETTINGS_H */
