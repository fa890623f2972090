// SPDX-License-Identifier: MIT
#include "parity.h"

#define MARKER_LEN 500

static struct refusal {
	const char *use;
	int level, name;
	const char *text;
	int error;
} const refusals[] = {
#include "refusals.inc"
};

static bool seen[ARRAY_SIZE(refusals)];
static int differences;

static int plain_udp_socket(void)
{
	int fd = OK(socket(family->domain, SOCK_DGRAM, 0));

	set_timeout(fd, SO_RCVTIMEO, WAIT_LIMIT_MS);
	set_timeout(fd, SO_SNDTIMEO, WAIT_LIMIT_MS);
	return fd;
}

static struct end end_of(int fd, int far, struct peer *peer)
{
	set_int(far, family->ip->level, family->ip->recvtos, 1);
	set_int(far, family->ip->level, family->ip->recvttl, 1);
	set_int(far, SOL_SOCKET, SO_RCVMARK, 1);
	return (struct end){ fd, far, peer };
}

static struct end udp_end(int fd, int far)
{
	connect_to(fd, local_address(far));
	connect_to(far, local_address(fd));
	return end_of(fd, far, NULL);
}

static struct end dtls_client(int far)
{
	struct peer *peer = peer_on(far, DTLS_ROLE_CLIENT);

	peer_connect(peer, dtls_socket());
	peer_establish(peer);
	return end_of(peer->dtls, far, peer);
}

struct twins twins_to(int far_of_udp, int far_of_dtls)
{
	return (struct twins){ udp_end(plain_udp_socket(), far_of_udp), dtls_client(far_of_dtls) };
}

struct end udp_on_loopback(enum origin origin)
{
	int fd = plain_udp_socket();

	if (origin == UNCONNECTED)
		return (struct end){ fd, -1, NULL };
	if (origin == ACCEPTED)
		OK(try_bind(fd, address_of(family->loopback, 0)));
	return udp_end(fd, loopback_udp_socket());
}

struct end dtls_on_loopback(enum origin origin)
{
	struct peer *peer;
	int listener;

	if (origin == UNCONNECTED)
		return (struct end){ dtls_socket(), -1, NULL };
	if (origin == CONNECTED)
		return dtls_client(loopback_udp_socket());

	listener = loopback_listener(1);
	peer = peer_established_through(listener);
	close(listener);
	return end_of(peer->dtls, peer->udp, peer);
}

struct twins twins_on_loopback(enum origin origin)
{
	return (struct twins){ udp_on_loopback(origin), dtls_on_loopback(origin) };
}

void close_end(struct end end)
{
	close(end.fd);
	close(end.far);
}

void check_each_end(void (*check)(struct end end))
{
	struct twins twins = twins_on_loopback(CONNECTED);

	check(twins.udp);
	check(twins.dtls);
	check(dtls_on_loopback(ACCEPTED));
}

void deliver(struct end end)
{
	if (end.peer)
		peer_send_text(end.peer, "message");
	else
		send_text(end.far, "message");
	wait_for_event(end.fd, POLLIN);
}

struct message *deliver_and_receive(struct end end)
{
	deliver(end);
	return receive_message(end.fd, 100, 0);
}

struct sent observe(struct end end, long result)
{
	struct sent sent = { .result = outcome(result) };
	struct message *message;

	if (sent.result < 0)
		return sent;
	send_pattern(end.fd, 0, MARKER_LEN);
	while ((message = receive_message(end.far, 2 * MARKER_LEN, 0))->len < MARKER_LEN) {
		sent.packets++;
		sent.tos = control_value(message, family->ip->level, family->ip->tos);
		sent.ttl = control_value(message, family->ip->level, family->ip->ttl_message);
		sent.mark = control_value(message, SOL_SOCKET, SO_MARK);
	}
	while (try_receive(end.fd, MSG_ERRQUEUE) >= 0)
		sent.queued_errors++;
	return sent;
}

const char *describe_sent(struct sent sent)
{
	static char texts[2][128];
	static bool turn;

	turn = !turn;
	snprintf(texts[turn], sizeof(texts[turn]),
		 "%d (%d packets, TOS %d, TTL %d, mark %d, %d in the error queue)", sent.result,
		 sent.packets, sent.tos, sent.ttl, sent.mark, sent.queued_errors);
	return texts[turn];
}

static const struct refusal *find_refusal(const char *use, int level, int name)
{
	for (const struct refusal *row = refusals; row < refusals + ARRAY_SIZE(refusals); row++) {
		if (row->level == level && row->name == name && !strcmp(row->use, use))
			return row;
	}
	return NULL;
}

int refusal(const char *use, int level, int name)
{
	const struct refusal *row = find_refusal(use, level, name);

	return row ? row->error : 0;
}

bool is_refused(const char *use, int level, int name, long result)
{
	const struct refusal *row = find_refusal(use, level, name);

	if (!row || result != -row->error)
		return false;
	seen[row - refusals] = true;
	return true;
}

void expect_all_refused(const char *use, int level)
{
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		if (refusals[i].level != level || strcmp(refusals[i].use, use))
			continue;
		if (!seen[i])
			report_difference("%s %s never gives the error in kdtls(7)", use,
					  refusals[i].text);
		seen[i] = false;
	}
}

void report_difference(const char *format, ...)
{
	va_list arguments;
	char text[512];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	print_message("# %s\n", text);
	differences++;
}

void expect_no_difference(void)
{
	int found = differences;

	differences = 0;
	assert_int_equal(found, 0);
}
