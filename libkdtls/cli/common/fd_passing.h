/* SPDX-License-Identifier: MIT */
/* Messages on a UNIX socket that may carry one descriptor. */
#ifndef KDTLS_COMMON_FD_PASSING_H
#define KDTLS_COMMON_FD_PASSING_H

#include <sys/types.h>

/* These are send() and recv(). A descriptor of -1 is none, and a received one is close-on-exec. */
ssize_t send_with_fd(int socket, const void *data, size_t len, int flags, int fd);
ssize_t recv_with_fd(int socket, void *data, size_t size, int flags, int *fd);

#endif /* KDTLS_COMMON_FD_PASSING_H */
