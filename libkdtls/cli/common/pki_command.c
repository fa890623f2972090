// SPDX-License-Identifier: MIT
#include <errno.h>
#include <search.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alert.h"
#include "common/mutex.h"
#include "common/pki_command.h"
#include "common/process.h"
#include "common/thread.h"

/* Anyone with an address can make a server sign, so all of this is bounded. */
#define MAX_RUNNING 16
#define MAX_JOBS 512
/* Of all commands and users together; a quarter of the tasks that kdtlsd.service may have */
#define MAX_ALL_JOBS 2048
#define TIMEOUT_SECONDS 30
/* More than a signature of RSA with 16,384 bits */
#define MAX_OUTPUT 4096
/* The status of timeout(1) */
#define TIMED_OUT 124
#define QUOTE(text) #text
#define STRING(macro) QUOTE(macro)

/**
 * struct pki_command - one user's use of a command; it has no lock, and lasts for ever
 * @text: for the shell
 * @uid: each user has limits of its own, within MAX_ALL_JOBS
 * @jobs: how many are running or waiting
 * @slots: how many more may run
 */
struct pki_command {
	const char *text;
	uid_t uid;
	atomic_uint jobs;
	sem_t slots;
};

/**
 * struct job - one run of a command, which its thread owns and frees
 * @command: what to run
 * @answer: for the handshake that waits
 * @interpret: returns the hook's result, given the exit status and the @len bytes of output
 * @variables: NAME=VALUE, for the environment
 * @input_len: of @input
 * @input: the standard input
 */
struct job {
	struct pki_command *command;
	struct kdtls_answer *answer;
	int (*interpret)(int status, const char *output, int len);
	char variables[2][48];
	size_t input_len;
	char input[];
};

static pthread_mutex_t commands_lock = PTHREAD_MUTEX_INITIALIZER;
static void *commands;
static atomic_uint all_jobs;

static int compare_commands(const void *left, const void *right)
{
	const struct pki_command *a = left, *b = right;

	return (a->uid > b->uid) - (a->uid < b->uid) ?: strcmp(a->text, b->text);
}

struct pki_command *pki_command_get(const char *text, uid_t uid)
{
	struct pki_command *command = calloc(1, sizeof(*command) + strlen(text) + 1);
	struct pki_command **node, *found;

	if (!command)
		return NULL;
	command->text = strcpy((char *)(command + 1), text);
	command->uid = uid;
	sem_init(&command->slots, 0, MAX_RUNNING);
	pthread_mutex_lock(&commands_lock);
	node = tsearch(command, &commands, compare_commands);
	found = node ? *node : NULL;
	pthread_mutex_unlock(&commands_lock);
	if (found != command)
		free(command);
	/* If our parent ignored SIGCHLD, no exit status could be read. */
	signal(SIGCHLD, SIG_DFL);
	return found;
}

/* Returns the exit status, or -1 with errno set. */
static int await_exit(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) < 0)
		return -1;
	errno = WIFEXITED(status) ? ETIME : EIO;
	return WIFEXITED(status) && WEXITSTATUS(status) != TIMED_OUT ? WEXITSTATUS(status) : -1;
}

/* Returns the hook's result, with errno set if that is -1. */
static int run_command(const struct job *job, char output[MAX_OUTPUT + 1])
{
	char uid[32];
	/* timeout(1) also ends the command's children, and does so even if we exit first. */
	const char *const argv[] = { "/usr/bin/env",	      uid,	 job->variables[0],
				     job->variables[1],	      "timeout", "-k1",
				     STRING(TIMEOUT_SECONDS), "/bin/sh", "-c",
				     job->command->text,      NULL };
	struct process process = { argv, job->input, .input_len = job->input_len };
	int status, len, errnum;
	pid_t child;

	snprintf(uid, sizeof(uid), "KDTLS_UID=%u", job->command->uid);
	process.output = memfd_create("output", MFD_CLOEXEC);
	if (process.output < 0)
		return -1;
	child = process_start(&process);
	status = child ? await_exit(child) : -1;
	len = status < 0 ? -1 : pread(process.output, output, MAX_OUTPUT, 0);
	errnum = errno;
	close(process.output);
	errno = errnum;
	return len < 0 ? -1 : job->interpret(status, output, len);
}

static void end_job(struct job *job, int result, const char *output)
{
	kdtls_answer_send(job->answer, result, output);
	job->command->jobs--;
	all_jobs--;
	free(job);
}

static void *run_job(void *arg)
{
	struct job *job = arg;
	struct pki_command *command = job->command;
	char output[MAX_OUTPUT + 1] = "";
	struct timespec deadline;
	int result = -1;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += TIMEOUT_SECONDS;
	if (TEMP_FAILURE_RETRY(sem_clockwait(&command->slots, CLOCK_MONOTONIC, &deadline))) {
		errno = EBUSY;
	} else {
		result = run_command(job, output);
		sem_post(&command->slots);
	}
	end_job(job, result, output);
	return NULL;
}

/* Takes over @job. Returns what the hook is to return, which counts only if it is not deferred. */
static int submit(struct job *job, const struct kdtls_session *session)
{
	bool is_full;

	job->answer = kdtls_session_defer(session);
	if (!job->answer) {
		free(job);
		return -1;
	}
	is_full = ++job->command->jobs > MAX_JOBS;
	is_full |= ++all_jobs > MAX_ALL_JOBS;
	errno = is_full ? EBUSY : thread_start(run_job, job);
	if (errno)
		end_job(job, -1, NULL);
	return -1;
}

static int interpret_signature(int status, const char *output, int len)
{
	errno = status ? EIO : ENODATA;
	return status || !len ? -1 : len;
}

int pki_command_sign(void *arg, const struct kdtls_session *session,
		     const struct kdtls_sign_request *request, unsigned char *signature,
		     size_t size)
{
	static const char *const algorithms[] = {
		[KDTLS_SIGN_ECDSA] = "ecdsa",
		[KDTLS_SIGN_RSA_PKCS1] = "rsa-pkcs1",
		[KDTLS_SIGN_RSA_PSS] = "rsa-pss",
		[KDTLS_SIGN_EDDSA] = "eddsa",
	};
	struct job *job = malloc(sizeof(*job) + request->len);

	if (!job)
		return -1;
	*job = (struct job){ arg, .interpret = interpret_signature, .input_len = request->len };
	memcpy(job->input, request->data, request->len);
	snprintf(job->variables[0], sizeof(job->variables[0]), "KDTLS_ALGORITHM=%s",
		 algorithms[request->algorithm]);
	snprintf(job->variables[1], sizeof(job->variables[1]), "KDTLS_HASH=%s",
		 request->hash ?: "");
	return submit(job, session);
}

static int interpret_verdict(int status, const char *output, int len)
{
	char *end;
	long alert = strtol(output, &end, 10);

	if (!status)
		return 0;
	return alert > 0 && alert <= 255 && (!*end || *end == '\n') ? alert : ALERT_ACCESS_DENIED;
}

int pki_command_verify(void *arg, const struct kdtls_session *session,
		       const struct kdtls_chain *chain)
{
	size_t len = 0;
	struct job *job;

	/* The command cannot overrule a refusal, so a stranger's chain never reaches it. */
	if (chain->verdict)
		return 0;
	for (size_t i = 0; i < chain->count; i++)
		len += chain->certificates[i].len;
	job = malloc(sizeof(*job) + len);
	if (!job)
		return -1;
	*job = (struct job){ arg, .interpret = interpret_verdict };
	for (const struct kdtls_der *der = chain->certificates; job->input_len < len; der++) {
		memcpy(job->input + job->input_len, der->data, der->len);
		job->input_len += der->len;
	}
	snprintf(job->variables[0], sizeof(job->variables[0]), "KDTLS_CERTIFICATES=%zu",
		 chain->is_raw_key ? 0 : chain->count);
	snprintf(job->variables[1], sizeof(job->variables[1]), "KDTLS_LEAF_BYTES=%zu",
		 chain->certificates[0].len);
	return submit(job, session);
}
