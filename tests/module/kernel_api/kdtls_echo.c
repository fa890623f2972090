// SPDX-License-Identifier: MIT
/*
 * A sample user of <net/kdtls.h>, in the network namespace of the process that loads it. It
 * greets each peer and echoes its records. With peer_name it is a client, which reconnects
 * whenever its connection ends. Without peer_name, it listens.
 *
 * Everything runs on one ordered workqueue, and so needs no lock.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/inet.h>
#include <linux/key.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <net/kdtls.h>
#include <net/sock.h>

#define BACKLOG 16
#define REDIAL_DELAY HZ

static char *host = "127.0.0.1", *port = "4433";
module_param(host, charp, 0);
module_param(port, charp, 0);

static char *peer_name = "", *identity = "", *trust = "", *alpn = "";
module_param(peer_name, charp, 0);
module_param(identity, charp, 0);
MODULE_PARM_DESC(identity, "The name of a key that the loading process may use");
module_param(trust, charp, 0);
MODULE_PARM_DESC(trust, "Likewise");
module_param(alpn, charp, 0);

static bool blocking;
module_param(blocking, bool, 0);
MODULE_PARM_DESC(blocking, "Wait for the handshake in kernel_connect()");
static unsigned int silence_ms;
module_param(silence_ms, uint, 0);
MODULE_PARM_DESC(silence_ms, "Give up on a peer that is silent for so long");
static unsigned int key_blocks;
module_param(key_blocks, uint, 0);
MODULE_PARM_DESC(key_blocks, "Lower the limit on a key's use");

/**
 * struct endpoint - a connection or the listener
 * @list: its entry in connections
 * @sock: its socket
 * @wait: its entry in the socket's wait queue, which is woken for every event
 * @greeted: whether it has been seen established
 */
struct endpoint {
	struct list_head list;
	struct socket *sock;
	struct wait_queue_entry wait;
	bool greeted;
};

static void serve(struct work_struct *work);
static void reap(struct work_struct *work);
static void dial(struct work_struct *work);

static DECLARE_WORK(serve_work, serve);
static DECLARE_WORK(reap_work, reap);
static DECLARE_DELAYED_WORK(dial_work, dial);
static struct workqueue_struct *queue;
static bool stopping;

static struct net *home;
static struct sockaddr_storage address;
static struct key *identity_key, *trust_key;
static struct endpoint *listener;
static LIST_HEAD(connections);
static char buffer[DTLS_MAX_RECORD + 1];

static int wake(struct wait_queue_entry *wait, unsigned int mode, int flags, void *events)
{
	queue_work(queue, &serve_work);
	return 0;
}

/* Releases @sock if it fails. */
static struct endpoint *endpoint_new(struct socket *sock)
{
	struct endpoint *endpoint = kzalloc(sizeof(*endpoint), GFP_KERNEL);

	if (!endpoint) {
		sock_release(sock);
		return NULL;
	}
	INIT_LIST_HEAD(&endpoint->list);
	endpoint->sock = sock;
	init_waitqueue_func_entry(&endpoint->wait, wake);
	add_wait_queue(sk_sleep(sock->sk), &endpoint->wait);
	queue_work(queue, &serve_work);
	return endpoint;
}

static void endpoint_free(struct endpoint *endpoint)
{
	remove_wait_queue(sk_sleep(endpoint->sock->sk), &endpoint->wait);
	sock_release(endpoint->sock);
	list_del(&endpoint->list);
	kfree(endpoint);
}

/* Takes ownership of @sock. */
static int add_connection(struct socket *sock)
{
	struct endpoint *connection = endpoint_new(sock);
	int err;

	if (!connection)
		return -ENOMEM;
	list_add_tail(&connection->list, &connections);
	err = kdtls_sock_monitor(sock, queue, &reap_work, silence_ms);
	if (err)
		endpoint_free(connection);
	return err;
}

static int configure(struct socket *sock)
{
	struct dtls_key_limits limits = { .blocks = key_blocks };
	int err;

	err = kdtls_sock_set(sock, DTLS_PEER_NAME, peer_name, strlen(peer_name));
	if (!err)
		err = kdtls_sock_set(sock, DTLS_ALPN, alpn, strlen(alpn));
	if (!err)
		err = kdtls_sock_set(sock, DTLS_KEY_LIMITS, &limits, sizeof(limits));
	if (!err && identity_key)
		err = kdtls_sock_add_key(sock, DTLS_IDENTITY, identity_key);
	if (!err && trust_key)
		err = kdtls_sock_add_key(sock, DTLS_TRUST, trust_key);
	return err;
}

static int connect_or_listen(struct socket *sock)
{
	void *name = &address;
	int err;

	if (!*peer_name)
		return kernel_bind(sock, name, sizeof(address)) ?: kernel_listen(sock, BACKLOG);
	err = kernel_connect(sock, name, sizeof(address), blocking ? 0 : O_NONBLOCK);
	return err == -EINPROGRESS ? 0 : err;
}

static struct socket *open_socket(void)
{
	struct socket *sock;
	int err;

	err = sock_create_kern(home, address.ss_family, SOCK_DGRAM, IPPROTO_DTLS, &sock);
	if (err)
		return ERR_PTR(err);
	err = configure(sock) ?: connect_or_listen(sock);
	if (err) {
		sock_release(sock);
		return ERR_PTR(err);
	}
	return sock;
}

static void dial(struct work_struct *work)
{
	struct socket *sock;
	int err;

	if (READ_ONCE(stopping))
		return;
	sock = open_socket();
	err = IS_ERR(sock) ? PTR_ERR(sock) : add_connection(sock);
	if (err) {
		pr_info("cannot connect: %d\n", err);
		queue_delayed_work(queue, &dial_work, REDIAL_DELAY);
	}
}

static void send_buffer(struct socket *sock, size_t len)
{
	struct kvec vector = { .iov_base = buffer, .iov_len = len };
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT };
	int ret = kernel_sendmsg(sock, &msg, &vector, 1, len);

	if (ret < 0)
		pr_info_ratelimited("cannot send: %d\n", ret);
}

static void print_conninfo(struct socket *sock, int option, const char *name)
{
	int len = kdtls_sock_get(sock, option, buffer, sizeof(buffer));

	if (len >= 0)
		pr_info("%s: %*pE\n", name, len, buffer);
}

static bool greet(struct socket *sock)
{
	struct dtls_info info;

	if (kdtls_sock_get(sock, DTLS_INFO, &info, sizeof(info)) < 0 ||
	    info.state != DTLS_STATE_ESTABLISHED)
		return false;

	print_conninfo(sock, DTLS_PEER_SUBJECT, "subject");
	print_conninfo(sock, DTLS_PEER_PSK_IDENTITY, "PSK identity");
	print_conninfo(sock, DTLS_ALPN, "protocol");
	pr_info("established: DTLS 1.%d\n", info.version == DTLS_PROTOCOL_1_3 ? 3 : 2);
	send_buffer(sock, strscpy(buffer, "hello from the kernel\n", sizeof(buffer)));
	return true;
}

/* Returns whether more records may be waiting. */
static bool echo(struct socket *sock)
{
	struct kvec vector = { .iov_base = buffer, .iov_len = sizeof(buffer) };
	struct msghdr msg = {};
	int len = kernel_recvmsg(sock, &msg, &vector, 1, vector.iov_len, MSG_DONTWAIT);

	if (len > 0)
		send_buffer(sock, len);
	/* An ICMP error comes before the data. */
	return len > 0 || (len < 0 && len != -EAGAIN && !kdtls_sock_death(sock));
}

/* Serves one record of each connection in turn, so that none starves the others. */
static void serve(struct work_struct *work)
{
	struct endpoint *connection;
	struct socket *sock;

	if (READ_ONCE(stopping))
		return;
	if (listener && !kernel_accept(listener->sock, &sock, O_NONBLOCK)) {
		add_connection(sock);
		queue_work(queue, work);
	}
	list_for_each_entry(connection, &connections, list) {
		if (!connection->greeted)
			connection->greeted = greet(connection->sock);
		if (connection->greeted && echo(connection->sock))
			queue_work(queue, work);
	}
}

static void reap(struct work_struct *work)
{
	struct endpoint *connection, *next;
	int death;

	if (READ_ONCE(stopping))
		return;
	list_for_each_entry_safe(connection, next, &connections, list) {
		death = kdtls_sock_death(connection->sock);
		if (!death)
			continue;
		pr_info("died: %d\n", death);
		endpoint_free(connection);
		if (*peer_name)
			queue_delayed_work(queue, &dial_work, REDIAL_DELAY);
	}
}

/*
 * Runs when the namespace is deleted or the module is unloaded. Kernel sockets hold a
 * reference to neither.
 */
static void leave_namespace(struct net *net)
{
	struct endpoint *connection, *next;

	if (net != home)
		return;
	WRITE_ONCE(stopping, true);
	flush_workqueue(queue);
	cancel_delayed_work_sync(&dial_work);

	if (listener)
		endpoint_free(listener);
	list_for_each_entry_safe(connection, next, &connections, list)
		endpoint_free(connection);
	home = NULL;
	pr_info("stopped\n");
}

static struct pernet_operations namespace_ops = { .exit = leave_namespace };

/* Look the key up now, with the loader's credentials. A worker would not see its keyrings. */
static int find_key(const char *name, struct key **result)
{
	struct key *key = *name ? kdtls_find_key(name) : NULL;

	if (IS_ERR(key))
		return PTR_ERR(key);
	*result = key;
	return 0;
}

static int start(void)
{
	struct socket *sock;

	if (*peer_name) {
		queue_delayed_work(queue, &dial_work, 0);
		return 0;
	}
	sock = open_socket();
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	listener = endpoint_new(sock);
	if (!listener)
		return -ENOMEM;
	queue_work(queue, &serve_work);
	return 0;
}

static int __init echo_init(void)
{
	int err;

	home = current->nsproxy->net_ns;
	err = inet_pton_with_scope(home, AF_UNSPEC, host, port, &address);
	if (err)
		return err;
	queue = alloc_ordered_workqueue(KBUILD_MODNAME, 0);
	if (!queue)
		return -ENOMEM;
	err = find_key(identity, &identity_key) ?: find_key(trust, &trust_key);
	if (!err)
		err = register_pernet_subsys(&namespace_ops);
	if (err)
		goto put_keys;
	err = start();
	if (!err)
		return 0;

	unregister_pernet_subsys(&namespace_ops);
put_keys:
	key_put(identity_key);
	key_put(trust_key);
	destroy_workqueue(queue);
	return err;
}

static void __exit echo_exit(void)
{
	unregister_pernet_subsys(&namespace_ops);
	destroy_workqueue(queue);
	key_put(identity_key);
	key_put(trust_key);
}

module_init(echo_init);
module_exit(echo_exit);

MODULE_DESCRIPTION("A sample user of DTLS sockets");
MODULE_LICENSE("Dual MIT/GPL");
