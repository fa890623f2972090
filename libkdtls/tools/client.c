// SPDX-License-Identifier: MIT
/* kdtls client */
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "command.h"

/* One byte more is fatal to an OpenSSL 4.1.0 peer. */
#define LONGEST_LINE (DTLS_MAX_RECORD - 1)
/* About a tenth of a UDP socket's default buffer. */
#define FILE_BURST 16384
/* How far the sender may run ahead of its rate, and so the shortest sleep. */
#define PACING_SLACK (2 * MICROSECONDS_A_MS)
#define RECORDS_A_TURN 64
#define MAX_REFUSED_SENDS 64
#define TICKET_WAIT_MS 2000

/**
 * struct client - the state of the loop
 * @options: as given
 * @peer: its address, for messages
 * @socket: established
 * @file: that of --send-file, or -1
 * @input: what was read and not yet sent, from @input_start to @input_end
 * @input_start: see @input
 * @input_end: see @input
 * @input_over: there is nothing more to read
 * @warned: the user knows that long lines are split
 * @paid_until: when the rate will have caught up with what was sent
 * @close_at: the end of --wait, or 0 while there is more to send
 * @refused_sends: in a row, with what may have been an ICMP error
 * @key_expiring: POLLPRI is up for good
 * @peer_closed: close_notify has come
 * @failed: the connection has broken
 */
struct client {
	const struct options *options;
	char peer[ADDRESS_TEXT_SIZE];
	int socket;
	int file;
	char input[4 * DTLS_MAX_RECORD];
	size_t input_start;
	size_t input_end;
	bool input_over;
	bool warned;
	int64_t paid_until;
	int64_t close_at;
	int refused_sends;
	bool key_expiring;
	bool peer_closed;
	bool failed;
};

static int open_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		err(EXIT_FAILURE, "cannot read %s", path);
	if (!S_ISREG(status.st_mode))
		errx(EXIT_FAILURE, "%s is not a regular file, which --send-file needs", path);
	return fd;
}

static void read_input(struct client *client)
{
	size_t kept = client->input_end - client->input_start;
	ssize_t len;

	memmove(client->input, client->input + client->input_start, kept);
	len = read(STDIN_FILENO, client->input + kept, sizeof(client->input) - kept);
	if (len < 0 && errno != EAGAIN && errno != EINTR)
		err(EXIT_FAILURE, "cannot read standard input");
	client->input_start = 0;
	client->input_end = kept + MAX(len, 0);
	client->input_over = !len;
}

/* The length of the next record of input, or 0 if that needs more reading. */
static size_t next_line(const struct client *client)
{
	const char *line = client->input + client->input_start;
	size_t len = MIN(client->input_end - client->input_start, LONGEST_LINE);
	const char *newline = memchr(line, '\n', len);

	if (newline)
		return newline + 1 - line;
	return len == LONGEST_LINE || client->input_over ? len : 0;
}

static bool has_data(const struct client *client)
{
	return client->file >= 0 ? !client->input_over : next_line(client);
}

static ssize_t send_line(struct client *client)
{
	const char *line = client->input + client->input_start;
	ssize_t sent = link_send(client->socket, line, next_line(client));

	if (sent <= 0)
		return sent;
	client->input_start += sent;
	if (line[sent - 1] != '\n' && client->input_start < client->input_end && !client->warned) {
		warnx("a line is too long for one record, and goes in several");
		client->warned = true;
	}
	return sent;
}

/* In whole records, since each call ends with a short one otherwise. */
static ssize_t send_burst(struct client *client)
{
	size_t burst = client->options->rate ? FILE_BURST : 16 * FILE_BURST;
	socklen_t len = sizeof(int);
	int record;
	char next;
	ssize_t sent;

	if (getsockopt(client->socket, SOL_DTLS, DTLS_MAX_PAYLOAD, &record, &len))
		return -1;
	sent = sendfile(client->socket, client->file, NULL, burst / record * record);
	if (sent < 0)
		return sent;
	/* A server may close on the last byte, so the end must be known by then. */
	client->input_over = !sent ||
			     !pread(client->file, &next, 1, lseek(client->file, 0, SEEK_CUR));
	return sent;
}

/* What ICMP reports, but for a refusal, which means that the server is gone. */
static bool is_passing(int errnum)
{
	return errnum == EMSGSIZE || errnum == EHOSTUNREACH || errnum == ENETUNREACH ||
	       errnum == EHOSTDOWN || errnum == ENONET || errnum == ENOPROTOOPT ||
	       errnum == EACCES || errnum == EPROTO;
}

static void note_error(struct client *client)
{
	int errnum = errno;

	if (errnum == EAGAIN || errnum == EINTR ||
	    (is_passing(errnum) && !link_is_dead(client->socket)))
		return;
	if (!client->failed)
		link_report_error(client->socket, client->peer, errnum);
	client->failed = true;
}

/* Time spent waiting earns no credit, as making up for it would be a burst. */
static void send_some(struct client *client)
{
	double rate = client->options->rate;

	for (int i = 0; i < RECORDS_A_TURN && has_data(client); i++) {
		int64_t now = now_us();
		ssize_t sent;

		if (client->paid_until > now + PACING_SLACK)
			return;
		sent = client->file >= 0 ? send_burst(client) : send_line(client);
		if (sent < 0) {
			/* A route that is really missing fails every send at once. */
			if (is_passing(errno) && ++client->refused_sends > MAX_REFUSED_SENDS) {
				link_report_error(client->socket, client->peer, errno);
				client->failed = true;
			}
			note_error(client);
			return;
		}
		client->refused_sends = 0;
		if (rate)
			client->paid_until = MAX(client->paid_until, now) +
					     MAX(sent, LEAST_COST) * MICROSECONDS_A_SECOND / rate;
	}
}

/* Returns true if there may be more. */
static bool receive_some(struct client *client)
{
	char record[DTLS_MAX_RECORD];

	for (int i = 0; i < RECORDS_A_TURN && output_has_room(); i++) {
		ssize_t len = recv(client->socket, record, sizeof(record), 0);
		int errnum = errno;

		client->peer_closed = !len;
		if (len > 0) {
			output_add(record, len);
			continue;
		}
		if (len)
			note_error(client);
		/* An ICMP error is reported ahead of the records that wait. */
		if (!len || errnum == EAGAIN || link_is_dead(client->socket))
			return false;
	}
	return true;
}

static void take_turn(struct client *client)
{
	int64_t now = now_us(), until = client->close_at;
	/* Sending on while replies have nowhere to go would lose them. */
	bool sending = has_data(client) && !output_pending();
	bool held_back = sending && client->paid_until > now + PACING_SLACK;
	short events = (output_has_room() ? POLLIN : 0) | (sending && !held_back ? POLLOUT : 0);
	struct pollfd fds[] = {
		{ events ? client->socket : -1, events | (client->key_expiring ? 0 : POLLPRI), 0 },
		{ has_data(client) || client->input_over ? -1 : STDIN_FILENO, POLLIN, 0 },
		{ output_pending() ? STDOUT_FILENO : -1, POLLOUT, 0 },
	};

	if (held_back)
		until = client->paid_until - PACING_SLACK / 2;
	poll_until(fds, ARRAY_SIZE(fds), until ?: INT64_MAX);

	output_flush();
	if (fds[1].revents)
		read_input(client);
	if (fds[0].revents & POLLPRI || client->key_expiring)
		client->key_expiring = !link_note_move(client->socket, client->peer);
	if (fds[0].revents & ~(POLLOUT | POLLPRI))
		receive_some(client);
	if (fds[0].revents & POLLOUT && !client->failed && !client->peer_closed)
		send_some(client);
	if (client->input_over && !has_data(client) && !client->close_at)
		client->close_at = now_us() + client->options->wait;
}

/* Takes what has already arrived, but not all that a peer could go on sending. */
static void receive_rest(struct client *client)
{
	for (int turn = 0; turn < 256 && !client->peer_closed; turn++) {
		while (!output_has_room())
			output_wait(-1);
		if (!receive_some(client))
			return;
	}
}

static void converse(struct client *client)
{
	while (!client->failed && !client->peer_closed &&
	       (!client->close_at || now_us() < client->close_at))
		take_turn(client);
	receive_rest(client);

	if (client->peer_closed && (has_data(client) || client->input_start < client->input_end)) {
		warnx("%s: the server closed the connection before all was sent", client->peer);
		client->failed = true;
	}
}

static struct kdtls_session *dial(struct client *client)
{
	const struct options *options = client->options;
	struct kdtls_session *session;
	struct kdtls_error error;
	void *ticket = NULL;
	size_t len = 0;

	if (options->ticket_file)
		ticket = ticket_load(options->ticket_file, &len);
	client->socket = kdtls_dial_session(options->config, options->host, options->port, ticket,
					    len, &session, &error);
	if (ticket)
		explicit_bzero(ticket, len);
	free(ticket);
	if (client->socket < 0 && ticket && error.errnum == EBADMSG)
		errx(EXIT_FAILURE, "%s: %s", options->ticket_file, error.text);
	if (client->socket < 0)
		fail(&error);

	format_peer(client->socket, client->peer);
	link_start(client->socket, client->peer, session);
	return session;
}

/* A server is free to give none. */
static bool keep_ticket(const char *path, struct kdtls_session *session)
{
	struct kdtls_error error;
	size_t len;
	const void *ticket = kdtls_session_ticket(session, TICKET_WAIT_MS, &len, &error);

	if (!ticket)
		warnx("%s", error.text);
	return !ticket || ticket_save(path, ticket, len);
}

int run_client(const struct options *options)
{
	struct client client = { .options = options, .file = -1 };
	struct kdtls_session *session;
	bool saved;

	if (options->send_file)
		client.file = open_file(options->send_file);
	session = dial(&client);
	saved = !options->ticket_file || keep_ticket(options->ticket_file, session);
	kdtls_session_free(session);
	kdtls_config_free(options->config);

	converse(&client);
	link_close(client.socket, client.peer);
	while (output_pending())
		output_wait(-1);
	return client.failed || !saved ? EXIT_FAILURE : EXIT_SUCCESS;
}
