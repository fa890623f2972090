// SPDX-License-Identifier: MIT
#include <errno.h>

#include "client.h"
#include "config_cache.h"
#include "handle.h"
#include "common/thread.h"
#include "util/clock.h"

static struct kdtls_session *new_session(const struct request *request, struct kdtls_error *err)
{
	struct policy *policy = policy_get();
	struct config_cache_entry *cache_entry = config_cache_get(request, request->fd, policy,
								  err);
	struct kdtls_session *session = NULL;

	if (cache_entry)
		session = kdtls_session_new(config_cache_config(cache_entry), request->fd,
					    DTLS_ROLE_CLIENT, request->peer_name, err);
	config_cache_put(cache_entry);
	policy_put(policy);
	return session;
}

static int run_handshake(const struct request *request, struct kdtls_error *err)
{
	struct kdtls_session *session;
	int failed;

	if (request->server_names)
		return request_set_error(
			err, EINVAL, "DTLS_SERVER_NAME is for listeners; set only DTLS_PEER_NAME");
	if (request->client_addresses)
		return request_set_error(err, EINVAL, "DTLS_CLIENT_ADDRESSES is for listeners");
	session = new_session(request, err);
	if (!session)
		return -1;
	failed = kdtls_session_run(session, err) ?: handle_establish(request->fd, session, err);
	kdtls_session_free(session);
	return failed;
}

static void *client_thread(void *arg)
{
	int64_t start_ms = kdtls_now_ms();
	struct request *request = arg;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	struct kdtls_error error;

	handle_peer_address(request->fd, peer);
	if (run_handshake(request, &error)) {
		if (error.errnum == ECANCELED)
			request_set_error(
				&error, ECANCELED,
				"the socket was closed or timed out after %lld ms of its %d",
				(long long)(kdtls_now_ms() - start_ms), request->timeout_ms);
		/* Log first, so that the reason is in the log by the time connect() fails. */
		log_ratelimited(request->uid, "to %s at %s: %s", request->peer_name ?: "no name",
				peer, error.text);
		handle_refuse(request->fd, &error);
	}
	request_free(request);
	return NULL;
}

int client_start(struct request *request)
{
	return thread_start(client_thread, request);
}
