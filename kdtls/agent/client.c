// SPDX-License-Identifier: GPL-2.0-only
/* A connect that lasts until the agent's handshake is over. */
#include "request.h"

/* Returns 1 or 0, or an error if the settings would be ignored. */
int kdtls_client_wants_agent(struct kdtls_sock *dsk)
{
	sock_owned_by_me(&dsk->inet.sk);

	if (!dsk->request || kdtls_settings_are_empty(&dsk->request->settings))
		return 0;
	return dsk->request->settings.peer_name ? 1 : -EDESTADDRREQ;
}

/* For a socket that has just been given its peer. Success is -EINPROGRESS. */
int kdtls_client_begin(struct kdtls_sock *dsk)
{
	int err = kdtls_request_submit(dsk->request, false);

	if (err)
		return err;
	dsk->inet.sk.sk_socket->state = SS_CONNECTING;
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, &dsk->inet.sk);
	return -EINPROGRESS;
}

static bool is_decided(struct kdtls_sock *dsk)
{
	return !kdtls_is_delegated(dsk) || kdtls_failure(dsk);
}

/* Returns 0 once the socket has been established, whatever has become of it since. */
int kdtls_client_wait(struct kdtls_sock *dsk, long timeout)
{
	int err = is_decided(dsk) ? 0 : kdtls_wait(dsk, is_decided, timeout, jiffies);

	if (err || !kdtls_is_delegated(dsk))
		return err;
	sock_error(&dsk->inet.sk);
	return kdtls_failure(dsk);
}

/* @unfinished is the result if the time runs out. As in TCP, one call reports success. */
int kdtls_client_finish_connect(struct socket *sock, int flags, int unfinished)
{
	struct sock *sk = sock->sk;
	int err = kdtls_client_wait(kdtls_sk(sk), sock_sndtimeo(sk, flags & O_NONBLOCK));

	if (err)
		return err == -EAGAIN ? unfinished : err;
	lock_sock(sk);
	sock->state = SS_CONNECTED;
	release_sock(sk);
	return 0;
}
