// SPDX-License-Identifier: MIT
/*
 * OpenSSL lacks the extensions connection_id (RFC 9146 3) and rrc (RFC 9853 3). It calls custom
 * extensions in the order of registration, so the CIDs are settled before rrc.
 */
#include "handshake/cid.h"
#include "handshake/conninfo.h"
#include "handshake/explain.h"
#include "handshake/fail.h"
#include "handshake/hooks.h"
#include "handshake/verify.h"

#define EXTENSION_CONNECTION_ID 54
#define EXTENSION_RRC 61
#define IN_HELLOS (SSL_EXT_CLIENT_HELLO | SSL_EXT_TLS1_2_SERVER_HELLO | SSL_EXT_TLS1_3_SERVER_HELLO)
/* How many times the application's hook may try to choose an unused CID. */
#define HOOK_TRIES 4

/* What a callback that adds an extension returns. */
enum {
	EXT_ERROR = -1,
	EXT_OMIT,
	EXT_SEND,
};

static bool cids_enabled(const struct kdtls_config *config)
{
	return config->cid_len >= 0;
}

static int ask_cid_hook(struct kdtls_session *session, const struct kdtls_hook_call *call)
{
	errno = ECANCELED;
	return session->config->cid_hook(session->config->cid_hook_arg, session, call->out);
}

static int choose_cid(struct kdtls_session *session, struct dtls_cid *cid)
{
	const struct kdtls_config *config = session->config;
	struct kdtls_hook_call call = { .name = "the connection ID hook",
					.ask = ask_cid_hook,
					.out = cid,
					.size = sizeof(*cid),
					.is_struct = true };
	size_t fixed_len;

	*cid = (struct dtls_cid){ .len = config->cid_len, .random_len = config->cid_len };
	if (!config->cid_hook)
		return 0;
	if (kdtls_hooks_call(session, &call))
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

static int explain_reserve_error(struct kdtls_session *session, const struct dtls_cid *cid,
				 int errnum)
{
	if (errnum == EINVAL)
		return kdtls_session_fail(
			session, KDTLS_ERROR_USAGE, errnum,
			"the port has connection IDs of another length than %u; use that length, or end those connections first",
			cid->len);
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

/* Done only once, since a second ClientHello must offer the same CID as the first. */
static int reserve_cid(struct kdtls_session *session)
{
	int tries = session->config->cid_hook ? HOOK_TRIES : 1, result;
	struct kdtls_hs_cids *cids = &session->cids;
	socklen_t len = sizeof(struct dtls_cid);
	struct dtls_cid cid;

	if (cids->reserved)
		return 0;
	do {
		if (choose_cid(session, &cid))
			return -1;
		result = kdtls_kernel_set(session->fd, DTLS_RX_CID, &cid, sizeof(cid));
	} while (result == -EADDRINUSE && --tries);
	result = result ?: kdtls_kernel_get(session->fd, DTLS_RX_CID, &cid, &len);
	if (result)
		return explain_reserve_error(session, &cid, -result);
	cids->own.len = cid.len;
	memcpy(cids->own.id, cid.id, cid.len);
	cids->reserved = true;
	return 0;
}

static int set_peer_cid(struct kdtls_session *session, u16 flags, int *alert)
{
	struct dtls_cid *peer = &session->cids.peer;
	int result;

	peer->flags = flags;
	session->cids.agreed = true;
	session->flight.cid = peer;
	result = kdtls_kernel_set(session->fd, DTLS_TX_CID, peer, sizeof(*peer));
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

/* A server gets here only for its real ServerHello, so a cookie exchange reserves no CID. */
static int add_cid_ext(SSL *ssl, unsigned int type, unsigned int context,
		       const unsigned char **body, size_t *len, X509 *cert, size_t index,
		       int *alert, void *arg)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	if (!cids_enabled(session->config))
		return EXT_OMIT;
	if (kdtls_session_is_server(session))
		kdtls_hs_conninfo_set_sni(session);
	*alert = SSL_AD_INTERNAL_ERROR;
	if (reserve_cid(session) ||
	    (kdtls_session_is_server(session) && set_peer_cid(session, 0, alert)))
		return EXT_ERROR;
	*body = (const u8 *)&session->cids.own;
	*len = 1 + session->cids.own.len;
	return EXT_SEND;
}

static int parse_cid_ext(SSL *ssl, unsigned int type, unsigned int context,
			 const unsigned char *body, size_t len, X509 *cert, size_t index,
			 int *alert, void *arg)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	if (!cids_enabled(session->config))
		return 1;
	if (!len || body[0] != len - 1)
		return refuse_malformed(session, "connection_id", alert);
	session->cids.peer = (struct dtls_cid){ .len = body[0] };
	memcpy(session->cids.peer.id, body + 1, body[0]);
	return kdtls_session_is_server(session) || !set_peer_cid(session, 0, alert);
}

static bool rrc_enabled(const struct kdtls_config *config)
{
	return cids_enabled(config) && !config->skip_path_checks;
}

static int add_rrc_ext(SSL *ssl, unsigned int type, unsigned int context,
		       const unsigned char **body, size_t *len, X509 *cert, size_t index,
		       int *alert, void *arg)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	*len = 0;
	if (!rrc_enabled(session->config))
		return EXT_OMIT;
	if (!kdtls_session_is_server(session))
		return EXT_SEND;
	if (!session->cids.agreed)
		return EXT_OMIT;
	return set_peer_cid(session, DTLS_CID_PATH_CHECKS, alert) ? EXT_ERROR : EXT_SEND;
}

static int parse_rrc_ext(SSL *ssl, unsigned int type, unsigned int context,
			 const unsigned char *body, size_t len, X509 *cert, size_t index,
			 int *alert, void *arg)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	if (!rrc_enabled(session->config))
		return 1;
	if (len)
		return refuse_malformed(session, "rrc", alert);
	return kdtls_session_is_server(session) || !session->cids.agreed ||
	       !set_peer_cid(session, DTLS_CID_PATH_CHECKS, alert);
}

/* Registered even if CIDs are off, or OpenSSL 3.0 would accept them unsolicited from a server. */
int kdtls_hs_cid_setup(struct kdtls_config *config, struct kdtls_error *err)
{
	bool added;

	if (config->cid_hook && config->cid_len <= 0)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a connection ID hook needs a KDTLS_CID_LENGTH of 1 or more");
	added = SSL_CTX_add_custom_ext(config->ctx, EXTENSION_CONNECTION_ID, IN_HELLOS, add_cid_ext,
				       NULL, NULL, parse_cid_ext, NULL) &&
		SSL_CTX_add_custom_ext(config->ctx, EXTENSION_RRC, IN_HELLOS, add_rrc_ext, NULL,
				       NULL, parse_rrc_ext, NULL);
	if (added || !cids_enabled(config))
		return 0;
	return kdtls_error_set(
		err, KDTLS_ERROR_SYSTEM, EOPNOTSUPP,
		"OpenSSL refuses the extensions for connection IDs; use the OpenSSL that libkdtls was released with");
}

/*
 * Without a path check, a peer can redirect the connection to any address that it spoofs. Only
 * an authenticated peer is allowed that. A stricter DTLS_FOLLOW is left as it is.
 */
int kdtls_hs_cid_restrict_migration(struct kdtls_session *session)
{
	socklen_t len = sizeof(int);
	int follow, result;

	if (!session->cids.agreed || (session->cids.peer.flags & DTLS_CID_PATH_CHECKS) ||
	    session->config->skip_path_checks || kdtls_verify_peer_is_authenticated(session))
		return 0;
	result = kdtls_kernel_get(session->fd, DTLS_FOLLOW, &follow, &len);
	if (!result && follow == DTLS_FOLLOW_ALWAYS)
		result = kdtls_kernel_set_int(session->fd, DTLS_FOLLOW, DTLS_FOLLOW_CHECKED);
	return result ? kdtls_explain_errno(session, -result) : 0;
}

bool kdtls_hs_cid_matches(const struct kdtls_session *session, const struct kdtls_header *header,
			  const u8 *record)
{
	const struct kdtls_hs_cids *cids = &session->cids;

	return header->cid_len == (cids->agreed ? cids->own.len : 0) &&
	       !memcmp(record + kdtls_cid_offset(record[0]), cids->own.id, header->cid_len);
}
