// SPDX-License-Identifier: MIT
/* For LD_PRELOAD: the module seems one ABI revision older than it is. */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/kdtls.h>

int getsockopt(int fd, int level, int option, void *value, socklen_t *len)
{
	int result = syscall(SYS_getsockopt, fd, level, option, value, len);

	if (!result && level == SOL_DTLS && option == DTLS_ABI)
		--*(int *)value;
	return result;
}
