// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "member.h"
#include "recipe.h"
#include "route.h"

#define RETRY_MS 1000
/* A listener whose key has changed is back well within this, and no other may get its peers. */
#define RETURN_MS 500

struct member *member_new(struct request *request, uint64_t id)
{
	struct member *member = calloc(1, sizeof(*member));

	if (!member)
		return NULL;
	member->request = request;
	member->receipt = -1;
	member->id = id;
	handle_address(request->fd, DTLS_ROLE_SERVER, member->address);
	return member;
}

void member_free(struct member *member)
{
	kdtls_listener_free(member->listener);
	if (member->receipt >= 0)
		close(member->receipt);
	cache_put(member->cached);
	policy_put(member->policy);
	request_free(member->request);
	free(member);
}

int member_handle(const struct member *member)
{
	return member->listener ? kdtls_listener_socket(member->listener) : member->request->fd;
}

int member_handshakes(const struct member *member)
{
	return member->listener ? kdtls_listener_handshakes(member->listener) : 0;
}

/* The kernel looks for changed keys when a handle is read, and a hello may come by another. */
bool member_is_fit(const struct member *member)
{
	return member->state == MEMBER_SERVING &&
	       (recv(member_handle(member), NULL, 0, MSG_DTLS_HANDSHAKE | MSG_PEEK) >= 0 ||
		errno != ECANCELED);
}

void member_stop(struct member *member)
{
	struct pollfd handle = { .fd = member_handle(member) };

	if (poll(&handle, 1, 0) > 0 && (handle.revents & POLLHUP))
		member->receipt = fcntl(handle.fd, F_DUPFD_CLOEXEC, 0);
	kdtls_listener_stop(member->listener);
	if (member->request->fd >= 0)
		close(member->request->fd);
	member->request->fd = -1;
	member->state = MEMBER_STOPPED;
	member->due = now_ms() + RETURN_MS;
}

static void report(void *arg, const struct sockaddr *peer, socklen_t peer_len,
		   const struct kdtls_error *err)
{
	const struct member *member = arg;
	char text[ADDRESS_TEXT_SIZE];

	if (err->errnum != ECANCELED)
		log_for(member->request->uid, "on %s from %s: %s", member->address,
			address_text(peer, peer_len, text), err->text);
}

static int use_config(struct member *member, struct kdtls_config *config, struct kdtls_error *err)
{
	if (member->listener)
		return kdtls_listener_set_config(member->listener, config, err);
	member->listener = kdtls_listener_new(config, member->request->fd, err);
	if (!member->listener)
		return -1;
	member->request->fd = -1;
	kdtls_listener_on_failure(member->listener, report, member);
	return 0;
}

static int follow_policy(struct member *member, struct policy *policy, struct kdtls_error *err)
{
	const struct request *request = member->request;
	struct cached *cached;

	if (!route_names_are_valid(request->server_names))
		return request_error(err, EINVAL,
				     "DTLS_SERVER_NAME must list names such as a.test,*.b.test");
	/* A new configuration would void the tickets for nothing. */
	if (member->policy == policy || (member->policy && !recipe_needs_system_trust(request) &&
					 policy_same_rules(member->policy, policy)))
		return 0;
	cached = cache_get(request, member_handle(member), policy, err);
	if (!cached || use_config(member, cached_config(cached), err)) {
		cache_put(cached);
		return -1;
	}
	cache_put(member->cached);
	member->cached = cached;
	policy_put(member->policy);
	member->policy = policy;
	policy->refs++;
	return 0;
}

static void fail(struct member *member, const struct kdtls_error *err)
{
	int verdict = request_verdict(err);

	if (verdict == ENOBUFS) {
		log_for(member->request->uid, "the listener on %s must wait: %s", member->address,
			err->text);
		member->state = MEMBER_WAITING;
		member->due = now_ms() + RETRY_MS;
		return;
	}
	/* Without a verdict, the kernel asks again with any keys that are left. */
	if (verdict != ECANCELED && verdict != EKEYREVOKED && verdict != EKEYEXPIRED) {
		log_for(member->request->uid, "refused the listener on %s: %s", member->address,
			err->text);
		handle_refuse(member_handle(member), err);
	}
	member_stop(member);
}

void member_configure(struct member *member, kdtls_route_fn *route, void *arg)
{
	struct policy *policy = policy_get();
	struct kdtls_error error;

	if (follow_policy(member, policy, &error) ||
	    kdtls_listener_set_router(member->listener, route, arg, &error))
		fail(member, &error);
	else
		member->state = MEMBER_SERVING;
	policy_put(policy);
}

/* The hello that was routed need not be the one that the handshake ended with. */
static int check_route(const struct request *request, const struct kdtls_session *session,
		       struct kdtls_error *err)
{
	const char *name = kdtls_session_fact(session, KDTLS_FACT_SERVER_NAME);

	if (route_name_rank(request->server_names, name) &&
	    (!request->alpn || kdtls_session_fact(session, KDTLS_FACT_ALPN)))
		return 0;
	return request_error(err, EPROTO, "the client changed its server name or ALPN midway");
}

void member_work(struct member *member)
{
	struct kdtls_session *session;
	char peer[ADDRESS_TEXT_SIZE];
	struct kdtls_error error;
	int fd = kdtls_accept(member->listener, 0, &session, &error);

	if (fd < 0) {
		if (error.kind != KDTLS_ERROR_AGAIN && member->state != MEMBER_STOPPED)
			fail(member, &error);
		return;
	}
	if ((check_route(member->request, session, &error) ||
	     handle_establish(fd, session, &error)) &&
	    error.errnum != ECANCELED)
		log_for(member->request->uid, "on %s from %s: %s", member->address,
			handle_address(fd, DTLS_ROLE_CLIENT, peer), error.text);
	kdtls_session_free(session);
	close(fd);
}
