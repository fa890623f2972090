// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include <openssl/rand.h>
#include <openssl/sha.h>

#include "openconnect/error.h"
#include "openconnect/session.h"
#include "openconnect/settings.h"
#include "util/clock.h"

#define COOKIE_BYTES 32
/* How stale the file of a connected session may be when the server is killed */
#define TOUCH_INTERVAL (60 * USEC_PER_SEC)
/* How long a client has to rekey by itself: after the announced time, and at a key's limit */
#define REKEY_GRACE (600 * USEC_PER_SEC)
#define KEY_GRACE USEC_PER_SEC

static const struct oc_settings *settings_of(const struct session_table *table)
{
	return oc_settings_of(table->tunnel->settings);
}

static void log_session(const struct session *session, const char *event, const char *why)
{
	const struct transport *transport = &session->transport;

	warnx("%s%s: %s: %s", transport->label,
	      *transport->tls.peer ? transport->tls.peer : session->record.host, event, why);
}

static void format_hex(char text[SESSION_KEY_SIZE], const uint8_t bytes[COOKIE_BYTES])
{
	for (int i = 0; i < COOKIE_BYTES; i++)
		sprintf(text + 2 * i, "%02x", bytes[i]);
}

/* Looking a hash up takes no time that depends on the cookie. */
static bool hash_cookie(char key[SESSION_KEY_SIZE], const char *cookie)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];

	if (!SHA256((const uint8_t *)cookie, strlen(cookie), digest))
		return false;
	format_hex(key, digest);
	return true;
}

int64_t session_time_left(const struct session_table *table, const struct session *session)
{
	return settings_of(table)->session_timeout / USEC_PER_SEC -
	       llabs(time(NULL) - session->record.logged_in);
}

static bool has_connection(const struct session_table *table, const struct session *session)
{
	return map_get(&table->by_app_id, MAP_KEY(session->app_id)) == session;
}

void session_disconnect(struct session_table *table, struct session *session, const char *why)
{
	transport_disconnect(&session->transport);
	if (!has_connection(table, session))
		return;
	map_remove(&table->by_app_id, MAP_KEY(session->app_id));
	table->connected--;
	session->last_seen = kdtls_now_us();
	if (!why)
		return;
	session_file_touch(table->folder, &session->record);
	log_session(session, "disconnected", why);
}

/* Frees an entitlement that @session has had, except for what it has @kept. */
static void give_up(struct session_table *table, const struct session *session,
		    struct entitlement *entitlement, const struct entitlement *kept)
{
	entitlement_give_up(entitlement, kept, &table->holders, session,
			    &table->tunnel->settings->pool);
}

void session_end(struct session_table *table, struct session *session, const char *why)
{
	if (session->has_ended)
		return;
	session->has_ended = true;
	table->dropped += session->is_stale && has_connection(table, session);
	session_file_remove(table->folder, &session->record);
	map_remove(&table->by_key, map_text(session->record.key));
	session_disconnect(table, session, NULL);
	/* Its addresses go to nobody else while the device still has its peer. */
	if (transport_close(&session->transport))
		give_up(table, session, &session->entitlement, &(struct entitlement){});
	log_session(session, "session ended", why);
}

static void free_session(struct session *session)
{
	identity_free(&session->identity);
	free(session->record.chain);
	free(session->account);
	free(session->transport.label);
	free(session);
}

static bool identify(struct session *session, const struct oc_settings *settings,
		     struct kdtls_error *error)
{
	bool names_count = tunnel_settings_names_count(&settings->vpn);
	const struct session_record *record = &session->record;
	struct kdtls_credential *credential;
	struct chain chain;
	__s64 expiry;

	if (!record->chain_len)
		return identity_of_user(&session->identity, record->user) ||
		       set_out_of_memory(error);
	chain.len = record->chain_len;
	memcpy(chain.der, record->chain, chain.len);
	credential = chain_check(&chain, settings->vpn.base.config, DTLS_ROLE_SERVER, &expiry,
				 error);
	if (!credential)
		return false;
	session->transport.trusted_until = expiry;
	return identity_of_credential(&session->identity, credential, names_count) ||
	       set_out_of_memory(error);
}

static bool name_session(struct session *session, const struct oc_settings *settings)
{
	session->account = identity_stable_key(&session->identity,
					       tunnel_settings_names_count(&settings->vpn));
	if (asprintf(&session->transport.label, "%s at ", session->identity.name) < 0)
		session->transport.label = NULL;
	return session->account && session->transport.label;
}

/* Takes ownership of @record->chain. */
static struct session *add_session(struct session_table *table, const struct session_record *record,
				   struct kdtls_error *error)
{
	struct session *session = calloc(1, sizeof(*session));

	if (!session) {
		free(record->chain);
		set_out_of_memory(error);
		return NULL;
	}
	session->record = *record;
	session->last_seen = kdtls_now_us();
	session->transport = (struct transport){ .tunnel = table->tunnel,
						 .epoll = table->epoll,
						 .identity = &session->identity,
						 .allowed = &session->entitlement.prefixes };
	if (identify(session, settings_of(table), error)) {
		if (name_session(session, settings_of(table)) &&
		    map_set(&table->by_key, map_text(record->key), session)) {
			TAILQ_INSERT_TAIL(&table->sessions, session, link);
			return session;
		}
		set_out_of_memory(error);
	}
	free_session(session);
	return NULL;
}

/* One that has no connection goes before one that has, and otherwise the older. */
static bool goes_before(const struct session *one, const struct session *other)
{
	bool is_connected = transport_is_connected(&one->transport);

	if (is_connected != transport_is_connected(&other->transport))
		return !is_connected;
	return one->record.logged_in < other->record.logged_in;
}

static void limit_sessions(struct session_table *table, const struct session *newest)
{
	unsigned int count, max = settings_of(table)->max_sessions;

	do {
		struct session *session, *first = NULL;

		count = 0;
		TAILQ_FOREACH(session, &table->sessions, link) {
			if (session == newest || session->has_ended ||
			    strcmp(session->account, newest->account))
				continue;
			count++;
			if (!first || goes_before(session, first))
				first = session;
		}
		if (count >= max)
			session_end(table, first, "a newer login is over --max-sessions");
	} while (count > max);
}

struct session *session_create(struct session_table *table, struct session_record *record,
			       char cookie[SESSION_KEY_SIZE], struct kdtls_error *error)
{
	uint8_t secret[COOKIE_BYTES];
	bool has_secret = RAND_bytes(secret, sizeof(secret)) == 1;
	struct session *session;

	format_hex(cookie, secret);
	explicit_bzero(secret, sizeof(secret));
	if (!has_secret || !hash_cookie(record->key, cookie)) {
		free(record->chain);
		set_out_of_memory(error);
		return NULL;
	}
	record->logged_in = time(NULL);
	session = add_session(table, record, error);
	if (!session)
		return NULL;
	session->account_check_at = kdtls_now_us() + ACCOUNT_CHECK_INTERVAL;
	limit_sessions(table, session);
	session_file_write(table->folder, &session->record);
	return session;
}

static int find_entitlement(struct session_table *table, const struct session *session,
			    struct entitlement *entitlement)
{
	const struct session_record *record = &session->record;

	if (!record->machine)
		return entitlement_find(entitlement, table->tunnel, &session->identity, 0);
	return entitlement_find_extra(entitlement, table->tunnel, &session->identity,
				      record->machine, record->addresses);
}

/* Returns another session that has a key of @entitlement, or NULL. */
static struct session *find_rival(const struct session_table *table, const struct session *session,
				  const struct entitlement *entitlement)
{
	for (const char *key = NULL; (key = entitlement_next_key(entitlement, key));) {
		struct session *other = map_get(&table->holders, map_text(key));

		if (other && other != session)
			return other;
	}
	return NULL;
}

/* Gives @session the entitlement @next, which it ends any rival for. Returns 0 or -errno. */
static int take_entitlement(struct session_table *table, struct session *session,
			    struct entitlement *next)
{
	struct session *rival;

	while ((rival = find_rival(table, session, next)) && !rival->has_ended)
		session_end(table, rival, "a newer login has taken over its addresses");
	if (rival)
		return -ENOMEM;
	for (const char *key = NULL; (key = entitlement_next_key(next, key));) {
		if (!map_set(&table->holders, map_text(key), session))
			return -ENOMEM;
	}
	give_up(table, session, &session->entitlement, next);
	session->entitlement = *next;
	*next = (struct entitlement){};
	return 0;
}

/* Returns false if @session's account has no other session that holds addresses and is away. */
static bool end_absent_sibling(struct session_table *table, const struct session *session)
{
	struct session *other;

	TAILQ_FOREACH(other, &table->sessions, link) {
		if (other->has_ended || !other->entitlement.keys_len ||
		    has_connection(table, other) || strcmp(other->account, session->account))
			continue;
		session_end(table, other,
			    "the pool is full, and a newer login needs its addresses");
		return true;
	}
	return false;
}

/*
 * An identity's first machine gets its own addresses, and each further one borrows others. What
 * --allow gives cannot be lent, so there the newest login takes over.
 */
static int assign_addresses(struct session_table *table, struct session *session)
{
	struct session_record *record = &session->record;
	struct entitlement next;
	int failure;

	for (record->machine = 0;; record->machine++) {
		failure = find_entitlement(table, session, &next);
		if (failure || next.has_grants || !find_rival(table, session, &next))
			break;
		entitlement_free(&next);
	}
	failure = failure ?: take_entitlement(table, session, &next);
	give_up(table, session, &next, &session->entitlement);
	if (failure)
		return failure;
	memcpy(record->addresses, session->entitlement.addresses, sizeof(record->addresses));
	session_file_write(table->folder, record);
	return 0;
}

static const char *explain(int failure)
{
	if (failure == -ENOSPC)
		return "the server's --pool has no free address";
	if (failure == -E2BIG)
		return "its names together have too many prefixes";
	return "the server lacks files or memory";
}

static bool has_addresses(const struct session *session)
{
	return session->record.addresses[0].family || session->record.addresses[1].family;
}

/* openconnect gives up if a session's addresses change, so they stay, or else it ends. */
static const char *renew_addresses(struct session_table *table, struct session *session)
{
	const char *problem = NULL;
	struct entitlement next;
	int failure = find_entitlement(table, session, &next);

	for (int i = 0; i < POOL_FAMILIES && !failure; i++) {
		const struct kdtls_prefix *old = &session->record.addresses[i];

		if (old->family && memcmp(old, &next.addresses[i], sizeof(*old)))
			problem = "the settings now give it another address";
	}
	if (!failure && !problem && find_rival(table, session, &next))
		problem = "the settings now give its addresses to another session";
	if (!failure && !problem)
		failure = take_entitlement(table, session, &next);
	give_up(table, session, &next, &session->entitlement);
	if (!failure && !problem && !transport_update_allowed(&session->transport))
		failure = -ENOMEM;
	return failure ? explain(failure) : problem;
}

static void refresh(struct session_table *table, struct session *session)
{
	const struct kdtls_credential *credential = session->identity.credential;
	const struct oc_settings *settings = settings_of(table);
	const char *problem = NULL;
	struct kdtls_error error;
	__s64 expiry = 0;

	if (!credential && !settings->pam)
		problem = "the server no longer takes passwords";
	else if (credential &&
		 kdtls_credential_check(credential, settings->vpn.base.config, &expiry, &error))
		problem = error.text;
	else if (has_addresses(session))
		problem = renew_addresses(table, session);
	session->transport.trusted_until = expiry;
	session->account_check_at = 0;
	if (problem)
		session_end(table, session, problem);
	session->is_stale = false;
}

static void check_expiry(struct session_table *table, struct session *session)
{
	time_t trusted_until = session->transport.trusted_until;

	if (session_time_left(table, session) <= 0)
		session_end(table, session, "--session-timeout is over");
	else if (trusted_until && time(NULL) >= trusted_until)
		session_end(table, session, "its certificate chain or its CRL has expired");
	else if (!has_connection(table, session) &&
		 kdtls_now_us() >= session->last_seen + settings_of(table)->cookie_timeout)
		session_end(table, session, "it has had no connection for --cookie-timeout");
}

struct session *session_find(struct session_table *table, const char *cookie)
{
	char key[SESSION_KEY_SIZE];
	struct session *session = hash_cookie(key, cookie) ?
					  map_get(&table->by_key, map_text(key)) :
					  NULL;

	if (session && session->is_stale)
		refresh(table, session);
	if (session)
		check_expiry(table, session);
	return session && !session->has_ended ? session : NULL;
}

int session_connect(struct session_table *table, struct session *session,
		    const struct tls_facts *tls, unsigned int mtu, const char **problem)
{
	int fd, failure;

	session_disconnect(table, session, NULL);
	if (table->connected >= table->max_connected) {
		*problem = "the server has no room; raise its limit on open files";
		return -1;
	}
	do
		failure = has_addresses(session) ? 0 : assign_addresses(table, session);
	while (failure == -ENOSPC && end_absent_sibling(table, session));
	*problem = explain(failure);
	if (failure || RAND_bytes(session->app_id, sizeof(session->app_id)) != 1 ||
	    !map_set(&table->by_app_id, MAP_KEY(session->app_id), session))
		return -1;
	table->connected++;
	session->touched_at = 0;
	session->transport.keepalive = settings_of(table)->vpn.keepalive;
	fd = transport_connect(&session->transport, tls, mtu);
	if (fd < 0)
		session_disconnect(table, session, NULL);
	return fd;
}

/* A server cannot rekey. But a client that loses its connection makes a new one. */
static void tick_connection(struct session_table *table, struct session *session)
{
	const struct transport *transport = &session->transport;
	int64_t now = kdtls_now_us();

	if (transport->key_expired_at && now >= transport->key_expired_at + KEY_GRACE) {
		session_disconnect(table, session,
				   "its DTLS key is used up, so it must connect anew");
	} else if (now >=
		   transport->fallback.opened_at + settings_of(table)->rekey_time + REKEY_GRACE) {
		session_disconnect(table, session, "--rekey-time is over, so it must connect anew");
	} else if (!session->touched_at || now >= session->touched_at + TOUCH_INTERVAL) {
		session_file_touch(table->folder, &session->record);
		session->touched_at = now;
	}
}

void session_table_tick(struct session_table *table)
{
	struct session *session, *next;

	for (session = TAILQ_FIRST(&table->sessions); session; session = next) {
		next = TAILQ_NEXT(session, link);
		transport_tick(&session->transport);
		if (!session->is_stale)
			check_expiry(table, session);
		if (has_connection(table, session))
			tick_connection(table, session);
		else if (transport_is_connected(&session->transport))
			transport_disconnect(&session->transport);
		if (!session->has_ended || transport_is_connected(&session->transport))
			continue;
		if (table->next_stale == session)
			table->next_stale = next;
		give_up(table, session, &session->entitlement, &(struct entitlement){});
		TAILQ_REMOVE(&table->sessions, session, link);
		free_session(session);
	}
}

size_t session_table_log_out(struct session_table *table, const char *name)
{
	struct session *session;
	size_t count = 0;

	TAILQ_FOREACH(session, &table->sessions, link) {
		if (session->has_ended || strcmp(session->identity.name, name))
			continue;
		session_end(table, session, "the operator has logged it out");
		count++;
	}
	return count;
}

void session_table_mark_stale(struct session_table *table)
{
	struct session *session;

	TAILQ_FOREACH(session, &table->sessions, link)
		session->is_stale = true;
	table->next_stale = TAILQ_FIRST(&table->sessions);
}

bool session_table_refresh(struct session_table *table, int64_t until)
{
	while (table->next_stale && kdtls_now_us() < until) {
		struct session *session = table->next_stale;

		table->next_stale = TAILQ_NEXT(session, link);
		if (session->is_stale && !session->has_ended)
			refresh(table, session);
	}
	return !table->next_stale;
}

static void restore_session(void *arg, struct session_record *record, time_t last_seen)
{
	struct session_table *table = arg;
	struct kdtls_error error;
	struct session *session = add_session(table, record, &error);

	if (!session) {
		warnx("%s: session ended: %s", record->host, error.text);
		session_file_remove(table->folder, record);
		return;
	}
	session->last_seen -= MAX((int64_t)(time(NULL) - last_seen) * USEC_PER_SEC - TOUCH_INTERVAL,
				  0);
	refresh(table, session);
}

void session_table_open(struct session_table *table, struct tunnel *tunnel)
{
	const struct oc_settings *settings = oc_settings_of(tunnel->settings);
	time_t oldest = time(NULL) - (settings->cookie_timeout + TOUCH_INTERVAL) / USEC_PER_SEC;

	*table = (struct session_table){ .tunnel = tunnel, .epoll = epoll_create1(EPOLL_CLOEXEC) };
	if (table->epoll < 0)
		err(EXIT_FAILURE, "epoll_create1");
	TAILQ_INIT(&table->sessions);
	table->folder = session_folder_open(settings->sessions, settings->vpn.device);
	if (table->folder)
		session_folder_read(table->folder, oldest, restore_session, table);
}

void session_table_close(struct session_table *table)
{
	struct session *session;

	TAILQ_FOREACH(session, &table->sessions, link) {
		if (has_connection(table, session))
			session_file_touch(table->folder, &session->record);
		transport_close(&session->transport);
	}
}
