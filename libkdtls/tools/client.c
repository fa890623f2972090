// SPDX-License-Identifier: MIT
/* kdtls client */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <linux/sockios.h>

#include "transfer.h"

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
 * @transfer: the connection
 * @signals: the descriptor of catch_signals()
 * @signal_count: as take_signal() last gave it
 * @file: that of --send-file, or -1
 * @input: what was read and not yet sent, from @input_start to @input_end
 * @input_start: see @input
 * @input_end: see @input
 * @input_over: there is nothing more to read
 * @record_size: DTLS_MAX_PAYLOAD, as last read
 * @warned: the user knows that long lines are split
 * @paid_until: when the rate will have caught up with what was sent
 * @quiet_since: the last record, the end of input or the start of closing, whichever is latest
 * @close_wait: how long to wait for the answer to close_notify
 * @give_up_at: the deadline that a signal has set, or INT64_MAX
 * @queued: the bytes in the send buffer when the input ended, or a wait last started again
 * @refused_sends: in a row, with what may have been an ICMP error
 * @key_expiring: POLLPRI is up for good
 * @closing: this end has sent close_notify
 * @refused: ICMP says that the server's socket is gone
 * @peer_closed: the server's close_notify has come
 * @over: nothing more will be received
 * @failed: an error has been reported
 */
struct client {
	const struct options *options;
	struct transfer transfer;
	int signals;
	unsigned int signal_count;
	int file;
	char input[4 * DTLS_MAX_RECORD];
	size_t input_start;
	size_t input_end;
	bool input_over;
	size_t record_size;
	bool warned;
	int64_t paid_until;
	int64_t quiet_since;
	int64_t close_wait;
	int64_t give_up_at;
	int queued;
	int refused_sends;
	bool key_expiring;
	bool closing;
	bool refused;
	bool peer_closed;
	bool over;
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

static bool file_is_over(int fd)
{
	char next;

	return !pread(fd, &next, 1, lseek(fd, 0, SEEK_CUR));
}

static int queued_bytes(const struct client *client)
{
	int queued = 0;

	ioctl(client->transfer.socket, SIOCOUTQ, &queued);
	return queued;
}

/* Not before the replies are in, since a DTLS 1.2 server can send none after close_notify. */
static void start_closing(struct client *client)
{
	if (client->closing)
		return;
	transfer_shut_down(&client->transfer);
	client->closing = true;
	client->quiet_since = now_us();
	client->queued = queued_bytes(client);
}

static void read_input(struct client *client)
{
	size_t kept = client->input_end - client->input_start;
	ssize_t len;

	memmove(client->input, client->input + client->input_start, kept);
	len = read(STDIN_FILENO, client->input + kept, sizeof(client->input) - kept);
	if (len < 0 && errno != EAGAIN && errno != EINTR) {
		warn("cannot read standard input");
		client->failed = true;
		len = 0;
	}
	client->input_start = 0;
	client->input_end = kept + MAX(len, 0);
	client->input_over = !len;
}

/* The length of the next record of input, or 0 if that needs more reading. */
static size_t next_line(const struct client *client)
{
	const char *line = client->input + client->input_start;
	size_t len = MIN(client->input_end - client->input_start, client->record_size);
	const char *newline = memchr(line, '\n', len);

	if (newline)
		return newline + 1 - line;
	return len == client->record_size || client->input_over ? len : 0;
}

static bool has_data(const struct client *client)
{
	return client->file >= 0 ? !client->input_over : next_line(client);
}

static bool has_sent_all(const struct client *client)
{
	return client->input_over && !has_data(client);
}

static bool may_send(const struct client *client)
{
	return !client->closing && !client->refused && !client->peer_closed && !client->over;
}

static ssize_t send_line(struct client *client)
{
	const char *line = client->input + client->input_start;
	ssize_t sent = send(client->transfer.socket, line, next_line(client), 0);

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
	ssize_t sent = sendfile(client->transfer.socket, client->file, NULL,
				burst - burst % client->record_size);

	/* A server may close on the last byte, so the end must be known by then. */
	if (sent >= 0)
		client->input_over = !sent || file_is_over(client->file);
	return sent;
}

/* What ICMP reports, but for a refusal, which means that the server is gone. */
static bool is_passing(int errnum)
{
	return errnum == EMSGSIZE || errnum == EHOSTUNREACH || errnum == ENETUNREACH ||
	       errnum == EHOSTDOWN || errnum == ENONET || errnum == ENOPROTOOPT ||
	       errnum == EACCES || errnum == EPROTO;
}

static void report_error(struct client *client, int errnum)
{
	link_report_error(client->transfer.socket, client->transfer.peer, errnum);
	client->failed = true;
}

/* The end of the connection, and the server's close_notify (EPIPE), are left to the receiver. */
static void note_send_error(struct client *client, int errnum)
{
	if (errnum == EAGAIN || errnum == EINTR || errnum == EPIPE ||
	    link_is_dead(client->transfer.socket))
		return;
	if (errnum == ECONNREFUSED) {
		client->refused = true;
	} else if (!is_passing(errnum) || ++client->refused_sends > MAX_REFUSED_SENDS) {
		/* A route that is really missing fails every send at once. */
		report_error(client, errnum);
		start_closing(client);
	}
}

/* Time spent waiting earns no credit, as making up for it would be a burst. */
static void send_some(struct client *client)
{
	double rate = client->options->rate;

	/* A record in IP fragments is lost with any of them, and many paths drop them all. */
	client->record_size = link_max_payload(client->transfer.socket) ?: client->record_size;
	for (int i = 0; i < RECORDS_A_TURN && has_data(client); i++) {
		int64_t now = now_us();
		ssize_t sent;

		if (client->paid_until > now + PACING_SLACK)
			return;
		sent = client->file >= 0 ? send_burst(client) : send_line(client);
		if (sent < 0) {
			note_send_error(client, errno);
			return;
		}
		client->refused_sends = 0;
		if (rate)
			client->paid_until = MAX(client->paid_until, now) +
					     MAX(sent, LEAST_COST) * MICROSECONDS_A_SECOND / rate;
	}
}

/* An ICMP error comes ahead of the records that wait, and the connection's end after them. */
static void note_receive_error(struct client *client, int errnum)
{
	if (errnum == ECONNREFUSED) {
		client->refused = true;
	} else if (!is_passing(errnum) || link_is_dead(client->transfer.socket)) {
		report_error(client, errnum);
		client->over = true;
	}
}

/* Returns whether any record came. */
static bool receive_some(struct client *client)
{
	char record[DTLS_MAX_RECORD];
	bool heard = false;

	for (int i = 0; i < RECORDS_A_TURN && output_has_room() && !client->over; i++) {
		ssize_t len = recv(client->transfer.socket, record, sizeof(record), 0);

		if (len < 0 && errno == EAGAIN)
			break;
		if (len > 0) {
			output_add(record, len);
			heard = true;
		} else if (!len) {
			client->peer_closed = true;
			client->over = true;
		} else {
			note_receive_error(client, errno);
		}
	}
	return heard;
}

/* The first signal closes the connection, and the second gives up waiting for the answer. */
static void note_signal(struct client *client)
{
	client->signal_count = take_signal(client->signals);
	client->give_up_at = MIN(client->give_up_at, now_us() + client->close_wait);
	client->over |= client->signal_count > 1;
	start_closing(client);
}

/* When the server will have been silent for long enough. It is not while nothing is read. */
static int64_t end_of_silence(const struct client *client)
{
	if (!output_has_room())
		return INT64_MAX;
	if (client->refused)
		return 0;
	if (client->closing)
		return client->quiet_since + client->close_wait;
	return has_sent_all(client) ? client->quiet_since + client->options->wait : INT64_MAX;
}

static void note_silence(struct client *client)
{
	int queued = queued_bytes(client);

	if (client->refused) {
		report_error(client, ECONNREFUSED);
		client->over = true;
	} else if (queued < client->queued) {
		/* On a slow link, the server has not yet had all that it is to answer. */
		client->queued = queued;
		client->quiet_since = now_us();
	} else if (!client->closing) {
		start_closing(client);
	} else {
		client->over = true;
	}
}

static void take_turn(struct client *client)
{
	enum {
		SOCKET,
		INPUT,
		OUTPUT,
		SIGNALS
	};
	int64_t now = now_us(), silence_end = end_of_silence(client);
	int64_t until = MIN(silence_end, client->give_up_at);
	bool has_more = may_send(client) && !has_sent_all(client);
	/* Sending on while replies have nowhere to go would lose them. */
	bool sending = has_more && has_data(client) && !output_pending();
	bool held_back = sending && client->paid_until > now + PACING_SLACK;
	short events = (output_has_room() ? POLLIN : 0) | (sending && !held_back ? POLLOUT : 0);
	int fd = client->transfer.socket;
	struct pollfd fds[] = {
		[SOCKET] = { events ? fd : -1, events | (client->key_expiring ? 0 : POLLPRI), 0 },
		[INPUT] = { has_more && !has_data(client) ? STDIN_FILENO : -1, POLLIN, 0 },
		[OUTPUT] = { output_pending() ? STDOUT_FILENO : -1, POLLOUT, 0 },
		[SIGNALS] = { client->signals, POLLIN, 0 },
	};
	bool heard;

	poll_until(fds, ARRAY_SIZE(fds), held_back ? client->paid_until - PACING_SLACK / 2 : until);
	output_flush();
	if (fds[INPUT].revents)
		read_input(client);
	if (fds[SOCKET].revents & POLLPRI || client->key_expiring)
		client->key_expiring = !link_note_move(fd, client->transfer.peer);
	heard = fds[SOCKET].revents & ~(POLLOUT | POLLPRI) && receive_some(client);
	if (fds[SOCKET].revents & POLLOUT && may_send(client))
		send_some(client);

	if (has_more && has_sent_all(client))
		client->queued = queued_bytes(client);
	if (heard || has_more)
		client->quiet_since = now_us();
	else if (now >= silence_end && !client->over)
		note_silence(client);
	if (fds[SIGNALS].revents)
		note_signal(client);
	client->over |= now >= client->give_up_at;
}

static void converse(struct client *client)
{
	client->quiet_since = now_us();
	client->over = false;
	while (!client->over)
		take_turn(client);
}

/* The writer of a pipe may only be pausing. Nobody waits for a person at a terminal. */
static void look_for_input(struct client *client)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 }, { client->signals, POLLIN, 0 } };
	bool waits = client->peer_closed && !client->closing && !isatty(STDIN_FILENO);

	poll_until(fds, ARRAY_SIZE(fds),
		   waits ? now_us() + MIN(client->options->wait, CLOSE_WAIT) : 0);
	if (fds[0].revents)
		read_input(client);
}

/*
 * Input that nobody has written yet is no loss when the server closes, but a signal cuts
 * it off. Returns false after reporting a loss.
 */
static bool check_input(struct client *client)
{
	const char *cause = "the connection failed";

	if (client->file < 0 && !client->input_over && client->input_start == client->input_end)
		look_for_input(client);
	if (has_sent_all(client))
		return true;
	if (client->file < 0 && client->input_start == client->input_end && !client->signal_count) {
		if (client->peer_closed && !client->closing)
			warnx("%s: the server closed the connection before the end of input",
			      client->transfer.peer);
		return true;
	}
	if (client->signal_count)
		cause = "a signal came";
	else if (client->peer_closed && !client->closing)
		cause = "the server closed the connection";
	warnx("%s: %s before all was sent, so the rest of the input is lost", client->transfer.peer,
	      cause);
	return false;
}

static struct kdtls_session *dial(struct client *client)
{
	const struct options *options = client->options;
	struct kdtls_session *session;
	struct kdtls_error error;
	void *ticket = NULL;
	size_t len = 0;
	int64_t start;
	int fd;

	if (options->ticket_file)
		ticket = ticket_load(options->ticket_file, &len);
	start = now_us();
	fd = kdtls_dial_session(options->config, options->host, options->port, ticket, len,
				&session, &error);
	if (ticket)
		explicit_bzero(ticket, len);
	free(ticket);
	if (fd < 0 && ticket && error.errnum == EBADMSG)
		errx(EXIT_FAILURE, "%s: %s", options->ticket_file, error.text);
	if (fd < 0)
		fail(&error);

	/* The handshake's duration allows for a long path or a busy server. */
	client->close_wait = CLOSE_WAIT + now_us() - start;
	client->signals = catch_signals();
	transfer_start(&client->transfer, fd, session);
	client->record_size = link_max_payload(fd);
	if (!client->record_size)
		err(EXIT_FAILURE, "%s", client->transfer.peer);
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
	struct client client = { .options = options, .file = -1, .give_up_at = INT64_MAX };
	struct kdtls_session *session;
	bool ok;

	if (options->send_file) {
		client.file = open_file(options->send_file);
		client.input_over = file_is_over(client.file);
	}
	session = dial(&client);
	ok = !options->ticket_file || keep_ticket(options->ticket_file, session);
	kdtls_session_free(session);
	kdtls_config_free(options->config);

	converse(&client);
	if (client.peer_closed && transfer_has_gaps(&client.transfer)) {
		usleep(LATE_WAIT);
		converse(&client);
	}
	ok &= check_input(&client);
	ok &= transfer_end(&client.transfer);
	ok &= output_finish(client.signals, client.signal_count);
	return ok && !client.failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
