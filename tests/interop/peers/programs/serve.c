// SPDX-License-Identifier: MIT
/* The side of protocol.h that the peer programs in C share: one thread an endpoint. */
#include <err.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/loopback.h"
#include "endpoint.h"

void report(const struct job *job, const char *format, ...)
{
	char event[PEER_MESSAGE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(event, sizeof(event), format, arguments);
	va_end(arguments);
	send(job->control, event, strlen(event), MSG_NOSIGNAL);
}

void report_established(const struct job *job, const struct conninfo *conninfo)
{
	char exporter[2 * PEER_EXPORTER_LEN + 1];

	for (int i = 0; i < PEER_EXPORTER_LEN; i++)
		sprintf(exporter + 2 * i, "%02x", conninfo->exporter[i]);
	report(job, "established version=%s suite=%04x peer=%s alpn=%s exporter=%s %s",
	       conninfo->is_1_3 ? "1.3" : "1.2", conninfo->suite, conninfo->peer, conninfo->alpn,
	       exporter, conninfo->more);
}

bool job_allows(const struct job *job, const char *version)
{
	return !job->version || !strcmp(job->version, version);
}

unsigned int job_psk(const struct job *job, const char *identity, unsigned char *key, size_t size)
{
	size_t len = strlen(job->psk);

	if (strcmp(identity, PEER_PSK_IDENTITY) || len > size)
		return 0;
	memcpy(key, job->psk, len);
	return len;
}

/* @words is the first message, with a NUL after each word and another at the end. */
static const char *setting(const char *words, const char *name)
{
	size_t len = strlen(name);

	for (; *words; words += strlen(words) + 1) {
		if (!strncmp(words, name, len) && words[len] == '=')
			return words + len + 1;
	}
	return NULL;
}

static void parse_settings(struct job *job, char *words)
{
	for (char *rest = words; rest;)
		strsep(&rest, " ");
	job->server = !strcmp(setting(words, "role") ?: "", "server");
	job->tickets = atoi(setting(words, "tickets") ?: "0");
	job->timer_ms = atoi(setting(words, "timer") ?: "1000");
	job->cid_len = atoi(setting(words, "cid") ?: "-1");
	job->path_checks = atoi(setting(words, "checks") ?: "1");
	job->version = setting(words, "version");
	job->suite = setting(words, "suite");
	job->groups = setting(words, "groups");
	job->cert = setting(words, "cert");
	job->ca = setting(words, "ca");
	job->psk = setting(words, "psk");
	job->alpn = setting(words, "alpn");
	job->keylog = setting(words, "keylog");
}

static bool receive(const struct job *job, char message[PEER_MESSAGE_SIZE])
{
	memset(message, 0, PEER_MESSAGE_SIZE);
	return recv(job->control, message, PEER_MESSAGE_SIZE - 2, 0) > 0;
}

static bool run_command(const struct job *job, struct endpoint *endpoint, const char *command)
{
	int port;
	bool resume = sscanf(command, "resume %d", &port) == 1;

	if (!strncmp(command, "send ", 5))
		return endpoint_send(endpoint, command + 5);
	if (!strcmp(command, "rekey"))
		return endpoint_rekey(endpoint);
	if (!strcmp(command, "close"))
		return endpoint_close(endpoint);
	if (resume || sscanf(command, "start %d", &port) == 1)
		report(job, "port %d", loopback_port(endpoint_start(endpoint, port, resume)));
	else if (!endpoint_command || !endpoint_command(endpoint, command))
		report(job, "failed to understand '%s'", command);
	return true;
}

static void follow_commands(const struct job *job, struct endpoint *endpoint)
{
	struct pollfd waits[2] = { { .fd = job->control } };
	char command[PEER_MESSAGE_SIZE];
	bool pending = false;

	for (;;) {
		int timeout_ms = endpoint_run(endpoint, &waits[1]);

		if (pending && run_command(job, endpoint, command)) {
			pending = false;
			continue;
		}
		waits[0].events = pending ? 0 : POLLIN;
		/* A command that must be retried may have started a timer. */
		poll(waits, 2, pending && timeout_ms < 0 ? job->timer_ms : timeout_ms);
		if (waits[0].revents & POLLHUP)
			return;
		if (waits[0].revents)
			pending = receive(job, command) && !run_command(job, endpoint, command);
	}
}

static void *serve(void *control)
{
	struct job job = { .control = (intptr_t)control };
	char settings[PEER_MESSAGE_SIZE];
	struct endpoint *endpoint = NULL;

	if (receive(&job, settings)) {
		parse_settings(&job, settings);
		endpoint = endpoint_new(&job);
	}
	if (endpoint) {
		report(&job, "ready");
		follow_commands(&job, endpoint);
		endpoint_free(endpoint);
	}
	close(job.control);
	return NULL;
}

int main(void)
{
	for (;;) {
		intptr_t control = accept(STDIN_FILENO, NULL, NULL);
		pthread_t thread;

		if (control < 0)
			err(1, "cannot accept on standard input");
		if (pthread_create(&thread, NULL, serve, (void *)control))
			errx(1, "cannot start a thread");
		pthread_detach(thread);
	}
}
