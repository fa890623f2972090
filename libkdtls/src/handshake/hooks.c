// SPDX-License-Identifier: MIT
#include <sys/eventfd.h>
#include <unistd.h>

#include "handshake/fail.h"
#include "handshake/hooks.h"
#include "util/clock.h"
#include "util/fiber.h"

/**
 * struct kdtls_answer - a hook's late answer
 * @refs: one for the application until it answers, and one for the session until it stops waiting
 * @sent: publishes @result, @errnum and @data, which only the application's one call writes
 * @fd: an eventfd, signalled after @sent is set
 * @result: the hook's
 * @errnum: the errno that came with it
 * @is_struct: as in the call
 * @size: of @data
 * @data: what the hook would have written; may be a key
 *
 * It has no lock, and refers to no session. The last reference frees it.
 */
struct kdtls_answer {
	atomic_uint refs;
	atomic_bool sent;
	int fd;
	int result;
	int errnum;
	bool is_struct;
	size_t size;
	u8 data[];
};

/* @result is that of @work, which is NULL unless it has started and not returned. */
struct kdtls_runner {
	struct kdtls_fiber *fiber;
	int (*work)(struct kdtls_session *session);
	int result;
};

/* Set whenever a thread enters a fiber, since other handshakes run while that one waits. */
static __thread struct kdtls_session *running;

static void put_answer(struct kdtls_answer *answer)
{
	if (!answer || atomic_fetch_sub(&answer->refs, 1) > 1)
		return;
	explicit_bzero(answer->data, answer->size);
	close(answer->fd);
	free(answer);
}

static struct kdtls_answer *new_answer(const struct kdtls_hook_call *call)
{
	struct kdtls_answer *answer = calloc(1, sizeof(*answer) + call->size);

	if (!answer)
		return NULL;
	answer->refs = 2;
	answer->is_struct = call->is_struct;
	answer->size = call->size;
	answer->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (answer->fd >= 0)
		return answer;
	free(answer);
	return NULL;
}

static bool is_on_fiber(const struct kdtls_session *session)
{
	return session->runner && session->runner->work;
}

struct kdtls_answer *kdtls_session_defer(const struct kdtls_session *session)
{
	struct kdtls_hook_call *call = session ? session->call : NULL;

	if (!call || call->deferred) {
		errno = EINVAL;
		return NULL;
	}
	call->deferred = true;
	errno = EINPROGRESS;
	if (is_on_fiber(session))
		call->answer = new_answer(call);
	call->errnum = errno;
	return call->answer;
}

void kdtls_answer_send(struct kdtls_answer *answer, int result, const void *data)
{
	size_t len;

	if (!answer)
		return;
	answer->result = result;
	answer->errnum = errno;
	if (answer->is_struct)
		len = result ? 0 : answer->size;
	else
		len = answer->size && result > 0 ? result : 0;
	if (len > answer->size || (len && !data)) {
		answer->result = -1;
		answer->errnum = data ? EMSGSIZE : EINVAL;
	} else if (len) {
		memcpy(answer->data, data, len);
	}
	answer->sent = true;
	eventfd_write(answer->fd, 1);
	put_answer(answer);
}

static void ask(struct kdtls_session *session, struct kdtls_hook_call *call)
{
	/* What a hook leaves in OpenSSL's error queue would pass for the handshake's failure. */
	struct kdtls_saved_error *own_errors __restore_errors = kdtls_errors_save();
	int result = call->ask(session, call);

	if (!call->deferred) {
		call->result = result;
		call->errnum = errno;
	} else if (!call->answer && call->errnum == EINPROGRESS) {
		kdtls_session_fail(session, KDTLS_ERROR_AGAIN, EINPROGRESS,
				   "%s cannot answer later outside a handshake", call->name);
	} else if (!call->answer) {
		errno = call->errnum;
		kdtls_session_fail(session, KDTLS_ERROR_SYSTEM, errno, "cannot wait for %s: %m",
				   call->name);
	}
}

/* Not inlined, as the compiler could keep the address of another thread's errno. */
static __attribute__((noinline)) int finish_call(struct kdtls_session *session,
						 struct kdtls_hook_call *call)
{
	const struct kdtls_answer *answer = call->answer;

	if (answer && !session->error.kind) {
		call->result = answer->result;
		call->errnum = answer->errnum;
		if (answer->size)
			memcpy(call->out, answer->data, answer->size);
	}
	put_answer(call->answer);
	session->call = NULL;
	errno = session->error.kind ? session->error.errnum : call->errnum;
	return session->error.kind ? -1 : call->result;
}

int kdtls_hooks_call(struct kdtls_session *session, struct kdtls_hook_call *call)
{
	if (session->error.kind)
		return finish_call(session, call);
	session->call = call;
	if (is_on_fiber(session))
		kdtls_fiber_yield(session->runner->fiber);
	else
		ask(session, call);
	return finish_call(session, call);
}

/* Not inlined, for the same reason as finish_call(). */
__attribute__((noinline)) struct kdtls_session *kdtls_hooks_session(void)
{
	return running;
}

static void resume_work(struct kdtls_session *session)
{
	running = session;
	kdtls_fiber_resume(session->runner->fiber);
	running = NULL;
}

static void run_work(void *arg)
{
	struct kdtls_session *session = arg;
	struct kdtls_runner *runner = session->runner;

	runner->result = runner->work(session);
	runner->work = NULL;
}

static int start_work(struct kdtls_session *session, int (*work)(struct kdtls_session *session))
{
	struct kdtls_runner *runner = session->runner ?: calloc(1, sizeof(*runner));

	session->runner = runner;
	if (runner && !runner->fiber)
		runner->fiber = kdtls_fiber_new();
	if (!runner || !runner->fiber)
		return kdtls_session_fail_nomem(session);
	runner->work = work;
	running = session;
	kdtls_fiber_start(runner->fiber, run_work, session);
	running = NULL;
	return 0;
}

int kdtls_hooks_run(struct kdtls_session *session, int (*work)(struct kdtls_session *session))
{
	if (!kdtls_config_has_hooks(session->config))
		return work(session);
	if (!session->call && start_work(session, work))
		return -1;
	while (session->call) {
		struct kdtls_hook_call *call = session->call;

		if (!call->deferred)
			ask(session, call);
		if (call->answer && !call->answer->sent)
			return 0;
		/* The peer is not to blame for the wait. */
		if (call->answer)
			session->progress_at = kdtls_now_ms();
		resume_work(session);
	}
	return session->runner->result;
}

int kdtls_hooks_fd(const struct kdtls_session *session)
{
	return session->call->answer->fd;
}

void kdtls_hooks_release(struct kdtls_session *session)
{
	if (!session->runner)
		return;
	/* With the error set, no further hook is called, and nothing is sent. */
	if (session->call) {
		kdtls_session_fail(session, KDTLS_ERROR_USAGE, ECANCELED, "the session was freed");
		resume_work(session);
	}
	kdtls_fiber_free(session->runner->fiber);
	free(session->runner);
	session->runner = NULL;
}
