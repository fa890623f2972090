// SPDX-License-Identifier: MIT
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "network.h"
#include "process.h"
#include "sockets.h"

static pid_t children[8];
static size_t child_count;

/* cmocka's message has no end of line, and would swallow the TAP line that follows. */
static void end_failed_child(int signal_number)
{
	dprintf(STDERR_FILENO, "\n");
	_exit(signal_number);
}

pid_t start_child(void)
{
	pid_t child;

	assert_true(child_count < ARRAY_SIZE(children));
	fflush(NULL);
	child = OK(fork());
	if (child) {
		children[child_count++] = child;
		return child;
	}
	/* A failed check must end the child, not go on to the next test. */
	setenv("CMOCKA_TEST_ABORT", "1", true);
	signal(SIGABRT, end_failed_child);
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return 0;
}

static int reap(pid_t child)
{
	int status;

	OK(waitpid(child, &status, 0));
	for (size_t i = 0; i < child_count; i++) {
		if (children[i] == child)
			children[i] = children[--child_count];
	}
	return status;
}

void expect_child_success(pid_t child)
{
	RETURNS(reap(child), 0);
}

void kill_children(void)
{
	while (child_count) {
		kill(children[0], SIGKILL);
		reap(children[0]);
	}
}

static bool is_asleep(pid_t process)
{
	char path[32], state = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", process);
	file = fopen(path, "re");
	assert_non_null(file);
	RETURNS(fscanf(file, "%*d (%*[^)]) %c", &state), 1);
	fclose(file);
	return state == 'S';
}

void wait_until_asleep(pid_t process)
{
	WAIT_UNTIL(is_asleep(process));
}

pid_t child_waiting_for(int fd, short event)
{
	pid_t child = start_child();

	if (!child) {
		wait_for_event(fd, event);
		_exit(0);
	}
	wait_until_asleep(child);
	return child;
}

void switch_user(uid_t uid)
{
	OK(setgroups(0, NULL));
	OK(setgid(uid));
	OK(setuid(uid));
	/* Otherwise this process could no longer open its own files in /proc. */
	OK(prctl(PR_SET_DUMPABLE, 1));
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

int mount_privately(const char *type)
{
	int context = fsopen(type, FSOPEN_CLOEXEC);

	if (context < 0 && errno == ENODEV)
		return -1;
	OK(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
	return OK(fsmount(context, FSMOUNT_CLOEXEC, 0));
}

int open_group(int parent, const char *name, long limit)
{
	char text[32];
	int group;

	write_file(parent, "cgroup.subtree_control", "+memory");
	assert_true(!mkdirat(parent, name, 0755) || errno == EEXIST);
	group = OK(openat(parent, name, O_DIRECTORY));
	sprintf(text, "%ld", limit);
	write_file(group, "memory.max", text);
	return group;
}

bool has_bpf(void)
{
	return !access("/proc/sys/kernel/unprivileged_bpf_disabled", F_OK);
}

void run(const char *format, ...)
{
	char command[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	check_result(system(command), 0, command, __FILE__, __LINE__);
}

void use_cpu(unsigned int index)
{
	static long cpus;
	cpu_set_t set;

	if (!cpus)
		cpus = OK(sysconf(_SC_NPROCESSORS_ONLN));
	CPU_ZERO(&set);
	CPU_SET(index % cpus, &set);
	OK(sched_setaffinity(0, sizeof(set), &set));
}

void sleep_seconds(unsigned int seconds)
{
	if (!getenv("KDTLS_IDLE_IS_FREE"))
		SKIP("it takes minutes; expiry.test runs it on a clock that skips them");
	while (seconds--) {
		restart_watchdog();
		sleep(1);
	}
}
