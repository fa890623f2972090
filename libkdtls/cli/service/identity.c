// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "service/identity.h"
#include "util/identity.h"

/* Any PSK identity fits, and so does a line of the lease file. */
#define MAX_WORD KDTLS_IDENTITY_SIZE
#define SEPARATORS " \\;"

const char *const identity_labels[IDENTITY_KINDS] = {
	[ANYONE] = "",	     [BY_PSK] = "psk:", [BY_NAME] = "name:", [BY_FINGERPRINT] = "sha256:",
	[BY_USER] = "user:",
};

static bool copy_text(char **copy, const char *text)
{
	*copy = text ? strdup(text) : NULL;
	return !text || *copy;
}

/* Returns false if @text is NULL, empty or too long. */
static bool make_word(char word[MAX_WORD], const char *text)
{
	return text && *text &&
	       kdtls_escape(word, MAX_WORD, text, strlen(text), SEPARATORS) < MAX_WORD;
}

static char *labelled(enum identity_kind kind, const char *word)
{
	char *text;

	return asprintf(&text, "%s%s", identity_labels[kind], word) < 0 ? NULL : text;
}

static char *make_name(const struct identity *identity, bool names_count)
{
	char word[MAX_WORD];

	if (identity->psk)
		return labelled(BY_PSK, kdtls_identity_show(identity->psk, word));
	if (identity->user)
		return make_word(word, identity->user) ? labelled(BY_USER, word) : NULL;
	if (!identity->fingerprint)
		return strdup("anonymous");
	if (names_count && make_word(word, kdtls_credential_name(identity->credential, 0)))
		return labelled(BY_NAME, word);
	return labelled(BY_FINGERPRINT, identity->fingerprint);
}

bool identity_read(struct identity *identity, const struct kdtls_session *session, bool names_count)
{
	*identity = (struct identity){ .credential = kdtls_session_credential(session, NULL) };
	if ((!identity->credential && !kdtls_session_resumed(session)) ||
	    !copy_text(&identity->psk, kdtls_session_fact(session, KDTLS_FACT_PSK_IDENTITY)) ||
	    !copy_text(&identity->fingerprint,
		       kdtls_session_fact(session, KDTLS_FACT_PEER_FINGERPRINT)) ||
	    !copy_text(&identity->subject, kdtls_session_fact(session, KDTLS_FACT_PEER_SUBJECT)))
		return false;
	identity->name = make_name(identity, names_count);
	return identity->name;
}

bool identity_of_credential(struct identity *identity, struct kdtls_credential *credential,
			    bool names_count)
{
	*identity = (struct identity){ .credential = credential };
	if (copy_text(&identity->fingerprint,
		      kdtls_credential_fact(credential, KDTLS_FACT_PEER_FINGERPRINT)) &&
	    copy_text(&identity->subject,
		      kdtls_credential_fact(credential, KDTLS_FACT_PEER_SUBJECT)))
		identity->name = make_name(identity, names_count);
	return identity->name;
}

bool identity_of_key(struct identity *identity, const char *label, const char *hash)
{
	*identity = (struct identity){};
	if (asprintf(&identity->fingerprint, "%s%s", label, hash) < 0)
		identity->fingerprint = NULL;
	return identity->fingerprint && copy_text(&identity->name, identity->fingerprint);
}

bool identity_of_user(struct identity *identity, const char *user)
{
	*identity = (struct identity){};
	if (copy_text(&identity->user, user))
		identity->name = make_name(identity, false);
	return identity->name;
}

void identity_free(struct identity *identity)
{
	kdtls_credential_free(identity->credential);
	free(identity->psk);
	free(identity->user);
	free(identity->fingerprint);
	free(identity->subject);
	free(identity->name);
}

/* Some CAs give all clients one name, and others one subject, so the key has both. */
char *identity_stable_key(const struct identity *identity, bool names_count)
{
	const char *first_name = kdtls_credential_name(identity->credential, 0);
	char name[MAX_WORD] = "", subject[MAX_WORD], *key;

	if (identity->psk || !names_count || !make_word(subject, identity->subject))
		return make_name(identity,
				 names_count && !(identity->subject && *identity->subject));
	if (first_name && !make_word(name, first_name))
		return make_name(identity, false);
	return asprintf(&key, "%s%s;%s", identity_labels[BY_NAME], name, subject) < 0 ? NULL : key;
}
