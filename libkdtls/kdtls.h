/* SPDX-License-Identifier: MIT */
/*
 * libkdtls runs the handshake of a kernel DTLS socket. After that the descriptor
 * needs no library: use read(), write() and close().
 *
 * A call that fails returns -1 or NULL, sets errno, and fills *err unless err is
 * NULL. The library never prints, exits or raises a signal, and needs no set-up.
 * Every descriptor that it makes is close-on-exec.
 *
 * The comments here are reminders. The reference starts at libkdtls(3).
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
	KDTLS_ERROR_USAGE, /* a wrong argument, setting or order of calls */
	KDTLS_ERROR_MODULE, /* the kernel module is missing or does not fit */
	KDTLS_ERROR_FILE, /* a certificate, key or other file cannot be used */
	KDTLS_ERROR_RESOLVE, /* the host or port is unknown */
	KDTLS_ERROR_NETWORK, /* the peer is unreachable, or the address is taken */
	KDTLS_ERROR_TIMEOUT, /* the handshake passed its deadline */
	KDTLS_ERROR_VERIFY, /* this end does not trust the peer */
	KDTLS_ERROR_ALERT, /* the peer gave up, with an alert */
	KDTLS_ERROR_PROTOCOL, /* the ends have nothing in common, or the peer is faulty */
	KDTLS_ERROR_AGAIN /* nothing yet (EAGAIN), not now (EBUSY), or a signal came (EINTR) */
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

/* The library's version, its OpenSSL and the protocols that it speaks, for people to read. */
const char *kdtls_version(void);

/*
 * Clients
 */

/*
 * Connects to @port (a number or a service name) of @host, verifies the server,
 * and returns an established, blocking socket. A NULL @config trusts the system's
 * roots. The host's addresses share one deadline, and a signal does not end the wait.
 */
int kdtls_dial(struct kdtls_config *config, const char *host, const char *port,
	       struct kdtls_error *err);

/*
 * As kdtls_dial(). Unless they are NULL, @ticket is offered as by
 * kdtls_session_resume(), and *@session is set to the finished session, to be freed.
 */
int kdtls_dial_session(struct kdtls_config *config, const char *host, const char *port,
		       const void *ticket, size_t ticket_len, struct kdtls_session **session,
		       struct kdtls_error *err);

/*
 * Moves an established connection, whose peer has given a connection ID, to this
 * machine's @address and @port. NULL is any address, or a free port.
 */
int kdtls_move(int fd, const char *address, const char *port, struct kdtls_error *err);

/*
 * Servers. A listener runs many handshakes at once, inside kdtls_accept(). One
 * thread at a time may use it. After fork() the child's copy works too, and
 * leaves the handshakes that were under way to the parent. A child that will not
 * accept must free its copy, or the port and those sockets stay open.
 */

/* Listens on @address; NULL and "::" mean every IPv4 and IPv6 address. */
struct kdtls_listener *kdtls_listen(struct kdtls_config *config, const char *address,
				    const char *port, struct kdtls_error *err);

/*
 * Returns the next established connection as a blocking socket. Waits up to
 * @timeout_ms: -1 is for ever, and 0 never blocks. When the time is up or a signal
 * handler has run, the error is KDTLS_ERROR_AGAIN. A peer's failure is never this
 * call's. Unless @session is NULL, it is set to the finished session, to be freed.
 */
int kdtls_accept(struct kdtls_listener *listener, int timeout_ms, struct kdtls_session **session,
		 struct kdtls_error *err);

/*
 * A descriptor that is readable whenever kdtls_accept() has work, timers
 * included. Only poll it; if edge-triggered, accept until KDTLS_ERROR_AGAIN.
 */
int kdtls_listener_fd(struct kdtls_listener *listener);

/* The listening socket, for getsockname() and options. It stays the listener's. */
int kdtls_listener_socket(const struct kdtls_listener *listener);

typedef void kdtls_failure_fn(void *arg, const struct sockaddr *peer, socklen_t peer_len,
			      const struct kdtls_error *err);

/* Has kdtls_accept() call @report for each failed handshake. It must not use the listener. */
void kdtls_listener_on_failure(struct kdtls_listener *listener, kdtls_failure_fn *report,
			       void *arg);

/* Serves @fd, which listens with DTLS_LISTEN_VALIDATE. On success it becomes the listener's. */
struct kdtls_listener *kdtls_listener_new(struct kdtls_config *config, int fd,
					  struct kdtls_error *err);

/*
 * Serves new peers with @config. Those that have been answered finish under the old one, so
 * check them with kdtls_credential_check() if @config trusts fewer.
 */
int kdtls_listener_set_config(struct kdtls_listener *listener, struct kdtls_config *config,
			      struct kdtls_error *err);

/**
 * struct kdtls_offer - what a hello asks for. Only the library makes one, and it may grow
 * @peer: where it claims to come from
 * @server_name: or NULL
 * @alpn: protocols, each after a byte with its length; or NULL
 * @alpn_len: of them all
 * @peer_len: of @peer
 */
struct kdtls_offer {
	const struct sockaddr *peer;
	const char *server_name;
	const unsigned char *alpn;
	size_t alpn_len;
	socklen_t peer_len;
};

/* Returns a listener of the same port and thread. Or NULL, which sends *@alert if that is set. */
typedef struct kdtls_listener *kdtls_route_fn(void *arg, const struct kdtls_offer *offer,
					      int *alert);

/* Has kdtls_accept() ask @route who serves each hello. A peer's two hellos must get one answer. */
int kdtls_listener_set_router(struct kdtls_listener *listener, kdtls_route_fn *route, void *arg,
			      struct kdtls_error *err);

/* Returns a configuration that outlives the call. Or NULL, which sends *@alert if that is set. */
typedef struct kdtls_config *kdtls_select_fn(void *arg, const struct kdtls_offer *offer,
					     int *alert);

/* Has kdtls_accept() ask @select for each hello's configuration. It must be the same for a peer. */
int kdtls_listener_set_selector(struct kdtls_listener *listener, kdtls_select_fn *select, void *arg,
				struct kdtls_error *err);

/* How many handshakes are under way. */
int kdtls_listener_handshakes(const struct kdtls_listener *listener);

/* Closes the listening socket. kdtls_accept() finishes the handshakes, then gives ESHUTDOWN. */
void kdtls_listener_stop(struct kdtls_listener *listener);

/* Ends the unfinished handshakes. Accepted sockets live on. Takes NULL. */
void kdtls_listener_free(struct kdtls_listener *listener);

/*
 * Configuration. One thread builds it. Its first use freezes it: from then on any
 * thread may use it, in either role, and a change gives EBUSY.
 */

struct kdtls_config *kdtls_config_new(struct kdtls_error *err);

/* Sessions and listeners hold references, so this may be called before they end. Takes NULL. */
void kdtls_config_free(struct kdtls_config *config);

/*
 * Trusts the certificates in @file (PEM or DER, or a folder of such), in place of the system's
 * roots. A server then demands a client certificate. The CRLs in @file are enforced.
 */
int kdtls_config_add_ca(struct kdtls_config *config, const char *file, struct kdtls_error *err);

/* Enforces the CRLs in @file, which may be a folder, and must hold nothing else. */
int kdtls_config_add_crl(struct kdtls_config *config, const char *file, struct kdtls_error *err);

/*
 * Trusts the certificate or raw public key with this SHA-256 fingerprint: 64 hex digits, with or
 * without colons. A certificate's issuer, name and dates are checked only if a CA is added too.
 * A server then demands a client certificate or key.
 */
int kdtls_config_add_fingerprint(struct kdtls_config *config, const char *sha256,
				 struct kdtls_error *err);

/* Decrypts the keys and PKCS #12 files that are added next. Copies @password. NULL forgets it. */
int kdtls_config_set_password(struct kdtls_config *config, const char *password,
			      struct kdtls_error *err);

/*
 * Adds this end's certificate, with its chain, and its key (PEM, DER or PKCS #12). A NULL
 * @key_file means @chain_file. A server chooses among several by the name that the
 * client asks for; otherwise those with the first one's subject are used.
 */
int kdtls_config_add_certificate(struct kdtls_config *config, const char *chain_file,
				 const char *key_file, struct kdtls_error *err);

/* Adds a private key whose public half stands in for this end's certificate (RFC 7250). */
int kdtls_config_add_raw_key(struct kdtls_config *config, const char *key_file,
			     struct kdtls_error *err);

enum kdtls_sign_algorithm {
	KDTLS_SIGN_ECDSA = 1, /* the signature is the DER of r and s */
	KDTLS_SIGN_RSA_PKCS1, /* v1.5, with a DigestInfo */
	KDTLS_SIGN_RSA_PSS, /* with MGF1 of the same hash, and a salt as long as the digest */
	KDTLS_SIGN_EDDSA
};

/**
 * struct kdtls_sign_request - what a key is to sign. Only the library makes one, and it may grow
 * @data: the digest, or for EdDSA the whole message
 * @len: of @data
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

/* Adds a chain, or a raw public key, whose private key only @sign can use, as in a token. */
int kdtls_config_add_signer(struct kdtls_config *config, const char *chain_file,
			    kdtls_sign_fn *sign, void *arg, struct kdtls_error *err);

/* Has a server protect its tickets with the keys in @file, which other servers may share. */
int kdtls_config_set_ticket_keys(struct kdtls_config *config, const char *file,
				 struct kdtls_error *err);

/* Derives ticket keys from those of @source. Only those for the same @tenant open each other's. */
int kdtls_config_share_ticket_keys(struct kdtls_config *config, const struct kdtls_config *source,
				   const char *tenant, struct kdtls_error *err);

#define KDTLS_PSK_MAX 256

/*
 * Adds a pre-shared key of 4 to KDTLS_PSK_MAX bytes. A server accepts any that it
 * has, and a client offers its first. Without a CA or fingerprint, nothing else is accepted.
 * An @identity with a zero byte is written in double quotes, with \xNN escapes.
 */
int kdtls_config_add_psk(struct kdtls_config *config, const char *identity, const void *key,
			 size_t key_len, struct kdtls_error *err);

/* Adds the key of each IDENTITY:HEX line in @file, or none of them. */
int kdtls_config_add_psk_file(struct kdtls_config *config, const char *file,
			      struct kdtls_error *err);

/* The same for a file's content, which messages call @name. A certificate's includes its key. */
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

/* Uses only @source's CAs and CRLs, or else its copy of the system's roots. Freezes @source. */
int kdtls_config_share_ca(struct kdtls_config *config, struct kdtls_config *source,
			  struct kdtls_error *err);

/*
 * Writes the payload of a keyring's key for @option, which is DTLS_IDENTITY or
 * DTLS_TRUST, and returns its length.
 */
int kdtls_config_key_payload(struct kdtls_config *config, int option, void *payload, size_t size,
			     struct kdtls_error *err);

/*
 * Writes the key, of at most @size bytes, and returns its length, or 0 if there is none.
 * Of @session's facts only KDTLS_FACT_SERVER_NAME is known yet, and only during the call.
 * So is kdtls_session_hello_id().
 */
typedef size_t kdtls_psk_fn(void *arg, const struct kdtls_session *session, const char *identity,
			    unsigned char *key, size_t size);

/*
 * Has a server ask @lookup for identities that were not added. It runs in the
 * thread of the handshake, maybe repeatedly, and before the peer has proved anything.
 */
int kdtls_config_set_psk_lookup(struct kdtls_config *config, kdtls_psk_fn *lookup, void *arg,
				struct kdtls_error *err);

/**
 * struct kdtls_der - a certificate, or the SubjectPublicKeyInfo of a raw key
 * @data: its DER
 * @len: of @data
 */
struct kdtls_der {
	const void *data;
	size_t len;
};

/**
 * struct kdtls_chain - what a peer has presented. Only the library makes one, and it may grow
 * @certificates: as it sent them, from its own on
 * @count: how many those are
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

/* Has each handshake ask @verify about the peer's chain. A server then demands one. */
int kdtls_config_set_verify_hook(struct kdtls_config *config, kdtls_verify_fn *verify, void *arg,
				 struct kdtls_error *err);

/*
 * Called by a hook that will answer later; what the hook returns is then ignored. After NULL,
 * just return: the library asks again, or fails the handshake.
 */
struct kdtls_answer *kdtls_session_defer(const struct kdtls_session *session);

/*
 * Gives the @result that the hook would have returned, and the @data that it would have written,
 * and frees @answer. Any thread may call it, even after the handshake has ended.
 */
void kdtls_answer_send(struct kdtls_answer *answer, int result, const void *data);

/* Returns 0, or -1 with errno set. */
typedef int kdtls_socket_fn(void *arg, int fd, int family);

/* Has kdtls_dial() and kdtls_listen() call @prepare on each socket before connect() or bind(). */
int kdtls_config_set_socket_hook(struct kdtls_config *config, kdtls_socket_fn *prepare, void *arg,
				 struct kdtls_error *err);

/*
 * Given an all-random @cid of KDTLS_CID_LENGTH bytes, writes the start of its id and
 * lowers its random_len to match. Returns 0, or -1 with errno set. Of @session's facts
 * only a server's KDTLS_FACT_SERVER_NAME is known yet.
 */
typedef int kdtls_cid_fn(void *arg, const struct kdtls_session *session, struct dtls_cid *cid);

/* Has each handshake ask @choose for this end's connection ID, and again if that is taken. */
int kdtls_config_set_cid_hook(struct kdtls_config *config, kdtls_cid_fn *choose, void *arg,
			      struct kdtls_error *err);

/* Colons or commas separate the items of a list, and the first is preferred. */
enum kdtls_text_option {
	KDTLS_PEER_NAME = 1, /* what the peer's certificate must name, in place of the host */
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
	KDTLS_TIMEOUT_MS, /* a handshake's deadline */
	KDTLS_RETRANSMIT_MS, /* the first retransmission timeout */
	KDTLS_MAX_HANDSHAKES, /* that a listener runs at once */
	KDTLS_TICKETS, /* that a server issues; 0 is no resumption */
	KDTLS_INSECURE_SKIP_VERIFY, /* 1 accepts any peer; only fingerprints still count */
	KDTLS_INSECURE_SKIP_COOKIE, /* 1 has a server work for addresses that are not proved */
	KDTLS_CID_LENGTH, /* of this end's connection ID; 0 only sends the peer's, -1 is off */
	KDTLS_INSECURE_SKIP_PATH_CHECKS, /* 1 has both ends follow a move without proof */
	KDTLS_CACHED_SESSIONS, /* that a server keeps for DTLS 1.2 clients without tickets */
	KDTLS_HANDSHAKE_DATAGRAM /* the most bytes in a handshake's datagram */
};

/* An option that this version lacks gives ENOPROTOOPT. */
int kdtls_config_set_number(struct kdtls_config *config, enum kdtls_number_option option,
			    long value, struct kdtls_error *err);

/*
 * Freezes @config, and reports the errors that its first use in @role would. It needs
 * no socket and no module, and so cannot tell whether the kernel has the ciphers.
 */
int kdtls_config_check(struct kdtls_config *config, enum dtls_role role, struct kdtls_error *err);

/*
 * Sessions: one handshake on the caller's own socket, and then what it agreed.
 * One thread at a time may use a session.
 */

/* A blocking DTLS socket of AF_INET or AF_INET6, or an error that explains a missing module. */
int kdtls_socket(int family, struct kdtls_error *err);

/*
 * Prepares a handshake on @fd, a connected or accepted DTLS socket, which stays
 * the caller's. @role need not match who connected. @peer_name is the host name or IP
 * address that the peer's certificate must have; NULL means KDTLS_PEER_NAME. A
 * client needs one if it checks the server's chain.
 */
struct kdtls_session *kdtls_session_new(struct kdtls_config *config, int fd, enum dtls_role role,
					const char *peer_name, struct kdtls_error *err);

/*
 * Offers a ticket from kdtls_session_ticket(), before a client's first step. One
 * that has expired, or was got under another name or other trust, leads to a full handshake.
 */
int kdtls_session_resume(struct kdtls_session *session, const void *ticket, size_t ticket_len,
			 struct kdtls_error *err);

/*
 * Puts @id, of 1 to 32 bytes, in the hello as its session ID, before a client's first step. The
 * handshake is still a full one. It needs a configuration for DTLS 1.2 only, and no ticket.
 */
int kdtls_session_set_hello_id(struct kdtls_session *session, const void *id, size_t len,
			       struct kdtls_error *err);

/*
 * The session ID of the client's hello, or NULL. A server has it in the PSK lookup, where nothing
 * is proved yet, and the same one once the session is established.
 */
const void *kdtls_session_hello_id(const struct kdtls_session *session, size_t *len);

/*
 * Advances the handshake and never blocks. Returns 1 once the socket is
 * established. Returns 0 to be called again when the socket has one of the poll()
 * *@events, or after *@timeout_ms, which is never negative. After -1 only close
 * the socket. A child of fork() cannot continue its parent's handshake (EPERM).
 */
int kdtls_session_step(struct kdtls_session *session, short *events, int *timeout_ms,
		       struct kdtls_error *err);

/* Steps and waits until the socket is established, and returns 0. */
int kdtls_session_run(struct kdtls_session *session, struct kdtls_error *err);

/* Those marked come from the peer: print them through kdtls_escape(). */
enum kdtls_fact {
	KDTLS_FACT_PROTOCOL = 201, /* "DTLS 1.3" or "DTLS 1.2" */
	KDTLS_FACT_CIPHER, /* the suite's IANA name */
	KDTLS_FACT_GROUP, /* of the key exchange */
	KDTLS_FACT_ALPN,
	KDTLS_FACT_SRTP_PROFILE,
	KDTLS_FACT_SERVER_NAME, /* that the client asked for; from the peer */
	KDTLS_FACT_PSK_IDENTITY, /* whose key the peer has proved to hold; from the peer */
	KDTLS_FACT_PEER_SUBJECT, /* of the peer's certificate, in the ASCII form of RFC 2253 */
	KDTLS_FACT_PEER_FINGERPRINT /* its SHA-256, as AB:CD:... */
};

/* A string that lives as long as the established session, or NULL if there is no such fact. */
const char *kdtls_session_fact(const struct kdtls_session *session, enum kdtls_fact fact);

/*
 * The time, in seconds since 1970, after which the peer's chain or a CRL that vouched for it
 * is out of date; also after resumption. 0 if no date was checked, as with a pre-shared key.
 */
__s64 kdtls_session_expiry(const struct kdtls_session *session);

/* 1 if the established session was resumed, or else 0. */
int kdtls_session_resumed(const struct kdtls_session *session);

/*
 * The DER of the peer's certificate (@index 0) or of the chain that it sent (1 and
 * up; not after resumption), or NULL. It lives as long as the established session.
 */
const void *kdtls_session_certificate(const struct kdtls_session *session, unsigned int index,
				      size_t *len);

/* 1 if the peer's certificate has this DNS name (lacking any, this common name), or else 0. */
int kdtls_session_peer_named(const struct kdtls_session *session, const char *name);

/* Exports keying material (RFC 5705). A NULL @context is none, which in 1.2 is not an empty one. */
int kdtls_session_export(struct kdtls_session *session, const char *label, const void *context,
			 size_t context_len, void *out, size_t out_len, struct kdtls_error *err);

/*
 * Returns a client's ticket, which any process can resume with and which is as
 * secret as a key. It lives as long as the session. In DTLS 1.3 it follows the
 * handshake: the socket must still be open, and the call waits up to @timeout_ms
 * (-1 is for ever), then gives KDTLS_ERROR_AGAIN. ENODATA means that none will come.
 */
const void *kdtls_session_ticket(struct kdtls_session *session, int timeout_ms, size_t *len,
				 struct kdtls_error *err);

/*
 * Frees the session but not its socket. A session holds secrets and about 100 KB, so free it as
 * soon as you have read what you need. Takes NULL.
 */
void kdtls_session_free(struct kdtls_session *session);

/*
 * Credentials: what a peer has proved, kept to be checked again under a later configuration.
 * One takes little more memory than the peer's certificates. Any thread may read it.
 */

/* @session must be established, and not resumed (EOPNOTSUPP). The result outlives it. */
struct kdtls_credential *kdtls_session_credential(const struct kdtls_session *session,
						  struct kdtls_error *err);

/*
 * Checks the peer's chain from another TLS library, from the leaf on, as a handshake in @role
 * under @config would. The caller must make sure that the peer holds the leaf's key. A server
 * without a CA or fingerprint refuses every chain. Otherwise as kdtls_credential_check().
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

/* 1 if @session's handshake runs or ran under @config, so that its peer needs no check; else 0. */
int kdtls_session_uses_config(const struct kdtls_session *session,
			      const struct kdtls_config *config);

/* The peer's subject, fingerprint or PSK identity, as kdtls_session_fact() has them, or NULL. */
const char *kdtls_credential_fact(const struct kdtls_credential *credential, enum kdtls_fact fact);

/*
 * The @index'th name, in lower case, for which kdtls_session_peer_named() was true, or NULL
 * after the last. It comes from the peer: print it through kdtls_escape().
 */
const char *kdtls_credential_name(const struct kdtls_credential *credential, unsigned int index);

/* The notAfter of the peer's own certificate, in seconds since 1970, or 0 if it has none. */
__s64 kdtls_credential_not_after(const struct kdtls_credential *credential);

/* Takes NULL. */
void kdtls_credential_free(struct kdtls_credential *credential);

/* Room for any @len bytes once escaped, with the closing NUL. */
#define KDTLS_ESCAPED_SIZE(len) (4 * (len) + 1)

/*
 * Makes @text printable: what is not printable ASCII, or is in @also (which may be
 * NULL), becomes \xNN. Cuts off and returns as snprintf() does.
 */
size_t kdtls_escape(char *out, size_t size, const void *text, size_t len, const char *also);

/*
 * Looking at the DTLS sockets of the calling thread's network namespace. This needs
 * no privilege, and shows no key.
 */

/**
 * struct kdtls_entry - a socket. Only the library makes one, and it may grow at its end
 * @size: of the struct, as the library knows it
 * @local: this end's address
 * @peer: the peer's, or NULL
 * @info: as DTLS_INFO gives it
 * @info_len: its size, as the library knows it
 * @counters: indexed by enum dtls_stat
 * @counter_count: how many those are
 * @inode: as in /proc/PID/fd
 * @address_len: of @local and of @peer
 * @uid: the owner
 * @ifindex: the device that it is bound to, or 0
 * @rx_sealed: bytes of memory in packets that wait to be decrypted
 * @rx_opened: the same for decrypted records that wait to be read
 * @tx_queued: the same for packets that have not yet been sent
 * @waiting: a listener's peers that wait for accept()
 * @backlog: how many may wait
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

/* Returns 0 to go on. @entry and all that it points to last only during the call. */
typedef int kdtls_entry_fn(void *arg, const struct kdtls_entry *entry);

/* Calls @visit for each socket. Returns 0, or 1 if @visit stopped it. */
int kdtls_inspect_sockets(kdtls_entry_fn *visit, void *arg, struct kdtls_error *err);

/*
 * Fills @count of the namespace's counters and, unless it is NULL, the number of
 * *@sockets. Returns how many counters the module has; any beyond are set to 0.
 */
int kdtls_inspect_counters(__u64 *counters, size_t count, unsigned int *sockets,
			   struct kdtls_error *err);

/* Such as "rx_replays" for DTLS_STAT_RX_REPLAYS, or NULL after the last. */
const char *kdtls_counter_name(unsigned int counter);

/* IANA's name for the number of a cipher suite that the library has, or else NULL. */
const char *kdtls_suite_name(unsigned int suite);

/**
 * struct kdtls_suite - a cipher suite. Only the library makes one, and it may grow
 * @name: IANA's
 * @openssl_name: OpenSSL's
 * @number: IANA's
 * @protocol: DTLS_PROTOCOL_1_3 or DTLS_PROTOCOL_1_2
 * @is_default: 1 if it is used unless KDTLS_CIPHERS is set
 */
struct kdtls_suite {
	const char *name;
	const char *openssl_name;
	unsigned int number;
	int protocol;
	int is_default;
};

/* The library's suites, in its order of preference, or NULL after the last. */
const struct kdtls_suite *kdtls_suite_at(unsigned int index);

/*
 * Network devices that carry packets over established sockets. These calls act in
 * the calling thread's network namespace, and need CAP_NET_ADMIN.
 */

/* Makes a device that is up and has no address, and returns its index. */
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

/* Reads a @text such as "10.0.0.0/24", "fd00::1" or "02:00:00:00:00:01". */
int kdtls_prefix_parse(struct kdtls_prefix *prefix, const char *text, struct kdtls_error *err);

/*
 * Makes @fd a peer until it is closed, and returns the peer's ID. It may send from
 * the @allowed prefixes, and gets the packets for them. Unless @data_type is -1, that
 * byte precedes each packet, and other records stay on the socket.
 */
__s64 kdtls_device_attach(int ifindex, int fd, const struct kdtls_prefix *allowed, size_t count,
			  int data_type, struct kdtls_error *err);

/* The same for a new connection of the peer @old_id, which can then be drained. */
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

/* Fragments a peer's records of over @confirmed bytes, and lowers its MTU to fit @limit. */
int kdtls_device_set_path(int ifindex, __s64 id, unsigned int confirmed, unsigned int limit,
			  struct kdtls_error *err);

/* Replaces a peer's prefixes. */
int kdtls_device_allow(int ifindex, __s64 id, const struct kdtls_prefix *allowed, size_t count,
		       struct kdtls_error *err);

/* Removes a peer from the device. Its socket stays open. */
int kdtls_device_detach(int ifindex, __s64 id, struct kdtls_error *err);

/**
 * struct kdtls_peer - a device's peer. Only the library makes one, and it may grow at its end
 * @size: of the struct, as the library knows it
 * @allowed: its prefixes
 * @allowed_count: how many those are
 * @data_type: the byte before each packet, or -1
 * @mtu: the MTU of its path
 * @id: as kdtls_device_attach() returned it
 * @inode: of its socket, or 0 if that is in another namespace or it has none
 * @idle_ms: since its last application record
 * @rx_packets: given to the device
 * @rx_bytes: the bytes in those packets
 * @rx_empty: records without a packet
 * @rx_malformed: packets dropped as malformed
 * @rx_spoofed: packets dropped because their source address is not allowed
 * @rx_dropped: received packets dropped for any other reason
 * @tx_packets: sent to the peer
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

/* Returns 0 to go on. @peer and all that it points to last only during the call. */
typedef int kdtls_peer_fn(void *arg, const struct kdtls_peer *peer);

/* Calls @visit for each peer. Returns 0, or 1 if @visit stopped it. */
int kdtls_device_peers(int ifindex, kdtls_peer_fn *visit, void *arg, struct kdtls_error *err);

#ifdef __cplusplus
}
#endif

#endif /* KDTLS_H */
