// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "config_builder.h"
#include "match.h"
#include "reuseport_member.h"
#include "util/clock.h"

#define RETRY_MS 1000
/*
 * How long a stopped listener keeps its server names. After a key change the kernel sends a new
 * request well within this time, and meanwhile no other listener may get its peers.
 */
#define GRACE_MS 500

struct reuseport_member *reuseport_member_new(struct request *request, uint64_t id)
{
	struct reuseport_member *member = calloc(1, sizeof(*member));

	if (!member)
		return NULL;
	member->request = request;
	member->quota_fd = -1;
	member->id = id;
	handle_local_address(request->fd, member->address);
	return member;
}

void reuseport_member_free(struct reuseport_member *member)
{
	kdtls_listener_free(member->listener);
	if (member->quota_fd >= 0)
		close(member->quota_fd);
	config_cache_put(member->cache_entry);
	policy_put(member->policy);
	request_free(member->request);
	free(member);
}

int reuseport_member_handle(const struct reuseport_member *member)
{
	return member->listener ? kdtls_listener_socket(member->listener) : member->request->fd;
}

int reuseport_member_handshakes(const struct reuseport_member *member)
{
	return member->listener ? kdtls_listener_handshakes(member->listener) : 0;
}

/*
 * The kernel checks for changed keys when a handle is read. The ClientHello may have arrived on
 * another member's handle, so peek at this one.
 */
bool reuseport_member_is_ready(const struct reuseport_member *member)
{
	return member->state == MEMBER_ACTIVE && (recv(reuseport_member_handle(member), NULL, 0,
						       MSG_DTLS_HANDSHAKE | MSG_PEEK) >= 0 ||
						  errno != ECANCELED);
}

void reuseport_member_stop(struct reuseport_member *member)
{
	struct pollfd handle = { .fd = reuseport_member_handle(member) };

	if (poll(&handle, 1, 0) > 0 && (handle.revents & POLLHUP))
		member->quota_fd = fcntl(handle.fd, F_DUPFD_CLOEXEC, 0);
	kdtls_listener_stop(member->listener);
	if (member->request->fd >= 0)
		close(member->request->fd);
	member->request->fd = -1;
	member->state = MEMBER_DRAINING;
	member->deadline_ms = kdtls_now_ms() + GRACE_MS;
}

static void log_handshake_failure(void *arg, const struct sockaddr *peer, socklen_t peer_len,
				  const struct kdtls_error *err)
{
	const struct reuseport_member *member = arg;
	char text[KDTLS_SOCKADDR_TEXT_SIZE];

	if (err->errnum == ECANCELED)
		return;
	kdtls_sockaddr_format(peer, peer_len, text);
	log_ratelimited(member->request->uid, "on %s from %s: %s", member->address, text,
			err->text);
}

static int set_config(struct reuseport_member *member, struct kdtls_config *config,
		      struct kdtls_error *err)
{
	if (member->listener)
		return kdtls_listener_set_config(member->listener, config, err);
	member->listener = kdtls_listener_new(config, member->request->fd, err);
	if (!member->listener)
		return -1;
	member->request->fd = -1;
	kdtls_listener_on_failure(member->listener, log_handshake_failure, member);
	return 0;
}

static int apply_policy(struct reuseport_member *member, struct policy *policy,
			struct kdtls_error *err)
{
	const struct request *request = member->request;
	struct config_cache_entry *cache_entry;

	if (!match_names_are_valid(request->server_names))
		return request_set_error(
			err, EINVAL, "DTLS_SERVER_NAME must list names such as a.test,*.b.test");
	if (!match_addresses_are_valid(request->client_addresses))
		return request_set_error(
			err, EINVAL,
			"DTLS_CLIENT_ADDRESSES must list prefixes such as 192.0.2.0/24,2001:db8::1");
	/* Keep the configuration if nothing has changed: a new one invalidates the tickets. */
	if (member->policy == policy ||
	    (member->policy && !config_builder_needs_policy_ca(request) &&
	     policy_same_settings(member->policy, policy)))
		return 0;
	cache_entry = config_cache_get(request, reuseport_member_handle(member), policy, err);
	if (!cache_entry || set_config(member, config_cache_config(cache_entry), err)) {
		config_cache_put(cache_entry);
		return -1;
	}
	config_cache_put(member->cache_entry);
	member->cache_entry = cache_entry;
	policy_put(member->policy);
	member->policy = policy;
	policy->refs++;
	return 0;
}

static void handle_error(struct reuseport_member *member, const struct kdtls_error *err)
{
	int verdict = request_verdict(err);

	if (verdict == ENOBUFS) {
		log_ratelimited(member->request->uid, "the listener on %s must wait: %s",
				member->address, err->text);
		member->state = MEMBER_WAITING;
		member->deadline_ms = kdtls_now_ms() + RETRY_MS;
		return;
	}
	/* Given no verdict, the kernel sends a new request with the keys that are still valid. */
	if (verdict != ECANCELED && verdict != EKEYREVOKED && verdict != EKEYEXPIRED) {
		log_ratelimited(member->request->uid, "refused the listener on %s: %s",
				member->address, err->text);
		handle_refuse(reuseport_member_handle(member), err);
	}
	reuseport_member_stop(member);
}

void reuseport_member_configure(struct reuseport_member *member, kdtls_route_fn *route, void *arg)
{
	struct policy *policy = policy_get();
	struct kdtls_error error;

	if (apply_policy(member, policy, &error) ||
	    kdtls_listener_set_router(member->listener, route, arg, &error))
		handle_error(member, &error);
	else
		member->state = MEMBER_ACTIVE;
	policy_put(policy);
}

/* The ClientHello that selected this listener may differ from the one that was negotiated. */
static int check_still_matches(const struct request *request, const struct kdtls_session *session,
			       struct kdtls_error *err)
{
	const char *name = kdtls_session_fact(session, KDTLS_FACT_SERVER_NAME);

	if (match_server_name(request->server_names, name) &&
	    (!request->alpn || kdtls_session_fact(session, KDTLS_FACT_ALPN)))
		return 0;
	return request_set_error(err, EPROTO, "the client changed its server name or ALPN midway");
}

void reuseport_member_accept(struct reuseport_member *member)
{
	struct kdtls_session *session;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	struct kdtls_error error;
	int fd = kdtls_accept(member->listener, 0, &session, &error);

	if (fd < 0) {
		if (error.kind != KDTLS_ERROR_AGAIN && member->state != MEMBER_DRAINING)
			handle_error(member, &error);
		return;
	}
	if ((check_still_matches(member->request, session, &error) ||
	     handle_establish(fd, session, &error)) &&
	    error.errnum != ECANCELED) {
		handle_peer_address(fd, peer);
		log_ratelimited(member->request->uid, "on %s from %s: %s", member->address, peer,
				error.text);
	}
	kdtls_session_free(session);
	close(fd);
}
