// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/escape.h"
#include "common/listen.h"
#include "openconnect/error.h"
#include "openconnect/login.h"
#include "util/clock.h"

/* A site's further logins wait, or it could make many guesses before the first has failed. */
#define MAX_PER_SITE 4
/* For a check without prompts, and for one in which a person may have to answer some */
#define CHECK_TIMEOUT (60 * (int64_t)USEC_PER_SEC)
#define LOGIN_TIMEOUT (300 * (int64_t)USEC_PER_SEC)
/* After an outage of PAM's */
#define ACCOUNT_RETRY (60 * USEC_PER_SEC)

static const struct oc_settings *settings_of(const struct logins *logins)
{
	return oc_settings_of(logins->sessions->tunnel->settings);
}

void logins_init(struct logins *logins, struct session_table *sessions)
{
	*logins = (struct logins){ .sessions = sessions };
	guessing_init(&logins->guessing);
}

static struct login *find_free(struct logins *logins, enum check_kind kind)
{
	for (int i = 0; i < MAX_CHECKS; i++) {
		if (check_is_free(&logins->running[kind][i].check))
			return &logins->running[kind][i];
	}
	return NULL;
}

static bool has_its_share(const struct logins *logins, enum check_kind kind,
			  const struct kdtls_prefix *source, int64_t now)
{
	struct kdtls_prefix site = source_site(source);
	int count = 0;

	for (int i = 0; i < MAX_CHECKS; i++) {
		const struct login *login = &logins->running[kind][i];

		count += login->check.is_running && prefix_contains(&site, &login->source);
	}
	return count >= MAX_PER_SITE || (count && kind == CHECK_PASSWORD &&
					 guessing_is_last_try(&logins->guessing, source, now));
}

static int refuse(struct answer *answer, enum http_status status, const char *text)
{
	answer->status = status;
	snprintf(answer->text, sizeof(answer->text), "%s", text);
	return -1;
}

static int refuse_guess(const struct call *call, struct answer *answer, int64_t wait)
{
	struct kdtls_error error;

	answer->retry_after = howmany(wait, USEC_PER_SEC);
	set_error(&error, KDTLS_ERROR_VERIFY, EAGAIN,
		  "too many logins have failed; try again in %u s", answer->retry_after);
	log_failure(NULL, call->tls.peer, &error);
	return refuse(answer, HTTP_STATUS_TOO_MANY_REQUESTS, error.text);
}

/* Returns the socket for the worker, or -1. */
static int begin(struct logins *logins, struct login *login, const struct call *call,
		 struct question *question)
{
	struct session_record *record = &login->record;
	int fd;

	question->host = prefix_format(&login->source, record->host);
	strcpy(login->peer, call->tls.peer);
	if (question->kind == CHECK_PASSWORD) {
		strcpy(record->user, call->text);
	} else {
		record->chain = malloc(call->chain.len);
		if (!record->chain)
			return -1;
		record->chain_len = call->chain.len;
		memcpy(record->chain, call->chain.der, call->chain.len);
	}
	fd = check_start(&login->check, settings_of(logins), question);
	if (fd < 0)
		free(record->chain);
	return fd;
}

int login_start(struct logins *logins, const struct call *call, struct answer *answer)
{
	struct question question = { .kind = call->chain.len ? CHECK_CERTIFICATE : CHECK_PASSWORD,
				     .chain = &call->chain,
				     .user = call->text };
	struct kdtls_prefix source = prefix_truncate(&call->source,
						     prefix_max_len(call->source.family));
	bool has_password = question.kind == CHECK_PASSWORD;
	int64_t now = kdtls_now_us(), wait = 0;
	struct login *login;
	int fd;

	if (has_password && (!settings_of(logins)->pam || !is_user_name(call->text)))
		return refuse(answer, HTTP_STATUS_UNAUTHORIZED, "that is no valid user name");
	if (has_password)
		wait = guessing_wait(&logins->guessing, &source, call->text, now);
	if (wait)
		return refuse_guess(call, answer, wait);
	login = has_its_share(logins, question.kind, &source, now) ?
			NULL :
			find_free(logins, question.kind);
	if (!login)
		return refuse(answer, STATUS_BUSY, "");
	*login = (struct login){ .id = ++logins->last_id,
				 .deadline = now + (has_password ? LOGIN_TIMEOUT : CHECK_TIMEOUT),
				 .source = source };
	fd = begin(logins, login, call, &question);
	if (fd < 0) {
		warn("cannot check a login");
		return refuse(answer, HTTP_STATUS_SERVICE_UNAVAILABLE,
			      "the server cannot check a login now");
	}
	answer->login = login->id;
	return fd;
}

/* A password that was abandoned counts too: silence tells a guesser as much as a refusal. */
static void count_refusal(struct logins *logins, const struct login *login, const char *why)
{
	const char *user = login->record.user;
	struct kdtls_error error;

	set_error(&error, KDTLS_ERROR_VERIFY, EACCES, "login failed: %s", why);
	logins->failures++;
	if (!*user) {
		log_failure(NULL, login->peer, &error);
		return;
	}
	guessing_count_failure(&logins->guessing, &login->source, user, kdtls_now_us());
	warnx("%s%s at %s: %s", identity_labels[BY_USER], escaped(user, " \\;"), login->peer,
	      error.text);
}

static void finish_login(struct logins *logins, struct login *login, struct answer *answer)
{
	bool has_password = !login->record.chain_len;
	const struct session *session = NULL;
	struct kdtls_error error;
	struct verdict verdict;

	check_finish(&login->check, &verdict);
	if (verdict.outcome == OUTCOME_ACCEPTED && answer &&
	    (!has_password || settings_of(logins)->pam)) {
		if (has_password)
			strcpy(login->record.user, verdict.user);
		session = session_create(logins->sessions, &login->record, answer->text, &error);
	} else {
		free(login->record.chain);
		set_error(&error, KDTLS_ERROR_VERIFY, EACCES, "%s",
			  verdict.outcome == OUTCOME_ACCEPTED ? "it was not completed" :
								verdict.text);
	}
	if (session) {
		warnx("%s%s: logged in", session->transport.label, login->peer);
		return;
	}
	count_refusal(logins, login, error.text);
	/* A stranger learns neither which users exist nor how the server is set up. */
	if (answer)
		refuse(answer, HTTP_STATUS_UNAUTHORIZED,
		       has_password ? "the login has failed" : "the certificate is not accepted");
}

void login_end(struct logins *logins, const struct call *call, struct answer *answer)
{
	for (int kind = 0; kind < CHECK_ACCOUNT; kind++) {
		for (int i = 0; i < MAX_CHECKS; i++) {
			struct login *login = &logins->running[kind][i];

			if (login->check.is_running && login->id == call->login) {
				finish_login(logins, login, answer);
				return;
			}
		}
	}
	refuse(answer, HTTP_STATUS_UNAUTHORIZED, "the login has taken too long");
}

/* If PAM cannot answer, as when its directory is down, the session stays. */
static void finish_account_check(struct logins *logins, struct login *login)
{
	struct session *session = map_get(&logins->sessions->by_key, map_text(login->record.key));
	struct verdict verdict;

	check_finish(&login->check, &verdict);
	if (session && verdict.outcome == OUTCOME_REFUSED) {
		session_end(logins->sessions, session, verdict.text);
	} else if (session && verdict.outcome == OUTCOME_UNKNOWN) {
		warnx("cannot check the account of %s: %s", session->identity.name, verdict.text);
		session->account_check_at = MIN(session->account_check_at,
						kdtls_now_us() + ACCOUNT_RETRY);
	}
}

static void start_account_checks(struct logins *logins, int64_t now)
{
	struct session *session;

	TAILQ_FOREACH(session, &logins->sessions->sessions, link) {
		struct question question = { .kind = CHECK_ACCOUNT,
					     .user = session->record.user,
					     .host = session->record.host };
		struct login *login;
		int fd;

		if (!*question.user || session->has_ended || now < session->account_check_at)
			continue;
		login = find_free(logins, CHECK_ACCOUNT);
		fd = login ? check_start(&login->check, settings_of(logins), &question) : -1;
		if (fd < 0)
			return;
		close(fd);
		login->deadline = now + CHECK_TIMEOUT;
		strcpy(login->record.key, session->record.key);
		session->account_check_at = now + ACCOUNT_CHECK_INTERVAL;
	}
}

static void finish_due(struct logins *logins, int64_t now)
{
	for (int kind = 0; kind < CHECK_KINDS; kind++) {
		for (int i = 0; i < MAX_CHECKS; i++) {
			struct login *login = &logins->running[kind][i];

			if (check_is_free(&login->check) || !login->check.is_running)
				continue;
			if (kind != CHECK_ACCOUNT && now >= login->deadline)
				finish_login(logins, login, NULL);
			else if (kind == CHECK_ACCOUNT &&
				 (now >= login->deadline || check_is_done(&login->check)))
				finish_account_check(logins, login);
		}
	}
}

void logins_tick(struct logins *logins)
{
	finish_due(logins, kdtls_now_us());
	if (settings_of(logins)->pam)
		start_account_checks(logins, kdtls_now_us());
}

void logins_stop(struct logins *logins)
{
	finish_due(logins, INT64_MAX);
}
