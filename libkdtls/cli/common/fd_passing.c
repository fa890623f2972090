// SPDX-License-Identifier: MIT
#include <string.h>
#include <sys/socket.h>

#include "common/fd_passing.h"

union control {
	size_t alignment;
	char bytes[CMSG_SPACE(sizeof(int))];
};

ssize_t send_with_fd(int socket, const void *data, size_t len, int flags, int fd)
{
	struct iovec vector = { (void *)data, len };
	union control control = {};
	struct msghdr message = { .msg_iov = &vector,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	if (fd < 0)
		message.msg_controllen = 0;
	return sendmsg(socket, &message, flags);
}

ssize_t recv_with_fd(int socket, void *data, size_t size, int flags, int *fd)
{
	struct iovec vector = { data, size };
	union control control;
	/* Without the padding there is no room for a second descriptor, so the kernel closes it. */
	struct msghdr message = { .msg_iov = &vector,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_LEN(sizeof(*fd)) };
	ssize_t len = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *rights = len < 0 ? NULL : CMSG_FIRSTHDR(&message);

	*fd = -1;
	if (rights && rights->cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(rights), sizeof(*fd));
	return len;
}
