// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>
#include <linux/wait_bit.h>

#include "handle.h"
#include "keyring.h"
#include "memory.h"
#include "quota.h"

/**
 * struct call - one of the agent's, on its way to the socket
 * @handle: whose call_lock it holds
 * @request: whose release waits for it
 * @dsk: the request's socket, whose cgroup pays for what the call allocates
 * @memcg: the one that paid before
 */
struct call {
	struct kdtls_handle *handle;
	struct kdtls_request *request;
	struct kdtls_sock *dsk;
	struct mem_cgroup *memcg;
};

static struct proto handle_proto = {
	.name = "DTLS-AGENT",
	.owner = THIS_MODULE,
	.obj_size = sizeof(struct kdtls_handle),
};

static struct kdtls_handle *handle_of(const struct socket *sock)
{
	return container_of(sock->sk, struct kdtls_handle, inet.sk);
}

static int relay_wake_up(struct wait_queue_entry *entry, unsigned int mode, int flags, void *key)
{
	struct kdtls_handle *handle = container_of(entry, struct kdtls_handle, relay);

	__wake_up(sk_sleep(&handle->inet.sk), mode, 0, key);
	return 0;
}

void kdtls_handle_attach(struct kdtls_handle *handle, struct kdtls_request *request)
{
	handle->agent = kdtls_agent_of(request);
	lockdep_assert_held(&handle->agent->lock);

	handle->request = request;
	handle->listens = request->listens;
	request->handle = handle;
	add_wait_queue(sk_sleep(&request->dsk->inet.sk), &handle->relay);
}

void kdtls_handle_cancel(struct kdtls_request *request)
{
	struct kdtls_handle *handle = request->handle;

	lockdep_assert_held(&kdtls_agent_of(request)->lock);

	if (!handle)
		return;
	remove_wait_queue(sk_sleep(&request->dsk->inet.sk), &handle->relay);
	/* Whatever the agent does for the request may go on until it closes the handle. */
	if (!request->listener) {
		kdtls_quota_force(handle->agent, request->payer);
		handle->payer = request->payer;
	}
	request->handle = NULL;
	handle->request = NULL;
	wake_up_interruptible_all(sk_sleep(&handle->inet.sk));
}

static struct kdtls_request *live_request(const struct kdtls_handle *handle)
{
	lockdep_assert_held(&handle->agent->lock);

	return handle->request && !READ_ONCE(handle->request->expired) ? handle->request : NULL;
}

static int call_begin(struct socket *sock, struct call *call)
{
	struct kdtls_handle *handle = handle_of(sock);

	mutex_lock(&handle->call_lock);
	mutex_lock(&handle->agent->lock);
	call->request = live_request(handle);
	if (call->request)
		WRITE_ONCE(call->request->calls, call->request->calls + 1);
	mutex_unlock(&handle->agent->lock);
	if (!call->request) {
		mutex_unlock(&handle->call_lock);
		return -ECANCELED;
	}
	call->handle = handle;
	call->dsk = call->request->dsk;
	call->memcg = kdtls_work_for(&call->dsk->inet.sk);
	return 0;
}

/* Passes @result on. */
static int call_end(struct call *call, int result)
{
	struct kdtls_request *request = call->request;
	struct kdtls_handle *handle = call->handle;

	set_active_memcg(call->memcg);
	mutex_lock(&handle->agent->lock);
	WRITE_ONCE(request->calls, request->calls - 1);
	/* Pairs with the waiter's in kdtls_request_destroy(). */
	smp_mb();
	wake_up_var(&request->calls);
	mutex_unlock(&handle->agent->lock);
	mutex_unlock(&handle->call_lock);
	return result;
}

/* ICMP errors wait here during the agent's handshake, so that the owner sees only its end. */
static int take_icmp_error(struct kdtls_sock *dsk)
{
	return -xchg(&dsk->agent_error, 0);
}

/* A connection is not established while it has a live handle, so no data passes. */
static int handle_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct call call;
	int ret = call_begin(sock, &call);

	if (ret)
		return ret;
	msg->msg_flags |= MSG_DONTWAIT;
	if (call.handle->listens)
		ret = kdtls_validation_sendmsg(call.dsk, msg, true);
	else
		ret = take_icmp_error(call.dsk) ?: kdtls_send(call.dsk, msg, true);
	return call_end(&call, ret);
}

static int handle_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags)
{
	struct call call;
	int ret = call_begin(sock, &call);

	if (ret)
		return ret;
	flags |= MSG_DONTWAIT;
	if (!(flags & MSG_DTLS_HANDSHAKE) || (flags & MSG_ERRQUEUE))
		ret = -ENOTCONN;
	else if (call.handle->listens)
		ret = kdtls_server_check_keys(call.handle, call.request) ?:
			      kdtls_validation_recvmsg(call.dsk, msg, flags);
	else
		ret = take_icmp_error(call.dsk) ?: kdtls_receive(call.dsk, msg, flags, true);
	return call_end(&call, ret);
}

static __poll_t listener_events(struct kdtls_request *request)
{
	__poll_t events = kdtls_validation_has_hello(request->dsk) ? EPOLLPRI : 0;

	if (kdtls_server_can_take_in(request))
		events |= EPOLLIN | EPOLLRDNORM;
	return events;
}

static __poll_t connection_events(struct kdtls_sock *dsk)
{
	__poll_t events = kdtls_rx_poll(dsk, false) & ~EPOLLMSG;
	struct sock *sk = &dsk->inet.sk;

	if (kdtls_failure(dsk) || READ_ONCE(dsk->agent_error))
		events |= EPOLLERR;
	return events | (sock_writeable(sk) ? EPOLLOUT | EPOLLWRNORM : 0);
}

static __poll_t handle_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct kdtls_handle *handle = handle_of(sock);
	__poll_t events = EPOLLIN | EPOLLRDNORM | EPOLLERR | EPOLLHUP;
	struct kdtls_request *request;

	sock_poll_wait(file, sock, wait);
	mutex_lock(&handle->agent->lock);
	request = live_request(handle);
	if (request)
		events = handle->listens ? listener_events(request) :
					   connection_events(request->dsk);
	mutex_unlock(&handle->agent->lock);
	return events;
}

static int handle_getname(struct socket *sock, struct sockaddr *name, int peer)
{
	struct call call;
	int err = call_begin(sock, &call);

	return err ?: call_end(&call, kdtls_read_name(call.dsk, name, peer));
}

static int set_option(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	/* Only the verdict establishes, when the facts are there too. */
	if (name == DTLS_ESTABLISH)
		return kdtls_check_keyed(dsk);
	if (kdtls_is_handshake_option(name) || name == DTLS_RETRANSMIT_MS || name == DTLS_FOLLOW)
		return kdtls_set_option(dsk, name, value, len);
	return kdtls_facts_set(dsk, name, value, len);
}

static int handle_setsockopt(struct socket *sock, int level, int name, sockptr_t value,
			     unsigned int len)
{
	struct call call;
	int verdict, err;

	if (level != SOL_DTLS)
		return -ENOPROTOOPT;
	err = call_begin(sock, &call);
	if (err)
		return err;

	if (name == DTLS_AGENT_DONE) {
		err = kdtls_copy_int(&verdict, value, len) ?:
			      kdtls_request_judge(call.handle, call.request, verdict);
	} else if (call.handle->listens) {
		err = -ENOPROTOOPT;
	} else {
		err = kdtls_lock_sock_killable(&call.dsk->inet.sk);
		if (err)
			return call_end(&call, err);
		err = set_option(call.dsk, name, value, len);
		release_sock(&call.dsk->inet.sk);
	}
	return call_end(&call, err);
}

/* Returns a reference. */
static struct key *find_key(struct call *call, key_serial_t serial)
{
	const struct kdtls_settings *settings = &call->request->settings;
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

static int get_key(struct call *call, char __user *value, int __user *len_out)
{
	key_serial_t serial;
	unsigned int len;
	struct key *key;
	int room, err;
	void *payload;

	if (get_user(room, len_out))
		return -EFAULT;
	if (room < (int)sizeof(serial))
		return -EINVAL;
	if (copy_from_user(&serial, value, sizeof(serial)))
		return -EFAULT;
	key = find_key(call, serial);
	if (!key)
		return -ENOKEY;
	payload = kdtls_keyring_read(key, &len);
	key_put(key);
	if (IS_ERR(payload))
		return PTR_ERR(payload);

	err = room < len ? -ERANGE : 0;
	if (put_user(len, len_out) || (!err && copy_to_user(value, payload, len)))
		err = -EFAULT;
	kfree_sensitive(payload);
	return err;
}

static int handle_getsockopt(struct socket *sock, int level, int name, char __user *value,
			     int __user *len)
{
	struct call call;
	int err = level == SOL_DTLS ? call_begin(sock, &call) : -ENOPROTOOPT;

	if (err)
		return err;
	if (name == DTLS_AGENT_KEY)
		return call_end(&call, get_key(&call, value, len));
	return call_end(&call, kdtls_get_option(call.dsk, name, value, len));
}

static struct kdtls_handle *create(struct socket *sock, const struct sock *target)
{
	/* It is woken under the lock of another socket's wait queue. */
	static struct lock_class_key wait_class;
	struct kdtls_handle *handle;
	struct sock *sk;

	sk = sk_alloc(sock_net(target), target->sk_family, GFP_KERNEL, &handle_proto, false);
	if (!sk)
		return NULL;
	sock_init_data(sock, sk);
	lockdep_set_class(&sock->wq.wait.lock, &wait_class);
	sk->sk_protocol = IPPROTO_DTLS;

	handle = handle_of(sock);
	handle->inet.pinet6 = &handle->inet6;
	handle->payer = INVALID_UID;
	mutex_init(&handle->call_lock);
	init_waitqueue_func_entry(&handle->relay, relay_wake_up);
	return handle;
}

int kdtls_handle_accept(struct socket *sock, struct socket *new_sock, int flags, bool kern)
{
	struct kdtls_handle *new_handle;
	struct call call;
	int err = call_begin(sock, &call);

	if (err)
		return err;
	if (!call.handle->listens)
		return call_end(&call, -EINVAL);
	new_handle = create(new_sock, sock->sk);
	if (!new_handle)
		return call_end(&call, -ENOMEM);
	return call_end(&call, kdtls_server_take_in(call.handle, call.request, new_handle));
}

static int handle_release(struct socket *sock)
{
	struct kdtls_handle *handle;

	if (!sock->sk)
		return 0;
	handle = handle_of(sock);
	/* One that was never attached may be released under this lock. */
	if (handle->agent) {
		mutex_lock(&handle->agent->lock);
		if (handle->request)
			kdtls_request_abandon(handle->request);
		if (uid_valid(handle->payer))
			kdtls_quota_uncharge(handle->agent, handle->payer);
		mutex_unlock(&handle->agent->lock);
	}
	if (handle->connection)
		sock_release(handle->connection);

	sock_orphan(sock->sk);
	sock_put(sock->sk);
	sock->sk = NULL;
	return 0;
}

/* clang-format off */
#define HANDLE_OPS(protocol_family) {		\
	.family = protocol_family,		\
	.owner = THIS_MODULE,			\
	.release = handle_release,		\
	.accept = kdtls_handle_accept_op,	\
	.getname = handle_getname,		\
	.poll = handle_poll,			\
	.setsockopt = handle_setsockopt,	\
	.getsockopt = handle_getsockopt,	\
	.sendmsg = handle_sendmsg,		\
	.recvmsg = handle_recvmsg,		\
	.bind = sock_no_bind,			\
	.connect = sock_no_connect,		\
	.listen = sock_no_listen,		\
	.shutdown = sock_no_shutdown,		\
	.ioctl = sock_no_ioctl,			\
	.socketpair = sock_no_socketpair,	\
	.mmap = sock_no_mmap,			\
}

/* clang-format on */

static const struct proto_ops ops_v4 = HANDLE_OPS(PF_INET);
static const struct proto_ops ops_v6 = HANDLE_OPS(PF_INET6);

/* Returns the file of a new *@handle that suits @request, and is not yet attached. */
struct file *kdtls_handle_open(const struct kdtls_request *request, struct kdtls_handle **handle)
{
	const struct sock *target = &request->dsk->inet.sk;
	struct socket *sock;
	int err;

	err = sock_create_lite(target->sk_family, SOCK_DGRAM, IPPROTO_DTLS, &sock);
	if (err)
		return ERR_PTR(err);
	__module_get(THIS_MODULE);
	sock->ops = target->sk_family == AF_INET ? &ops_v4 : &ops_v6;
	*handle = create(sock, target);
	if (*handle)
		return sock_alloc_file(sock, O_NONBLOCK, NULL);
	sock_release(sock);
	return ERR_PTR(-ENOMEM);
}
