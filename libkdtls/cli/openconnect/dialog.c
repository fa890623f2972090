// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "net/source.h"
#include "openconnect/dialog.h"
#include "openconnect/error.h"
#include "util/clock.h"

#define MAX_REQUESTS 16
/* For a person to answer a prompt, and for a check that may wait for one */
#define PROMPT_TIMEOUT (120 * USEC_PER_SEC)
/* For the client to read a refusal. Closing at once could make TCP discard it. */
#define CLOSE_TIMEOUT (2 * USEC_PER_SEC)

static void enter(struct dialog *dialog, enum dialog_state state, int64_t timeout)
{
	dialog->state = state;
	dialog->deadline = kdtls_now_us() + timeout;
}

static void respond(struct dialog *dialog, enum http_status status, const char *headers,
		    const char *type, const char *body)
{
	char *response;
	int len = asprintf(
		&response,
		"HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nCache-Control: no-store\r\n%s\r\n%s",
		status, http_status_str(status), type, strlen(body), headers, body);

	if (len < 0) {
		set_out_of_memory(&dialog->stream->error);
		return;
	}
	stream_write(dialog->stream, response, len);
	explicit_bzero(response, len);
	free(response);
}

static void refuse(struct dialog *dialog, enum http_status status, const char *text,
		   unsigned int retry_after)
{
	char headers[2 * CALL_TEXT_SIZE], body[CALL_TEXT_SIZE + 1];
	int len = snprintf(headers, sizeof(headers), "Connection: close\r\nX-Reason: %s\r\n", text);

	if (retry_after)
		snprintf(headers + len, sizeof(headers) - len, "Retry-After: %u\r\n", retry_after);
	snprintf(body, sizeof(body), "%s\n", text);
	respond(dialog, status, headers, "text/plain", body);
	enter(dialog, DIALOG_CLOSING, CLOSE_TIMEOUT);
}

void dialog_refuse(struct dialog *dialog, enum http_status status, const char *text)
{
	refuse(dialog, status, text, 0);
}

/* Frees @document. */
static void send_form(struct dialog *dialog, char *document, const char *headers, int64_t timeout)
{
	if (document)
		respond(dialog, HTTP_STATUS_OK, headers, "text/xml", document);
	else
		set_out_of_memory(&dialog->stream->error);
	free(document);
	enter(dialog, DIALOG_READING, timeout);
}

static struct call *begin_call(const struct dialog *dialog, enum call_type type)
{
	struct call *call = call_begin(type);

	call->source = dialog->source;
	stream_describe(dialog->stream, &call->tls);
	return call;
}

static struct answer *end_login(struct dialog *dialog)
{
	if (dialog->check >= 0)
		close(dialog->check);
	dialog->check = -1;
	dialog->has_freed_check = true;
	call_begin(CALL_END_LOGIN)->login = dialog->login;
	return call_make(dialog->link->socket, -1, NULL);
}

void dialog_end(struct dialog *dialog)
{
	if (dialog->check >= 0)
		end_login(dialog);
	explicit_bzero(&dialog->form, sizeof(dialog->form));
}

/* A password goes straight to the process that checks it. If that is gone, its socket shows it. */
static void pass_answer(struct dialog *dialog)
{
	send(dialog->check, dialog->form.password, strlen(dialog->form.password) + 1,
	     MSG_DONTWAIT | MSG_NOSIGNAL);
	explicit_bzero(&dialog->form, sizeof(dialog->form));
}

static void ask_password(struct dialog *dialog, const char *problem)
{
	explicit_bzero(&dialog->form, sizeof(dialog->form));
	if (dialog->settings->takes_passwords)
		send_form(dialog, form_ask_password(problem), "", dialog->settings->timeout);
	else
		dialog_refuse(dialog, HTTP_STATUS_UNAUTHORIZED,
			      problem ?: "a client certificate is needed");
}

void dialog_start_login(struct dialog *dialog)
{
	struct call *call = begin_call(dialog, CALL_START_LOGIN);
	SSL *ssl = dialog->stream->ssl;
	const struct answer *answer;

	if (!dialog->tries_certificate) {
		strcpy(call->text, dialog->form.user);
	} else if (!chain_encode(&call->chain, SSL_get0_peer_certificate(ssl),
				 SSL_get_peer_cert_chain(ssl))) {
		dialog_refuse(dialog, HTTP_STATUS_UNAUTHORIZED,
			      "the certificate chain is too long");
		return;
	}
	answer = call_make(dialog->link->socket, -1, &dialog->check);
	dialog->login = answer->login;
	if (answer->status == STATUS_BUSY)
		return;
	if (answer->status == HTTP_STATUS_UNAUTHORIZED) {
		ask_password(dialog, answer->text);
	} else if (answer->status != HTTP_STATUS_OK) {
		refuse(dialog, answer->status, answer->text, answer->retry_after);
	} else if (dialog->check < 0) {
		end_login(dialog);
		dialog_refuse(dialog, HTTP_STATUS_SERVICE_UNAVAILABLE, "the server lacks files");
	} else {
		enter(dialog, DIALOG_CHECKING, MAX(dialog->settings->timeout, PROMPT_TIMEOUT));
		if (!dialog->tries_certificate)
			pass_answer(dialog);
	}
}

/* A certificate comes first. @problem is why an earlier way has failed, or NULL. */
static void choose_login(struct dialog *dialog, const char *problem)
{
	const struct worker_settings *settings = dialog->settings;

	dialog->tries_certificate = settings->takes_certificates && !dialog->certificate_failed &&
				    SSL_get0_peer_certificate(dialog->stream->ssl);
	if (!dialog->tries_certificate &&
	    !(settings->takes_passwords && dialog->form.has_password)) {
		ask_password(dialog, problem);
		return;
	}
	enter(dialog, DIALOG_QUEUED, settings->timeout);
	dialog_start_login(dialog);
}

static void finish_login(struct dialog *dialog)
{
	struct answer *answer = end_login(dialog);
	char header[2 * CALL_TEXT_SIZE];

	if (answer->status != HTTP_STATUS_OK) {
		dialog->certificate_failed |= dialog->tries_certificate;
		choose_login(dialog, answer->text);
		return;
	}
	snprintf(header, sizeof(header), "Set-Cookie: " COOKIE_NAME "=%s; Secure; HttpOnly\r\n",
		 answer->text);
	send_form(dialog, form_success(), header, dialog->settings->timeout);
	explicit_bzero(header, sizeof(header));
	explicit_bzero(answer->text, sizeof(answer->text));
	explicit_bzero(&dialog->form, sizeof(dialog->form));
}

void dialog_handle_check(struct dialog *dialog)
{
	struct login_prompt next;

	if (recv(dialog->check, &next, sizeof(next), MSG_DONTWAIT) != sizeof(next) ||
	    dialog->tries_certificate)
		finish_login(dialog);
	else
		send_form(dialog, form_ask_answer(next.message, next.prompt), "", PROMPT_TIMEOUT);
}

static void handle_post(struct dialog *dialog, const struct http_bytes *body)
{
	if (!form_parse(&dialog->form, body->data, body->len)) {
		dialog_refuse(dialog, HTTP_STATUS_BAD_REQUEST,
			      "the body is not a <config-auth> document, or a field is too long");
		return;
	}
	if (dialog->check >= 0 && dialog->form.has_password && !*dialog->form.user) {
		enter(dialog, DIALOG_CHECKING, PROMPT_TIMEOUT);
		pass_answer(dialog);
		return;
	}
	if (dialog->check >= 0)
		end_login(dialog);
	choose_login(dialog, NULL);
}

static void handle_connect(struct dialog *dialog, const struct http_message *request)
{
	const struct answer *answer;
	struct kdtls_error error;
	const char *list = NULL;
	struct call *call;

	dialog_end(dialog);
	call = begin_call(dialog, CALL_CONNECT);
	do
		list = http_next_header(request, "Cookie", list);
	while (list && !cookie_find(call->cookie, list));
	wishes_read(&call->wishes, request);
	call->path_mtu = tcp_path_mtu(dialog->stream->socket);
	answer = call_make(dialog->link->socket, -1, &dialog->packets);
	if (answer->status == HTTP_STATUS_OK) {
		stream_write(dialog->stream, answer->data, answer->len);
		memcpy(dialog->app_id, answer->app_id, APP_ID_LEN);
		dialog->state = DIALOG_CONNECTED;
		return;
	}
	if (answer->status == HTTP_STATUS_UNAUTHORIZED) {
		set_error(&error, KDTLS_ERROR_VERIFY, EACCES, "%.*s", (int)sizeof(error.text) - 1,
			  answer->text);
		log_failure(dialog->link->failures, call->tls.peer, &error);
	}
	dialog_refuse(dialog, answer->status, answer->text);
}

void dialog_handle_request(struct dialog *dialog, const struct http_message *request)
{
	if (++dialog->requests > MAX_REQUESTS)
		dialog_refuse(dialog, HTTP_STATUS_TOO_MANY_REQUESTS,
			      "too many requests on one connection");
	else if (request->parser.method == HTTP_CONNECT)
		handle_connect(dialog, request);
	else if (request->parser.method == HTTP_POST)
		handle_post(dialog, &request->body);
	else
		dialog_refuse(dialog, HTTP_STATUS_NOT_FOUND,
			      "only an OpenConnect client is served here");
}
