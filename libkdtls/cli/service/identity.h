/* SPDX-License-Identifier: MIT */
/* Who a peer has proved to be. */
#ifndef KDTLS_SERVICE_IDENTITY_H
#define KDTLS_SERVICE_IDENTITY_H

#include <stdbool.h>

#include <kdtls.h>

enum identity_kind {
	ANYONE,
	BY_PSK,
	BY_NAME,
	BY_FINGERPRINT,
	BY_USER,
	IDENTITY_KINDS
};

/* What comes before an identity of each kind, in settings and in messages */
extern const char *const identity_labels[IDENTITY_KINDS];

/**
 * struct identity - the strings are as kdtls_session_fact() gives them, or NULL
 * @credential: what is checked again after a reload; NULL for a user or after resumption
 * @psk: the PSK identity
 * @user: the name under which a password has logged it in
 * @fingerprint: of the certificate or raw key
 * @subject: of the certificate
 * @name: one printable word in the form that --allow takes, or "anonymous"
 */
struct identity {
	struct kdtls_credential *credential;
	char *psk;
	char *user;
	char *fingerprint;
	char *subject;
	char *name;
};

/* @names_count: a CA has vouched for the certificate's names. Returns false if memory runs out. */
bool identity_read(struct identity *identity, const struct kdtls_session *session,
		   bool names_count);
/* The same without a DTLS handshake. The first takes ownership of @credential. */
bool identity_of_credential(struct identity *identity, struct kdtls_credential *credential,
			    bool names_count);
bool identity_of_key(struct identity *identity, const char *label, const char *hash);
bool identity_of_user(struct identity *identity, const char *user);
void identity_free(struct identity *identity);

/*
 * Returns one printable word that stays the same when a CA renews the peer's certificate, to be
 * freed, or NULL if memory runs out.
 */
char *identity_stable_key(const struct identity *identity, bool names_count);

#endif /* KDTLS_SERVICE_IDENTITY_H */
