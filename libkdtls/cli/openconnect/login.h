/* SPDX-License-Identifier: MIT */
/* The logins that are under way at a server, and the checks of its users' accounts. */
#ifndef KDTLS_OPENCONNECT_LOGIN_H
#define KDTLS_OPENCONNECT_LOGIN_H

#include <stdint.h>

#include "openconnect/call.h"
#include "openconnect/check.h"
#include "openconnect/guessing.h"
#include "openconnect/session.h"

/* Of each kind, so that none can starve another */
#define MAX_CHECKS 32
/* One for each check, and those that starting one takes briefly */
#define LOGIN_FDS (CHECK_KINDS * MAX_CHECKS + 3)

/**
 * struct login - the place for one check
 * @check: the process
 * @id: names it to the worker
 * @deadline: when it is cut short, from kdtls_now_us()
 * @source: the client's address
 * @peer: its address, for messages
 * @record: the session that it would start, or only the key of the one whose account it checks
 */
struct login {
	struct check check;
	uint64_t id;
	int64_t deadline;
	struct kdtls_prefix source;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	struct session_record record;
};

/**
 * struct logins - used by the main thread only
 * @sessions: where a login puts its session
 * @guessing: the passwords that have failed
 * @failures: how many logins have failed
 * @last_id: of a login
 * @running: by their kind
 */
struct logins {
	struct session_table *sessions;
	struct guessing guessing;
	uint64_t failures;
	uint64_t last_id;
	struct login running[CHECK_KINDS][MAX_CHECKS];
};

void logins_init(struct logins *logins, struct session_table *sessions);
/* Cuts all checks short. */
void logins_stop(struct logins *logins);
/* Ends those that are overdue, and runs the checks of accounts. */
void logins_tick(struct logins *logins);

/* These answer the worker's calls. The first returns a socket for the worker, or -1. */
int login_start(struct logins *logins, const struct call *call, struct answer *answer);
void login_end(struct logins *logins, const struct call *call, struct answer *answer);

#endif /* KDTLS_OPENCONNECT_LOGIN_H */
