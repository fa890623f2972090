/* SPDX-License-Identifier: MIT */
/*
 * A server is two processes. The worker has no privilege, and does TLS, HTTP, XML and the DTLS
 * handshakes. The main process has the device and the sessions, and parses a certificate only once
 * a confined process has found it trusted. The worker makes these calls to it, one at a time. Only
 * the worker can know a client's address, and that it holds its certificate's key; all else in a
 * call is checked.
 */
#ifndef KDTLS_OPENCONNECT_CALL_H
#define KDTLS_OPENCONNECT_CALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>

#include "openconnect/cookie.h"
#include "openconnect/form.h"
#include "openconnect/terms.h"
#include "openconnect/tls.h"

#define CALL_TEXT_SIZE 512
/* Enough for the response with the most routes */
#define MAX_ANSWER_DATA 100000

enum call_type {
	CALL_LISTENING, /* has .tls.peer and .port; the answer waits for the --up commands */
	CALL_SETTINGS, /* answered with .settings, and the identity as data */
	CALL_START_LOGIN, /* has .tls, .source, and .text or .chain; answered with a socket */
	CALL_END_LOGIN, /* has .login; answered with the cookie as text */
	CALL_CONNECT, /* has .cookie, .wishes, .tls and .source; answered with a fallback peer */
	CALL_ADD_DTLS, /* has .app_id, and the socket */
	CALL_DISCONNECT, /* has .app_id and .text */
	CALL_LOGOUT, /* has .app_id */
};

/**
 * struct call - the fields that its type does not use are zero
 * @type: enum call_type
 * @port: the one that the worker has bound
 * @path_mtu: of the route to the client
 * @login: as the answer to CALL_START_LOGIN has given it
 * @app_id: names a TLS connection, as the answer to CALL_CONNECT has given it
 * @source: the client's address
 * @wishes: its request's
 * @tls: its connection
 * @text: a user's name, or why the connection has ended
 * @cookie: the one that it has sent
 * @chain: its certificates; last, since only their real length is sent
 */
struct call {
	uint32_t type;
	uint16_t port;
	uint32_t path_mtu;
	uint64_t login;
	uint8_t app_id[APP_ID_LEN];
	struct kdtls_prefix source;
	struct wishes wishes;
	struct tls_facts tls;
	char text[CALL_TEXT_SIZE];
	char cookie[MAX_COOKIE + 1];
	struct chain chain;
};

/**
 * struct worker_settings - the part of the settings that the worker needs
 * @timeout: for a handshake or a request, in microseconds
 * @keepalive: likewise
 * @rekey_after: in bytes, or 0
 * @takes_certificates: a client can log in with one
 * @takes_passwords: or with one of these
 */
struct worker_settings {
	int64_t timeout;
	int64_t keepalive;
	uint64_t rekey_after;
	bool takes_certificates;
	bool takes_passwords;
};

/* The status of a login that has to wait until others have ended */
#define STATUS_BUSY HTTP_STATUS_PROCESSING

/**
 * struct answer - to a call
 * @status: what the client is to be told, as an HTTP status
 * @retry_after: the seconds for which its logins are refused
 * @login: names a login that has started
 * @app_id: names a connection that has been accepted
 * @settings: the current ones
 * @text: a new cookie, or why the client is refused
 * @len: of @data
 * @data: the response to CONNECT, or the server's identity
 */
struct answer {
	enum http_status status;
	unsigned int retry_after;
	uint64_t login;
	uint8_t app_id[APP_ID_LEN];
	struct worker_settings settings;
	char text[CALL_TEXT_SIZE];
	size_t len;
	char data[MAX_ANSWER_DATA];
};

/* What a login's process sends the worker when PAM wants a further answer. It ends with 1 byte. */
struct login_prompt {
	char message[1024];
	char prompt[256];
};

/* Returns the one call of this process, zeroed but for its @type. */
struct call *call_begin(enum call_type type);
/*
 * The worker's side: sends that call with @fd, which may be -1, and waits. The answer lasts until
 * the next call. @received may be NULL. The worker exits if the main process is gone.
 */
struct answer *call_make(int socket, int fd, int *received);

/* The other side. Returns NULL if the worker is gone. Each string in the result has its NUL. */
const struct call *call_receive(int socket, int *fd);
/* Returns the one answer of this process, zeroed but for a status of success. */
struct answer *answer_begin(void);
/* Returns false if the worker does not take it at once. */
bool answer_send(int socket, int fd);

#endif /* KDTLS_OPENCONNECT_CALL_H */
