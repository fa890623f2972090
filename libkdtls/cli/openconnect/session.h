/* SPDX-License-Identifier: MIT */
/* A server's sessions. One lasts from a login until its cookie ends, over many connections. */
#ifndef KDTLS_OPENCONNECT_SESSION_H
#define KDTLS_OPENCONNECT_SESSION_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "common/map.h"
#include "openconnect/session_file.h"
#include "openconnect/terms.h"
#include "openconnect/transport.h"
#include "service/identity.h"
#include "vpn/entitlement.h"
#include "vpn/tunnel.h"

/* How often PAM is asked whether the user of a session still has an account */
#define ACCOUNT_CHECK_INTERVAL (3600 * (int64_t)USEC_PER_SEC)

/**
 * struct session - times are from kdtls_now_us()
 * @link: entry in the table
 * @record: what its file has
 * @identity: who has logged in
 * @account: the same for all sessions of that identity
 * @entitlement: its addresses; empty until it first connects
 * @transport: its peers of the device
 * @app_id: names its TLS connection, if it has one
 * @last_seen: when it was last connected, or else when it logged in
 * @touched_at: when its file last showed that
 * @account_check_at: when PAM is next asked about its user
 * @is_stale: it has not been checked against the current settings
 * @has_ended: it only waits to be freed. Nothing can find it, and its cookie is void
 */
struct session {
	TAILQ_ENTRY(session) link;
	struct session_record record;
	struct identity identity;
	char *account;
	struct entitlement entitlement;
	struct transport transport;
	uint8_t app_id[APP_ID_LEN];
	int64_t last_seen;
	int64_t touched_at;
	int64_t account_check_at;
	bool is_stale;
	bool has_ended;
};

/**
 * struct session_table - used by the main thread only. Only session_table_tick() frees a session
 * @tunnel: the one that it belongs to
 * @epoll: watches the sessions' DTLS sockets
 * @folder: where they are stored, or NULL
 * @sessions: all of them
 * @by_key: maps the key of each to it
 * @by_app_id: maps that of each TLS connection to its session
 * @holders: maps each key of an entitlement to the session that has it
 * @connected: how many have a TLS connection
 * @max_connected: the limit on that
 * @next_stale: where a reload's checks go on, or NULL
 * @dropped: how many connected ones those checks have ended
 */
struct session_table {
	struct tunnel *tunnel;
	int epoll;
	char *folder;

	TAILQ_HEAD(, session) sessions;
	struct map by_key;
	struct map by_app_id;
	struct map holders;
	size_t connected;
	size_t max_connected;
	struct session *next_stale;
	size_t dropped;
};

/* Restores the sessions of an earlier run. Exits on failure. */
void session_table_open(struct session_table *table, struct tunnel *tunnel);
/* Ends all connections, and leaves the sessions for the next run. */
void session_table_close(struct session_table *table);
/* Runs the timers of all sessions, and frees those that have ended. */
void session_table_tick(struct session_table *table);
/* Ends all sessions of the identity with that @name, and returns their number. */
size_t session_table_log_out(struct session_table *table, const char *name);

/* After a reload, marks all as stale. The next call checks them until @until; true means done. */
void session_table_mark_stale(struct session_table *table);
bool session_table_refresh(struct session_table *table, int64_t until);

/*
 * Starts a session for the login in @record, and takes ownership of its chain, which is checked
 * again. Writes the new cookie, or fills @error and returns NULL.
 */
struct session *session_create(struct session_table *table, struct session_record *record,
			       char cookie[SESSION_KEY_SIZE], struct kdtls_error *error);
/* Returns NULL unless @cookie is good under the current settings. */
struct session *session_find(struct session_table *table, const char *cookie);
/* Starts on a new TLS connection. Returns its fallback peer's descriptor, or -1 and *@problem. */
int session_connect(struct session_table *table, struct session *session,
		    const struct tls_facts *tls, unsigned int mtu, const char **problem);
/* @why is logged, unless it is NULL. */
void session_disconnect(struct session_table *table, struct session *session, const char *why);
void session_end(struct session_table *table, struct session *session, const char *why);
/* The seconds until its cookie ends in any case */
int64_t session_time_left(const struct session_table *table, const struct session *session);

#endif /* KDTLS_OPENCONNECT_SESSION_H */
