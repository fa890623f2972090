// SPDX-License-Identifier: MIT
/*
 * A collector of syslog over DTLS (RFC 6012): one thread, one epoll loop. Each message
 * becomes one line of standard output:
 *
 *	ADDRESS PORT FINGERPRINT MESSAGE
 *
 * Backslashes and bytes other than printable ASCII are written as \xNN. A sender must
 * have a certificate from the CA of -a, or with a SHA-256 fingerprint of -f, or both
 * if both are given. SIGINT and SIGTERM end the collector in good order, or with status 1
 * if its output is stalled.
 *
 * DTLS does not retransmit data, so the messages in a lost record are lost. Losing part of a
 * message also breaks the framing, so senders should put whole frames in each record.
 */
#define _GNU_SOURCE 1
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include <kdtls.h>

#define USAGE                                                                           \
	"usage: syslog-collector -c CERTIFICATE [-k KEY] [-a CA] [-f FINGERPRINT]...\n" \
	"\t[-l ADDRESS] [-p PORT] [-t IDLE-SECONDS]"

/* RFC 6012 asks for this much. The rest of a longer message is cut off, as in RFC 5424. */
#define KEPT_LEN 8192
/* A longer frame length can only be a framing error. */
#define LONGEST_FRAME (1 << 20)
#define RECEIVE_BUFFER (1 << 20)
#define MAX_EVENTS 64
#define RECORDS_A_TURN 64
#define PARTING_MS 2000
#define STALL_SECONDS 5
#define REPORTS_A_PERIOD 20
#define PERIOD_MS 10000
#define LOSS_CHECK_MS 1000

/*
 * A frame is a decimal length, a space and the message. It may start and end anywhere
 * in a record. @message holds what has come of one that spans records.
 */
struct sender {
	TAILQ_ENTRY(sender) link;
	int socket;
	int64_t last_heard;
	int64_t next_loss_check;
	unsigned long long reported_losses;
	size_t frame_len;
	size_t received;
	bool in_message;
	char *message;
	char fingerprint[96];
};

TAILQ_HEAD(sender_list, sender);

/* Sorted by idle time, longest first. */
static struct sender_list senders = TAILQ_HEAD_INITIALIZER(senders);
static size_t free_slots;
/* Readable once a signal has asked the collector to stop. */
static int stop_event;
static int64_t idle_ms = 1800 * 1000;

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* The next call overwrites the result. */
static const char *describe(const struct sockaddr *address, socklen_t len)
{
	char host[64] = "-", port[8] = "-";
	static char text[80];
	bool is_mapped;

	getnameinfo(address, len, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	is_mapped = !strncmp(host, "::ffff:", strlen("::ffff:")) && strchr(host, '.');
	snprintf(text, sizeof(text), "%s %s", is_mapped ? strrchr(host, ':') + 1 : host, port);
	return text;
}

static const char *origin(const struct sender *sender)
{
	struct sockaddr_storage address = {};
	socklen_t len = sizeof(address);

	getpeername(sender->socket, (struct sockaddr *)&address, &len);
	return describe((struct sockaddr *)&address, len);
}

/* The count is of dropped packets, and each may have held several records. */
static void report_losses(struct sender *sender)
{
	unsigned long long counters[__DTLS_STAT_COUNT] = {}, losses;
	socklen_t len = sizeof(counters);

	sender->next_loss_check = now_ms() + LOSS_CHECK_MS;
	getsockopt(sender->socket, SOL_DTLS, DTLS_STATS, counters, &len);
	losses = counters[DTLS_STAT_RX_QUEUE_DROPS] + counters[DTLS_STAT_RX_DATA_DROPS];
	if (losses <= sender->reported_losses)
		return;
	warnx("%s: lost at least %llu records that came too fast", origin(sender),
	      losses - sender->reported_losses);
	sender->reported_losses = losses;
}

static void drop(struct sender *sender, const char *why)
{
	report_losses(sender);
	warnx("%s: %s%s", origin(sender), why,
	      sender->frame_len ? "; an unfinished message is lost" : "");
	TAILQ_REMOVE(&senders, sender, link);
	free_slots++;
	close(sender->socket);
	free(sender->message);
	free(sender);
}

static void deliver(struct sender *sender, const char *message)
{
	static char text[KDTLS_ESCAPED_SIZE(KEPT_LEN)];
	size_t len = MIN(sender->frame_len, KEPT_LEN);

	if (len < sender->frame_len)
		warnx("%s: a message of %zu bytes is cut short", origin(sender), sender->frame_len);
	/* Many senders end each message with a newline. */
	else if (message[len - 1] == '\n')
		len--;
	kdtls_escape(text, sizeof(text), message, len, "\\");
	printf("%s %s %s\n", origin(sender), sender->fingerprint, text);

	free(sender->message);
	sender->message = NULL;
	sender->frame_len = 0;
	sender->received = 0;
	sender->in_message = false;
}

static bool take_length(struct sender *sender, char next)
{
	if (next == ' ' && sender->frame_len) {
		sender->in_message = true;
		return true;
	}
	if (next < (sender->frame_len ? '0' : '1') || next > '9')
		return false;
	sender->frame_len = sender->frame_len * 10 + next - '0';
	return sender->frame_len <= LONGEST_FRAME;
}

/* @len is at most the rest of the message. Returns false if out of memory. */
static bool take_message(struct sender *sender, const char *part, size_t len)
{
	if (len == sender->frame_len) {
		deliver(sender, part);
		return true;
	}
	if (!sender->message)
		sender->message = malloc(MIN(sender->frame_len, KEPT_LEN));
	if (!sender->message)
		return false;
	if (sender->received < KEPT_LEN)
		memcpy(sender->message + sender->received, part,
		       MIN(len, KEPT_LEN - sender->received));
	sender->received += len;
	if (sender->received == sender->frame_len)
		deliver(sender, sender->message);
	return true;
}

/* Returns NULL, or why the connection must end. */
static const char *take_record(struct sender *sender, const char *record, size_t len)
{
	for (size_t at = 0, step; at < len; at += step) {
		step = sender->in_message ? MIN(len - at, sender->frame_len - sender->received) : 1;
		if (!sender->in_message) {
			if (!take_length(sender, record[at]))
				return "bad framing";
		} else if (!take_message(sender, record + at, step)) {
			return "out of memory";
		}
	}
	return NULL;
}

/* Returns false if @sender is gone. */
static bool receive(struct sender *sender)
{
	static char record[DTLS_MAX_RECORD];
	const char *fault = NULL;

	for (int i = 0; i < RECORDS_A_TURN && !fault; i++) {
		ssize_t len = recv(sender->socket, record, sizeof(record), MSG_DONTWAIT);

		if (len > 0) {
			sender->last_heard = now_ms();
			TAILQ_REMOVE(&senders, sender, link);
			TAILQ_INSERT_TAIL(&senders, sender, link);
			fault = take_record(sender, record, len);
		} else if (!len) {
			fault = "closed";
		} else if (errno == ECONNRESET || errno == EPROTO || errno == EBADMSG ||
			   errno == ECONNABORTED) {
			fault = strerror(errno);
		} else if (errno == EAGAIN) {
			break;
		}
		/* Other errors come from ICMP, which anyone can forge. */
	}
	if (fault)
		drop(sender, fault);
	else if (now_ms() >= sender->next_loss_check)
		report_losses(sender);
	return !fault;
}

/* Returns how many senders had an event. */
static int receive_from_all(int epoll)
{
	struct epoll_event events[MAX_EVENTS];
	int count = epoll_wait(epoll, events, MAX_EVENTS, 0);

	for (int i = 0; i < count; i++)
		receive(events[i].data.ptr);
	return count;
}

/* Returns the milliseconds until the next one is due, or -1. */
static int drop_idle_senders(void)
{
	struct sender *sender;

	while ((sender = TAILQ_FIRST(&senders))) {
		int64_t heard = sender->last_heard, left = heard + idle_ms - now_ms();

		if (left > 0)
			return MIN(left, INT_MAX);
		/* Records may have waited while the output was stalled. */
		if (receive(sender) && sender->last_heard == heard)
			drop(sender, "idle for too long");
	}
	return -1;
}

static void add_sender(int epoll, int fd, const struct kdtls_session *session)
{
	const char *subject = kdtls_session_fact(session, KDTLS_FACT_PEER_SUBJECT);
	struct sender *sender = calloc(1, sizeof(*sender));
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = sender };
	int size = RECEIVE_BUFFER;
	char name[256];

	if (!sender || epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event)) {
		warn("cannot take a sender");
		free(sender);
		close(fd);
		return;
	}
	if (!free_slots)
		drop(TAILQ_FIRST(&senders), "dropped for a new sender; raise ulimit -n");
	free_slots--;
	TAILQ_INSERT_TAIL(&senders, sender, link);
	sender->socket = fd;
	sender->last_heard = now_ms();
	snprintf(sender->fingerprint, sizeof(sender->fingerprint), "%s",
		 kdtls_session_fact(session, KDTLS_FACT_PEER_FINGERPRINT));
	/* DTLS has no flow control, so a burst that does not fit is lost. */
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)))
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));

	kdtls_escape(name, sizeof(name), subject, strlen(subject), NULL);
	warnx("%s: connected, %s", origin(sender), name);
}

static void accept_sender(int epoll, struct kdtls_listener *listener)
{
	struct kdtls_session *session;
	struct kdtls_error error;
	int fd = kdtls_accept(listener, 0, &session, &error);

	if (fd >= 0)
		add_sender(epoll, fd, session);
	else if (error.kind != KDTLS_ERROR_AGAIN)
		errx(1, "%s", error.text);
	kdtls_session_free(session);
}

/* Rate-limited, since anyone can make a handshake fail, from any address. */
static void report_failure(void *arg, const struct sockaddr *peer, socklen_t len,
			   const struct kdtls_error *error)
{
	static unsigned long failures;
	static int64_t period_end;

	(void)arg;
	if (now_ms() >= period_end) {
		period_end = now_ms() + PERIOD_MS;
		failures = 0;
	}
	if (failures < REPORTS_A_PERIOD)
		warnx("%s: %s", describe(peer, len), error->text);
	else if (failures == REPORTS_A_PERIOD)
		warnx("too many handshakes fail; leaving them out for a while");
	failures++;
}

static int64_t parse_idle_ms(const char *text)
{
	char *end;
	long seconds = strtol(text, &end, 10);

	if (*end || seconds < 1 || seconds >= INT_MAX)
		errx(2, "-t takes a number of seconds, not '%s'", text);
	return seconds * 1000LL;
}

static struct kdtls_listener *start(int argc, char **argv)
{
	const char *certificate = NULL, *key = NULL, *address = NULL, *port = "6514";
	struct kdtls_listener *listener = NULL;
	struct kdtls_error error;
	struct kdtls_config *config = kdtls_config_new(&error);
	bool failed = !config, trusts = false;
	int option;

	while (!failed && (option = getopt(argc, argv, "a:c:f:k:l:p:t:")) != -1) {
		trusts |= option == 'a' || option == 'f';
		if (option == 'a')
			failed = kdtls_config_add_ca(config, optarg, &error);
		else if (option == 'f')
			failed = kdtls_config_add_fingerprint(config, optarg, &error);
		else if (option == 'c')
			certificate = optarg;
		else if (option == 'k')
			key = optarg;
		else if (option == 'l')
			address = optarg;
		else if (option == 'p')
			port = optarg;
		else if (option == 't')
			idle_ms = parse_idle_ms(optarg);
		else
			errx(2, USAGE);
	}
	if (!failed && (!certificate || !trusts || optind < argc))
		errx(2, "give -c, and -a or -f\n" USAGE);
	if (!failed && !kdtls_config_add_certificate(config, certificate, key, &error))
		listener = kdtls_listen(config, address, port, &error);
	if (!listener)
		errx(1, "%s", error.text);
	kdtls_config_free(config);
	kdtls_listener_on_failure(listener, report_failure, NULL);
	warnx("listening on port %s", port);
	return listener;
}

/* Descriptors are left for handshakes, so that dead senders cannot lock out new ones. */
static size_t count_slots(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &files))
		getrlimit(RLIMIT_NOFILE, &files);
	return files.rlim_cur - MIN(files.rlim_cur / 2, 1024);
}

static void ask_to_stop(int number)
{
	int errnum = errno;

	(void)number;
	eventfd_write(stop_event, 1);
	alarm(STALL_SECONDS);
	errno = errnum;
}

/* Standard error may be the output that is stalled. */
static void give_up(int number)
{
	static const char text[] = "syslog-collector: the output is stalled; messages are lost\n";
	struct pollfd log = { STDERR_FILENO, POLLOUT, 0 };

	(void)number;
	if (poll(&log, 1, 0) > 0)
		(void)!write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(1);
}

/* Uses handlers, since a signal may arrive while a write blocks. */
static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = ask_to_stop, .sa_flags = SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	signal(SIGALRM, give_up);
}

static void flush(void)
{
	if (fflush(stdout) || ferror(stdout))
		err(1, "cannot write to standard output");
}

int main(int argc, char **argv)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct kdtls_listener *listener;
	int64_t deadline;

	stop_event = eventfd(0, EFD_CLOEXEC);
	if (stop_event < 0 || epoll < 0)
		err(1, "cannot start");
	catch_signals();
	free_slots = count_slots();
	listener = start(argc, argv);
	for (;;) {
		struct pollfd fds[] = {
			{ stop_event, POLLIN, 0 },
			{ epoll, POLLIN, 0 },
			{ kdtls_listener_fd(listener), POLLIN, 0 },
		};
		int timeout_ms = drop_idle_senders();

		flush();
		if (poll(fds, 3, timeout_ms) < 0 && errno != EINTR)
			err(1, "poll");
		if (fds[0].revents)
			break;
		if (fds[1].revents)
			receive_from_all(epoll);
		if (fds[2].revents)
			accept_sender(epoll, listener);
	}

	kdtls_listener_free(listener);
	deadline = now_ms() + PARTING_MS;
	while (receive_from_all(epoll) > 0 && now_ms() < deadline)
		alarm(STALL_SECONDS);
	while (!TAILQ_EMPTY(&senders)) {
		drop(TAILQ_FIRST(&senders), "the collector is stopping");
		alarm(STALL_SECONDS);
	}
	flush();
	return 0;
}
