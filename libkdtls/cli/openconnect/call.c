// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd_passing.h"
#include "openconnect/call.h"

#define CALL_HEAD offsetof(struct call, chain.der)
#define ANSWER_HEAD offsetof(struct answer, data)
#define TERMINATE(string) ((string)[sizeof(string) - 1] = '\0')

static struct call call;
static struct answer answer;

struct call *call_begin(enum call_type type)
{
	memset(&call, 0, CALL_HEAD);
	call.type = type;
	return &call;
}

/* An answer may hold a cookie or the server's key. */
static void wipe_answer(void)
{
	explicit_bzero(&answer, ANSWER_HEAD + answer.len);
}

struct answer *call_make(int socket, int fd, int *received)
{
	int descriptor;

	wipe_answer();
	if (send_with_fd(socket, &call, CALL_HEAD + call.chain.len, MSG_NOSIGNAL, fd) < 0 ||
	    recv_with_fd(socket, &answer, sizeof(answer), 0, &descriptor) < (ssize_t)ANSWER_HEAD)
		_exit(EXIT_FAILURE);
	explicit_bzero(call.cookie, sizeof(call.cookie));
	if (received)
		*received = descriptor;
	return &answer;
}

const struct call *call_receive(int socket, int *fd)
{
	ssize_t len = recv_with_fd(socket, &call, sizeof(call), 0, fd);

	if (len < (ssize_t)CALL_HEAD)
		return NULL;
	call.chain.len = MIN(len - CALL_HEAD, sizeof(call.chain.der));
	if (call.source.family != AF_INET)
		call.source.family = AF_INET6;
	TERMINATE(call.tls.peer);
	TERMINATE(call.tls.protocol);
	TERMINATE(call.tls.suite);
	TERMINATE(call.text);
	TERMINATE(call.cookie);
	return &call;
}

struct answer *answer_begin(void)
{
	answer.status = HTTP_STATUS_OK;
	return &answer;
}

bool answer_send(int socket, int fd)
{
	bool is_sent = send_with_fd(socket, &answer, ANSWER_HEAD + answer.len,
				    MSG_DONTWAIT | MSG_NOSIGNAL, fd) >= 0;

	wipe_answer();
	explicit_bzero(call.cookie, sizeof(call.cookie));
	return is_sent;
}
