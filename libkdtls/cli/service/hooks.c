// SPDX-License-Identifier: MIT
#include <argz.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/arguments.h"
#include "common/process.h"
#include "service/hooks.h"

/* Each command has a shell of its own. Setting up stops at a failure, and undoing does not. */
#define UP_SCRIPT "for hook; do /bin/sh -c \"$hook\" || exit; done"
#define DOWN_SCRIPT "status=0; for hook; do /bin/sh -c \"$hook\" || status=$?; done; exit $status"

/* The arguments of env(1), as an argz vector */
struct command {
	char *words;
	size_t len;
};

static struct command down_command;
static pid_t up_process;

static void add_word(struct command *command, const char *word)
{
	if (argz_add(&command->words, &command->len, word))
		errx(EXIT_FAILURE, "out of memory");
}

static struct command make_command(const struct arguments *args, enum option_id id,
				   const char *const *variables)
{
	struct command command = {};

	if (!option_count(args, id))
		return command;
	while (*variables)
		add_word(&command, *variables++);
	add_word(&command, "/bin/sh");
	add_word(&command, "-c");
	add_word(&command, id == OPT_UP ? UP_SCRIPT : DOWN_SCRIPT);
	add_word(&command, "hooks");
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		if (option->id == id)
			add_word(&command, option->value);
	}
	return command;
}

/* Frees @command. Returns the process, or 0 with errno set. */
static pid_t spawn(struct command *command, bool is_restart, bool has_group)
{
	char **argv = calloc(argz_count(command->words, command->len) + 3, sizeof(*argv));
	pid_t process = 0;

	if (argv) {
		argv[0] = "/usr/bin/env";
		argv[1] = is_restart ? "KDTLS_RESTART=1" : "KDTLS_RESTART=";
		argz_extract(command->words, command->len, argv + 2);
		process = process_start(
			&(struct process){ (const char *const *)argv, .has_group = has_group });
	}
	free(argv);
	free(command->words);
	*command = (struct command){};
	return process;
}

/* Returns whether the wait @status is a success, and logs it if not. */
static bool check_status(const char *option, int status)
{
	if (WIFSIGNALED(status))
		warnx("a command of %s was killed by signal %d", option, WTERMSIG(status));
	else if (status)
		warnx("a command of %s has failed with status %d", option, WEXITSTATUS(status));
	return !status;
}

static void run_down_at_exit(void)
{
	hooks_run_down(false);
}

void hooks_start_up(const struct arguments *args, const char *const *variables)
{
	struct command up = make_command(args, OPT_UP, variables);

	down_command = make_command(args, OPT_DOWN, variables);
	atexit(run_down_at_exit);
	if (!up.words)
		return;
	/* They get a process group, so that an early exit can end them all. */
	up_process = spawn(&up, false, true);
	if (!up_process)
		err(EXIT_FAILURE, "cannot run the commands of --up");
}

bool hooks_are_running(void)
{
	int status;

	if (!up_process || waitpid(up_process, &status, WNOHANG) <= 0)
		return up_process;
	up_process = 0;
	if (!check_status("--up", status))
		exit(EXIT_FAILURE);
	return false;
}

void hooks_run_down(bool is_restart)
{
	pid_t process;
	int status;

	if (up_process && !kill(-up_process, SIGTERM))
		waitpid(up_process, NULL, 0);
	up_process = 0;
	if (!down_command.words)
		return;
	process = spawn(&down_command, is_restart, false);
	if (!process || waitpid(process, &status, 0) < 0)
		warn("cannot run the commands of --down");
	else
		check_status("--down", status);
}
