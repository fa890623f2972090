/* SPDX-License-Identifier: MIT */
/*
 * A check of a certificate, a password or an account. Each runs in a process of its own: PAM blocks
 * and needs privilege, and a stranger's certificate must be parsed without any.
 */
#ifndef KDTLS_OPENCONNECT_CHECK_H
#define KDTLS_OPENCONNECT_CHECK_H

#include <stdbool.h>
#include <sys/types.h>

#include "openconnect/form.h"
#include "openconnect/settings.h"
#include "openconnect/tls.h"

enum check_kind {
	CHECK_CERTIFICATE,
	CHECK_PASSWORD,
	CHECK_ACCOUNT,
	CHECK_KINDS
};

enum outcome {
	OUTCOME_UNKNOWN, /* the check could not be made, or was cut short */
	OUTCOME_ACCEPTED,
	OUTCOME_REFUSED,
};

/**
 * struct verdict - the result of a check
 * @outcome: enum outcome
 * @user: the name that PAM has accepted, which may differ from the one given
 * @text: why it has not accepted the client, as printable text
 */
struct verdict {
	int outcome;
	char user[MAX_USER_NAME + 1];
	char text[480];
};

/**
 * struct question - what to check
 * @kind: which of the rest count
 * @chain: the certificates
 * @user: the name
 * @host: the client's address, for PAM
 */
struct question {
	enum check_kind kind;
	const struct chain *chain;
	const char *user;
	const char *host;
};

/**
 * struct check - free when zeroed
 * @process: it is 0 once that has been reaped
 * @is_running: check_finish() is still due
 * @verdict: the pipe that the verdict comes through, while it is running
 */
struct check {
	pid_t process;
	bool is_running;
	int verdict;
};

/*
 * Returns a socket for the worker, or -1 with errno set. It takes the password and each further
 * answer, gives a struct login_prompt for each of those, and gives one byte at the end.
 */
int check_start(struct check *check, const struct oc_settings *settings,
		const struct question *question);
bool check_is_done(const struct check *check);
/* Kills the process, whether it is done or not, and does not wait for it. */
void check_finish(struct check *check, struct verdict *verdict);
/* Reaps the process of a finished check, and returns whether @check can be used again. */
bool check_is_free(struct check *check);

#endif /* KDTLS_OPENCONNECT_CHECK_H */
