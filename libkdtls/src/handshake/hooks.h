/* SPDX-License-Identifier: MIT */
/*
 * Calling the application's hooks, which may answer later. OpenSSL's callbacks cannot, so a
 * handshake with hooks runs on a fiber, which yields for each call. The hook itself runs on the
 * application's stack, as it may need a large one, or belong to a runtime such as Go's.
 */
#ifndef LIBKDTLS_HANDSHAKE_HOOKS_H
#define LIBKDTLS_HANDSHAKE_HOOKS_H

#include "handshake/session.h"

/**
 * struct kdtls_hook_call - one call of a hook; the caller sets the members up to @is_struct
 * @name: for messages, such as "the PSK lookup"
 * @ask: calls the hook, and returns its result
 * @arg: passed to @ask
 * @out: where the hook writes, or NULL
 * @size: of @out
 * @is_struct: a result of 0 fills all of @out; otherwise the result is the length written
 * @deferred: the hook has called kdtls_session_defer()
 * @answer: a counted reference to what that returned, or NULL
 * @result: the hook's
 * @errnum: the errno that came with @result
 */
struct kdtls_hook_call {
	const char *name;
	int (*ask)(struct kdtls_session *session, const struct kdtls_hook_call *call);
	const void *arg;
	void *out;
	size_t size;
	bool is_struct;

	bool deferred;
	struct kdtls_answer *answer;
	int result;
	int errnum;
};

/*
 * Returns the hook's result, with its errno, however long that takes. If there will be none,
 * returns -1 with @session->error set; its errnum is EINPROGRESS if the hook wanted to answer
 * later, and the session was not inside kdtls_hooks_run().
 */
int kdtls_hooks_call(struct kdtls_session *session, struct kdtls_hook_call *call);

/*
 * Runs @work, or continues it, and returns its result. If it is waiting for an answer, returns 0
 * and leaves @session->call set.
 */
int kdtls_hooks_run(struct kdtls_session *session, int (*work)(struct kdtls_session *session));
/* Called by such work where OpenSSL passes no SSL: its session. NULL outside a fiber. */
struct kdtls_session *kdtls_hooks_session(void);
/* While it is waiting: a descriptor that becomes readable with the answer. */
int kdtls_hooks_fd(const struct kdtls_session *session);
/* Makes any waiting work fail and return, and frees the fiber. */
void kdtls_hooks_release(struct kdtls_session *session);

#endif /* LIBKDTLS_HANDSHAKE_HOOKS_H */
