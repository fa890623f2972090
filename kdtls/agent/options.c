// SPDX-License-Identifier: GPL-2.0-only
/* getsockopt() for a socket's owner or its agent: agent options, and those of the connection. */
#include "agent/options.h"
#include "agent/settings.h"
#include "compat/internals.h"
#include "conn/options.h"
#include "rx/ticket.h"
#include "sock.h"

/* Like kdtls_option_get(), but also knows the agent options. */
int kdtls_sockopt_get(struct kdtls_sock *dsk, int name, sockptr_t value, int *len)
{
	int err;

	if (!kdtls_is_agent_option(name))
		return kdtls_option_get(dsk, name, value, len);
	err = kdtls_lock_sock_killable(&dsk->inet.sk);
	if (err)
		return err;
	err = kdtls_agent_settings_get(dsk, name, value, len);
	release_sock(&dsk->inet.sk);
	return err;
}

int kdtls_sockopt_get_user(struct kdtls_sock *dsk, int name, char __user *value,
			   int __user *len_out)
{
	int len, err;

	if (get_user(len, len_out))
		return -EFAULT;
	if (len < 0)
		return -EINVAL;
	if (name == DTLS_TICKET)
		return kdtls_ticket_take(dsk, value, len_out, len);

	err = kdtls_sockopt_get(dsk, name, USER_SOCKPTR(value), &len);
	return (!err || err == -ERANGE) && put_user(len, len_out) ? -EFAULT : err;
}
