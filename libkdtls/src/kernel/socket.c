// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "kernel/socket.h"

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
	int protocol = -1, abi = 0;
	socklen_t len = sizeof(int);

	if (getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &len) || protocol != IPPROTO_DTLS)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, protocol < 0 ? errno : EPROTOTYPE,
				       "descriptor %d is not a DTLS socket; use kdtls_socket()",
				       fd);
	if (kdtls_kernel_get(fd, DTLS_ABI, &abi, &len) ||
	    (abi & DTLS_ABI_MAGIC_MASK) != DTLS_ABI_MAGIC)
		return kdtls_error_set(err, KDTLS_ERROR_MODULE, EPROTONOSUPPORT,
				       "another module has protocol %d; run 'kdtls doctor'",
				       IPPROTO_DTLS);
	if ((abi & ~DTLS_ABI_MAGIC_MASK) < DTLS_ABI_REVISION)
		return kdtls_error_set(
			err, KDTLS_ERROR_MODULE, EPROTONOSUPPORT,
			"the kdtls module is older than libkdtls; run 'kdtls doctor'");
	return 0;
}

int kdtls_socket(int family, struct kdtls_error *err)
{
	int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, IPPROTO_DTLS);

	if (fd < 0 && errno == EPROTONOSUPPORT)
		return kdtls_error_set(
			err, KDTLS_ERROR_MODULE, EPROTONOSUPPORT,
			"the kdtls kernel module is not loaded; install kdtls-dkms, or run 'kdtls doctor' to learn why");
	if (fd < 0)
		return kdtls_error_errno(err, "cannot make a DTLS socket");
	if (kdtls_kernel_check(fd, err)) {
		close(fd);
		return -1;
	}
	return fd;
}

union cmsgs {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(u32)) + CMSG_SPACE(sizeof(struct dtls_path))];
};

static void add_cmsg(struct msghdr *message, int type, const void *value, size_t len)
{
	struct cmsghdr *header = (void *)((char *)message->msg_control + message->msg_controllen);

	header->cmsg_level = SOL_DTLS;
	header->cmsg_type = type;
	header->cmsg_len = CMSG_LEN(len);
	memcpy(CMSG_DATA(header), value, len);
	message->msg_controllen += CMSG_SPACE(len);
}

int kdtls_kernel_send_on(int fd, const struct dtls_path *path, u32 kind, const void *data,
			 size_t len)
{
	struct iovec vector = { .iov_base = (void *)data, .iov_len = len };
	union cmsgs cmsgs = { .space = {} };
	struct msghdr message = { .msg_iov = &vector, .msg_iovlen = 1, .msg_control = &cmsgs };

	add_cmsg(&message, DTLS_HANDSHAKE, &kind, sizeof(kind));
	if (path)
		add_cmsg(&message, DTLS_PATH, path, sizeof(*path));
	return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int kdtls_kernel_send(int fd, u32 kind, const void *data, size_t len)
{
	return kdtls_kernel_send_on(fd, NULL, kind, data, len);
}

ssize_t kdtls_kernel_receive_hello(int fd, void *datagram, size_t size,
				   struct kdtls_hello_source *source)
{
	struct iovec vector = { .iov_base = datagram, .iov_len = size };
	union cmsgs cmsgs;
	struct msghdr message = {
		.msg_name = &source->peer,
		.msg_namelen = sizeof(source->peer),
		.msg_iov = &vector,
		.msg_iovlen = 1,
		.msg_control = &cmsgs,
		.msg_controllen = sizeof(cmsgs),
	};
	ssize_t len = recvmsg(fd, &message, MSG_DTLS_HANDSHAKE | MSG_DONTWAIT);

	if (len < 0)
		return -errno;
	for (struct cmsghdr *each = CMSG_FIRSTHDR(&message); each;
	     each = CMSG_NXTHDR(&message, each)) {
		if (each->cmsg_level != SOL_DTLS || each->cmsg_type != DTLS_PATH)
			continue;
		memcpy(&source->path, CMSG_DATA(each), sizeof(source->path));
		source->peer_len = message.msg_namelen;
		return len;
	}
	return -ENOMSG;
}

static ssize_t receive(int fd, void *record, size_t size, int flags)
{
	ssize_t len = recv(fd, record, size, MSG_DTLS_HANDSHAKE | MSG_DONTWAIT | flags);

	if (len >= 0)
		return len;
	len = -errno;
	/* With IP_RECVERR, a queued error would keep POLLERR set and make the caller spin. */
	if (len == -EAGAIN || kdtls_is_icmp_error(-len))
		recv(fd, record, size, MSG_ERRQUEUE | MSG_DONTWAIT);
	return len;
}

ssize_t kdtls_kernel_receive(int fd, void *record, size_t size)
{
	return receive(fd, record, size, 0);
}

ssize_t kdtls_kernel_peek(int fd, void *record, size_t size)
{
	return receive(fd, record, size, MSG_PEEK);
}
