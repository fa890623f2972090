// SPDX-License-Identifier: MIT
#include <errno.h>

#include "cache.h"
#include "client.h"
#include "thread.h"

static struct kdtls_session *new_session(const struct request *request, struct kdtls_error *err)
{
	struct policy *policy = policy_get();
	struct cached *cached = cache_get(request, request->fd, policy, err);
	struct kdtls_session *session = NULL;

	if (cached)
		session = kdtls_session_new(cached_config(cached), request->fd, DTLS_ROLE_CLIENT,
					    request->peer_name, err);
	cache_put(cached);
	policy_put(policy);
	return session;
}

static int shake_hands(const struct request *request, struct kdtls_error *err)
{
	struct kdtls_session *session;
	int failed;

	if (request->server_names)
		return request_error(err, EINVAL,
				     "DTLS_SERVER_NAME is for listeners; set only DTLS_PEER_NAME");
	session = new_session(request, err);
	if (!session)
		return -1;
	failed = kdtls_session_run(session, err) ?: handle_establish(request->fd, session, err);
	kdtls_session_free(session);
	return failed;
}

static void *run(void *arg)
{
	int64_t started = now_ms();
	struct request *request = arg;
	char peer[ADDRESS_TEXT_SIZE];
	struct kdtls_error error;

	handle_address(request->fd, DTLS_ROLE_CLIENT, peer);
	if (shake_hands(request, &error)) {
		if (error.errnum == ECANCELED)
			request_error(&error, ECANCELED,
				      "the socket was closed or timed out after %lld ms of its %d",
				      (long long)(now_ms() - started), request->timeout_ms);
		/* First, so that the reason is there when the user comes to look. */
		log_for(request->uid, "to %s at %s: %s", request->peer_name ?: "no name", peer,
			error.text);
		handle_refuse(request->fd, &error);
	}
	request_free(request);
	return NULL;
}

int client_start(struct request *request)
{
	return thread_start(run, request);
}
