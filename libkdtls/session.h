/* SPDX-License-Identifier: MIT */
/*
 * A handshake. OpenSSL makes and checks the messages, but never touches the socket:
 *
 * - output.c takes the plaintext of what OpenSSL writes and throws away all that it
 *   sealed. So nothing that OpenSSL sealed can reach the wire.
 * - flight.c numbers, packs and retransmits those records.
 * - input.c opens the peer's records, handles ACKs, alerts and repeats, and gives
 *   OpenSSL a private copy of each new handshake fragment.
 * - keys.c collects the secrets and installs the kernel's.
 * - cid.c agrees on connection IDs, of which OpenSSL's records never have one.
 */
#ifndef LIBKDTLS_SESSION_H
#define LIBKDTLS_SESSION_H

#include <core/replay.h>

#include "config.h"
#include "flight.h"
#include "hello.h"
#include "kernel.h"

#define KDTLS_MAX_HELD 16
#define KDTLS_FACT_COUNT (KDTLS_FACT_PEER_FINGERPRINT - KDTLS_FACT_PROTOCOL + 1)

enum kdtls_state {
	KDTLS_STATE_NEW,
	KDTLS_STATE_RUNNING,
	KDTLS_STATE_CONFIRMING, /* a DTLS 1.3 client awaits the ACK of its Finished */
	KDTLS_STATE_FINISHING, /* only the last flight remains to be sent */
	KDTLS_STATE_ESTABLISHED,
	KDTLS_STATE_FAILED,
};

struct kdtls_blob {
	u8 *data;
	size_t len;
};

/**
 * struct kdtls_direction - the secrets of one end's records
 * @handshake: DTLS 1.3 epoch 2
 * @handshake_secret: its secret, which a server's kernel needs of the client
 * @secret: for struct dtls_key, until it is installed
 * @has_secret: DTLS 1.3: OpenSSL has logged @secret
 * @installed: the kernel was given @secret
 * @next_message: one more than the message_seq of the last whole message
 */
struct kdtls_direction {
	struct kdtls_protection handshake;
	u8 handshake_secret[KDTLS_MAX_SECRET_LEN];
	u8 secret[KDTLS_MAX_SECRET_LEN];
	bool has_secret;
	bool installed;
	u16 next_message;
};

/**
 * struct kdtls_cids - the connection IDs
 * @own: this end's, laid out as the body of its extension
 * @peers: what the peer's latest hello had, for DTLS_TX_CID
 * @reserved: the kernel holds @own
 * @agreed: the ServerHello had the extension
 */
struct kdtls_cids {
	struct {
		u8 len;
		u8 id[DTLS_MAX_RX_CID];
	} own;
	struct dtls_cid peers;
	bool reserved;
	bool agreed;
};

/**
 * struct kdtls_proof - what the check of the peer's chain found
 * @expiry: for kdtls_session_expiry()
 * @common_name_barred: the name constraints of a CA rule out the peer's common name
 *
 * It is kept in the SSL_SESSION, so that a server, whose tickets hold no chain, has it
 * after resumption. A client checks the chain again, and so never relies on a stored one.
 */
struct kdtls_proof {
	int64_t expiry;
	bool common_name_barred;
} __attribute__((packed));

/**
 * struct kdtls_session - one handshake and its result
 * @config: a reference
 * @fd: the caller's, or -1 for a session that only answers a first hello
 * @role: of this end
 * @owner: the only process that may step it
 * @state: see there
 * @error: the first failure; its kind is 0 until then
 * @ssl: reads and writes memory only
 * @peer_name: what the peer's certificate must have, or empty
 * @policy: the configuration's, with @peer_name mixed in
 * @version: DTLS_PROTOCOL_*, or 0 until a ServerHello has passed
 * @hello_seen: one has passed, so that OpenSSL knows @version when it returns
 * @tx: this end's secrets
 * @rx: the peer's
 * @private: seals, for OpenSSL, what the kernel opened
 * @private_seq: the next record number that OpenSSL is given, by epoch
 * @cids: see there
 * @flight: what was sent last
 * @answered: @rx.next_message when @flight was made; earlier messages prompt a repeat
 * @finished_written: this end's Finished is in a flight
 * @alert_epoch: the newest epoch that the peer can be expected to open
 * @alert_out: the fatal alert that OpenSSL wants sent, or -1
 * @replay: the peer's epoch 2
 * @forgeries: records that did not open under its key
 * @received: the peer's handshake records in epoch 2, for a server's ACK
 * @held: records that came before the ServerHello that explains them
 * @held_count: how many
 * @heard: the peer has sent something
 * @validated: it has proved its address
 * @client_random: of the latest hello
 * @cookie_key: stands for the peer's address in @cookie
 * @cookie: what it must echo for that
 * @has_cookie: @cookie has been given out
 * @message_offset: how many messages of each end OpenSSL never saw, and so does not number
 * @psk_unknown: the last identity that the client offered has no key
 * @deadline: of the handshake; the first step sets it, unless kdtls_dial() has
 * @progress_at: when the peer's latest new message was whole, or else of the first step
 * @repeated_at: when it last repeated the flight that @flight answers, or 0
 * @sent_at: when the latest transmission of @flight began
 * @interval_ms: from then to the next, or 0 if no timer runs
 * @resumable_until: the wall-clock end of what the full handshake proved, once it is known
 * @chain: the peer's as it was verified, from its own certificate to the anchor, or NULL
 * @facts: by enum kdtls_fact
 * @certificates: the peer's, in DER
 * @certificate_count: how many
 * @ticket: once it was asked for
 *
 * A session belongs to one thread at a time and has no lock. Once it has failed or
 * is established it sends nothing more, and its secrets are wiped but for OpenSSL's
 * and a client's @private, which the exporter and tickets need.
 */
struct kdtls_session {
	struct kdtls_config *config;
	int fd;
	enum dtls_role role;
	pid_t owner;
	enum kdtls_state state;
	struct kdtls_error error;
	SSL *ssl;
	char peer_name[KDTLS_MAX_NAME + 1];
	u8 policy[KDTLS_DIGEST_LEN];

	u16 version;
	bool hello_seen;
	struct kdtls_direction tx;
	struct kdtls_direction rx;
	struct kdtls_protection private;
	u64 private_seq[KDTLS_EPOCH_APPLICATION + 1];
	struct kdtls_cids cids;

	struct kdtls_flight flight;
	u16 answered;
	bool finished_written;
	u16 alert_epoch;
	int alert_out;

	struct kdtls_replay replay;
	u64 forgeries;
	struct kdtls_ack_list received;
	struct kdtls_blob held[KDTLS_MAX_HELD];
	unsigned int held_count;
	bool heard;
	bool validated;
	u8 client_random[KDTLS_RANDOM_LEN];
	u8 cookie_key[KDTLS_DIGEST_LEN];
	u8 cookie[KDTLS_COOKIE_LEN];
	bool has_cookie;
	u16 message_offset;
	bool psk_unknown;

	int64_t deadline;
	int64_t progress_at;
	int64_t repeated_at;
	int64_t sent_at;
	int interval_ms;

	int64_t resumable_until;
	struct stack_st_X509 *chain;
	char *facts[KDTLS_FACT_COUNT];
	struct kdtls_blob *certificates;
	unsigned int certificate_count;
	struct kdtls_blob ticket;
};

static inline struct kdtls_session *kdtls_session_of(const SSL *ssl)
{
	return SSL_get_app_data(ssl);
}

static inline bool kdtls_is_server(const struct kdtls_session *session)
{
	return session->role == DTLS_ROLE_SERVER;
}

/* Unless they take a struct kdtls_error, these return 0, or -1 with @session->error set. */

/* session.c */
/* A session that has no socket. */
struct kdtls_session *kdtls_session_alloc(struct kdtls_config *config, enum dtls_role role,
					  const char *peer_name, struct kdtls_error *err);
/* Records a failure, unless there is one already. */
__printf(4, 5) int kdtls_session_fail(struct kdtls_session *session, int kind, int errnum,
				      const char *fmt, ...);
int kdtls_session_fail_memory(struct kdtls_session *session);
int kdtls_session_validate(struct kdtls_session *session);
int kdtls_session_check_established(const struct kdtls_session *session, struct kdtls_error *err);
/* Lets go of all that only a running handshake needs. */
void kdtls_session_settle(struct kdtls_session *session);

/* step.c */
/* Lets OpenSSL work on what it was given, and acts on the result. */
int kdtls_step_openssl(struct kdtls_session *session);
/* The peer has repeated a flight that this end has answered. */
void kdtls_step_peer_repeated(struct kdtls_session *session);

/* cid.c */
int kdtls_cids_guard_moves(struct kdtls_session *session);
/* Whether a record of epoch 2 has the ID that was agreed, or none if none was. */
bool kdtls_cids_match(const struct kdtls_session *session, const struct kdtls_header *header,
		      const u8 *record);

/* cookie.c */
bool kdtls_cookie_make(const u8 *key, const u8 *random, u8 cookie[KDTLS_COOKIE_LEN]);
/* Readies a new session for the @hello whose cookie a listener has checked. */
int kdtls_cookie_catch_up(struct kdtls_session *session, const struct kdtls_fragment *hello,
			  u64 record_seq, u16 version);

/* input.c */
int kdtls_fail_long_hello(struct kdtls_error *err);
/* Has OpenSSL work on a fragment, which is used up. */
int kdtls_input_give(struct kdtls_session *session, struct kdtls_fragment *fragment, u16 epoch,
		     u16 version);
int kdtls_input_record(struct kdtls_session *session, u8 *record, size_t len);
/* Takes the front off @rest, and puts a private record of it where OpenSSL will read it. */
bool kdtls_input_feed(struct kdtls_session *session, struct kdtls_fragment *rest, u16 epoch,
		      u16 version);
void kdtls_input_drop_held(struct kdtls_session *session);

/* output.c */
void kdtls_output_note_message(int written, int version, int type, const void *content, size_t len,
			       SSL *ssl, void *arg);
/* Moves the records of epoch 0 that OpenSSL wrote to the flight, and destroys the rest. */
int kdtls_output_collect(struct kdtls_session *session);
/* The most content that the peer takes in a record. */
size_t kdtls_record_limit(const struct kdtls_session *session);

/* keys.c */
void kdtls_keys_note_secret(const SSL *ssl, const char *line);
/* Gives the kernel the key of @session->tx or @session->rx, unless it has it. */
int kdtls_keys_install(struct kdtls_session *session, struct kdtls_direction *direction);
int kdtls_keys_install_epoch_2(struct kdtls_session *session);

/* explain.c: each records a failure. */
int kdtls_explain_openssl(struct kdtls_session *session);
int kdtls_explain_alert(struct kdtls_session *session, u8 alert);
int kdtls_explain_timeout(struct kdtls_session *session);
int kdtls_explain_errno(struct kdtls_session *session, int errnum);
/* These two fail with the reason why the chain in @store is not trusted. @crl may be NULL. */
int kdtls_explain_verify(const struct kdtls_session *session, X509_STORE_CTX *store,
			 struct kdtls_error *err);
int kdtls_explain_crl(const struct kdtls_session *session, X509_STORE_CTX *store, int fault,
		      const X509 *cert, const X509_CRL *crl, struct kdtls_error *err);

/* facts.c */
int kdtls_facts_gather(struct kdtls_session *session);
/* Makes KDTLS_FACT_SERVER_NAME known before the handshake's end. */
void kdtls_facts_note_server_name(struct kdtls_session *session);
/* The same, once OpenSSL has worked through the ClientHello. */
void kdtls_facts_note_parsed_name(struct kdtls_session *session);
void kdtls_facts_free(struct kdtls_session *session);

/* lifetime.c */
/* After a check of the peer: no resumption outlives its proof. */
void kdtls_lifetime_start(struct kdtls_session *session);
int64_t kdtls_lifetime_end(const SSL_SESSION *agreed);
/* Has a new ticket end at @session->resumable_until. */
void kdtls_lifetime_keep(struct kdtls_session *session);

/* proof.c */
/* Makes the proof of a verified @chain, and keeps it in @agreed. @expiry is that of the CRLs. */
bool kdtls_proof_keep(SSL_SESSION *agreed, struct stack_st_X509 *chain, int64_t expiry);
/* All zero if no chain was checked. */
struct kdtls_proof kdtls_proof_of(SSL_SESSION *agreed);
/* In seconds since 1970. NULL is never, and a malformed @date is long past. */
int64_t kdtls_date(const ASN1_TIME *date);

/* psk.c: the identity of the external key that is in use, or NULL. */
const char *kdtls_psk_identity(const struct kdtls_session *session);
/* Takes it from a whole ClientKeyExchange, sent or received. */
void kdtls_psk_note_key_exchange(struct kdtls_session *session,
				 const struct kdtls_fragment *message);

/* revocation.c: checks the chain that @store has verified. Returns the CRLs' expiry, or -1. */
int64_t kdtls_revocation_check(const struct kdtls_session *session, X509_STORE_CTX *store,
			       struct kdtls_error *err);

/* trust.c */
#define KDTLS_CLIENT_LACKS_PSK \
	"the client has no pre-shared key that this server knows; give it one"
/* Whether no certificate can stand in for a pre-shared key. */
bool kdtls_trust_demands_psk(const struct kdtls_session *session);
/* At the handshake's end: whether a key, a CA or a fingerprint has vouched for the peer. */
bool kdtls_trust_peer_is_authenticated(const struct kdtls_session *session);
int kdtls_trust_check_name(const struct kdtls_config *config, enum dtls_role role, const char *name,
			   struct kdtls_error *err);
/* Whether a full handshake would accept the server of a @saved session now. Renews its proof. */
bool kdtls_trust_still_holds(struct kdtls_session *session, SSL_SESSION *saved,
			     struct stack_st_X509 *issuers);
int kdtls_trust_apply(struct kdtls_session *session, const char *name, struct kdtls_error *err);

#endif /* LIBKDTLS_SESSION_H */
