// SPDX-License-Identifier: GPL-2.0-only
/* What other modules may call. */
#include <linux/export.h>

#include "agent/keyring.h"
#include "agent/options.h"
#include "agent/settings.h"
#include "base/error_notifier.h"
#include "include/net/kdtls.h"
#include "sock.h"
#include "socket/io.h"
#include "socket/sockopt.h"

static struct kdtls_sock *kdtls_api_sock(struct socket *sock)
{
	might_sleep();

	return kdtls_is_socket(sock) ? kdtls_sk(sock->sk) : NULL;
}

/**
 * kdtls_find_key() - look a key up as DTLS_IDENTITY does, with the current task's credentials
 * @name: its description
 *
 * Return: a reference for key_put(), or an error pointer.
 */
struct key *kdtls_find_key(const char *name)
{
	return kdtls_keyring_find(name);
}
EXPORT_SYMBOL_GPL(kdtls_find_key);

/**
 * kdtls_sock_set() - as setsockopt() at SOL_DTLS
 * @sock: a DTLS socket
 * @option: DTLS_*
 * @value: in kernel memory
 * @len: its size
 *
 * Return: 0 or a negative errno.
 */
int kdtls_sock_set(struct socket *sock, int option, const void *value, unsigned int len)
{
	if (!kdtls_api_sock(sock))
		return -EPROTOTYPE;
	return kdtls_setsockopt(sock, SOL_DTLS, option, KERNEL_SOCKPTR((void *)value), len);
}
EXPORT_SYMBOL_GPL(kdtls_sock_set);

/**
 * kdtls_sock_add_key() - give a socket a key that has been looked up already
 * @sock: a DTLS socket that neither is connected nor listens
 * @option: DTLS_IDENTITY or DTLS_TRUST
 * @key: of the type DTLS_KEY_TYPE. No permission is checked. The socket takes its own reference
 *
 * Return: 0, -EXDEV if @key was added in another network namespace, or another negative errno.
 */
int kdtls_sock_add_key(struct socket *sock, int option, struct key *key)
{
	struct kdtls_sock *dsk = kdtls_api_sock(sock);
	int err;

	if (!dsk)
		return -EPROTOTYPE;
	if (option != DTLS_IDENTITY && option != DTLS_TRUST)
		return -ENOPROTOOPT;
	lock_sock(sock->sk);
	err = kdtls_agent_settings_add_key(dsk, option, key);
	release_sock(sock->sk);
	return err;
}
EXPORT_SYMBOL_GPL(kdtls_sock_add_key);

/**
 * kdtls_sock_get() - as getsockopt() at SOL_DTLS, except for DTLS_TICKET
 * @sock: a DTLS socket
 * @option: DTLS_*
 * @value: in kernel memory
 * @len: the room there
 *
 * Return: the length of the value, or a negative errno.
 */
int kdtls_sock_get(struct socket *sock, int option, void *value, unsigned int len)
{
	struct kdtls_sock *dsk = kdtls_api_sock(sock);
	int room = min_t(unsigned int, len, INT_MAX), err;

	if (!dsk)
		return -EPROTOTYPE;
	err = kdtls_sockopt_get(dsk, option, KERNEL_SOCKPTR(value), &room);
	return err ?: room;
}
EXPORT_SYMBOL_GPL(kdtls_sock_get);

/**
 * kdtls_sock_monitor() - ask to be told when a connection has died
 * @sock: a DTLS socket, before or after it connects
 * @queue: where @work is to run
 * @work: is queued once, when kdtls_sock_death() stops giving 0, which may be at once.
 *	It may release @sock, and is not queued after sock_release() has returned
 * @silence_ms: if not 0, an established connection also counts as dead when no
 *	authentic record has come for so long
 *
 * Return: 0, -EBUSY if this was asked before, or another negative errno.
 */
int kdtls_sock_monitor(struct socket *sock, struct workqueue_struct *queue,
		       struct work_struct *work, unsigned int silence_ms)
{
	struct kdtls_sock *dsk = kdtls_api_sock(sock);

	if (!dsk)
		return -EPROTOTYPE;
	return kdtls_notifier_register(dsk, queue, work, msecs_to_jiffies(silence_ms));
}
EXPORT_SYMBOL_GPL(kdtls_sock_monitor);

/**
 * kdtls_sock_death() - why a connection has to be replaced
 * @sock: a DTLS socket
 *
 * Return: 0 if it need not be. Otherwise -ESHUTDOWN after the peer's close_notify,
 * -EKEYEXPIRED if a key is wearing out and can have no successor, -ETIMEDOUT after
 * silence, or the error that ended the connection or its handshake.
 */
int kdtls_sock_death(struct socket *sock)
{
	struct kdtls_sock *dsk = kdtls_api_sock(sock);

	return dsk ? kdtls_notifier_error(dsk) : -EPROTOTYPE;
}
EXPORT_SYMBOL_GPL(kdtls_sock_death);
