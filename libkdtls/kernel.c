// SPDX-License-Identifier: MIT
#include <time.h>
#include <unistd.h>

#include "kernel.h"

#define ASK_DOCTOR "run 'kdtls doctor'"

int64_t kdtls_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int kdtls_kernel_set(int fd, int option, const void *value, socklen_t len)
{
	return setsockopt(fd, SOL_DTLS, option, value, len) ? -errno : 0;
}

int kdtls_kernel_get(int fd, int option, void *value, socklen_t *len)
{
	return getsockopt(fd, SOL_DTLS, option, value, len) ? -errno : 0;
}

int kdtls_kernel_check(int fd, struct kdtls_error *err)
{
	int protocol = 0, abi = 0;
	socklen_t len = sizeof(int);

	if (getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &len) || protocol != IPPROTO_DTLS)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, protocol ? EPROTOTYPE : errno,
				  "descriptor %d is not a DTLS socket; use kdtls_socket()", fd);
	if (kdtls_kernel_get(fd, DTLS_ABI, &abi, &len) ||
	    (abi & DTLS_ABI_MAGIC_MASK) != DTLS_ABI_MAGIC)
		return kdtls_fail(err, KDTLS_ERROR_MODULE, EPROTONOSUPPORT,
				  "another module has protocol %d; " ASK_DOCTOR, IPPROTO_DTLS);
	if ((abi & ~DTLS_ABI_MAGIC_MASK) < DTLS_ABI_REVISION)
		return kdtls_fail(err, KDTLS_ERROR_MODULE, EPROTONOSUPPORT,
				  "the kdtls module is older than libkdtls; " ASK_DOCTOR);
	return 0;
}

int kdtls_socket(int family, struct kdtls_error *err)
{
	int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, IPPROTO_DTLS);

	if (fd < 0 && errno == EPROTONOSUPPORT)
		return kdtls_fail(
			err, KDTLS_ERROR_MODULE, EPROTONOSUPPORT,
			"the kdtls kernel module is not loaded; install kdtls-dkms, or " ASK_DOCTOR
			" to learn why");
	if (fd < 0)
		return kdtls_fail_errno(err, "make a DTLS socket");
	if (kdtls_kernel_check(fd, err)) {
		close(fd);
		return -1;
	}
	return fd;
}

int kdtls_kernel_send(int fd, u32 kind, const void *data, size_t len)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(kind))];
	} control = {};
	struct iovec vector = { .iov_base = (void *)data, .iov_len = len };
	struct msghdr message = {
		.msg_iov = &vector,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	control.header.cmsg_level = SOL_DTLS;
	control.header.cmsg_type = DTLS_HANDSHAKE;
	control.header.cmsg_len = CMSG_LEN(sizeof(kind));
	memcpy(CMSG_DATA(&control.header), &kind, sizeof(kind));
	return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t kdtls_kernel_receive(int fd, void *record, size_t size)
{
	ssize_t len = recv(fd, record, size, MSG_DTLS_HANDSHAKE | MSG_DONTWAIT);

	if (len >= 0)
		return len;
	len = -errno;
	/* With IP_RECVERR, an error that stays queued keeps POLLERR up and the caller spinning. */
	if (len == -EAGAIN || kdtls_is_icmp_error(-len))
		recv(fd, record, size, MSG_ERRQUEUE | MSG_DONTWAIT);
	return len;
}
