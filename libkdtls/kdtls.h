/* SPDX-License-Identifier: MIT */
/*
 * libkdtls runs the handshake of a kernel DTLS socket. After the handshake, use read(), write()
 * and close() on the file descriptor; the library is no longer needed.
 *
 * A function that fails returns -1 or NULL, sets errno, and fills in *err unless err is NULL.
 * The library needs no initialization, and never prints, exits or raises a signal. Every file
 * descriptor that it creates is close-on-exec.
 *
 * The comments here are summaries. The full reference starts at libkdtls(3).
 */
#ifndef KDTLS_H
#define KDTLS_H

#include <stddef.h>
#include <sys/socket.h>

#include <linux/kdtls.h>
#include <linux/kdtls_device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kdtls_answer;
struct kdtls_config;
struct kdtls_credential;
struct kdtls_listener;
struct kdtls_session;

/* Later versions may add kinds. */
enum kdtls_error_kind {
	KDTLS_ERROR_SYSTEM = 1, /* a system call or an allocation failed */
	KDTLS_ERROR_USAGE, /* an invalid argument, setting or order of calls */
	KDTLS_ERROR_MODULE, /* the kernel module is missing or incompatible */
	KDTLS_ERROR_FILE, /* a certificate, key or other file cannot be used */
	KDTLS_ERROR_RESOLVE, /* the host or port cannot be resolved */
	KDTLS_ERROR_NETWORK, /* the peer is unreachable, or the address is in use */
	KDTLS_ERROR_TIMEOUT, /* the handshake timed out */
	KDTLS_ERROR_VERIFY, /* the peer failed verification */
	KDTLS_ERROR_ALERT, /* the peer aborted the handshake with an alert */
	KDTLS_ERROR_PROTOCOL, /* no parameters in common, or the peer violated the protocol */
	KDTLS_ERROR_AGAIN /* try again later (EAGAIN, EBUSY, EINPROGRESS or EINTR) */
};

/**
 * struct kdtls_error - why a call failed
 * @kind: enum kdtls_error_kind
 * @errnum: the errno; never 0
 * @alert: the alert received (KDTLS_ERROR_ALERT) or sent (other kinds), or -1
 * @reserved: zero
 * @text: one printable sentence with the cause and the remedy, and no full stop
 */
struct kdtls_error {
	int kind;
	int errnum;
	int alert;
	int reserved[5];
	char text[480];
};

/* Returns a human-readable string with the versions of the library, its OpenSSL and DTLS. */
const char *kdtls_version(void);

/*
 * Clients
 */

/*
 * Connects to @port (a number or a service name) on @host, verifies the server, and returns an
 * established, blocking socket. A NULL @config trusts the system's root CAs. All addresses of
 * the host share one timeout, and a signal does not interrupt the call.
 */
int kdtls_dial(struct kdtls_config *config, const char *host, const char *port,
	       struct kdtls_error *err);

/*
 * Like kdtls_dial(). If @ticket is not NULL, it is offered as by kdtls_session_resume(). If
 * @session is not NULL, it receives the completed session, which the caller must free.
 */
int kdtls_dial_session(struct kdtls_config *config, const char *host, const char *port,
		       const void *ticket, size_t ticket_len, struct kdtls_session **session,
		       struct kdtls_error *err);

/*
 * Migrates an established connection to the local @address and @port. NULL means any address,
 * or a free port. The peer must have a connection ID.
 */
int kdtls_move(int fd, const char *address, const char *port, struct kdtls_error *err);

/*
 * Servers. A listener runs many handshakes concurrently, inside kdtls_accept(). Only one thread
 * at a time may use it. After fork(), the child's copy also works, but handshakes in progress
 * stay with the parent. A child that will not accept must free its copy, or it keeps the port
 * and the sockets of those handshakes open.
 */

/* Listens on @address; NULL and "::" mean every IPv4 and IPv6 address. */
struct kdtls_listener *kdtls_listen(struct kdtls_config *config, const char *address,
				    const char *port, struct kdtls_error *err);

/*
 * Returns the next established connection as a blocking socket. Waits for up to @timeout_ms,
 * where -1 means no limit and 0 does not block. A timeout or a signal gives KDTLS_ERROR_AGAIN.
 * A failed handshake never makes this call fail. If @session is not NULL, it receives the
 * completed session, which the caller must free.
 */
int kdtls_accept(struct kdtls_listener *listener, int timeout_ms, struct kdtls_session **session,
		 struct kdtls_error *err);

/*
 * Returns a file descriptor that is readable whenever kdtls_accept() has work to do, including
 * expired timers. Only poll it. If edge-triggered, accept until KDTLS_ERROR_AGAIN.
 */
int kdtls_listener_fd(struct kdtls_listener *listener);

/* Returns the listening socket, for getsockname() and socket options. Do not close it. */
int kdtls_listener_socket(const struct kdtls_listener *listener);

typedef void kdtls_failure_fn(void *arg, const struct sockaddr *peer, socklen_t peer_len,
			      const struct kdtls_error *err);

/*
 * Makes kdtls_accept() call @report for each failed handshake. @report must not use the
 * listener.
 */
void kdtls_listener_on_failure(struct kdtls_listener *listener, kdtls_failure_fn *report,
			       void *arg);

/*
 * Creates a listener from @fd, a listening socket with DTLS_LISTEN_VALIDATE. On success, the
 * listener owns the socket.
 */
struct kdtls_listener *kdtls_listener_new(struct kdtls_config *config, int fd,
					  struct kdtls_error *err);

/*
 * Uses @config for new clients. Clients that have already been answered finish under the old
 * configuration, so verify them with kdtls_credential_check() if @config trusts fewer peers.
 */
int kdtls_listener_set_config(struct kdtls_listener *listener, struct kdtls_config *config,
			      struct kdtls_error *err);

/**
 * struct kdtls_offer - what a ClientHello requests. Later versions may add fields
 * @peer: the source address, which may be spoofed
 * @server_name: the requested server name (SNI), or NULL
 * @alpn: the ALPN protocols, each preceded by a length byte, or NULL
 * @alpn_len: the total length of @alpn
 * @peer_len: the length of @peer
 */
struct kdtls_offer {
	const struct sockaddr *peer;
	const char *server_name;
	const unsigned char *alpn;
	size_t alpn_len;
	socklen_t peer_len;
};

/*
 * Returns a listener of the same port and thread, or NULL to refuse the client. A refused
 * client is sent *@alert, if the callback has set it.
 */
typedef struct kdtls_listener *kdtls_route_fn(void *arg, const struct kdtls_offer *offer,
					      int *alert);

/*
 * Makes kdtls_accept() call @route to choose the listener for each ClientHello. Both hellos of
 * a client must get the same listener.
 */
int kdtls_listener_set_router(struct kdtls_listener *listener, kdtls_route_fn *route, void *arg,
			      struct kdtls_error *err);

/*
 * Returns a configuration that is still valid after the call, or NULL to refuse the client. A
 * refused client is sent *@alert, if the callback has set it.
 */
typedef struct kdtls_config *kdtls_select_fn(void *arg, const struct kdtls_offer *offer,
					     int *alert);

/*
 * Makes kdtls_accept() call @select to choose the configuration for each ClientHello. Both
 * hellos of a client must get the same configuration.
 */
int kdtls_listener_set_selector(struct kdtls_listener *listener, kdtls_select_fn *select, void *arg,
				struct kdtls_error *err);

/* Returns the number of handshakes in progress. */
int kdtls_listener_handshakes(const struct kdtls_listener *listener);

/*
 * Closes the listening socket. kdtls_accept() finishes the handshakes in progress, and then
 * fails with ESHUTDOWN.
 */
void kdtls_listener_stop(struct kdtls_listener *listener);

/* Aborts the handshakes in progress. Accepted sockets are not affected. Accepts NULL. */
void kdtls_listener_free(struct kdtls_listener *listener);

/*
 * Configuration. Build a configuration in one thread. Its first use freezes it: any thread may
 * then use it, as a client or a server, and changing it fails with EBUSY.
 */

struct kdtls_config *kdtls_config_new(struct kdtls_error *err);

/*
 * Sessions. A session is one handshake on the caller's own socket, and its results. Only one
 * thread at a time may use a session.
 */
void kdtls_config_free(struct kdtls_config *config);

/*
 * Trusts the CA certificates in @file (PEM, DER or a directory) instead of the system's root
 * CAs, and enforces any CRLs in it. A server then requires a client certificate.
 */
int kdtls_config_add_ca(struct kdtls_config *config, const char *file, struct kdtls_error *err);

/* Enforces the CRLs in @file, which may be a directory and must contain only CRLs. */
int kdtls_config_add_crl(struct kdtls_config *config, const char *file, struct kdtls_error *err);

/*
 * Trusts the certificate or raw public key with this SHA-256 fingerprint: 64 hex digits, with
 * or without colons. A certificate's issuer, name and validity period are checked only if a CA
 * is also added. A server then requires a client certificate or raw public key.
 */
int kdtls_config_add_fingerprint(struct kdtls_config *config, const char *sha256,
				 struct kdtls_error *err);

/* Sets the password for the keys and PKCS #12 files that are added next. NULL clears it. */
int kdtls_config_set_password(struct kdtls_config *config, const char *password,
			      struct kdtls_error *err);

/*
 * Adds a local certificate with its chain and private key (PEM, DER or PKCS #12). If @key_file
 * is NULL, the key is in @chain_file. A server chooses among several certificates by the
 * requested server name. Otherwise, those with the same subject as the first are used.
 */
int kdtls_config_add_certificate(struct kdtls_config *config, const char *chain_file,
				 const char *key_file, struct kdtls_error *err);

/* Adds a private key whose public key is sent instead of a certificate (RFC 7250). */
int kdtls_config_add_raw_key(struct kdtls_config *config, const char *key_file,
			     struct kdtls_error *err);

enum kdtls_sign_algorithm {
	KDTLS_SIGN_ECDSA = 1, /* the signature is the DER of r and s */
	KDTLS_SIGN_RSA_PKCS1, /* v1.5, with a DigestInfo */
	KDTLS_SIGN_RSA_PSS, /* with MGF1 of the same hash, and a salt as long as the digest */
	KDTLS_SIGN_EDDSA
};

/**
 * struct kdtls_sign_request - the data to sign. Later versions may add fields
 * @data: the digest, or for EdDSA the whole message
 * @len: the length of @data
 * @hash: "SHA256", "SHA384" or "SHA512", or NULL for EdDSA
 * @algorithm: enum kdtls_sign_algorithm
 */
struct kdtls_sign_request {
	const unsigned char *data;
	size_t len;
	const char *hash;
	int algorithm;
};

/* Writes the signature, of at most @size bytes, and returns its length, or -1 with errno set. */
typedef int kdtls_sign_fn(void *arg, const struct kdtls_session *session,
			  const struct kdtls_sign_request *request, unsigned char *signature,
			  size_t size);

/* Adds a certificate chain or raw public key whose signatures @sign makes, e.g. in a token. */
int kdtls_config_add_signer(struct kdtls_config *config, const char *chain_file,
			    kdtls_sign_fn *sign, void *arg, struct kdtls_error *err);

/* Makes a server encrypt its session tickets with the keys in @file, which servers can share. */
int kdtls_config_set_ticket_keys(struct kdtls_config *config, const char *file,
				 struct kdtls_error *err);

/*
 * Derives ticket keys from those of @source. Only configurations with the same @tenant can
 * decrypt each other's tickets.
 */
int kdtls_config_share_ticket_keys(struct kdtls_config *config, const struct kdtls_config *source,
				   const char *tenant, struct kdtls_error *err);

#define KDTLS_PSK_MAX 256

/*
 * Adds a pre-shared key of 4 to KDTLS_PSK_MAX bytes. A server accepts any of its keys, and a
 * client offers its first. Certificates are then accepted only if a CA or fingerprint is also
 * added. Write an @identity that contains a zero byte in double quotes, with \xNN escapes.
 */
int kdtls_config_add_psk(struct kdtls_config *config, const char *identity, const void *key,
			 size_t key_len, struct kdtls_error *err);

/* Adds the key of each IDENTITY:HEX line in @file. On failure, no key is added. */
int kdtls_config_add_psk_file(struct kdtls_config *config, const char *file,
			      struct kdtls_error *err);

/*
 * These read from memory instead of a file, and use @name in error messages. The data of a
 * certificate must include its private key.
 */
int kdtls_config_add_ca_data(struct kdtls_config *config, const char *name, const void *data,
			     size_t len, struct kdtls_error *err);
int kdtls_config_add_certificate_data(struct kdtls_config *config, const char *name,
				      const void *data, size_t len, struct kdtls_error *err);
int kdtls_config_add_raw_key_data(struct kdtls_config *config, const char *name, const void *data,
				  size_t len, struct kdtls_error *err);
int kdtls_config_add_signer_data(struct kdtls_config *config, const char *name, const void *data,
				 size_t len, kdtls_sign_fn *sign, void *arg,
				 struct kdtls_error *err);
int kdtls_config_add_psk_data(struct kdtls_config *config, const char *name, const void *data,
			      size_t len, struct kdtls_error *err);

/*
 * Makes @config use the CAs and CRLs of @source, or its copy of the system's root CAs, instead
 * of having its own. Freezes @source.
 */
int kdtls_config_share_ca(struct kdtls_config *config, struct kdtls_config *source,
			  struct kdtls_error *err);

/*
 * Writes the payload of a keyring key for @option, which is DTLS_IDENTITY or DTLS_TRUST, and
 * returns its length.
 */
int kdtls_config_key_payload(struct kdtls_config *config, int option, void *payload, size_t size,
			     struct kdtls_error *err);

/*
 * Writes the key, of at most @size bytes, and returns its length, or 0 if the identity is
 * unknown. At this point @session provides only KDTLS_FACT_SERVER_NAME, which is valid during
 * the call, and kdtls_session_hello_id().
 */
typedef size_t kdtls_psk_fn(void *arg, const struct kdtls_session *session, const char *identity,
			    unsigned char *key, size_t size);

/*
 * Makes a server call @lookup for identities that were not added. It runs in the thread of the
 * handshake, possibly several times, and before the peer is authenticated.
 */
int kdtls_config_set_psk_lookup(struct kdtls_config *config, kdtls_psk_fn *lookup, void *arg,
				struct kdtls_error *err);

/**
 * struct kdtls_der - a certificate, or the SubjectPublicKeyInfo of a raw key
 * @data: the DER encoding
 * @len: the length of @data
 */
struct kdtls_der {
	const void *data;
	size_t len;
};

/**
 * struct kdtls_chain - the certificates that a peer has sent. Later versions may add fields
 * @certificates: the certificates in the order sent, starting with the peer's own
 * @count: the number of @certificates
 * @verdict: why the library refuses the peer, or NULL if it accepts it
 * @is_raw_key: 1 if the one entry is a raw public key
 */
struct kdtls_chain {
	const struct kdtls_der *certificates;
	size_t count;
	const struct kdtls_error *verdict;
	int is_raw_key;
};

#define KDTLS_INSECURE_ACCEPT 256

/* Returns 0 to keep the verdict, an alert to refuse the peer, or KDTLS_INSECURE_ACCEPT. */
typedef int kdtls_verify_fn(void *arg, const struct kdtls_session *session,
			    const struct kdtls_chain *chain);

/* Makes each handshake call @verify with the peer's chain. A server then requires one. */
int kdtls_config_set_verify_hook(struct kdtls_config *config, kdtls_verify_fn *verify, void *arg,
				 struct kdtls_error *err);

/*
 * Lets the calling hook answer asynchronously; its return value is then ignored. If the result
 * is NULL, the hook should just return: the library calls it again or fails the handshake.
 */
struct kdtls_answer *kdtls_session_defer(const struct kdtls_session *session);

/*
 * Delivers the @result that the hook would have returned and the @data that it would have
 * written, and frees @answer. Any thread may call it, even after the handshake has ended.
 */
void kdtls_answer_send(struct kdtls_answer *answer, int result, const void *data);

/* Returns 0, or -1 with errno set. */
typedef int kdtls_socket_fn(void *arg, int fd, int family);

/* Makes kdtls_dial() and kdtls_listen() call @prepare on each socket before connect() or bind(). */
int kdtls_config_set_socket_hook(struct kdtls_config *config, kdtls_socket_fn *prepare, void *arg,
				 struct kdtls_error *err);

/*
 * Receives a @cid of KDTLS_CID_LENGTH bytes, all marked as random. Writes a prefix to its id,
 * and reduces its random_len by the length of the prefix. Returns 0, or -1 with errno set. At
 * this point @session provides only KDTLS_FACT_SERVER_NAME, on a server.
 */
typedef int kdtls_cid_fn(void *arg, const struct kdtls_session *session, struct dtls_cid *cid);

/* Makes each handshake call @choose for the local connection ID, and again if it is in use. */
int kdtls_config_set_cid_hook(struct kdtls_config *config, kdtls_cid_fn *choose, void *arg,
			      struct kdtls_error *err);

/* Colons or commas separate the items of a list, and the first is preferred. */
enum kdtls_text_option {
	KDTLS_PEER_NAME = 1, /* the name that the peer's certificate must contain */
	KDTLS_CIPHERS, /* list of cipher suites, by IANA's or OpenSSL's name */
	KDTLS_GROUPS, /* list of key exchange groups, such as X25519MLKEM768 */
	KDTLS_ALPN, /* list of application protocols */
	KDTLS_SRTP_PROFILES, /* list for use_srtp, such as SRTP_AEAD_AES_128_GCM */
	KDTLS_INSECURE_KEYLOG /* a file to which every secret is appended, for Wireshark */
};

/* Copies @value. An option that this version lacks gives ENOPROTOOPT. */
int kdtls_config_set_text(struct kdtls_config *config, enum kdtls_text_option option,
			  const char *value, struct kdtls_error *err);

enum kdtls_number_option {
	KDTLS_PROTOCOL = 101, /* only DTLS_PROTOCOL_1_3 or DTLS_PROTOCOL_1_2; 0 (default) is both */
	KDTLS_TIMEOUT_MS, /* the timeout of a whole handshake */
	KDTLS_RETRANSMIT_MS, /* the initial retransmission timeout */
	KDTLS_MAX_HANDSHAKES, /* the maximum number of concurrent handshakes on a listener */
	KDTLS_TICKETS, /* session tickets that a server issues; 0 turns resumption off */
	KDTLS_INSECURE_SKIP_VERIFY, /* 1 accepts any peer; fingerprints are still enforced */
	KDTLS_INSECURE_SKIP_COOKIE, /* 1 makes a server skip the cookie exchange */
	KDTLS_CID_LENGTH, /* local connection ID length; 0 only sends the peer's, -1 is off */
	KDTLS_INSECURE_SKIP_PATH_CHECKS, /* 1 follows an address change without a path check */
	KDTLS_CACHED_SESSIONS, /* server's cache size, for DTLS 1.2 clients without tickets */
	KDTLS_HANDSHAKE_DATAGRAM /* the most bytes in a handshake's datagram */
};

/* An option that this version lacks gives ENOPROTOOPT. */
int kdtls_config_set_number(struct kdtls_config *config, enum kdtls_number_option option,
			    long value, struct kdtls_error *err);

/*
 * Freezes @config, and reports any error that its first use in @role would report. It needs
 * neither a socket nor the module, so it does not check that the kernel supports the ciphers.
 */
int kdtls_config_check(struct kdtls_config *config, enum dtls_role role, struct kdtls_error *err);

/*
 * Sessions: one handshake on the caller's own socket, and then what it agreed.
 * One thread at a time may use a session.
 */

/* Creates a blocking DTLS socket of AF_INET or AF_INET6. The error explains a missing module. */
int kdtls_socket(int family, struct kdtls_error *err);

/*
 * Prepares a handshake on @fd, a connected or accepted DTLS socket that the caller still owns.
 * @role does not depend on which end connected. @peer_name is the host name or IP address for
 * which the peer's certificate must be valid; NULL means KDTLS_PEER_NAME. A client needs a name
 * if it verifies the server's chain.
 */
struct kdtls_session *kdtls_session_new(struct kdtls_config *config, int fd, enum dtls_role role,
					const char *peer_name, struct kdtls_error *err);

/*
 * Offers a ticket from kdtls_session_ticket(). Call it before a client's first step. A ticket
 * that has expired, or was issued under another name or trust settings, gives a full handshake.
 */
int kdtls_session_resume(struct kdtls_session *session, const void *ticket, size_t ticket_len,
			 struct kdtls_error *err);

/*
 * Sends @id, of 1 to 32 bytes, as the session ID of the ClientHello. Call it before a client's
 * first step. It requires a configuration for DTLS 1.2 only, and no ticket. The handshake is
 * always a full one.
 */
int kdtls_session_set_hello_id(struct kdtls_session *session, const void *id, size_t len,
			       struct kdtls_error *err);

/*
 * Returns the session ID of the ClientHello, or NULL. A server can call it in the PSK lookup,
 * where the ID is not yet authenticated, and after the session is established.
 */
const void *kdtls_session_hello_id(const struct kdtls_session *session, size_t *len);

/*
 * Advances the handshake without blocking. Returns 1 when the socket is established. After 0,
 * call it again when the socket has one of the poll() *@events, or after *@timeout_ms, which is
 * never negative. After -1, only free the session and close the socket. A child of fork()
 * cannot continue its parent's handshake (EPERM).
 */
int kdtls_session_step(struct kdtls_session *session, short *events, int *timeout_ms,
		       struct kdtls_error *err);

/* Runs the whole handshake, and returns 0 when the socket is established. */
int kdtls_session_run(struct kdtls_session *session, struct kdtls_error *err);

/* The peer controls the facts that are marked "from the peer". Print them with kdtls_escape(). */
enum kdtls_fact {
	KDTLS_FACT_PROTOCOL = 201, /* "DTLS 1.3" or "DTLS 1.2" */
	KDTLS_FACT_CIPHER, /* the suite's IANA name */
	KDTLS_FACT_GROUP, /* the key exchange group */
	KDTLS_FACT_ALPN,
	KDTLS_FACT_SRTP_PROFILE,
	KDTLS_FACT_SERVER_NAME, /* the name that the client requested (SNI); from the peer */
	KDTLS_FACT_PSK_IDENTITY, /* the identity of the peer's pre-shared key; from the peer */
	KDTLS_FACT_PEER_SUBJECT, /* of the peer's certificate, in the ASCII form of RFC 2253 */
	KDTLS_FACT_PEER_FINGERPRINT, /* its SHA-256, as AB:CD:... */
	KDTLS_FACT_PEER_COMMON_NAME /* the subject's only common name, in UTF-8; from the peer */
};

/* A string that lives as long as the established session, or NULL if there is no such fact. */
const char *kdtls_session_fact(const struct kdtls_session *session, enum kdtls_fact fact);

/*
 * Returns the time, in seconds since 1970, at which the peer's chain or a CRL for it expires,
 * also for a resumed session. Returns 0 if no date was checked, as with a pre-shared key.
 */
__s64 kdtls_session_expiry(const struct kdtls_session *session);

/* Returns 1 if the session is established and was resumed, and 0 otherwise. */
int kdtls_session_resumed(const struct kdtls_session *session);

/*
 * Returns the peer's certificate (@index 0) or one from the chain that it sent (1 and up; not
 * after resumption), in DER, or NULL. The result is valid until the session is freed.
 */
const void *kdtls_session_certificate(const struct kdtls_session *session, unsigned int index,
				      size_t *len);

/*
 * Returns 1 if the peer's certificate has this DNS name or, if it has no DNS names, this common
 * name. Returns 0 otherwise.
 */
int kdtls_session_peer_named(const struct kdtls_session *session, const char *name);

/*
 * Exports keying material (RFC 5705). A NULL @context means no context, which in DTLS 1.2
 * differs from an empty one.
 */
int kdtls_session_export(struct kdtls_session *session, const char *label, const void *context,
			 size_t context_len, void *out, size_t out_len, struct kdtls_error *err);

/*
 * Returns a client's session ticket, with which any process can resume the session. It is as
 * sensitive as a key, and is valid until the session is freed. In DTLS 1.3 it arrives after the
 * handshake, so the socket must still be open. The call waits for up to @timeout_ms (-1 means
 * no limit), and then gives KDTLS_ERROR_AGAIN. ENODATA means that no ticket will arrive.
 */
const void *kdtls_session_ticket(struct kdtls_session *session, int timeout_ms, size_t *len,
				 struct kdtls_error *err);

/*
 * Frees the session, but does not close its socket. A session holds secrets and about 100 KB,
 * so free it as soon as you have read what you need. Accepts NULL.
 */
void kdtls_session_free(struct kdtls_session *session);

/*
 * Credentials. A credential records how a peer authenticated, so that the peer can be verified
 * again under a later configuration. It uses little more memory than the peer's certificates.
 * Any thread may read it.
 */

/* @session must be established, and not resumed (EOPNOTSUPP). The result outlives it. */
struct kdtls_credential *kdtls_session_credential(const struct kdtls_session *session,
						  struct kdtls_error *err);

/*
 * Verifies a chain that another TLS library received, leaf first, as a handshake in @role under
 * @config would. The caller must make sure that the peer has the leaf's private key. A server
 * without a CA or fingerprint refuses every chain. @expiry and errors are as for
 * kdtls_credential_check().
 */
struct kdtls_credential *kdtls_chain_check(struct kdtls_config *config, enum dtls_role role,
					   const struct kdtls_der *certificates, size_t count,
					   __s64 *expiry, struct kdtls_error *err);

/*
 * Returns 0 if a new handshake under @config would still accept the peer, and sets *@expiry,
 * unless that is NULL, as kdtls_session_expiry() would. A refusal is KDTLS_ERROR_VERIFY; after
 * any other error the answer is unknown. Freezes @config.
 */
int kdtls_credential_check(const struct kdtls_credential *credential, struct kdtls_config *config,
			   __s64 *expiry, struct kdtls_error *err);

/* Returns 1 if the handshake of @session started under @config, and 0 otherwise. */
int kdtls_session_uses_config(const struct kdtls_session *session,
			      const struct kdtls_config *config);

/*
 * Returns the peer's subject, fingerprint or PSK identity, as kdtls_session_fact() does, or
 * NULL.
 */
const char *kdtls_credential_fact(const struct kdtls_credential *credential, enum kdtls_fact fact);

/*
 * Enumerates, in lower case, the names for which kdtls_session_peer_named() returned 1. Returns
 * NULL after the last. The peer controls the names, so print them with kdtls_escape().
 */
const char *kdtls_credential_name(const struct kdtls_credential *credential, unsigned int index);

/* Returns the notAfter time of the peer's certificate, in seconds since 1970, or 0 if none. */
__s64 kdtls_credential_not_after(const struct kdtls_credential *credential);

/* Accepts NULL. */
void kdtls_credential_free(struct kdtls_credential *credential);

/* The buffer size that suffices for any @len bytes after escaping, including the final NUL */
#define KDTLS_ESCAPED_SIZE(len) (4 * (len) + 1)

/*
 * Makes @text safe to print: each byte that is not printable ASCII, or is in @also (which may
 * be NULL), becomes \xNN. Truncation and the return value are as for snprintf().
 */
size_t kdtls_escape(char *out, size_t size, const void *text, size_t len, const char *also);

/*
 * Monitoring the DTLS sockets of the calling thread's network namespace. These functions need
 * no privilege, and reveal no keys.
 */

/**
 * struct kdtls_entry - a socket. Later versions may add fields at the end
 * @size: the size of this struct in the installed library
 * @local: the local address
 * @peer: the peer's address, or NULL
 * @info: the state, as returned by DTLS_INFO
 * @info_len: the size of @info in the installed library
 * @counters: indexed by enum dtls_stat
 * @counter_count: the number of @counters
 * @inode: the inode number, as shown in /proc/PID/fd
 * @address_len: the length of @local and of @peer
 * @uid: the owner
 * @ifindex: the device to which the socket is bound, or 0
 * @rx_sealed: bytes of memory in received packets that are still encrypted
 * @rx_opened: bytes of memory in decrypted records that wait to be read
 * @tx_queued: bytes of memory in packets that have not yet been transmitted
 * @waiting: on a listener, the number of peers that wait for accept()
 * @backlog: on a listener, the maximum of @waiting
 */
struct kdtls_entry {
	size_t size;
	const struct sockaddr *local;
	const struct sockaddr *peer;
	const struct dtls_info *info;
	size_t info_len;
	const __u64 *counters;
	size_t counter_count;
	__u64 inode;
	socklen_t address_len;
	__u32 uid;
	__u32 ifindex;
	__u32 rx_sealed;
	__u32 rx_opened;
	__u32 tx_queued;
	__u32 waiting;
	__u32 backlog;
};

/* Returns 0 to continue. @entry and everything it points to are valid only during the call. */
typedef int kdtls_entry_fn(void *arg, const struct kdtls_entry *entry);

/* Calls @visit for each socket. Returns 0, or 1 if @visit stopped it. */
int kdtls_inspect_sockets(kdtls_entry_fn *visit, void *arg, struct kdtls_error *err);

/*
 * Stores the namespace's first @count counters and, if @sockets is not NULL, the number of
 * sockets. Returns how many counters the module has. Any counters beyond those are set to 0.
 */
int kdtls_inspect_counters(__u64 *counters, size_t count, unsigned int *sockets,
			   struct kdtls_error *err);

/* Returns a name such as "rx_replays" for DTLS_STAT_RX_REPLAYS, or NULL after the last counter. */
const char *kdtls_counter_name(unsigned int counter);

/* Returns the IANA name of a cipher suite number, or NULL if the library lacks the suite. */
const char *kdtls_suite_name(unsigned int suite);

/**
 * struct kdtls_suite - a cipher suite. Later versions may add fields
 * @name: the IANA name
 * @openssl_name: the OpenSSL name
 * @number: the IANA number
 * @protocol: DTLS_PROTOCOL_1_3 or DTLS_PROTOCOL_1_2
 * @is_default: 1 if the suite is enabled when KDTLS_CIPHERS is not set
 */
struct kdtls_suite {
	const char *name;
	const char *openssl_name;
	unsigned int number;
	int protocol;
	int is_default;
};

/* Enumerates the library's suites in order of preference. Returns NULL after the last. */
const struct kdtls_suite *kdtls_suite_at(unsigned int index);

/*
 * Network devices that carry packets over established sockets. These calls act in
 * the calling thread's network namespace, and need CAP_NET_ADMIN.
 */

/* Creates a device that is up and has no address, and returns its interface index. */
int kdtls_device_create(const char *name, enum dtls_link_mode mode, struct kdtls_error *err);

/* Deletes the device. Its peers' sockets stay open. */
int kdtls_device_delete(int ifindex, struct kdtls_error *err);

/* Returns a descriptor that holds the device's advisory lock until it is closed. */
int kdtls_device_lock(int ifindex, struct kdtls_error *err);

/**
 * struct kdtls_prefix - addresses inside a tunnel
 * @family: AF_INET, AF_INET6, or AF_PACKET for a MAC address
 * @len: how many bits of @address count
 * @reserved: zero
 * @address: in network order
 */
struct kdtls_prefix {
	__u16 family;
	__u8 len;
	__u8 reserved;
	__u8 address[16];
};

/* Parses a @text such as "10.0.0.0/24", "fd00::1" or "02:00:00:00:00:01". */
int kdtls_prefix_parse(struct kdtls_prefix *prefix, const char *text, struct kdtls_error *err);

/*
 * Attaches @fd as a peer until it is closed, and returns the peer's ID. The peer may send from
 * the @allowed prefixes, and packets to them are routed to it. Unless @data_type is -1, that
 * byte precedes each packet, and other records stay on the socket.
 */
__s64 kdtls_device_attach(int ifindex, int fd, const struct kdtls_prefix *allowed, size_t count,
			  int data_type, struct kdtls_error *err);

/* Attaches @fd as the successor of the peer @old_id, which stays attached until it is closed. */
__s64 kdtls_device_replace(int ifindex, __s64 old_id, int fd, const struct kdtls_prefix *allowed,
			   size_t count, int data_type, struct kdtls_error *err);

/*
 * Adds a peer that gets the packets for the @allowed prefixes while no socket has them, and sets
 * *@id. Returns a non-blocking descriptor, on which each read or write is one IP packet.
 */
int kdtls_device_open_fallback(int ifindex, const struct kdtls_prefix *allowed, size_t count,
			       __s64 *id, struct kdtls_error *err);

/* Reserves these prefixes for the peers that have exactly them, replacing any earlier list. */
int kdtls_device_reserve(int ifindex, const struct kdtls_prefix *reserved, size_t count,
			 struct kdtls_error *err);

/* Fragments a peer's records that exceed @confirmed bytes, and lowers its MTU to fit @limit. */
int kdtls_device_set_path(int ifindex, __s64 id, unsigned int confirmed, unsigned int limit,
			  struct kdtls_error *err);

/* Replaces a peer's prefixes. */
int kdtls_device_allow(int ifindex, __s64 id, const struct kdtls_prefix *allowed, size_t count,
		       struct kdtls_error *err);

/* Removes a peer from the device. Its socket stays open. */
int kdtls_device_detach(int ifindex, __s64 id, struct kdtls_error *err);

/**
 * struct kdtls_peer - a peer of a device. Later versions may add fields at the end
 * @size: the size of this struct in the installed library
 * @allowed: the peer's allowed prefixes
 * @allowed_count: the number of @allowed prefixes
 * @data_type: the byte before each packet, or -1
 * @mtu: the largest IP packet that fits the path to the peer, but at least 1280
 * @id: the ID that kdtls_device_attach() returned
 * @inode: the inode of the peer's socket, or 0 if it is in another namespace or there is
 *	none
 * @idle_ms: milliseconds since the last application record from the peer
 * @rx_packets: packets received from the peer and passed to the device
 * @rx_bytes: the bytes in those packets
 * @rx_empty: records without a packet
 * @rx_malformed: packets dropped as malformed
 * @rx_spoofed: packets dropped because their source address is not allowed
 * @rx_dropped: received packets dropped for any other reason
 * @tx_packets: packets sent to the peer
 * @tx_bytes: the bytes in those packets
 * @tx_too_big: packets dropped as too large for the path
 * @tx_looped: packets dropped because the route to the peer leads into a dtls device
 * @tx_dropped: outgoing packets dropped for any other reason
 * @last_spoofed: the address that last counted in @rx_spoofed; its family is 0 if there is none
 * @fallback: 1 if it is from kdtls_device_open_fallback(), and otherwise 0
 */
struct kdtls_peer {
	size_t size;
	const struct kdtls_prefix *allowed;
	size_t allowed_count;
	int data_type;
	__u32 mtu;
	__s64 id;
	__u64 inode;
	__u64 idle_ms;
	__u64 rx_packets;
	__u64 rx_bytes;
	__u64 rx_empty;
	__u64 rx_malformed;
	__u64 rx_spoofed;
	__u64 rx_dropped;
	__u64 tx_packets;
	__u64 tx_bytes;
	__u64 tx_too_big;
	__u64 tx_looped;
	__u64 tx_dropped;
	struct kdtls_prefix last_spoofed;
	int fallback;
};

/* Returns 0 to continue. @peer and everything it points to are valid only during the call. */
typedef int kdtls_peer_fn(void *arg, const struct kdtls_peer *peer);

/* Calls @visit for each peer. Returns 0, or 1 if @visit stopped it. */
int kdtls_device_peers(int ifindex, kdtls_peer_fn *visit, void *arg, struct kdtls_error *err);

#ifdef __cplusplus
}
#endif

#endif /* KDTLS_H */
