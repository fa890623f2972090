// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/escape.h"
#include "openconnect/check.h"
#include "openconnect/pam.h"
#include "openconnect/sandbox.h"

/* The main process ends a check much sooner, unless it has been killed. */
#define MAX_SECONDS_ALONE 1800

static void check_certificate(const struct oc_settings *settings, const struct chain *chain,
			      struct verdict *verdict)
{
	struct kdtls_error error;

	sandbox_enter(settings->uid, settings->gid);
	if (chain_check(chain, settings->vpn.base.config, DTLS_ROLE_SERVER, NULL, &error)) {
		verdict->outcome = OUTCOME_ACCEPTED;
		return;
	}
	verdict->outcome = error.kind == KDTLS_ERROR_VERIFY ? OUTCOME_REFUSED : OUTCOME_UNKNOWN;
	snprintf(verdict->text, sizeof(verdict->text), "%s", error.text);
}

static _Noreturn void run_check(const struct oc_settings *settings, const struct question *question,
				int socket, int pipe)
{
	struct verdict verdict = {};
	sigset_t none;

	/* PAM modules start programs, which should get signals, and end along with the check. */
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setpgid(0, 0);
	alarm(MAX_SECONDS_ALONE);
	if (question->kind == CHECK_CERTIFICATE)
		check_certificate(settings, question->chain, &verdict);
	else
		pam_check(settings->pam, question, socket, &verdict);
	if (write(pipe, &verdict, sizeof(verdict)) > 0)
		send(socket, "", 1, MSG_NOSIGNAL);
	_exit(EXIT_SUCCESS);
}

int check_start(struct check *check, const struct oc_settings *settings,
		const struct question *question)
{
	int sockets[2], ends[2], errnum;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return -1;
	check->process = -1;
	if (!pipe2(ends, O_CLOEXEC | O_NONBLOCK)) {
		check->process = fork_child(sockets[1], ends[1]);
		if (!check->process)
			run_check(settings, question, sockets[1], ends[1]);
		check->verdict = ends[0];
		close(ends[1]);
		if (check->process < 0)
			close(ends[0]);
	}
	errnum = errno;
	close(sockets[1]);
	check->is_running = check->process > 0;
	if (check->is_running)
		return sockets[0];
	close(sockets[0]);
	check->process = 0;
	errno = errnum;
	return -1;
}

bool check_is_done(const struct check *check)
{
	return poll(&(struct pollfd){ check->verdict, POLLIN, 0 }, 1, 0) > 0;
}

void check_finish(struct check *check, struct verdict *verdict)
{
	bool has_verdict = read(check->verdict, verdict, sizeof(*verdict)) == sizeof(*verdict);

	close(check->verdict);
	kill(-check->process, SIGKILL);
	kill(check->process, SIGKILL);
	check->is_running = false;
	if (!has_verdict)
		*verdict = (struct verdict){ .text = "the check was not completed" };
	verdict->user[sizeof(verdict->user) - 1] = '\0';
	verdict->text[sizeof(verdict->text) - 1] = '\0';
	snprintf(verdict->text, sizeof(verdict->text), "%s", escaped(verdict->text, NULL));
}

bool check_is_free(struct check *check)
{
	if (check->process && !check->is_running && waitpid(check->process, NULL, WNOHANG))
		check->process = 0;
	return !check->process;
}
