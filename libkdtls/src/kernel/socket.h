/* SPDX-License-Identifier: MIT */
/*
 * The socket calls that a handshake makes, as described in kdtls(7). None of them blocks. A
 * function returns -errno on failure, unless it takes a struct kdtls_error.
 */
#ifndef LIBKDTLS_KERNEL_SOCKET_H
#define LIBKDTLS_KERNEL_SOCKET_H

#include <sys/types.h>

#include "util/error.h"

/* Fails unless @fd is a socket of a module that this library can use. */
int kdtls_kernel_check(int fd, struct kdtls_error *err);

/* Options at the level SOL_DTLS. A get updates *@len. */
int kdtls_kernel_set(int fd, int option, const void *value, socklen_t len);
int kdtls_kernel_get(int fd, int option, void *value, socklen_t *len);

/* @kind is one of DTLS_HANDSHAKE_*. */
int kdtls_kernel_send(int fd, u32 kind, const void *data, size_t len);
/* The same from a listener with DTLS_LISTEN_VALIDATE, to the peer on @path. */
int kdtls_kernel_send_on(int fd, const struct dtls_path *path, u32 kind, const void *data,
			 size_t len);

/* Where a hello came from. */
struct kdtls_hello_source {
	struct dtls_path path;
	struct sockaddr_storage peer;
	socklen_t peer_len;
};

/* Receives one datagram from a listener with DTLS_LISTEN_VALIDATE. */
ssize_t kdtls_kernel_receive_hello(int fd, void *datagram, size_t size,
				   struct kdtls_hello_source *source);
/* Receives one record. Returns 0 after the peer's close_notify. */
ssize_t kdtls_kernel_receive(int fd, void *record, size_t size);
/* The same, but leaves the record in the queue. */
ssize_t kdtls_kernel_peek(int fd, void *record, size_t size);

static inline int kdtls_kernel_set_int(int fd, int option, int value)
{
	return kdtls_kernel_set(fd, option, &value, sizeof(value));
}

/* kdtls_kernel_check(), and then DTLS_INFO. */
static inline int kdtls_kernel_get_info(int fd, struct dtls_info *info, struct kdtls_error *err)
{
	socklen_t len = sizeof(*info);

	*info = (struct dtls_info){};
	if (kdtls_kernel_check(fd, err))
		return -1;
	if (kdtls_kernel_get(fd, DTLS_INFO, info, &len))
		return kdtls_error_errno(err, "cannot read the socket's state");
	return 0;
}

/* The errors that ICMP can cause, and that anyone on the path can therefore forge. */
static inline bool kdtls_is_icmp_error(int errnum)
{
	return errnum == ECONNREFUSED || errnum == EHOSTUNREACH || errnum == ENETUNREACH ||
	       errnum == EHOSTDOWN || errnum == ENONET || errnum == ENOPROTOOPT ||
	       errnum == EACCES || errnum == EPROTO || errnum == EMSGSIZE;
}

#endif /* LIBKDTLS_KERNEL_SOCKET_H */
