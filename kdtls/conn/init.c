// SPDX-License-Identifier: GPL-2.0-only
/* Initialising a socket, whether it comes from socket() or from accept(). */
#include "conn/cid.h"
#include "conn/init.h"
#include "rx/input.h"
#include "sock.h"
#include "tx/control.h"

#define DEFAULT_RETRANSMIT_MS 1000

/* Otherwise lockdep gives a kernel user's socket the class of the UDP socket, which nests in it. */
static void kdtls_sk_set_lock_class(struct sock *sk)
{
	static struct lock_class_key owner_class, spin_class;

	sock_lock_init_class_and_name(sk, "slock-DTLS", &spin_class, "sk_lock-DTLS", &owner_class);
}

/* The socket can be released even if this fails. */
int kdtls_sk_init(struct sock *sk)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);
	struct kdtls_pool *pool;
	int err;

	kdtls_sk_set_lock_class(sk);
	sock_set_flag(sk, SOCK_RCU_FREE);
	kdtls_sock_claim_options(sk->sk_socket);
	dsk->net = kdtls_net(sock_net(sk));
	if (!kdtls_test_flag(dsk, KDTLS_ACCEPTED))
		dsk->options.retransmit_ms = DEFAULT_RETRANSMIT_MS;
	spin_lock_init(&dsk->listener.lock);
	INIT_LIST_HEAD(&dsk->listener.hellos);
	kdtls_cids_init(dsk);
	kdtls_control_init(dsk);
	kdtls_rx_init(dsk);

	pool = kdtls_pool_get(sk);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	dsk->pool = pool;
	err = xa_alloc(&dsk->net->sockets, &dsk->id, dsk, xa_limit_31b, GFP_KERNEL);
	if (err)
		return -ENOMEM;
	atomic_inc(&dsk->net->socket_count);
	sock_prot_inuse_add(sock_net(sk), sk->sk_prot_creator, 1);
	return 0;
}
