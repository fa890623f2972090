// SPDX-License-Identifier: GPL-2.0-only
/* A listener whose handshakes the agent runs. Its accept() returns only established sockets. */
#include <linux/module.h>

#include "agent/agent.h"
#include "agent/handle.h"
#include "agent/request.h"
#include "base/state.h"
#include "compat/internals.h"
#include "listen/backlog.h"
#include "listen/validate.h"
#include "udp/flow_table.h"

#define MAX_HANDSHAKES 4096

/* Called by listen(). Does nothing if the socket has no agent settings. */
int kdtls_agent_server_begin(struct kdtls_sock *dsk)
{
	const struct kdtls_flow port_only = { .port = dsk->port };
	struct kdtls_agent_request *request = dsk->request;
	bool validated = kdtls_validation_is_enabled(dsk);
	int err;

	sock_owned_by_me(&dsk->inet.sk);

	if (!request || kdtls_agent_settings_are_empty(&request->settings))
		return 0;
	if (!kdtls_agent_settings_have_identity(&request->settings))
		return -ENOKEY;

	if (!request->server) {
		request->server = kzalloc(sizeof(*request->server), GFP_KERNEL_ACCOUNT);
		if (!request->server)
			return -ENOMEM;
		INIT_LIST_HEAD(&request->server->handshakes);
		INIT_LIST_HEAD(&request->server->accept_queue);
	}
	request->server->port = kdtls_flow_hash(&port_only);
	WRITE_ONCE(request->accept_error, 0);

	err = kdtls_validation_set(dsk, 1) ?: kdtls_agent_request_submit(request, true);
	if (err && !validated && kdtls_validation_is_enabled(dsk))
		kdtls_validation_set(dsk, 0);
	return err;
}

/* sk_ack_backlog is the length of the accept queue. */
unsigned int kdtls_agent_server_ready_count(struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->inet.sk.sk_ack_backlog);
}

static bool kdtls_agent_server_has_room(const struct kdtls_agent_request *listener)
{
	const struct sock *sk = &listener->dsk->inet.sk;

	lockdep_assert_held(&kdtls_agent_of(listener)->lock);

	return sk->sk_ack_backlog < READ_ONCE(sk->sk_max_ack_backlog) &&
	       listener->server->handshake_count < MAX_HANDSHAKES;
}

/* Whether the agent's accept() would find a ClientHello, and room for its connection. */
bool kdtls_agent_server_can_accept_hello(const struct kdtls_agent_request *listener)
{
	return kdtls_agent_server_has_room(listener) && READ_ONCE(listener->dsk->listener.count);
}

/*
 * Called inside a call on @handle. If a key has changed, cancels the handle, so that the agent
 * takes the request again and reloads the keys.
 */
int kdtls_agent_server_check_keys(struct kdtls_agent_handle *handle,
				  struct kdtls_agent_request *listener)
{
	struct kdtls_keyring_snapshot now;
	int err;

	mutex_lock(&handle->agent->lock);
	if (handle->request) {
		err = kdtls_agent_settings_snapshot_keys(&listener->settings, true, &now);
		if (err) {
			kdtls_agent_request_end(listener, -err);
		} else if (now.valid != listener->snapshot.valid ||
			   now.versions != listener->snapshot.versions) {
			kdtls_agent_dbg(&listener->dsk->inet.sk,
					"a key has changed, so the listener is submitted again\n");
			kdtls_agent_request_abandon(listener);
		}
	}
	err = handle->request ? 0 : -ECANCELED;
	mutex_unlock(&handle->agent->lock);
	return err;
}

/* Allocates the temporary struct socket that holds a connection until its owner accepts it. */
static int kdtls_agent_server_alloc_socket(const struct sock *sk, struct socket **holder)
{
	int err = sock_create_lite(sk->sk_family, SOCK_DGRAM, IPPROTO_DTLS, holder);

	if (err)
		return err;
	__module_get(THIS_MODULE);
	(*holder)->ops = sk->sk_socket->ops;
	SOCK_INODE(*holder)->i_uid = READ_ONCE(sk->sk_uid);
	return 0;
}

static int kdtls_agent_server_check_accept_hello(struct kdtls_agent_handle *handle,
						 struct kdtls_agent_request *listener)
{
	int err = -ECANCELED;

	mutex_lock(&handle->agent->lock);
	if (handle->request)
		err = kdtls_agent_server_can_accept_hello(listener) ? 0 : -EAGAIN;
	mutex_unlock(&handle->agent->lock);
	return err;
}

static int kdtls_agent_server_begin_handshake(struct kdtls_agent_handle *handle,
					      struct kdtls_agent_request *listener,
					      struct kdtls_agent_handle *new_handle)
{
	struct kdtls_agent_request *request = kdtls_sk(new_handle->connection->sk)->request;
	int err = -ECANCELED;

	mutex_lock(&handle->agent->lock);
	if (handle->request) {
		request->listener = listener;
		request->snapshot = listener->snapshot;
		list_add_tail(&request->node, &listener->server->handshakes);
		listener->server->handshake_count++;
		kdtls_agent_handle_attach(new_handle, request);
		kdtls_agent_request_start_timer(request, &listener->settings);
		err = 0;
	}
	mutex_unlock(&handle->agent->lock);
	return err;
}

/* The agent's accept(), inside a call on @handle. On failure, releasing @new_handle cleans up. */
int kdtls_agent_server_accept_hello(struct kdtls_agent_handle *handle,
				    struct kdtls_agent_request *listener,
				    struct kdtls_agent_handle *new_handle)
{
	struct sock *sk = &listener->dsk->inet.sk;
	int err;

	/* Under this lock, a handle that is not cancelled means a socket that listens. */
	err = kdtls_lock_sock_killable(sk);
	if (err)
		return err;
	err = kdtls_agent_server_check_keys(handle, listener) ?:
		      kdtls_agent_server_check_accept_hello(handle, listener);
	if (!err)
		err = kdtls_agent_server_alloc_socket(sk, &new_handle->connection);
	if (!err)
		err = kdtls_backlog_accept(listener->dsk, new_handle->connection, sk->sk_kern_sock);
	if (!err)
		err = kdtls_agent_request_create(kdtls_sk(new_handle->connection->sk));
	if (!err)
		err = kdtls_agent_server_begin_handshake(handle, listener, new_handle);
	release_sock(sk);
	return err;
}

/* Removes a connection from its listener's list of handshakes in progress. */
void kdtls_agent_server_unlink(struct kdtls_agent_request *request)
{
	struct kdtls_agent_request *listener = request->listener;

	lockdep_assert_held(&kdtls_agent_of(request)->lock);

	list_del_init(&request->node);
	request->listener = NULL;
	if (listener->server->handshake_count-- == MAX_HANDSHAKES)
		kdtls_sk_wake(listener->dsk, EPOLLIN | EPOLLRDNORM);
}

/* Moves an established connection from its handle to its listener's accept queue. */
void kdtls_agent_server_enqueue(struct kdtls_agent_request *request)
{
	struct kdtls_agent_request *listener = request->listener;
	struct sock *sk = &listener->dsk->inet.sk;

	request->handle->connection = NULL;
	kdtls_agent_request_end(request, 0);
	list_add_tail(&request->node, &listener->server->accept_queue);
	sk_acceptq_added(sk);
	sk->sk_data_ready(sk);
}

void kdtls_agent_server_purge(struct kdtls_agent_request *listener, struct list_head *unaccepted)
{
	struct kdtls_agent_request *request, *next;

	list_for_each_entry_safe(request, next, &listener->server->handshakes, node)
		kdtls_agent_request_end(request, ECONNRESET);
	list_splice_init(&listener->server->accept_queue, unaccepted);
	WRITE_ONCE(listener->dsk->inet.sk.sk_ack_backlog, 0);
}

void kdtls_agent_server_close_all(struct list_head *unaccepted)
{
	struct kdtls_agent_request *request, *next;

	list_for_each_entry_safe(request, next, unaccepted, node) {
		struct sock *sk = &request->dsk->inet.sk;

		list_del_init(&request->node);
		sock_reset_flag(sk, SOCK_LINGER);
		sock_release(sk->sk_socket);
		cond_resched();
	}
}

static struct kdtls_agent_request *kdtls_agent_server_dequeue(struct kdtls_agent_request *listener)
{
	struct kdtls_agent *agent = kdtls_agent_of(listener);
	struct kdtls_agent_request *request;
	bool was_full;

	if (!kdtls_agent_server_ready_count(listener->dsk))
		return NULL;
	mutex_lock(&agent->lock);
	request = list_first_entry_or_null(&listener->server->accept_queue,
					   struct kdtls_agent_request, node);
	if (request) {
		was_full = !kdtls_agent_server_has_room(listener);
		list_del_init(&request->node);
		sk_acceptq_removed(&listener->dsk->inet.sk);
		if (was_full)
			kdtls_sk_wake(listener->dsk, EPOLLIN | EPOLLRDNORM);
	}
	mutex_unlock(&agent->lock);
	return request;
}

/* The socket lock is not held, so the socket may have stopped listening and be in any state. */
static int kdtls_agent_server_accept_error(struct kdtls_sock *dsk)
{
	if (!kdtls_is_delegated(dsk) || READ_ONCE(dsk->state) != DTLS_STATE_LISTENING)
		return -EINVAL;
	return -READ_ONCE(dsk->request->accept_error);
}

static bool kdtls_agent_server_accept_is_ready(struct kdtls_sock *dsk)
{
	return kdtls_agent_server_ready_count(dsk) || kdtls_agent_server_accept_error(dsk);
}

/* The owner's accept(). */
int kdtls_agent_server_accept(struct kdtls_sock *dsk, struct socket *new_sock, long timeout)
{
	unsigned long since = jiffies;
	struct kdtls_agent_request *request;
	struct socket *holder;
	struct sock *sk;
	int err;

	while (!(request = kdtls_agent_server_dequeue(dsk->request))) {
		err = kdtls_agent_server_accept_error(dsk) ?:
			      kdtls_sk_wait(dsk, kdtls_agent_server_accept_is_ready, timeout,
					    since);
		if (err)
			return err;
	}

	sk = &request->dsk->inet.sk;
	holder = sk->sk_socket;
	sock_graft(sk, new_sock);
	new_sock->state = SS_CONNECTED;
	kdtls_sock_claim_options(new_sock);
	holder->sk = NULL;
	sock_release(holder);
	return 0;
}

__poll_t kdtls_agent_server_poll(struct kdtls_sock *dsk)
{
	return (kdtls_agent_server_ready_count(dsk) ? EPOLLIN | EPOLLRDNORM : 0) |
	       (READ_ONCE(dsk->request->accept_error) ? EPOLLERR : 0);
}
