// SPDX-License-Identifier: MIT
/* kdtls client */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <kdtls.h>
#include <linux/sockios.h>

#include "common/arguments.h"
#include "common/batch.h"
#include "common/config.h"
#include "common/deadline.h"
#include "common/fail.h"
#include "common/signals.h"
#include "common/socket.h"
#include "common/values.h"
#include "connect/connect.h"
#include "connect/output.h"
#include "connect/ticket_file.h"
#include "connect/transfer.h"
#include "util/clock.h"
#include "util/macros.h"

/* The most that one call sends with --rate: about a tenth of a UDP socket's default buffer. */
#define PACED_BURST 16384
/* How far the sender may run ahead of its rate, which is also its shortest sleep. */
#define PACING_SLACK (2 * USEC_PER_MSEC)
/* After so many records, or bursts of a file, the loop looks at its other work. */
#define RECORD_BUDGET 64
#define BURST_BUDGET 64
#define MAX_FAILED_SENDS 64
#define TICKET_WAIT_MS 2000

/**
 * struct client_options - the command line of kdtls client
 * @host: the server's name or address
 * @port: its port
 * @config: for the handshake; freed after it
 * @send_file: the path of --send-file, or NULL
 * @ticket_file: the path of --ticket, or NULL
 * @wait: how long to wait for replies after the end of input, in microseconds
 * @rate: bytes per second, or 0 for no limit
 * @pack: --pack was given
 */
struct client_options {
	const char *host;
	const char *port;
	struct kdtls_config *config;
	const char *send_file;
	const char *ticket_file;
	int64_t wait;
	double rate;
	bool pack;
};

/**
 * struct client - the state of the event loop; times are from kdtls_now_us()
 * @options: the command line
 * @transfer: the connection
 * @signals: the signalfd
 * @signal_count: signals received so far
 * @file: the descriptor of --send-file, or -1
 * @input: a buffer for standard input
 * @input_start: the offset of the first unsent byte in @input
 * @input_end: the offset after the last byte read
 * @input_eof: the end of input has been reached
 * @record_size: DTLS_MAX_PAYLOAD, as last read
 * @warned: the warning about splitting long lines has been printed
 * @next_send_at: the earliest time at which --rate allows more data, with its fraction
 * @idle_since: the latest of the last record received, the end of input and our close_notify
 * @close_wait: how long to wait for the server's close_notify
 * @abort_at: the deadline set by the first signal, or INT64_MAX
 * @queued: bytes in the send buffer when the current wait began
 * @failed_sends: consecutive sends that failed with what may be an ICMP error
 * @key_expiring: a key is near its usage limit, so POLLPRI stays set
 * @closing: this end has sent close_notify
 * @refused: ICMP reports that the server's port is closed
 * @peer_closed: the server's close_notify has arrived
 * @done: nothing more will be received
 * @failed: an error has been reported
 */
struct client {
	const struct client_options *options;
	struct transfer transfer;
	int signals;
	unsigned int signal_count;
	int file;
	char input[4 * DTLS_MAX_RECORD];
	size_t input_start;
	size_t input_end;
	bool input_eof;
	size_t record_size;
	bool warned;
	double next_send_at;
	int64_t idle_since;
	int64_t close_wait;
	int64_t abort_at;
	int queued;
	int failed_sends;
	bool key_expiring;
	bool closing;
	bool refused;
	bool peer_closed;
	bool done;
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

static bool file_at_eof(int fd)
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

/* Callers wait for the replies first, since a DTLS 1.2 server sends no data after close_notify. */
static void start_closing(struct client *client)
{
	if (client->closing)
		return;
	transfer_shut_down(&client->transfer);
	client->closing = true;
	client->idle_since = kdtls_now_us();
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
	client->input_eof = !len;
}

/* Returns the length of the record at the offset @start, or 0 if more input must be read first. */
static size_t line_length(const struct client *client, size_t start)
{
	const char *line = client->input + start;
	size_t len = MIN(client->input_end - start, client->record_size);
	const char *newline = memchr(line, '\n', len);

	if (newline)
		return newline + 1 - line;
	return len == client->record_size || client->input_eof ? len : 0;
}

static bool has_data(const struct client *client)
{
	return client->file >= 0 ? !client->input_eof : line_length(client, client->input_start);
}

static bool has_sent_all(const struct client *client)
{
	return client->input_eof && !has_data(client);
}

static bool may_send(const struct client *client)
{
	return !client->closing && !client->refused && !client->peer_closed && !client->done;
}

static bool is_paced(const struct client *client, int64_t now)
{
	return client->next_send_at > now + PACING_SLACK;
}

/* Returns what --rate charges for a send of @len bytes. */
static size_t send_cost(size_t len)
{
	return MAX(len, MIN_RECORD_COST);
}

/* Idle time earns no credit with --rate, since catching up would cause a burst. */
static void count_sent(struct client *client, size_t cost, int64_t now)
{
	double rate = client->options->rate;

	client->failed_sends = 0;
	if (rate)
		client->next_send_at = MAX(client->next_send_at, now) +
				       (double)cost * USEC_PER_SEC / rate;
}

/* Returns the cost after which a batch takes no further line. */
static size_t batch_allowance(const struct client *client, int64_t now)
{
	double rate = client->options->rate;
	double slack = now + PACING_SLACK - MAX(client->next_send_at, now);

	if (!rate)
		return SIZE_MAX;
	return MIN(slack * rate / USEC_PER_SEC, PACED_BURST - 1);
}

/* Finds the lines that have been read and that --rate allows now. Returns their number. */
static unsigned int gather_lines(struct client *client, struct iovec *lines, int64_t now)
{
	size_t allowance = batch_allowance(client, now), start = client->input_start, cost = 0;
	unsigned int count = 0;

	while (count < BATCH_RECORDS && cost <= allowance) {
		size_t len = line_length(client, start);

		if (!len)
			break;
		lines[count++] = (struct iovec){ client->input + start, len };
		start += len;
		cost += send_cost(len);
	}
	return count;
}

static void consume_line(struct client *client, size_t len)
{
	client->input_start += len;
	if (client->input[client->input_start - 1] != '\n' &&
	    client->input_start < client->input_end && !client->warned) {
		warnx("a line is too long for one record, and goes in several");
		client->warned = true;
	}
}

/* Returns 0, or the error that stopped the batch. */
static int send_lines(struct client *client)
{
	struct iovec lines[BATCH_RECORDS];
	int64_t now = kdtls_now_us();
	unsigned int count = is_paced(client, now) ? 0 : gather_lines(client, lines, now);
	unsigned int sent = batch_send(client->transfer.socket, lines, count);
	int errnum = sent < count ? errno : 0;
	size_t cost = 0;

	for (unsigned int i = 0; i < sent; i++) {
		consume_line(client, lines[i].iov_len);
		cost += send_cost(lines[i].iov_len);
	}
	if (sent)
		count_sent(client, cost, now);
	return errnum;
}

/* Sends a multiple of the record size, or else each call would end with a short record. */
static ssize_t send_burst(struct client *client)
{
	size_t burst = client->options->rate ? PACED_BURST : 16 * PACED_BURST;
	ssize_t sent = sendfile(client->transfer.socket, client->file, NULL,
				burst - burst % client->record_size);

	/* A server may close right after the last byte, so detect the end of the file now. */
	if (sent >= 0)
		client->input_eof = !sent || file_at_eof(client->file);
	return sent;
}

/* Returns 0, or the error of a send. */
static int send_file(struct client *client)
{
	for (int i = 0; i < BURST_BUDGET && has_data(client); i++) {
		int64_t now = kdtls_now_us();
		ssize_t sent;

		if (is_paced(client, now))
			break;
		sent = send_burst(client);
		if (sent < 0)
			return errno;
		count_sent(client, send_cost(sent), now);
	}
	return 0;
}

/* Errors that ICMP reports and that may pass. ECONNREFUSED means that the server is gone. */
static bool is_soft_error(int errnum)
{
	return errnum == EMSGSIZE || errnum == EHOSTUNREACH || errnum == ENETUNREACH ||
	       errnum == EHOSTDOWN || errnum == ENONET || errnum == ENOPROTOOPT ||
	       errnum == EACCES || errnum == EPROTO;
}

static void report_error(struct client *client, int errnum)
{
	socket_report_error(client->transfer.socket, client->transfer.peer, errnum);
	client->failed = true;
}

/* A dead connection and the server's close_notify (EPIPE) are handled on the receive path. */
static void handle_send_error(struct client *client, int errnum)
{
	if (errnum == EAGAIN || errnum == EINTR || errnum == EPIPE ||
	    socket_is_dead(client->transfer.socket))
		return;
	if (errnum == ECONNREFUSED) {
		client->refused = true;
	} else if (!is_soft_error(errnum) || ++client->failed_sends > MAX_FAILED_SENDS) {
		/* Unlike an ICMP error, a missing route makes every send fail. */
		report_error(client, errnum);
		start_closing(client);
	}
}

static void send_records(struct client *client)
{
	int errnum;

	/* Avoid IP fragments: losing one loses the record, and many paths drop them all. */
	client->record_size = socket_max_payload(client->transfer.socket) ?: client->record_size;
	errnum = client->file >= 0 ? send_file(client) : send_lines(client);
	if (errnum)
		handle_send_error(client, errnum);
}

/* recv() reports an ICMP error before any queued records, and a fatal error after them. */
static void handle_receive_error(struct client *client, int errnum)
{
	if (errnum == ECONNREFUSED) {
		client->refused = true;
	} else if (!is_soft_error(errnum) || socket_is_dead(client->transfer.socket)) {
		report_error(client, errnum);
		client->done = true;
	}
}

/* Returns whether any record was received. */
static bool receive_records(struct client *client)
{
	unsigned int total = 0, errors = 0;
	struct batch batch;

	while (total + errors < RECORD_BUDGET && output_has_room() && !client->done) {
		batch_receive(client->transfer.socket, &batch, output_room());
		output_add(batch.records, batch.count);
		total += batch.count;
		if (batch.closed) {
			client->peer_closed = true;
			client->done = true;
		} else if (batch.error == EAGAIN) {
			break;
		} else if (batch.error) {
			handle_receive_error(client, batch.error);
			errors++;
		}
	}
	return total;
}

/* The first signal sends close_notify, and the second stops waiting for the server's. */
static void handle_signal(struct client *client)
{
	client->signal_count = read_signal(client->signals);
	client->abort_at = MIN(client->abort_at, kdtls_now_us() + client->close_wait);
	client->done |= client->signal_count > 1;
	start_closing(client);
}

/*
 * Returns when the server will have been idle for long enough. The timer does not run while the
 * output is full, since nothing is read then.
 */
static int64_t idle_deadline(const struct client *client)
{
	if (!output_has_room())
		return INT64_MAX;
	if (client->refused)
		return 0;
	if (client->closing)
		return client->idle_since + client->close_wait;
	return has_sent_all(client) ? client->idle_since + client->options->wait : INT64_MAX;
}

static void handle_idle_timeout(struct client *client)
{
	int queued = queued_bytes(client);

	if (client->refused) {
		report_error(client, ECONNREFUSED);
		client->done = true;
	} else if (queued < client->queued) {
		/* The send buffer is still draining over a slow link, so more replies may come. */
		client->queued = queued;
		client->idle_since = kdtls_now_us();
	} else if (!client->closing) {
		start_closing(client);
	} else {
		client->done = true;
	}
}

static void poll_once(struct client *client)
{
	enum {
		SOCKET,
		INPUT,
		OUTPUT,
		SIGNALS
	};
	int64_t now = kdtls_now_us(), idle_at = idle_deadline(client);
	int64_t until = MIN(idle_at, client->abort_at);
	bool has_more = may_send(client) && !has_sent_all(client);
	/* Pause while the output is backed up, or further replies would be lost. */
	bool sending = has_more && has_data(client) && !output_pending();
	bool paced = sending && is_paced(client, now);
	short events = (output_has_room() ? POLLIN : 0) | (sending && !paced ? POLLOUT : 0);
	int fd = client->transfer.socket;
	struct pollfd fds[] = {
		[SOCKET] = { events ? fd : -1, events | (client->key_expiring ? 0 : POLLPRI), 0 },
		[INPUT] = { has_more && !has_data(client) ? STDIN_FILENO : -1, POLLIN, 0 },
		[OUTPUT] = { output_pending() ? STDOUT_FILENO : -1, POLLOUT, 0 },
		[SIGNALS] = { client->signals, POLLIN, 0 },
	};
	bool received;

	poll_until(fds, ARRAY_SIZE(fds),
		   paced ? (int64_t)client->next_send_at - PACING_SLACK / 2 : until);
	output_flush();
	if (fds[INPUT].revents)
		read_input(client);
	if (fds[SOCKET].revents & POLLPRI || client->key_expiring)
		client->key_expiring = !socket_check_migration(fd, "", client->transfer.peer);
	received = fds[SOCKET].revents & ~(POLLOUT | POLLPRI) && receive_records(client);
	/* After a pause for --rate the send buffer nearly always has room, so save a poll. */
	if (may_send(client) &&
	    (paced ? !is_paced(client, kdtls_now_us()) : fds[SOCKET].revents & POLLOUT))
		send_records(client);

	if (has_more && has_sent_all(client))
		client->queued = queued_bytes(client);
	if (received || has_more)
		client->idle_since = kdtls_now_us();
	else if (now >= idle_at && !client->done)
		handle_idle_timeout(client);
	if (fds[SIGNALS].revents)
		handle_signal(client);
	client->done |= now >= client->abort_at;
}

static void run_loop(struct client *client)
{
	client->idle_since = kdtls_now_us();
	client->done = false;
	while (!client->done)
		poll_once(client);
}

/* Checks for more input. A pipe's writer may only be pausing, so wait; a terminal gets no wait. */
static void poll_input(struct client *client)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 }, { client->signals, POLLIN, 0 } };
	bool waits = client->peer_closed && !client->closing && !isatty(STDIN_FILENO);

	poll_until(fds, ARRAY_SIZE(fds),
		   waits ? kdtls_now_us() + MIN(client->options->wait, CLOSE_WAIT) : 0);
	if (fds[0].revents)
		read_input(client);
}

static const char closed_early[] = {
	"%s: the server closed the connection before all was sent, so the rest of the input is lost",
};

static const char failed_early[] =
	"%s: the connection failed before all was sent, so the rest of the input is lost";

/*
 * Returns false after reporting that input was lost. Input that has not been written yet does not
 * count as lost when the server closes, but it does after a signal.
 */
static bool check_input(struct client *client)
{
	const char *peer = client->transfer.peer;

	if (client->file < 0 && !client->input_eof && client->input_start == client->input_end)
		poll_input(client);
	if (has_sent_all(client))
		return true;
	if (client->file < 0 && client->input_start == client->input_end && !client->signal_count) {
		if (client->peer_closed && !client->closing)
			warnx("%s: the server closed the connection before the end of input", peer);
		return true;
	}
	if (client->signal_count)
		warnx("%s: a signal came before all was sent, so the rest of the input is lost",
		      peer);
	else if (client->peer_closed && !client->closing)
		warnx(closed_early, peer);
	else
		warnx(failed_early, peer);
	return false;
}

static struct kdtls_session *dial(struct client *client)
{
	const struct client_options *options = client->options;
	struct kdtls_session *session;
	struct kdtls_error error;
	void *ticket = NULL;
	size_t len = 0;
	int64_t start;
	int fd;

	if (options->ticket_file)
		ticket = ticket_load(options->ticket_file, &len);
	start = kdtls_now_us();
	fd = kdtls_dial_session(options->config, options->host, options->port, ticket, len,
				&session, &error);
	if (ticket)
		explicit_bzero(ticket, len);
	free(ticket);
	if (fd < 0 && ticket && error.errnum == EBADMSG)
		errx(EXIT_FAILURE, "%s: %s", options->ticket_file, error.text);
	if (fd < 0)
		fail(&error);

	/* Add the handshake's duration, to allow for a long path or a busy server. */
	client->close_wait = CLOSE_WAIT + kdtls_now_us() - start;
	client->signals = catch_signals();
	transfer_start(&client->transfer, fd, session, options->pack);
	client->record_size = socket_max_payload(fd);
	if (!client->record_size)
		err(EXIT_FAILURE, "%s", client->transfer.peer);
	return session;
}

/* It is no failure if the server issues no ticket. */
static bool save_ticket(const char *path, struct kdtls_session *session)
{
	struct kdtls_error error;
	size_t len;
	const void *ticket = kdtls_session_ticket(session, TICKET_WAIT_MS, &len, &error);

	if (!ticket)
		warnx("%s", error.text);
	return !ticket || ticket_save(path, ticket, len);
}

static struct client_options parse_options(const struct arguments *args)
{
	struct client_options options = {
		.host = args->operands[0],
		.port = args->operands[1],
		.wait = DEFAULT_WAIT_SECONDS * (int64_t)USEC_PER_SEC,
		.rate = DEFAULT_CLIENT_RATE,
		.pack = option_count(args, OPT_PACK),
	};

	expect_host_and_port(args);
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		if (option->id == OPT_WAIT)
			options.wait = parse_seconds(option, 0, MAX_SECONDS);
		else if (option->id == OPT_RATE)
			options.rate = parse_rate(option->value);
		else if (option->id == OPT_SEND_FILE)
			options.send_file = option->value;
		else if (option->id == OPT_TICKET)
			options.ticket_file = option->value;
	}
	options.config = make_config(false, args);
	return options;
}

int run_client(const struct arguments *args)
{
	const struct client_options options = parse_options(args);
	struct client client = { .options = &options, .file = -1, .abort_at = INT64_MAX };
	struct kdtls_session *session;
	bool ok;

	if (options.send_file) {
		client.file = open_file(options.send_file);
		client.input_eof = file_at_eof(client.file);
	}
	if (options.pack)
		batch_require_packing();
	session = dial(&client);
	ok = !options.ticket_file || save_ticket(options.ticket_file, session);
	kdtls_session_free(session);
	kdtls_config_free(options.config);

	run_loop(&client);
	if (client.peer_closed && transfer_has_gaps(&client.transfer)) {
		usleep(REORDER_WAIT);
		run_loop(&client);
	}
	ok &= check_input(&client);
	ok &= transfer_end(&client.transfer);
	ok &= output_finish(client.signals, client.signal_count);
	return ok && !client.failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
