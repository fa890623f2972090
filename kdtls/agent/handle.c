// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>
#include <linux/wait_bit.h>

#include "agent/handle.h"
#include "agent/keyring.h"
#include "agent/options.h"
#include "agent/quota.h"
#include "agent/request.h"
#include "base/optval.h"
#include "compat/internals.h"
#include "conn/facts.h"
#include "conn/keys.h"
#include "conn/options.h"
#include "listen/validate.h"
#include "rx/recv.h"
#include "tx/send.h"
#include "udp/address.h"

/**
 * struct kdtls_agent_call - a system call on a handle, being forwarded to the user's socket
 * @handle: its call_lock is held
 * @request: cannot be freed until the call ends
 * @dsk: the request's socket, whose cgroup is charged for what the call allocates
 * @memcg: the active cgroup to restore afterwards
 */
struct kdtls_agent_call {
	struct kdtls_agent_handle *handle;
	struct kdtls_agent_request *request;
	struct kdtls_sock *dsk;
	struct mem_cgroup *memcg;
};

static struct proto kdtls_agent_handle_proto = {
	.name = "DTLS-AGENT",
	.owner = THIS_MODULE,
	.obj_size = sizeof(struct kdtls_agent_handle),
};

static struct kdtls_agent_handle *kdtls_agent_handle_of(const struct socket *sock)
{
	return container_of(sock->sk, struct kdtls_agent_handle, inet.sk);
}

static int kdtls_agent_handle_relay_wake_up(struct wait_queue_entry *entry, unsigned int mode,
					    int flags, void *key)
{
	struct kdtls_agent_handle *handle = container_of(entry, struct kdtls_agent_handle, wait);

	__wake_up(sk_sleep(&handle->inet.sk), mode, 0, key);
	return 0;
}

void kdtls_agent_handle_attach(struct kdtls_agent_handle *handle,
			       struct kdtls_agent_request *request)
{
	handle->agent = kdtls_agent_of(request);
	lockdep_assert_held(&handle->agent->lock);

	handle->request = request;
	handle->is_listener = request->is_listener;
	request->handle = handle;
	/* Before a client's gate, which hides the handshake's events from the owner. */
	kdtls_wait_queue_add_first(sk_sleep(&request->dsk->inet.sk), &handle->wait);
}

void kdtls_agent_handle_cancel(struct kdtls_agent_request *request)
{
	struct kdtls_agent_handle *handle = request->handle;

	lockdep_assert_held(&kdtls_agent_of(request)->lock);

	if (!handle)
		return;
	remove_wait_queue(sk_sleep(&request->dsk->inet.sk), &handle->wait);
	/*
	 * The agent may keep working on the request until it closes the handle, so keep a charge.
	 */
	if (!request->listener) {
		kdtls_agent_quota_force_charge(handle->agent, request->quota_uid);
		handle->quota_uid = request->quota_uid;
	}
	request->handle = NULL;
	handle->request = NULL;
	wake_up_interruptible_all(sk_sleep(&handle->inet.sk));
}

static struct kdtls_agent_request *kdtls_agent_live_request(const struct kdtls_agent_handle *handle)
{
	lockdep_assert_held(&handle->agent->lock);

	return handle->request && !READ_ONCE(handle->request->expired) ? handle->request : NULL;
}

static int kdtls_agent_call_begin(struct socket *sock, struct kdtls_agent_call *call)
{
	struct kdtls_agent_handle *handle = kdtls_agent_handle_of(sock);

	mutex_lock(&handle->call_lock);
	mutex_lock(&handle->agent->lock);
	call->request = kdtls_agent_live_request(handle);
	if (call->request)
		WRITE_ONCE(call->request->calls, call->request->calls + 1);
	mutex_unlock(&handle->agent->lock);
	if (!call->request) {
		mutex_unlock(&handle->call_lock);
		return -ECANCELED;
	}
	call->handle = handle;
	call->dsk = call->request->dsk;
	call->memcg = kdtls_memcg_enter(&call->dsk->inet.sk);
	return 0;
}

/* Returns @result. */
static int kdtls_agent_call_end(struct kdtls_agent_call *call, int result)
{
	struct kdtls_agent_request *request = call->request;
	struct kdtls_agent_handle *handle = call->handle;

	set_active_memcg(call->memcg);
	mutex_lock(&handle->agent->lock);
	WRITE_ONCE(request->calls, request->calls - 1);
	/* Pairs with the wait in kdtls_agent_request_destroy(). */
	smp_mb();
	wake_up_var(&request->calls);
	mutex_unlock(&handle->agent->lock);
	mutex_unlock(&handle->call_lock);
	return result;
}

/* Returns and clears an ICMP error. The agent gets these, so the owner sees only the outcome. */
static int kdtls_agent_icmp_error(struct kdtls_sock *dsk)
{
	return -xchg(&dsk->agent_error, 0);
}

/* A socket with a live handle is not established, so the agent cannot send application data. */
static int kdtls_agent_handle_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct kdtls_agent_call call;
	int ret = kdtls_agent_call_begin(sock, &call);

	if (ret)
		return ret;
	msg->msg_flags |= MSG_DONTWAIT;
	if (call.handle->is_listener)
		ret = kdtls_validation_sendmsg(call.dsk, msg, true);
	else
		ret = kdtls_agent_icmp_error(call.dsk) ?:
			      kdtls_send(call.dsk, msg, KDTLS_SENDER_AGENT);
	return kdtls_agent_call_end(&call, ret);
}

static int kdtls_agent_handle_recvmsg(struct socket *sock, struct msghdr *msg, size_t len,
				      int flags)
{
	struct kdtls_agent_call call;
	int ret = kdtls_agent_call_begin(sock, &call);

	if (ret)
		return ret;
	flags |= MSG_DONTWAIT;
	if (!(flags & MSG_DTLS_HANDSHAKE) || (flags & MSG_ERRQUEUE))
		ret = -ENOTCONN;
	else if (call.handle->is_listener)
		ret = kdtls_agent_server_check_keys(call.handle, call.request) ?:
			      kdtls_validation_recvmsg(call.dsk, msg, flags);
	else
		ret = kdtls_agent_icmp_error(call.dsk) ?: kdtls_recv(call.dsk, msg, flags, true);
	return kdtls_agent_call_end(&call, ret);
}

static __poll_t kdtls_agent_handle_poll_listener(struct kdtls_agent_request *request)
{
	__poll_t events = kdtls_validation_has_hello(request->dsk) ? EPOLLPRI : 0;

	if (kdtls_agent_server_can_accept_hello(request))
		events |= EPOLLIN | EPOLLRDNORM;
	return events;
}

static __poll_t kdtls_agent_handle_poll_connection(struct kdtls_sock *dsk)
{
	__poll_t events = kdtls_rx_poll(dsk, false) & ~EPOLLMSG;
	struct sock *sk = &dsk->inet.sk;

	if (kdtls_sk_failure(dsk) || READ_ONCE(dsk->agent_error))
		events |= EPOLLERR;
	return events | (sock_writeable(sk) ? EPOLLOUT | EPOLLWRNORM : 0);
}

static __poll_t kdtls_agent_handle_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct kdtls_agent_handle *handle = kdtls_agent_handle_of(sock);
	__poll_t events = EPOLLIN | EPOLLRDNORM | EPOLLERR | EPOLLHUP;
	struct kdtls_agent_request *request;

	sock_poll_wait(file, sock, wait);
	mutex_lock(&handle->agent->lock);
	request = kdtls_agent_live_request(handle);
	if (request)
		events = handle->is_listener ? kdtls_agent_handle_poll_listener(request) :
					       kdtls_agent_handle_poll_connection(request->dsk);
	mutex_unlock(&handle->agent->lock);
	return events;
}

static int kdtls_agent_handle_getname(struct socket *sock, struct sockaddr *name, int peer)
{
	struct kdtls_agent_call call;
	int err = kdtls_agent_call_begin(sock, &call);

	return err ?: kdtls_agent_call_end(&call, kdtls_addr_getname(call.dsk, name, peer));
}

static int kdtls_agent_handle_set_option(struct kdtls_sock *dsk, int name, sockptr_t value,
					 unsigned int len)
{
	/* Only check the keys. The verdict establishes the socket, once its facts are set too. */
	if (name == DTLS_ESTABLISH)
		return kdtls_conn_check_keyed(dsk);
	if (kdtls_is_handshake_option(name) || name == DTLS_RETRANSMIT_MS || name == DTLS_FOLLOW)
		return kdtls_option_set(dsk, name, value, len);
	return kdtls_is_fact_option(name) ? kdtls_fact_set(dsk, name, value, len) : -ENOPROTOOPT;
}

static int kdtls_agent_handle_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
					 unsigned int len)
{
	struct kdtls_agent_call call;
	int verdict, err;

	if (level != SOL_DTLS)
		return -ENOPROTOOPT;
	err = kdtls_agent_call_begin(sock, &call);
	if (err)
		return err;

	if (name == DTLS_AGENT_DONE) {
		err = kdtls_optval_copy_int(&verdict, value, len) ?:
			      kdtls_agent_request_complete(call.handle, call.request, verdict);
	} else if (call.handle->is_listener) {
		err = -ENOPROTOOPT;
	} else {
		err = kdtls_lock_sock_killable(&call.dsk->inet.sk);
		if (err)
			return kdtls_agent_call_end(&call, err);
		err = kdtls_agent_handle_set_option(call.dsk, name, value, len);
		release_sock(&call.dsk->inet.sk);
	}
	return kdtls_agent_call_end(&call, err);
}

/* Returns a reference. */
static struct key *kdtls_agent_handle_find_key(struct kdtls_agent_call *call, key_serial_t serial)
{
	const struct kdtls_agent_settings *settings = &call->request->settings;
	struct key *key = NULL;
	unsigned int i;

	mutex_lock(&call->handle->agent->lock);
	for (i = 0; call->handle->request && i < settings->key_count && !key; i++) {
		if (key_serial(settings->keys[i]) == serial)
			key = key_get(settings->keys[i]);
	}
	mutex_unlock(&call->handle->agent->lock);
	return key;
}

static int kdtls_agent_handle_get_key(struct kdtls_agent_call *call, char __user *value,
				      int __user *len_out)
{
	key_serial_t serial;
	unsigned int len;
	struct key *key;
	int size, err;
	void *payload;

	if (get_user(size, len_out))
		return -EFAULT;
	if (size < (int)sizeof(serial))
		return -EINVAL;
	if (copy_from_user(&serial, value, sizeof(serial)))
		return -EFAULT;
	key = kdtls_agent_handle_find_key(call, serial);
	if (!key)
		return -ENOKEY;
	payload = kdtls_keyring_read(key, &len);
	key_put(key);
	if (IS_ERR(payload))
		return PTR_ERR(payload);

	err = size < len ? -ERANGE : 0;
	if (put_user(len, len_out) || (!err && copy_to_user(value, payload, len)))
		err = -EFAULT;
	kfree_sensitive(payload);
	return err;
}

static int kdtls_agent_handle_getsockopt(struct socket *sock, int level, int name,
					 char __user *value, int __user *len)
{
	struct kdtls_agent_call call;
	int err = level == SOL_DTLS ? kdtls_agent_call_begin(sock, &call) : -ENOPROTOOPT;

	if (err)
		return err;
	if (name == DTLS_AGENT_KEY)
		return kdtls_agent_call_end(&call, kdtls_agent_handle_get_key(&call, value, len));
	return kdtls_agent_call_end(&call, kdtls_sockopt_get_user(call.dsk, name, value, len));
}

static struct kdtls_agent_handle *kdtls_agent_handle_alloc(struct socket *sock,
							   const struct sock *target_sk)
{
	/* The handle's wait queue is woken under the lock of another socket's. */
	static struct lock_class_key wait_class;
	struct kdtls_agent_handle *handle;
	struct sock *sk;

	sk = sk_alloc(sock_net(target_sk), target_sk->sk_family, GFP_KERNEL,
		      &kdtls_agent_handle_proto, false);
	if (!sk)
		return NULL;
	sock_init_data(sock, sk);
	lockdep_set_class(&sock->wq.wait.lock, &wait_class);
	sk->sk_protocol = IPPROTO_DTLS;

	handle = kdtls_agent_handle_of(sock);
	handle->inet.pinet6 = &handle->inet6;
	handle->quota_uid = INVALID_UID;
	mutex_init(&handle->call_lock);
	init_waitqueue_func_entry(&handle->wait, kdtls_agent_handle_relay_wake_up);
	return handle;
}

static int kdtls_agent_handle_accept(struct socket *sock, struct socket *new_sock, int flags,
				     bool kern)
{
	struct kdtls_agent_handle *new_handle;
	struct kdtls_agent_call call;
	int err = kdtls_agent_call_begin(sock, &call);

	if (err)
		return err;
	if (!call.handle->is_listener)
		return kdtls_agent_call_end(&call, -EINVAL);
	new_handle = kdtls_agent_handle_alloc(new_sock, sock->sk);
	if (!new_handle)
		return kdtls_agent_call_end(&call, -ENOMEM);
	return kdtls_agent_call_end(&call,
				    kdtls_agent_server_accept_hello(call.handle, call.request,
								    new_handle));
}

static int kdtls_agent_handle_release(struct socket *sock)
{
	struct kdtls_agent_handle *handle;

	if (!sock->sk)
		return 0;
	handle = kdtls_agent_handle_of(sock);
	/* A handle that was never attached may be released with the agent's lock held. */
	if (handle->agent) {
		mutex_lock(&handle->agent->lock);
		if (handle->request)
			kdtls_agent_request_abandon(handle->request);
		if (uid_valid(handle->quota_uid))
			kdtls_agent_quota_uncharge(handle->agent, handle->quota_uid);
		mutex_unlock(&handle->agent->lock);
	}
	if (handle->connection)
		sock_release(handle->connection);

	sock_orphan(sock->sk);
	sock_put(sock->sk);
	sock->sk = NULL;
	return 0;
}

KDTLS_DEFINE_ACCEPT_OP(kdtls_agent_handle_accept);

/* clang-format off */
#define HANDLE_OPS(protocol_family) {		\
	.family = protocol_family,		\
	.owner = THIS_MODULE,			\
	.release = kdtls_agent_handle_release,		\
	.accept = kdtls_agent_handle_accept_op,	\
	.getname = kdtls_agent_handle_getname,		\
	.poll = kdtls_agent_handle_poll,			\
	.setsockopt = kdtls_agent_handle_setsockopt,	\
	.getsockopt = kdtls_agent_handle_getsockopt,	\
	.sendmsg = kdtls_agent_handle_sendmsg,		\
	.recvmsg = kdtls_agent_handle_recvmsg,		\
	.bind = sock_no_bind,			\
	.connect = sock_no_connect,		\
	.listen = sock_no_listen,		\
	.shutdown = sock_no_shutdown,		\
	.ioctl = sock_no_ioctl,			\
	.socketpair = sock_no_socketpair,	\
	.mmap = sock_no_mmap,			\
}

/* clang-format on */

static const struct proto_ops kdtls_agent_handle_ops_v4 = HANDLE_OPS(PF_INET);
static const struct proto_ops kdtls_agent_handle_ops_v6 = HANDLE_OPS(PF_INET6);

/* Creates an unattached *@handle in the family of @request's socket, and returns its file. */
struct file *kdtls_agent_handle_open(const struct kdtls_agent_request *request,
				     struct kdtls_agent_handle **handle)
{
	const struct sock *target_sk = &request->dsk->inet.sk;
	struct socket *sock;
	int err;

	err = sock_create_lite(target_sk->sk_family, SOCK_DGRAM, IPPROTO_DTLS, &sock);
	if (err)
		return ERR_PTR(err);
	__module_get(THIS_MODULE);
	sock->ops = target_sk->sk_family == AF_INET ? &kdtls_agent_handle_ops_v4 :
						      &kdtls_agent_handle_ops_v6;
	*handle = kdtls_agent_handle_alloc(sock, target_sk);
	if (*handle)
		return sock_alloc_file(sock, O_NONBLOCK, NULL);
	sock_release(sock);
	return ERR_PTR(-ENOMEM);
}
