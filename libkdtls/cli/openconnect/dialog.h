/* SPDX-License-Identifier: MIT */
/* What a visitor's HTTP requests lead to: the forms of a login, a cookie, and at last a tunnel. */
#ifndef KDTLS_OPENCONNECT_DIALOG_H
#define KDTLS_OPENCONNECT_DIALOG_H

#include <stdbool.h>
#include <stdint.h>

#include "openconnect/call.h"
#include "openconnect/form.h"
#include "openconnect/stream.h"
#include "openconnect/worker.h"

enum dialog_state {
	DIALOG_READING, /* a request */
	DIALOG_QUEUED, /* its login waits for others to end */
	DIALOG_CHECKING, /* its login is being checked */
	DIALOG_CLOSING, /* after a refusal */
	DIALOG_CONNECTED, /* its CONNECT has been accepted */
};

/**
 * struct dialog - with one visitor. Set the first five fields, and zero the rest
 * @link: to the main process
 * @settings: the current ones
 * @stream: the connection
 * @source: the visitor's address
 * @check: the socket to its login's process, or -1. It is open while a prompt awaits its answer
 * @state: what it waits for
 * @deadline: for that, from kdtls_now_us()
 * @requests: how many it has made
 * @form: its last reply, until that is used
 * @login: names the login that @check belongs to
 * @tries_certificate: that login is by its certificate
 * @has_freed_check: a check of its own has ended, so another login may start
 * @certificate_failed: so that is not tried again
 * @packets: once connected, its fallback peer's descriptor, or -1
 * @app_id: and the connection's name
 */
struct dialog {
	const struct worker_link *link;
	const struct worker_settings *settings;
	struct stream *stream;
	struct kdtls_prefix source;
	int check;
	enum dialog_state state;
	int64_t deadline;
	unsigned int requests;
	struct form_reply form;
	uint64_t login;
	bool tries_certificate;
	bool has_freed_check;
	bool certificate_failed;
	int packets;
	uint8_t app_id[APP_ID_LEN];
};

void dialog_handle_request(struct dialog *dialog, const struct http_message *request);
/* Answers with an error, and starts to close. @text must be printable. */
void dialog_refuse(struct dialog *dialog, enum http_status status, const char *text);
/* Tries to start a login that is queued. */
void dialog_start_login(struct dialog *dialog);
/* Call it when @dialog->check is readable. It may close that socket and open another. */
void dialog_handle_check(struct dialog *dialog);
/* Abandons any login, and wipes the form. */
void dialog_end(struct dialog *dialog);

#endif /* KDTLS_OPENCONNECT_DIALOG_H */
