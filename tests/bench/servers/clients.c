// SPDX-License-Identifier: MIT
/* The clients' part, which is the same whichever server they call. */
#include <netinet/in.h>

#include "../marks.h"
#include "servers.h"

/**
 * struct client - a client of a busy server
 * @end: its connection; first, so that a callback can find the rest
 * @record: what it sends in this round
 * @len: of @record
 */
struct client {
	struct end end;
	uint8_t record[PATH_PAYLOAD];
	size_t len;
};

static struct client clients[BUSY_CLIENTS];

const struct suite *handshake_suite(const struct flow *flow)
{
	if (flow->variant && strcmp(flow->variant, "1.2"))
		errx(2, "the only variant is 1.2");
	return flow->variant ? find_suite("1.2-aes128gcm") : suites;
}

enum admission admission_of(const struct flow *flow)
{
	const char *variant = flow->variant ?: "";

	if (!strncmp(variant, "1.3", 3) || !strncmp(variant, "1.2", 3)) {
		if (!variant[3])
			return BY_CERTIFICATE;
		if (!strcmp(variant + 3, "-resumed"))
			return BY_TICKET;
		if (!strcmp(variant + 3, "-psk"))
			return BY_PSK;
	}
	errx(2, "the variant is 1.3 or 1.2, which -resumed or -psk may follow");
}

const struct suite *admission_suite(const struct flow *flow)
{
	static const struct suite ecdhe_psk = { "1.2-ecdhe-psk-chacha20", DTLS_PROTOCOL_1_2, 0xccac,
						DTLS_CIPHER_CHACHA20_POLY1305, 32 + 12 };
	bool has_psk = admission_of(flow) == BY_PSK;

	if (flow->variant[2] == '3')
		return suites;
	return has_psk ? &ecdhe_psk : find_suite("1.2-aes128gcm");
}

void run_as_client(struct flow *flow, void (*work)(struct flow *))
{
	uint64_t start = thread_ns();

	mark(MARK_PAUSE);
	work(flow);
	mark(MARK_RESUME);
	flow->excluded_ns += thread_ns() - start;
}

void check_greeting(const struct flow *flow, const uint8_t *data, ssize_t len)
{
	if (len != (ssize_t)flow->size || memcmp(data, payload, len))
		errx(1, "the message is lost or altered");
}

struct end *add_client(void)
{
	static int count;
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");

	connect_loopback(fd);
	open_end(&clients[count].end, fd, DTLS_ROLE_CLIENT);
	return &clients[count++].end;
}

static void keep_record(struct end *end, const void *record, size_t len)
{
	struct client *client = (struct client *)end;

	client->len = hand_over(client->record, sizeof(client->record), record, len);
}

static void encrypt_requests(struct flow *flow)
{
	flow->count = BUSY_CLIENTS;
	next_messages(flow);
	for (int i = 0; i < BUSY_CLIENTS; i++) {
		clients[i].end.put = keep_record;
		library_write(&clients[i].end, payload + i * flow->size, flow->size);
	}
}

static void check_replies(struct flow *flow)
{
	uint8_t data[MAX_MESSAGE];

	for (int i = 0; i < BUSY_CLIENTS; i++)
		check_message(flow, data, library_read(&clients[i].end, data, sizeof(data)));
}

/*
 * The server's timers and workers may interrupt @work, and must stay in the figure. So what is
 * taken off is the least time that @work has ever needed, which *@least_ns keeps.
 */
static void run_uncharged(struct flow *flow, void (*work)(struct flow *), uint64_t *least_ns)
{
	uint64_t spent = now_ns();

	mark(MARK_PAUSE);
	work(flow);
	mark(MARK_RESUME);
	spent = now_ns() - spent;
	if (spent < *least_ns)
		*least_ns = spent;
	flow->excluded_ns += *least_ns;
}

void busy_round(struct flow *flow, void (*serve)(void))
{
	static uint64_t encrypting_ns = UINT64_MAX, checking_ns = UINT64_MAX;

	run_uncharged(flow, encrypt_requests, &encrypting_ns);
	for (int i = 0; i < BUSY_CLIENTS; i++)
		send_all(clients[i].end.fd, clients[i].record, clients[i].len);
	serve();
	run_uncharged(flow, check_replies, &checking_ns);
}
