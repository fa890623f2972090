// SPDX-License-Identifier: MIT
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/process.h"

static int spawn(pid_t *child, const struct process *process, int input)
{
	short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int errnum;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes,
				 flags | (process->has_group ? POSIX_SPAWN_SETPGROUP : 0));
	posix_spawn_file_actions_init(&files);
	errnum = posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
	if (!errnum && process->output)
		errnum = posix_spawn_file_actions_adddup2(&files, process->output, STDOUT_FILENO);
	if (!errnum)
		errnum = posix_spawnp(child, process->argv[0], &files, &attributes,
				      (char **)process->argv, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return errnum;
}

/* The input is a file, since a write to a pipe could block, or raise SIGPIPE. */
pid_t process_start(const struct process *process)
{
	int input = memfd_create("input", MFD_CLOEXEC), errnum = ENOMEM;
	pid_t child = 0;

	if (input < 0)
		return 0;
	if (!process->input_len ||
	    pwrite(input, process->input, process->input_len, 0) == (ssize_t)process->input_len)
		errnum = spawn(&child, process, input);
	close(input);
	errno = errnum;
	return errnum ? 0 : child;
}
