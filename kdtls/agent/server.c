// SPDX-License-Identifier: GPL-2.0-only
/* A listener whose accept gives only what the agent has established. */
#include <linux/cgroup.h>
#include <linux/memcontrol.h>
#include <linux/module.h>

#include "handle.h"

#define MAX_SHAKING 4096

/* For a socket that is about to listen. It does nothing to one that has no settings. */
int kdtls_server_begin(struct kdtls_sock *dsk)
{
	const struct kdtls_flow port_only = { .port = dsk->port };
	struct kdtls_request *request = dsk->request;
	bool validated = kdtls_validates(dsk);
	int err;

	sock_owned_by_me(&dsk->inet.sk);

	if (!request || kdtls_settings_are_empty(&request->settings))
		return 0;
	if (!kdtls_settings_have_identity(&request->settings))
		return -ENOKEY;

	if (!request->server) {
		request->server = kzalloc(sizeof(*request->server), GFP_KERNEL_ACCOUNT);
		if (!request->server)
			return -ENOMEM;
		INIT_LIST_HEAD(&request->server->shaking);
		INIT_LIST_HEAD(&request->server->ready);
	}
	request->server->port = kdtls_flow_hash(&port_only);
	WRITE_ONCE(request->refusal, 0);

	err = kdtls_validation_set(dsk, 1) ?: kdtls_request_submit(request, true);
	if (err && !validated && kdtls_validates(dsk))
		kdtls_validation_set(dsk, 0);
	return err;
}

/* The socket's backlog counter is the length of the ready list. */
unsigned int kdtls_server_ready_count(struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->inet.sk.sk_ack_backlog);
}

static bool has_room(const struct kdtls_request *listener)
{
	const struct sock *sk = &listener->dsk->inet.sk;

	lockdep_assert_held(&kdtls_agent_of(listener)->lock);

	return sk->sk_ack_backlog < READ_ONCE(sk->sk_max_ack_backlog) &&
	       listener->server->shaking_count < MAX_SHAKING;
}

/* Whether the agent's accept would find a hello, and room for its connection. */
bool kdtls_server_can_take_in(const struct kdtls_request *listener)
{
	return has_room(listener) && READ_ONCE(listener->dsk->listener.count);
}

/* In a call of @handle. If a key has changed, the agent has to take the listener anew. */
int kdtls_server_check_keys(struct kdtls_handle *handle, struct kdtls_request *listener)
{
	struct kdtls_key_stamp now;
	int err;

	mutex_lock(&handle->agent->lock);
	if (handle->request) {
		err = kdtls_settings_stamp(&listener->settings, true, &now);
		if (err)
			kdtls_request_end(listener, -err);
		else if (now.valid != listener->stamp.valid ||
			 now.versions != listener->stamp.versions)
			kdtls_request_abandon(listener);
	}
	err = handle->request ? 0 : -ECANCELED;
	mutex_unlock(&handle->agent->lock);
	return err;
}

/* A socket is born into its maker's cgroups, but the agent's filters are not the owner's. */
void kdtls_server_inherit_cgroups(struct sock *child, const struct sock *sk)
{
#ifdef CONFIG_SOCK_CGROUP_DATA
	struct cgroup *agents = sock_cgroup_ptr(&child->sk_cgrp_data);

	child->sk_cgrp_data = sk->sk_cgrp_data;
	cgroup_get(sock_cgroup_ptr(&child->sk_cgrp_data));
	cgroup_bpf_get(sock_cgroup_ptr(&child->sk_cgrp_data));
	cgroup_bpf_put(agents);
	cgroup_put(agents);
#endif
#ifdef CONFIG_MEMCG
	mem_cgroup_put(child->sk_memcg);
	child->sk_memcg = sk->sk_memcg;
	if (child->sk_memcg)
		css_get(&child->sk_memcg->css);
#endif
}

/* Until its owner accepts it, a connection needs a struct socket of ours. */
static int create_holder(const struct sock *sk, struct socket **holder)
{
	int err = sock_create_lite(sk->sk_family, SOCK_DGRAM, IPPROTO_DTLS, holder);

	if (err)
		return err;
	__module_get(THIS_MODULE);
	(*holder)->ops = sk->sk_socket->ops;
	SOCK_INODE(*holder)->i_uid = READ_ONCE(sk->sk_uid);
	return 0;
}

static int check_take_in(struct kdtls_handle *handle, struct kdtls_request *listener)
{
	int err = -ECANCELED;

	mutex_lock(&handle->agent->lock);
	if (handle->request)
		err = kdtls_server_can_take_in(listener) ? 0 : -EAGAIN;
	mutex_unlock(&handle->agent->lock);
	return err;
}

static int begin_handshake(struct kdtls_handle *handle, struct kdtls_request *listener,
			   struct kdtls_handle *new_handle)
{
	struct kdtls_request *request = kdtls_sk(new_handle->connection->sk)->request;
	int err = -ECANCELED;

	mutex_lock(&handle->agent->lock);
	if (handle->request) {
		request->listener = listener;
		request->stamp = listener->stamp;
		list_add_tail(&request->node, &listener->server->shaking);
		listener->server->shaking_count++;
		kdtls_handle_attach(new_handle, request);
		kdtls_request_start_clock(request, &listener->settings);
		err = 0;
	}
	mutex_unlock(&handle->agent->lock);
	return err;
}

/* The agent's accept, in a call of @handle. After a failure, @new_handle's release cleans up. */
int kdtls_server_take_in(struct kdtls_handle *handle, struct kdtls_request *listener,
			 struct kdtls_handle *new_handle)
{
	struct sock *sk = &listener->dsk->inet.sk;
	int err;

	/* Under this lock, a handle that is not cancelled means a socket that listens. */
	err = kdtls_lock_sock_killable(sk);
	if (err)
		return err;
	err = kdtls_server_check_keys(handle, listener) ?: check_take_in(handle, listener);
	if (!err)
		err = create_holder(sk, &new_handle->connection);
	if (!err)
		err = kdtls_accept_hello(listener->dsk, new_handle->connection, sk->sk_kern_sock);
	if (!err)
		err = kdtls_request_create(kdtls_sk(new_handle->connection->sk));
	if (!err)
		err = begin_handshake(handle, listener, new_handle);
	release_sock(sk);
	return err;
}

/* Takes a connection whose handshake is under way off its listener's books. */
void kdtls_server_forget(struct kdtls_request *request)
{
	struct kdtls_request *listener = request->listener;

	lockdep_assert_held(&kdtls_agent_of(request)->lock);

	list_del_init(&request->node);
	request->listener = NULL;
	if (listener->server->shaking_count-- == MAX_SHAKING)
		kdtls_wake(listener->dsk, EPOLLIN | EPOLLRDNORM);
}

/* The connection passes from its handle to its listener. */
void kdtls_server_deliver(struct kdtls_request *request)
{
	struct kdtls_request *listener = request->listener;
	struct sock *sk = &listener->dsk->inet.sk;

	request->handle->connection = NULL;
	kdtls_request_end(request, 0);
	list_add_tail(&request->node, &listener->server->ready);
	sk_acceptq_added(sk);
	sk->sk_data_ready(sk);
}

void kdtls_server_empty(struct kdtls_request *listener, struct list_head *unaccepted)
{
	struct kdtls_request *request, *next;

	list_for_each_entry_safe(request, next, &listener->server->shaking, node)
		kdtls_request_end(request, ECONNRESET);
	list_splice_init(&listener->server->ready, unaccepted);
	WRITE_ONCE(listener->dsk->inet.sk.sk_ack_backlog, 0);
}

void kdtls_server_close_all(struct list_head *unaccepted)
{
	struct kdtls_request *request, *next;

	list_for_each_entry_safe(request, next, unaccepted, node) {
		struct sock *sk = &request->dsk->inet.sk;

		list_del_init(&request->node);
		sock_reset_flag(sk, SOCK_LINGER);
		sock_release(sk->sk_socket);
		cond_resched();
	}
}

static struct kdtls_request *take_ready(struct kdtls_request *listener)
{
	struct kdtls_agent *agent = kdtls_agent_of(listener);
	struct kdtls_request *request;
	bool was_full;

	if (!kdtls_server_ready_count(listener->dsk))
		return NULL;
	mutex_lock(&agent->lock);
	request = list_first_entry_or_null(&listener->server->ready, struct kdtls_request, node);
	if (request) {
		was_full = !has_room(listener);
		list_del_init(&request->node);
		sk_acceptq_removed(&listener->dsk->inet.sk);
		if (was_full)
			kdtls_wake(listener->dsk, EPOLLIN | EPOLLRDNORM);
	}
	mutex_unlock(&agent->lock);
	return request;
}

/* Without the socket lock, it may have stopped listening and be anything by now. */
static int accept_error(struct kdtls_sock *dsk)
{
	if (!kdtls_is_delegated(dsk) || READ_ONCE(dsk->state) != DTLS_STATE_LISTENING)
		return -EINVAL;
	return -READ_ONCE(dsk->request->refusal);
}

static bool accept_is_ready(struct kdtls_sock *dsk)
{
	return kdtls_server_ready_count(dsk) || accept_error(dsk);
}

/* The owner's accept. */
int kdtls_server_accept(struct kdtls_sock *dsk, struct socket *new_sock, long timeout)
{
	unsigned long since = jiffies;
	struct kdtls_request *request;
	struct socket *holder;
	struct sock *sk;
	int err;

	while (!(request = take_ready(dsk->request))) {
		err = accept_error(dsk) ?: kdtls_wait(dsk, accept_is_ready, timeout, since);
		if (err)
			return err;
	}

	sk = &request->dsk->inet.sk;
	holder = sk->sk_socket;
	sock_graft(sk, new_sock);
	new_sock->state = SS_CONNECTED;
	holder->sk = NULL;
	sock_release(holder);
	return 0;
}

__poll_t kdtls_server_poll(struct kdtls_sock *dsk)
{
	return (kdtls_server_ready_count(dsk) ? EPOLLIN | EPOLLRDNORM : 0) |
	       (READ_ONCE(dsk->request->refusal) ? EPOLLERR : 0);
}
