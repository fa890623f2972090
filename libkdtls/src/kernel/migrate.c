// SPDX-License-Identifier: MIT
/* kdtls_move(): migrating a connection to another local address or port. */
#include <netinet/in.h>

#include "kernel/address.h"
#include "kernel/socket.h"

static int check_can_migrate(int fd, struct kdtls_error *err)
{
	struct dtls_info info;

	if (kdtls_kernel_get_info(fd, &info, err))
		return -1;
	if (info.state != DTLS_STATE_ESTABLISHED)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, ENOTCONN,
				       "only an established connection can move; connect first");
	if (!info.tx_cid_len)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EOPNOTSUPP,
			"the peer has given no connection ID to know this end by; turn IDs on at both ends, or connect anew");
	return 0;
}

/* An IPv6 socket takes an IPv4 address in its mapped form. */
static int bind_mapped(int fd, int family, const struct addrinfo *address)
{
	const struct sockaddr_in *plain = (const struct sockaddr_in *)address->ai_addr;
	struct sockaddr_in6 mapped = { .sin6_family = AF_INET6, .sin6_port = plain->sin_port };

	if (family != AF_INET6 || address->ai_family != AF_INET)
		return bind(fd, address->ai_addr, address->ai_addrlen);
	mapped.sin6_addr.s6_addr32[2] = htonl(0xffff);
	mapped.sin6_addr.s6_addr32[3] = plain->sin_addr.s_addr;
	return bind(fd, (struct sockaddr *)&mapped, sizeof(mapped));
}

/* Used for the options that decide which packets a port receives. */
static int copy_option(int from, int to, int level, int option)
{
	socklen_t len = sizeof(int);
	int value;

	if (getsockopt(from, level, option, &value, &len))
		return -1;
	return setsockopt(to, level, option, &value, len);
}

static int migrate_to(int fd, int family, const struct addrinfo *address)
{
	int target = kdtls_socket(family, NULL);
	bool failed = target < 0 || copy_option(fd, target, SOL_SOCKET, SO_BINDTOIFINDEX) ||
		      (family == AF_INET6 && copy_option(fd, target, IPPROTO_IPV6, IPV6_V6ONLY)) ||
		      bind_mapped(target, family, address) ||
		      kdtls_kernel_set_int(fd, DTLS_MOVE_LOCAL, target);

	kdtls_close_keep_errno(target);
	return failed ? -1 : 0;
}

static int explain_error(const char *address, const char *port, struct kdtls_error *err)
{
	if (errno == EBUSY)
		return kdtls_error_set(
			err, KDTLS_ERROR_AGAIN, EBUSY,
			"the peer is moving too; try again once its path is checked");
	if (errno == EPIPE)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EPIPE,
			"the peer would not hear of the move; move before shutdown()");
	if (errno == EPERM)
		return kdtls_error_set(
			err, KDTLS_ERROR_NETWORK, EPERM,
			"cannot move to %s: %m; give an address of the socket's device", address);
	return kdtls_error_set(
		err, KDTLS_ERROR_NETWORK, errno,
		"cannot move to %s port %s: %m; give a free port, and an address of this machine that reaches the peer",
		address, port);
}

int kdtls_move(int fd, const char *address, const char *port, struct kdtls_error *err)
{
	struct addrinfo *addresses, *each;
	socklen_t len = sizeof(int);
	int family, errnum;

	if (check_can_migrate(fd, err))
		return -1;
	if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &len))
		return kdtls_error_errno(err, "cannot read the socket's family");
	address = address ?: family == AF_INET ? "0.0.0.0" : "::";
	port = port ?: "0";
	addresses = kdtls_resolve(address, port, AI_PASSIVE, err);
	if (!addresses)
		return -1;
	for (each = addresses; each && migrate_to(fd, family, each); each = each->ai_next)
		;
	errnum = errno;
	freeaddrinfo(addresses);
	if (each)
		return 0;
	errno = errnum;
	return explain_error(address, port, err);
}
