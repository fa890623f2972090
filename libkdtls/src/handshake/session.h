/* SPDX-License-Identifier: MIT */
/*
 * One handshake. OpenSSL builds and verifies the messages, but never touches the socket:
 *
 * - output.c takes the plaintext of what OpenSSL writes, and discards all that it encrypted. So
 *   nothing that OpenSSL encrypted can reach the wire.
 * - wire/flight.c numbers and packs those records, and retransmit.c repeats them.
 * - input.c decrypts the peer's records, handles ACKs, alerts and retransmissions, and gives
 *   OpenSSL its own copy of each new handshake fragment.
 * - keys.c collects the traffic secrets and installs them in the kernel.
 * - hooks.c calls the application, and suspends the handshake until that answers.
 * - cid.c negotiates connection IDs, which never appear in OpenSSL's records.
 *
 * In this folder, a function that takes a session but no struct kdtls_error returns 0, or -1
 * with @session->error set.
 */
#ifndef LIBKDTLS_HANDSHAKE_SESSION_H
#define LIBKDTLS_HANDSHAKE_SESSION_H

#include <netinet/in.h>

#include <core/replay.h>

#include "config/config.h"
#include "wire/flight.h"
#include "wire/client_hello.h"
#include "kernel/socket.h"

#define KDTLS_MAX_BUFFERED 16
#define KDTLS_TIMED_HELLOS 8
#define KDTLS_FACT_COUNT (KDTLS_FACT_PEER_COMMON_NAME - KDTLS_FACT_PROTOCOL + 1)

enum kdtls_state {
	KDTLS_STATE_NEW,
	KDTLS_STATE_RUNNING,
	KDTLS_STATE_AWAITING_ACK, /* a DTLS 1.3 client awaits the ACK of its Finished */
	KDTLS_STATE_FINISHING, /* only the last flight remains to be sent */
	KDTLS_STATE_ESTABLISHED,
	KDTLS_STATE_FAILED,
};

/* An HMAC under a random @key, which recognizes a pre-shared key without holding it. */
struct kdtls_psk_digest {
	u8 key[KDTLS_DIGEST_LEN];
	u8 mac[KDTLS_DIGEST_LEN];
};

struct kdtls_blob {
	u8 *data;
	size_t len;
};

/**
 * struct kdtls_direction - the secrets of one end's records
 * @handshake: the keys of DTLS 1.3 epoch 2
 * @handshake_secret: their secret; a server gives the client's to the kernel
 * @secret: the application secret for struct dtls_key; wiped once it is installed
 * @has_secret: DTLS 1.3: OpenSSL has logged @secret
 * @installed: the kernel was given @secret
 * @next_message: one more than the message_seq of the last whole message
 */
struct kdtls_direction {
	struct kdtls_traffic_keys handshake;
	u8 handshake_secret[KDTLS_MAX_SECRET_LEN];
	u8 secret[KDTLS_MAX_SECRET_LEN];
	bool has_secret;
	bool installed;
	u16 next_message;
};

/**
 * struct kdtls_hs_cids - the connection IDs
 * @own: this end's CID, laid out as the body of its extension
 * @peer: the CID in the peer's latest hello, for DTLS_TX_CID
 * @reserved: the kernel holds @own
 * @agreed: the ServerHello had the extension
 */
struct kdtls_hs_cids {
	struct {
		u8 len;
		u8 id[DTLS_MAX_RX_CID];
	} own;
	struct dtls_cid peer;
	bool reserved;
	bool agreed;
};

/**
 * struct kdtls_retransmit_timer - when a flight is sent again
 * @sent_at: when the flight's latest transmission began
 * @timeout_ms: how long after that the next is due, before jitter; 0 if the timer is stopped
 * @round_trip_ms: as last measured, or 0
 * @hellos: the first record's number and the time of a client's first transmissions
 * @hello_count: the length of @hellos; at least 1 once a client has started
 * @answered_hello_at: the time of the one that the server's first answer seems to be for
 * @fragments: a bit for the hash of each fragment that the peer has sent
 */
struct kdtls_retransmit_timer {
	int64_t sent_at;
	int timeout_ms;
	int round_trip_ms;
	struct {
		u64 seq;
		int64_t sent_at;
	} hellos[KDTLS_TIMED_HELLOS];
	unsigned int hello_count;
	int64_t answered_hello_at;
	u8 fragments[256 / 8];
};

/* What a server's client has listed in the extensions of RFC 7250. */
struct kdtls_cert_types {
	bool has_only_raw;
	bool refuses_x509;
	bool refuses_raw;
};

/**
 * struct kdtls_session - one handshake and its result
 * @config: a counted reference
 * @fd: the caller's socket, or -1 for a session that only answers a first hello
 * @role: whether this end is the client or the server
 * @owner: the only process that may step it
 * @state: how far the handshake has got
 * @error: the first failure; its kind is 0 until then
 * @ssl: reads and writes only memory BIOs
 * @peer_name: what the peer's certificate must have, or empty
 * @peer_name_given: @peer_name is the caller's, and not the configuration's
 * @policy_digest: the configuration's digest, extended with @peer_name
 * @version: DTLS_PROTOCOL_*, or 0 until a ServerHello was sent or received
 * @hello_seen: a ServerHello was sent or received, so OpenSSL knows the version when it returns
 * @tx: this end's secrets
 * @rx: the peer's secrets
 * @ssl_rx_keys: re-encrypt, for OpenSSL, the records that the kernel decrypted
 * @ssl_rx_secret: a DTLS 1.3 client derives @ssl_rx_keys from it if it is asked for a ticket
 * @ssl_rx_seq: for each epoch, the sequence number of the next record given to OpenSSL
 * @cids: the connection IDs of both ends
 * @flight: the last flight, kept for retransmission
 * @answered_seq: @rx.next_message when @flight was made; an earlier message from the peer triggers
 *       a retransmission
 * @finished_written: this end's Finished is in a flight
 * @alert_epoch: the newest epoch that the peer can be expected to decrypt
 * @alert_out: the fatal alert that OpenSSL wants sent, or -1
 * @replay: the replay window of the peer's epoch 2
 * @forgeries: the number of epoch 2 records that failed authentication
 * @received: the peer's handshake records in epoch 2, for a server's ACK
 * @buffered: records that arrived before the ServerHello that is needed to process them
 * @buffered_count: the length of @buffered
 * @peer_responded: the peer has sent something
 * @validated: the peer has proved that it receives at its address
 * @client_random: from the latest ClientHello
 * @client_types: from the same, to explain a failure
 * @hello_id: the session ID in the same, or the one that a client was given
 * @hello_id_len: of @hello_id, or 0
 * @ticket_given: a client was given a ticket, which it may have found of no use
 * @offer_digest: of the server name and the ALPN list in the first ClientHello
 * @has_offer: @offer_digest is set
 * @cookie: what the peer must echo to validate its address
 * @has_cookie: @cookie has been issued
 * @cookie_unseen: the hello has that cookie, but OpenSSL has not asked to verify it
 * @cookie_secret: the listener's, which outlives the handshake, or NULL for a random cookie
 * @cookie_peer: the address that such a cookie is for, padded with zeros
 * @reads_first_hello: OpenSSL is reading a hello that it must answer with a cookie
 * @usual_libctx: the thread's default, while skip_share.c has replaced that; or else NULL
 * @message_offset: how many messages of each end OpenSSL never saw, and so does not number
 * @last_psk: the last identity that the client offered, and its key; or NULL
 * @psk_unknown: the last identity that the client offered has no key
 * @looked_up_psk: of the last key that the application's callback gave
 * @runner: runs a handshake with hooks on a fiber, or NULL
 * @call: the call of a hook that is under way, or NULL
 * @events: the poll() events that the last step asked for
 * @timeout_ms: the time that it allowed until the next
 * @deadline: when the handshake times out; set by the first step, or earlier by kdtls_dial()
 * @progress_at: when the peer's latest new message was complete, a hook's late answer came, or
 *       else the first step
 * @peer_retransmitted_at: when the peer last retransmitted the flight that @flight answers, or 0
 * @timer: retransmits @flight
 * @path_is_narrow: datagrams must be smaller than the kernel knows, as silence or a setting says
 * @resumable_until: the wall-clock time at which the original full handshake expires, or 0
 * @overruled: the verify hook accepted a peer that the library refused
 * @chain: the peer's verified chain, from its own certificate to the trust anchor, or NULL
 * @facts: the strings of kdtls_session_fact(), in the order of enum kdtls_fact
 * @certificates: the peer's certificates, in DER
 * @certificate_count: the length of @certificates
 * @ticket: the cached result of kdtls_session_ticket()
 *
 * A session belongs to one thread at a time and has no lock. Once it has failed or
 * is established it sends nothing more, and its secrets are wiped but for OpenSSL's
 * and a client's @ssl_rx_secret, which the exporter and tickets need.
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
	bool peer_name_given;
	u8 policy_digest[KDTLS_DIGEST_LEN];

	u16 version;
	bool hello_seen;
	struct kdtls_direction tx;
	struct kdtls_direction rx;
	struct kdtls_traffic_keys ssl_rx_keys;
	u8 ssl_rx_secret[KDTLS_MAX_SECRET_LEN];
	u64 ssl_rx_seq[KDTLS_EPOCH_APPLICATION + 1];
	struct kdtls_hs_cids cids;

	struct kdtls_hs_flight flight;
	u16 answered_seq;
	bool finished_written;
	u16 alert_epoch;
	int alert_out;

	struct kdtls_replay replay;
	u64 forgeries;
	struct kdtls_ack_list received;
	struct kdtls_blob buffered[KDTLS_MAX_BUFFERED];
	unsigned int buffered_count;
	bool peer_responded;
	bool validated;
	u8 client_random[KDTLS_RANDOM_LEN];
	struct kdtls_cert_types client_types;
	u8 hello_id[KDTLS_MAX_SESSION_ID];
	u8 hello_id_len;
	bool ticket_given;
	u8 offer_digest[KDTLS_DIGEST_LEN];
	bool has_offer;
	u8 cookie[KDTLS_COOKIE_LEN];
	bool has_cookie;
	bool cookie_unseen;
	const struct kdtls_cookie_secret *cookie_secret;
	struct sockaddr_in6 cookie_peer;
	bool reads_first_hello;
	OSSL_LIB_CTX *usual_libctx;
	u16 message_offset;
	struct kdtls_psk_entry *last_psk;
	bool psk_unknown;
	struct kdtls_psk_digest looked_up_psk;

	struct kdtls_runner *runner;
	struct kdtls_hook_call *call;

	short events;
	int timeout_ms;
	int64_t deadline;
	int64_t progress_at;
	int64_t peer_retransmitted_at;
	struct kdtls_retransmit_timer timer;
	bool path_is_narrow;

	int64_t resumable_until;
	bool overruled;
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

static inline bool kdtls_session_is_server(const struct kdtls_session *session)
{
	return session->role == DTLS_ROLE_SERVER;
}

/* Whether a client has had nothing from its server but cookies. */
static inline bool kdtls_session_awaits_server_hello(const struct kdtls_session *session)
{
	return !kdtls_session_is_server(session) &&
	       session->rx.next_message + 1 == session->tx.next_message &&
	       !session->finished_written;
}

/* Creates a session without a socket. */
struct kdtls_session *kdtls_session_alloc(struct kdtls_config *config, enum dtls_role role,
					  const char *peer_name, struct kdtls_error *err);
/* The same for one that only judges a peer, so that a server needs no key of its own. */
struct kdtls_session *kdtls_session_alloc_verifier(struct kdtls_config *config, enum dtls_role role,
						   const char *peer_name, struct kdtls_error *err);
/* Frees and wipes all that only a running handshake needs. */
void kdtls_session_release_handshake(struct kdtls_session *session);

#endif /* LIBKDTLS_HANDSHAKE_SESSION_H */
