// SPDX-License-Identifier: GPL-2.0-only
/* connect() on a socket whose handshake the agent runs. It completes when the handshake does. */
#include "agent/agent.h"
#include "agent/request.h"
#include "base/state.h"
#include "compat/internals.h"

/* Returns 1 if the socket has agent settings, 0 if not, or an error if they lack a peer name. */
int kdtls_agent_client_wanted(struct kdtls_sock *dsk)
{
	sock_owned_by_me(&dsk->inet.sk);

	if (!dsk->request || kdtls_agent_settings_are_empty(&dsk->request->settings))
		return 0;
	return dsk->request->settings.peer_name ? 1 : -EDESTADDRREQ;
}

/* Submits the request once the socket has its peer address. Returns -EINPROGRESS on success. */
int kdtls_agent_client_begin(struct kdtls_sock *dsk)
{
	int err = kdtls_agent_request_submit(dsk->request, false);

	if (err)
		return err;
	dsk->inet.sk.sk_socket->state = SS_CONNECTING;
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, &dsk->inet.sk);
	return -EINPROGRESS;
}

static bool kdtls_agent_client_is_done(struct kdtls_sock *dsk)
{
	return !kdtls_is_delegated(dsk) || kdtls_sk_failure(dsk);
}

static int kdtls_agent_client_gate(struct wait_queue_entry *entry, unsigned int mode, int flags,
				   void *key)
{
	struct kdtls_agent_request *request = container_of(entry, struct kdtls_agent_request, gate);

	return kdtls_agent_client_is_done(request->dsk) ? 0 : -1;
}

/*
 * Keeps the wake-ups of the handshake's packets from the owner. io_uring ends a connect at the
 * first one, whatever poll says, and on Linux 6.1 it reports success.
 */
void kdtls_agent_client_close_gate(struct kdtls_agent_request *request)
{
	lockdep_assert_held(&kdtls_agent_of(request)->lock);

	init_waitqueue_func_entry(&request->gate, kdtls_agent_client_gate);
	kdtls_wait_queue_add_first(sk_sleep(&request->dsk->inet.sk), &request->gate);
}

void kdtls_agent_client_open_gate(struct kdtls_agent_request *request)
{
	lockdep_assert_held(&kdtls_agent_of(request)->lock);

	if (!request->gate.func)
		return;
	remove_wait_queue(sk_sleep(&request->dsk->inet.sk), &request->gate);
	request->gate.func = NULL;
}

/* Returns 0 once the socket has been established, even if it has failed since. */
int kdtls_agent_client_wait(struct kdtls_sock *dsk, long timeout)
{
	int err = kdtls_agent_client_is_done(dsk) ?
			  0 :
			  kdtls_sk_wait(dsk, kdtls_agent_client_is_done, timeout, jiffies);

	if (err || !kdtls_is_delegated(dsk))
		return err;
	sock_error(&dsk->inet.sk);
	return kdtls_sk_failure(dsk);
}

/* Returns @timeout_err if the wait times out. As in TCP, only one connect() reports success. */
int kdtls_agent_client_finish_connect(struct socket *sock, int flags, int timeout_err)
{
	struct sock *sk = sock->sk;
	int err = kdtls_agent_client_wait(kdtls_sk(sk), sock_sndtimeo(sk, flags & O_NONBLOCK));

	if (err)
		return err == -EAGAIN ? timeout_err : err;
	lock_sock(sk);
	sock->state = SS_CONNECTED;
	release_sock(sk);
	return 0;
}
