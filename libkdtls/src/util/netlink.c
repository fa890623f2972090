// SPDX-License-Identifier: MIT
#include <errno.h>

#include "util/netlink.h"

static int enable(struct nl_sock *sock, int option)
{
	int on = 1;

	return setsockopt(nl_socket_get_fd(sock), SOL_NETLINK, option, &on, sizeof(on));
}

int kdtls_nl_open(struct nl_sock **sock, int protocol)
{
	int code, errnum;

	*sock = nl_socket_alloc();
	code = *sock ? nl_connect(*sock, protocol) : -NLE_NOMEM;
	if (code) {
		errnum = errno;
		nl_socket_free(*sock);
		*sock = NULL;
		errno = errnum;
		return code;
	}
	nl_socket_set_msg_buf_size(*sock, KDTLS_NL_MESSAGE_SIZE);
	/* With both, an error's message directly follows the request's header. */
	if (!enable(*sock, NETLINK_CAP_ACK))
		enable(*sock, NETLINK_EXT_ACK);
	return 0;
}
