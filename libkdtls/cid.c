// SPDX-License-Identifier: MIT
/*
 * The extensions connection_id (RFC 9146 3) and rrc (RFC 9853 3), which OpenSSL lacks.
 * It calls back in the order of registration, so that the IDs are settled before rrc.
 */
#include "session.h"

#define EXTENSION_CONNECTION_ID 54
#define EXTENSION_RRC 61
#define IN_HELLOS (SSL_EXT_CLIENT_HELLO | SSL_EXT_TLS1_2_SERVER_HELLO | SSL_EXT_TLS1_3_SERVER_HELLO)
/* How often the application is asked for an ID that is free. */
#define HOOK_TRIES 4

/* What a callback that adds an extension returns. */
enum {
	ADD_FAILS = -1,
	ADD_NOTHING,
	ADD_IT,
};

int kdtls_config_set_cid_hook(struct kdtls_config *config, kdtls_cid_fn *choose, void *arg,
			      struct kdtls_error *err)
{
	if (kdtls_config_check_open(config, err))
		return -1;
	config->cid_hook = choose;
	config->cid_hook_arg = arg;
	return 0;
}

static bool wants_ids(const struct kdtls_config *config)
{
	return config->cid_len >= 0;
}

static int choose_id(struct kdtls_session *session, struct dtls_cid *cid)
{
	const struct kdtls_config *config = session->config;
	size_t fixed_len;

	*cid = (struct dtls_cid){ .len = config->cid_len, .random_len = config->cid_len };
	if (!config->cid_hook)
		return 0;
	errno = ECANCELED;
	if (config->cid_hook(config->cid_hook_arg, session, cid))
		return kdtls_session_fail(session, KDTLS_ERROR_SYSTEM, errno ?: ECANCELED,
					  "the application chose no connection ID: %m");
	if (cid->flags || cid->len != config->cid_len || cid->random_len > cid->len)
		return kdtls_session_fail(
			session, KDTLS_ERROR_USAGE, EINVAL,
			"the connection ID hook may only fill id and lower random_len");
	fixed_len = cid->len - cid->random_len;
	memset(cid->id + fixed_len, 0, sizeof(cid->id) - fixed_len);
	return 0;
}

static int explain_refusal(struct kdtls_session *session, const struct dtls_cid *cid, int errnum)
{
	if (errnum == EINVAL)
		return kdtls_session_fail(
			session, KDTLS_ERROR_USAGE, errnum,
			"the port has connection IDs of another length than %u; %s", cid->len,
			"use that length, or end those connections first");
	if (errnum != EADDRINUSE)
		return kdtls_explain_errno(session, errnum);
	if (cid->random_len)
		return kdtls_session_fail(
			session, KDTLS_ERROR_NETWORK, errnum,
			"the port has run out of connection IDs; give them more random bytes than %u",
			cid->random_len);
	return kdtls_session_fail(
		session, KDTLS_ERROR_NETWORK, errnum,
		"the connection IDs that the application chose are taken; choose unique ones");
}

/* Once, since a second ClientHello must offer what the first did. */
static int reserve_id(struct kdtls_session *session)
{
	int tries = session->config->cid_hook ? HOOK_TRIES : 1, result;
	struct kdtls_cids *cids = &session->cids;
	socklen_t len = sizeof(struct dtls_cid);
	struct dtls_cid cid;

	if (cids->reserved)
		return 0;
	do {
		if (choose_id(session, &cid))
			return -1;
		result = kdtls_kernel_set(session->fd, DTLS_RX_CID, &cid, sizeof(cid));
	} while (result == -EADDRINUSE && --tries);
	result = result ?: kdtls_kernel_get(session->fd, DTLS_RX_CID, &cid, &len);
	if (result)
		return explain_refusal(session, &cid, -result);
	cids->own.len = cid.len;
	memcpy(cids->own.id, cid.id, cid.len);
	cids->reserved = true;
	return 0;
}

static int agree(struct kdtls_session *session, u16 flags, int *alert)
{
	struct dtls_cid *peers = &session->cids.peers;
	int result;

	peers->flags = flags;
	session->cids.agreed = true;
	session->flight.cid = peers;
	result = kdtls_kernel_set(session->fd, DTLS_TX_CID, peers, sizeof(*peers));
	if (!result)
		return 0;
	*alert = SSL_AD_INTERNAL_ERROR;
	return kdtls_explain_errno(session, -result);
}

static int refuse_malformed(struct kdtls_session *session, const char *name, int *alert)
{
	*alert = SSL_AD_DECODE_ERROR;
	kdtls_session_fail(session, KDTLS_ERROR_PROTOCOL, EPROTO,
			   "the peer's %s extension is malformed; turn connection IDs off", name);
	return 0;
}

/* A server gets here only for its real ServerHello, so that a cookie costs no ID. */
static int add_id(SSL *ssl, unsigned int type, unsigned int context, const unsigned char **body,
		  size_t *len, X509 *cert, size_t index, int *alert, void *arg)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	if (!wants_ids(session->config))
		return ADD_NOTHING;
	if (kdtls_is_server(session))
		kdtls_facts_note_parsed_name(session);
	*alert = SSL_AD_INTERNAL_ERROR;
	if (reserve_id(session) || (kdtls_is_server(session) && agree(session, 0, alert)))
		return ADD_FAILS;
	*body = (const u8 *)&session->cids.own;
	*len = 1 + session->cids.own.len;
	return ADD_IT;
}

static int take_id(SSL *ssl, unsigned int type, unsigned int context, const unsigned char *body,
		   size_t len, X509 *cert, size_t index, int *alert, void *arg)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	if (!wants_ids(session->config))
		return 1;
	if (!len || body[0] != len - 1)
		return refuse_malformed(session, "connection_id", alert);
	session->cids.peers = (struct dtls_cid){ .len = body[0] };
	memcpy(session->cids.peers.id, body + 1, body[0]);
	return kdtls_is_server(session) || !agree(session, 0, alert);
}

static bool wants_path_checks(const struct kdtls_config *config)
{
	return wants_ids(config) && !config->skip_path_checks;
}

static int add_rrc(SSL *ssl, unsigned int type, unsigned int context, const unsigned char **body,
		   size_t *len, X509 *cert, size_t index, int *alert, void *arg)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	*len = 0;
	if (!wants_path_checks(session->config))
		return ADD_NOTHING;
	if (!kdtls_is_server(session))
		return ADD_IT;
	if (!session->cids.agreed)
		return ADD_NOTHING;
	return agree(session, DTLS_CID_PATH_CHECKS, alert) ? ADD_FAILS : ADD_IT;
}

static int take_rrc(SSL *ssl, unsigned int type, unsigned int context, const unsigned char *body,
		    size_t len, X509 *cert, size_t index, int *alert, void *arg)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	if (!wants_path_checks(session->config))
		return 1;
	if (len)
		return refuse_malformed(session, "rrc", alert);
	return kdtls_is_server(session) || !session->cids.agreed ||
	       !agree(session, DTLS_CID_PATH_CHECKS, alert);
}

/* Also when IDs are off, as OpenSSL 3.0 lets a server send an unknown extension unasked. */
int kdtls_cids_attach(struct kdtls_config *config, struct kdtls_error *err)
{
	bool added;

	if (config->cid_hook && config->cid_len <= 0)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "a connection ID hook needs a KDTLS_CID_LENGTH of 1 or more");
	added = SSL_CTX_add_custom_ext(config->ctx, EXTENSION_CONNECTION_ID, IN_HELLOS, add_id,
				       NULL, NULL, take_id, NULL) &&
		SSL_CTX_add_custom_ext(config->ctx, EXTENSION_RRC, IN_HELLOS, add_rrc, NULL, NULL,
				       take_rrc, NULL);
	if (added || !wants_ids(config))
		return 0;
	return kdtls_fail(err, KDTLS_ERROR_SYSTEM, EOPNOTSUPP, "%s; %s",
			  "OpenSSL refuses the extensions for connection IDs",
			  "use the OpenSSL that libkdtls was released with");
}

/*
 * A move without a check aims the connection at any address that the peer cares to forge.
 * Only a peer that can be held to account may do that. Any stricter DTLS_FOLLOW stays.
 */
int kdtls_cids_guard_moves(struct kdtls_session *session)
{
	socklen_t len = sizeof(int);
	int follow, result;

	if (!session->cids.agreed || (session->cids.peers.flags & DTLS_CID_PATH_CHECKS) ||
	    session->config->skip_path_checks || kdtls_trust_peer_is_authenticated(session))
		return 0;
	result = kdtls_kernel_get(session->fd, DTLS_FOLLOW, &follow, &len);
	if (!result && follow == DTLS_FOLLOW_ALWAYS)
		result = kdtls_kernel_set_int(session->fd, DTLS_FOLLOW, DTLS_FOLLOW_CHECKED);
	return result ? kdtls_explain_errno(session, -result) : 0;
}

bool kdtls_cids_match(const struct kdtls_session *session, const struct kdtls_header *header,
		      const u8 *record)
{
	const struct kdtls_cids *cids = &session->cids;

	return header->cid_len == (cids->agreed ? cids->own.len : 0) &&
	       !memcmp(record + kdtls_cid_offset(record[0]), cids->own.id, header->cid_len);
}
