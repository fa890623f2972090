// SPDX-License-Identifier: MIT
/*
 * fail_syscall socket|getsockopt ERRNO COMMAND...: runs COMMAND under a seccomp filter that
 * makes that system call fail.
 */
#include <err.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/seccomp.h>

#define LAST_ERRNO 255

static int errno_named(const char *name)
{
	for (int errnum = 1; errnum <= LAST_ERRNO; errnum++) {
		if (!strcmp(strerrorname_np(errnum) ?: "", name))
			return errnum;
	}
	errx(2, "%s is not an errno", name);
}

static void fail_syscall(int call, int errnum)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | errnum),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(filter[0]), filter };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		err(2, "cannot install the filter");
}

int main(int argc, char **argv)
{
	if (argc < 4 || (strcmp(argv[1], "socket") && strcmp(argv[1], "getsockopt")))
		errx(2, "usage: fail_syscall socket|getsockopt ERRNO COMMAND...");
	fail_syscall(strcmp(argv[1], "socket") ? SYS_getsockopt : SYS_socket, errno_named(argv[2]));
	execvp(argv[3], argv + 3);
	err(2, "cannot run %s", argv[3]);
}
