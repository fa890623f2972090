// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <grp.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <linux/capability.h>
#include <linux/kdtls.h>
#include <seccomp.h>

#include "openconnect/sandbox.h"
#include "util/macros.h"

/* libseccomp skips those that the architecture lacks. */
static const char *const allowed_calls[] = {
	"accept4",
	"brk",
	"clock_gettime",
	"clock_gettime64",
	"close",
	"epoll_ctl",
	"epoll_pwait",
	"epoll_wait",
	"exit",
	"exit_group",
	"futex",
	"futex_time64",
	"getpeername",
	"getpid",
	"getrandom",
	"getsockname",
	"getsockopt",
	"gettimeofday",
	"madvise",
	"mremap",
	"munmap",
	"poll",
	"ppoll",
	"ppoll_time64",
	"read",
	"recv",
	"recvfrom",
	"recvmsg",
	"restart_syscall",
	"rt_sigprocmask",
	"rt_sigreturn",
	"send",
	"sendmsg",
	"sendto",
	"shutdown",
	"time",
	"timerfd_settime",
	"timerfd_settime64",
	"write",
	"writev",
};

/* These are allowed unless they would make memory executable. */
static const char *const mapping_calls[] = { "mmap", "mmap2", "mprotect" };

/* Not SOL_SOCKET: with SO_LINGER, a socket could block the main process when that closes it. */
static const int option_levels[] = { IPPROTO_TCP, SOL_DTLS };

/* The parent's handlers would delete the device. Those added later run first, so this ends them. */
static void skip_exit_handlers(void)
{
	_exit(EXIT_FAILURE);
}

static bool close_between(unsigned int below, unsigned int above)
{
	return below + 1 >= above || !close_range(below + 1, above - 1, 0);
}

pid_t fork_child(int one, int other)
{
	pid_t child = fork();

	if (child)
		return child;
	if (atexit(skip_exit_handlers) || !close_between(STDERR_FILENO, MIN(one, other)) ||
	    !close_between(MIN(one, other), MAX(one, other)) ||
	    !close_between(MAX(one, other), UINT_MAX))
		_exit(EXIT_FAILURE);
	return 0;
}

static bool drop_privilege(uid_t uid, gid_t gid)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	if (uid != geteuid() &&
	    (setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid)))
		return false;
	/* Other processes of that user must not read the server's key. */
	return !syscall(SYS_capset, &header, none) && !prctl(PR_SET_DUMPABLE, 0);
}

static int allow(scmp_filter_ctx filter, const char *name, unsigned int conditions)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name),
				conditions, SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
}

/* Returns 0 or -errno. Other calls fail and do not kill, since libraries try some in passing. */
static int filter_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int failure = filter ? 0 : -ENOMEM;

	for (size_t i = 0; i < ARRAY_SIZE(allowed_calls) && !failure; i++)
		failure = allow(filter, allowed_calls[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(mapping_calls) && !failure; i++)
		failure = allow(filter, mapping_calls[i], 1);
	for (size_t i = 0; i < ARRAY_SIZE(option_levels) && !failure; i++)
		failure = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(setsockopt), 1,
					   SCMP_A1(SCMP_CMP_EQ, option_levels[i]));
	failure = failure ?: seccomp_load(filter);
	seccomp_release(filter);
	return failure;
}

void sandbox_enter(uid_t uid, gid_t gid)
{
	tzset();
	if (!drop_privilege(uid, gid))
		err(EXIT_FAILURE, "cannot become user %u; see --user", uid);
	errno = -filter_calls();
	if (errno)
		err(EXIT_FAILURE, "cannot set a seccomp filter");
}
