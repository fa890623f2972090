// SPDX-License-Identifier: MIT
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include <security/pam_appl.h>

#include "openconnect/call.h"
#include "openconnect/pam.h"

#define MAX_PROMPTS 8

/**
 * struct conversation - with the client, through the worker
 * @socket: to the worker, or -1 if there is no client to ask
 * @has_password: @password is what the first form had, and has not been used yet
 * @password: for the first hidden prompt
 * @prompts: how many further ones the client has been sent
 * @next: collects PAM's messages for the next of those
 */
struct conversation {
	int socket;
	bool has_password;
	char password[MAX_PASSWORD + 1];
	int prompts;
	struct login_prompt next;
};

/* An answer comes with its NUL, so that an empty one is not the end of the connection. */
static bool receive_answer(struct conversation *talk)
{
	ssize_t len = recv(talk->socket, talk->password, sizeof(talk->password), 0);

	return len > 0 && !talk->password[len - 1];
}

static char *answer_prompt(struct conversation *talk, const struct pam_message *message)
{
	char first[sizeof(talk->password)], *answer = NULL;

	if (talk->has_password && message->msg_style == PAM_PROMPT_ECHO_OFF) {
		talk->has_password = false;
		return strdup(talk->password);
	}
	snprintf(talk->next.prompt, sizeof(talk->next.prompt), "%s", message->msg);
	memcpy(first, talk->password, sizeof(first));
	if (++talk->prompts <= MAX_PROMPTS &&
	    send(talk->socket, &talk->next, sizeof(talk->next), MSG_NOSIGNAL) > 0 &&
	    receive_answer(talk))
		answer = strdup(talk->password);
	memcpy(talk->password, first, sizeof(first));
	talk->next = (struct login_prompt){};
	return answer;
}

static void add_message(struct login_prompt *next, const char *text)
{
	size_t len = strlen(next->message);

	snprintf(next->message + len, sizeof(next->message) - len, "%s%s", len ? "\n" : "", text);
}

/* The process ends after one login, so nothing needs to be freed after a failure. */
static int converse(int count, const struct pam_message **messages, struct pam_response **responses,
		    void *arg)
{
	struct pam_response *answers = calloc(count, sizeof(*answers));
	struct conversation *talk = arg;

	for (int i = 0; answers && i < count; i++) {
		int style = messages[i]->msg_style;

		if (style == PAM_TEXT_INFO || style == PAM_ERROR_MSG) {
			add_message(&talk->next, messages[i]->msg);
			continue;
		}
		if (style != PAM_PROMPT_ECHO_OFF && style != PAM_PROMPT_ECHO_ON)
			return PAM_CONV_ERR;
		answers[i].resp = answer_prompt(talk, messages[i]);
		if (!answers[i].resp)
			return PAM_CONV_ERR;
	}
	*responses = answers;
	return answers ? PAM_SUCCESS : PAM_BUF_ERR;
}

static int start(const char *service, const char *user, const struct pam_conv *conversation,
		 pam_handle_t **handle)
{
	const char *slash = strrchr(service, '/');

	if (!slash)
		return pam_start(service, user, conversation, handle);
	return pam_start_confdir(slash + 1, user, conversation,
				 strndupa(service, slash + 1 - service), handle);
}

/* Some directories take a name in any case, and each spelling would be an identity of its own. */
static const char *canonical_name(const char *user)
{
	const struct passwd *account = getpwnam(user);

	return account && !strcasecmp(account->pw_name, user) ? account->pw_name : user;
}

static bool is_outage(int status)
{
	return status == PAM_AUTHINFO_UNAVAIL || status == PAM_SYSTEM_ERR ||
	       status == PAM_BUF_ERR || status == PAM_SERVICE_ERR || status == PAM_ABORT ||
	       status == PAM_CONV_ERR;
}

void pam_check(const char *service, const struct question *question, int socket,
	       struct verdict *verdict)
{
	bool is_login = question->kind == CHECK_PASSWORD;
	struct conversation talk = { .socket = is_login ? socket : -1, .has_password = is_login };
	const struct pam_conv conversation = { converse, &talk };
	pam_handle_t *handle = NULL;
	const void *user = NULL;
	int status = PAM_CONV_ERR;

	if (!is_login || receive_answer(&talk))
		status = start(service, question->user, &conversation, &handle);
	status = status ?: pam_set_item(handle, PAM_RHOST, question->host);
	if (is_login)
		status = status ?: pam_authenticate(handle, PAM_DISALLOW_NULL_AUTHTOK);
	status = status ?: pam_acct_mgmt(handle, PAM_DISALLOW_NULL_AUTHTOK);
	/* A password that has grown old keeps its user from logging in, but ends no session. */
	if (!is_login && status == PAM_NEW_AUTHTOK_REQD)
		status = PAM_SUCCESS;
	status = status ?: pam_get_item(handle, PAM_USER, &user);
	if (!status && user)
		user = canonical_name(user);
	if (!status && (!user || !is_user_name(user)))
		status = PAM_USER_UNKNOWN;
	if (!status)
		strcpy(verdict->user, user);
	verdict->outcome = !status	     ? OUTCOME_ACCEPTED :
			   is_outage(status) ? OUTCOME_UNKNOWN :
					       OUTCOME_REFUSED;
	snprintf(verdict->text, sizeof(verdict->text), "PAM says: %s",
		 pam_strerror(handle, status));
	if (handle)
		pam_end(handle, status);
}
