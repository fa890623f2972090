/* SPDX-License-Identifier: MIT */
/*
 * Everything that a handshake asks of the kernel: see kdtls(7). None of
 * it blocks. Unless it takes a struct kdtls_error, a function returns -errno.
 */
#ifndef LIBKDTLS_KERNEL_H
#define LIBKDTLS_KERNEL_H

#include <sys/types.h>

#include "error.h"

/* Monotonic milliseconds. */
int64_t kdtls_now(void);

/* Fails unless @fd is a socket of a module that this library can use. */
int kdtls_kernel_check(int fd, struct kdtls_error *err);

/* Options at SOL_DTLS. A get sets *@len. */
int kdtls_kernel_set(int fd, int option, const void *value, socklen_t len);
int kdtls_kernel_get(int fd, int option, void *value, socklen_t *len);

/* @kind is one of DTLS_HANDSHAKE_*. */
int kdtls_kernel_send(int fd, u32 kind, const void *data, size_t len);
/* The same from a validating listener. */
int kdtls_kernel_send_on(int fd, const struct dtls_path *path, u32 kind, const void *data,
			 size_t len);

/* Where a hello came from. */
struct kdtls_origin {
	struct dtls_path path;
	struct sockaddr_storage peer;
	socklen_t peer_len;
};

/* One datagram from a validating listener. */
ssize_t kdtls_kernel_receive_hello(int fd, void *datagram, size_t size,
				   struct kdtls_origin *origin);
/* One record, or 0 after the peer's close_notify. */
ssize_t kdtls_kernel_receive(int fd, void *record, size_t size);
/* The same, but the record stays. */
ssize_t kdtls_kernel_peek(int fd, void *record, size_t size);

static inline int kdtls_kernel_set_int(int fd, int option, int value)
{
	return kdtls_kernel_set(fd, option, &value, sizeof(value));
}

/* kdtls_kernel_check(), and then DTLS_INFO. */
static inline int kdtls_kernel_inspect(int fd, struct dtls_info *info, struct kdtls_error *err)
{
	socklen_t len = sizeof(*info);

	*info = (struct dtls_info){};
	if (kdtls_kernel_check(fd, err))
		return -1;
	if (kdtls_kernel_get(fd, DTLS_INFO, info, &len))
		return kdtls_fail_errno(err, "read the socket's state");
	return 0;
}

/* The errors that ICMP can cause, and so anybody on the path. */
static inline bool kdtls_is_icmp_error(int errnum)
{
	return errnum == ECONNREFUSED || errnum == EHOSTUNREACH || errnum == ENETUNREACH ||
	       errnum == EHOSTDOWN || errnum == ENONET || errnum == ENOPROTOOPT ||
	       errnum == EACCES || errnum == EPROTO || errnum == EMSGSIZE;
}

#endif /* LIBKDTLS_KERNEL_H */
