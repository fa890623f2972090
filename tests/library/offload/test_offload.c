// SPDX-License-Identifier: MIT
/* kdtls_offload_gnutls() and kdtls_offload_openssl(), in both roles. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "wire.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define USUAL ((struct settings){})

static bool module_is_hidden;

/* This takes the place of the C library's, for libkdtls too. */
int socket(int family, int type, int protocol)
{
	if (module_is_hidden && protocol == IPPROTO_DTLS) {
		errno = EPROTONOSUPPORT;
		return -1;
	}
	return syscall(SYS_socket, family, type, protocol);
}

static struct dtls_info info_of(int fd)
{
	struct dtls_info info;

	assert_false(getsockopt(fd, SOL_DTLS, DTLS_INFO, &info, &(socklen_t){ sizeof(info) }));
	return info;
}

static uint64_t counter(int fd, enum dtls_stat stat)
{
	uint64_t stats[__DTLS_STAT_COUNT];

	assert_false(getsockopt(fd, SOL_DTLS, DTLS_STATS, stats, &(socklen_t){ sizeof(stats) }));
	return stats[stat];
}

static void refused(struct end *end, int kind, int errnum, const char *words)
{
	struct kdtls_error err;

	assert_int_equal(end->library->offload(end, &err), -1);
	if (err.kind != kind || err.errnum != errnum || !strstr(err.text, words))
		fail_msg("kind %d, errno %d: %s", err.kind, err.errnum, err.text);
}

static void every_cipher(void **state)
{
	const struct variant *variant = *state;

	for (const struct suite *suite = suites; suite < suites + suite_count; suite++) {
		struct datagram alert;
		struct dtls_info info;
		struct wire wire;
		int fd;

		wire_establish(&wire, variant, (struct settings){ .suite = suite });
		fd = offload(&wire.ours);
		info = info_of(fd);
		assert_int_equal(info.state, DTLS_STATE_ESTABLISHED);
		assert_int_equal(info.cipher, suite->cipher);
		assert_int_equal(info.suite, suite->number);
		assert_int_equal(info.role,
				 variant->is_server ? DTLS_ROLE_SERVER : DTLS_ROLE_CLIENT);
		assert_true(fcntl(fd, F_GETFL) & O_NONBLOCK);
		exchange_by_socket(&wire, fd);

		close(fd);
		alert = take(wire.near);
		give(wire.far, &alert);
		assert_int_equal(library_number(&wire.peer), -1);
		wire_close(&wire);
	}
}

static void the_record_limit_holds(void **state)
{
	static const char content[513];
	struct wire wire;
	int fd;

	wire_establish(&wire, *state, (struct settings){ .record_limit = 512 });
	fd = offload(&wire.ours);
	assert_int_equal(write(fd, content, 513), -1);
	assert_int_equal(errno, EMSGSIZE);
	assert_int_equal(write(fd, content, 512), 512);
	close(fd);
	wire_close(&wire);
}

/* Of @records, the library gets most, and not the highest last. The socket then gets them all. */
static int replay_all(struct wire *wire, const struct datagram *records, int count)
{
	int top = count - 11, late = top - 40, fd;
	int missed[] = { top - 63 < 0 ? 0 : top - 63, top - 41, top - 2, top - 1 };
	size_t next = 0;

	for (int i = 0; i <= top; i++) {
		if (next < COUNT(missed) && i == missed[next]) {
			next++;
		} else if (i != late) {
			give(wire->near, &records[i]);
			assert_int_equal(library_number(&wire->ours), i);
		}
	}
	give(wire->near, &records[late]);
	assert_int_equal(library_number(&wire->ours), late);

	fd = offload(&wire->ours);
	for (int i = 0; i < count; i++)
		give(wire->near, &records[i]);
	for (next = 0; next < COUNT(missed); next++)
		assert_int_equal(socket_number(fd), missed[next]);
	for (int i = top + 1; i < count; i++)
		assert_int_equal(socket_number(fd), i);
	return fd;
}

static void no_record_is_lost_or_repeated(void **state)
{
	static struct datagram records[150];

	/* One of each mode, since they differ in what a failed decryption leaves. */
	for (int suite = 1; suite <= 3; suite++) {
		int count = suite == 1 ? 60 : COUNT(records);
		struct wire wire;

		wire_establish(&wire, *state, (struct settings){ .suite = &suites[suite] });
		for (int i = 0; i < count; i++)
			records[i] = peer_record(&wire, i);
		close(replay_all(&wire, records, count));
		wire_close(&wire);
	}
}

static void the_peer_has_offloaded_first(void **state)
{
	static struct datagram records[100];
	int peer, fd, number = 7;
	struct wire wire;

	wire_establish(&wire, *state, USUAL);
	peer = offload(&wire.peer);
	for (int i = 0; i < (int)COUNT(records); i++) {
		assert_int_equal(write(peer, &i, sizeof(i)), sizeof(i));
		records[i] = take(wire.far);
	}
	fd = replay_all(&wire, records, COUNT(records));

	assert_int_equal(write(fd, &number, sizeof(number)), sizeof(number));
	records[0] = take(wire.near);
	give(wire.far, &records[0]);
	assert_int_equal(socket_number(peer), number);
	assert_int_equal(counter(peer, DTLS_STAT_RX_LOST), 0);
	close(peer);
	close(fd);
	wire_close(&wire);
}

static void append(struct datagram *datagram, struct datagram more)
{
	memcpy(datagram->bytes + datagram->len, more.bytes, more.len);
	datagram->len += more.len;
}

static void buffered_records_come_first(void **state)
{
	struct datagram packed = {}, queued;
	struct wire wire;
	char half[4];
	int fd;

	wire_establish(&wire, *state, USUAL);
	for (int i = 0; i < 5; i++)
		append(&packed, peer_record(&wire, i));
	queued = peer_record(&wire, 5);
	give(wire.near, &packed);
	give(wire.near, &packed);
	give(wire.near, &queued);
	assert_int_equal(library_number(&wire.ours), 0);
	assert_int_equal(wire.ours.library->read(&wire.ours, half, 1), 1);

	fd = offload(&wire.ours);
	assert_int_equal(read(fd, half, sizeof(half)), 3);
	for (int i = 2; i <= 5; i++)
		assert_int_equal(socket_number(fd), i);
	exchange_by_socket(&wire, fd);
	close(fd);
	wire_close(&wire);
}

static void a_buffered_close_notify_is_seen(void **state)
{
	struct datagram packed = {};
	struct wire wire;
	int fd;

	wire_establish(&wire, *state, USUAL);
	append(&packed, peer_record(&wire, 0));
	append(&packed, peer_record(&wire, 1));
	wire.peer.library->shutdown(&wire.peer);
	append(&packed, take(wire.far));
	give(wire.near, &packed);
	assert_int_equal(library_number(&wire.ours), 0);

	fd = offload(&wire.ours);
	assert_int_equal(socket_number(fd), 1);
	assert_int_equal(socket_number(fd), -1);
	assert_int_equal(take(wire.near).bytes[0], 21);
	close(fd);
	wire_close(&wire);
}

static void a_refusal_leaves_the_session_working(void **state)
{
	struct sockaddr unspecified = { .sa_family = AF_UNSPEC };
	struct sockaddr_storage name;
	socklen_t len = sizeof(name);
	struct wire wire;
	int fd;

	wire_establish(&wire, *state, (struct settings){ .suite = &cbc_suite });
	refused(&wire.ours, KDTLS_ERROR_PROTOCOL, EOPNOTSUPP, "CBC");
	exchange_by_library(&wire);
	wire_close(&wire);

	wire_open(&wire, *state, AF_INET, USUAL);
	refused(&wire.ours, KDTLS_ERROR_USAGE, EINPROGRESS, "handshake");
	wire_handshake(&wire);
	module_is_hidden = true;
	refused(&wire.ours, KDTLS_ERROR_MODULE, EPROTONOSUPPORT, "not loaded");
	module_is_hidden = false;
	exchange_by_library(&wire);

	getsockname(wire.ours.udp, (void *)&name, &len);
	assert_false(connect(wire.ours.udp, &unspecified, sizeof(unspecified)));
	refused(&wire.ours, KDTLS_ERROR_USAGE, ENOTCONN, "not connected");
	assert_false(bind(wire.ours.udp, (void *)&name, len));
	connect_to(wire.ours.udp, wire.near);
	exchange_by_library(&wire);

	/* Only the kernel notices this, after the library has been probed. */
	assert_false(setsockopt(wire.ours.udp, IPPROTO_UDP, UDP_ENCAP,
				&(int){ UDP_ENCAP_L2TPINUDP }, sizeof(int)));
	refused(&wire.ours, KDTLS_ERROR_USAGE, EOPNOTSUPP, "tunnel");
	exchange_by_library(&wire);
	assert_false(setsockopt(wire.ours.udp, IPPROTO_UDP, UDP_ENCAP, &(int){ 0 }, sizeof(int)));

	fd = offload(&wire.ours);
	exchange_by_socket(&wire, fd);
	close(fd);
	wire_close(&wire);
}

static void renegotiation_is_refused(void **state)
{
	const struct variant *variant = *state;
	struct end *client, *server;
	struct wire wire;
	char byte;

	wire_establish(&wire, variant, USUAL);
	client = variant->is_server ? &wire.peer : &wire.ours;
	server = variant->is_server ? &wire.ours : &wire.peer;
	variant->library->renegotiate(client);
	assert_false(variant->library->handshake(client));
	await(variant->is_server ? wire.far : wire.near);
	wire_pump(&wire);
	await(server->udp);
	assert_int_equal(variant->library->read(server, &byte, 1), -1);
	assert_false(variant->library->handshake(server));
	refused(&wire.ours, KDTLS_ERROR_USAGE, EINPROGRESS, "handshake");
	wire_handshake(&wire);
	exchange_by_library(&wire);

	refused(&wire.ours, KDTLS_ERROR_PROTOCOL, EOPNOTSUPP, "renegotiated");
	exchange_by_library(&wire);
	wire_close(&wire);
}

static void a_closed_session_is_refused(void **state)
{
	struct wire wire;

	wire_establish(&wire, *state, USUAL);
	wire.ours.library->shutdown(&wire.ours);
	refused(&wire.ours, KDTLS_ERROR_USAGE, EPIPE, "closed");
	wire_close(&wire);
}

static void a_failed_session_is_refused(void **state)
{
	struct datagram alert;
	struct wire wire;
	char byte;

	wire_establish(&wire, *state, USUAL);
	send_fatal_alert_by_gnutls(&wire.peer);
	alert = take(wire.far);
	give(wire.near, &alert);
	await(wire.ours.udp);
	assert_int_equal(gnutls.read(&wire.ours, &byte, 1), -1);
	refused(&wire.ours, KDTLS_ERROR_USAGE, EPIPE, "failed");
	wire_close(&wire);
}

static void nothing_is_repeated_without_a_window(void **state)
{
	struct datagram records[3];
	struct wire wire;
	int fd;

	wire_establish(&wire, *state, (struct settings){ .allows_replays = true });
	for (int i = 0; i < 3; i++)
		records[i] = peer_record(&wire, i);
	for (int i = 0; i < 2; i++) {
		give(wire.near, &records[i]);
		assert_int_equal(library_number(&wire.ours), i);
	}
	fd = offload(&wire.ours);
	for (int i = 0; i < 3; i++)
		give(wire.near, &records[i]);
	assert_int_equal(socket_number(fd), 2);
	close(fd);
	wire_close(&wire);
}

static void dtls_1_3_is_refused(void **state)
{
	struct wire wire;

	wire_open(&wire, *state, AF_INET, (struct settings){ .dtls_1_3 = true });
	wire_handshake(&wire);
	refused(&wire.ours, KDTLS_ERROR_PROTOCOL, EOPNOTSUPP, "DTLSv1.3");
	wire_pump(&wire);
	assert_true(wire.ours.library->write(&wire.ours, &(int){ 5 }, sizeof(int)));
	await(wire.near);
	wire_pump(&wire);
	assert_int_equal(library_number(&wire.peer), 5);
	wire_close(&wire);
}

static void the_library_is_silenced(void **state)
{
	const struct library *library = ((const struct variant *)*state)->library;
	struct datagram first, record;
	int fd, old, other, number = 1;
	struct wire wire;

	wire_establish(&wire, *state, (struct settings){ .suite = &suites[2] });
	fd = offload(&wire.ours);
	refused(&wire.ours, KDTLS_ERROR_USAGE, EPIPE, "offloaded before");
	assert_false(library->write(&wire.ours, &number, sizeof(number)));
	library->shutdown(&wire.ours);
	assert_int_equal(write(fd, &number, sizeof(number)), sizeof(number));
	first = take(wire.near);
	assert_true(sequence_number(&first) > DTLS_ADOPT_SKIP);

	/* With a socket that works, and with its flags cleared */
	old = wire.ours.udp;
	other = udp_socket(AF_INET);
	wire.ours.udp = udp_socket(AF_INET);
	connect_to(wire.ours.udp, other);
	connect_to(other, wire.ours.udp);
	library->revive(&wire.ours);
	refused(&wire.ours, KDTLS_ERROR_USAGE, EPIPE, "offloaded before");
	record = peer_record(&wire, 3);
	give(other, &record);
	await(wire.ours.udp);
	assert_true(library->read(&wire.ours, &number, sizeof(number)) <= 0);
	library->write(&wire.ours, &number, sizeof(number));
	library->shutdown(&wire.ours);
	assert_int_equal(send(wire.ours.udp, "", 1, 0), 1);
	while (record = take(other), record.len > 1) {
		assert_ptr_equal(library, &openssl);
		assert_true(sequence_number(&record) <
			    sequence_number(&first) - DTLS_ADOPT_SKIP / 2);
	}

	close(other);
	close(wire.ours.udp);
	wire.ours.udp = old;
	library->revive(&wire.ours);
	assert_false(library->write(&wire.ours, &number, sizeof(number)));
	exchange_by_socket(&wire, fd);
	close(fd);
	wire_close(&wire);
}

/* A server sends the last flight of a full handshake, and a client that of a resumed one. */
static void the_last_flight_is_lost(void **state)
{
	const struct variant *variant = *state;
	struct wire earlier, wire;
	struct datagram lost;
	int fd, turns = 0;

	wire_establish(&earlier, variant, USUAL);
	wire_open(&wire, variant, AF_INET,
		  (struct settings){ .retransmit_ms = 100,
				     .resumes = variant->is_server ? NULL : &earlier.ours });
	while (!variant->library->handshake(&wire.ours)) {
		assert_true(++turns < PATIENCE_MS / 10);
		wire_pump(&wire);
		assert_false(variant->library->handshake(&wire.peer));
		wire_pump(&wire);
	}
	/* This marks the end of what is lost. */
	assert_int_equal(send(wire.ours.udp, "", 1, 0), 1);
	do
		lost = take(wire.near);
	while (lost.len > 1);

	fcntl(wire.ours.udp, F_SETFL, 0);
	fd = offload(&wire.ours);
	assert_false(fcntl(fd, F_GETFL) & O_NONBLOCK);
	while (!variant->library->handshake(&wire.peer)) {
		assert_true(++turns < PATIENCE_MS / 10);
		wire_pump(&wire);
	}
	assert_true(counter(fd, DTLS_STAT_TX_RETRANSMITS) > 0);

	assert_int_equal(write(fd, &turns, sizeof(turns)), sizeof(turns));
	do {
		lost = take(wire.near);
		give(wire.far, &lost);
	} while (lost.bytes[0] != 23);
	assert_int_equal(library_number(&wire.peer), turns);
	close(fd);
	wire_close(&wire);
	wire_close(&earlier);
}

static void straight_after_the_handshake(void **state)
{
	const struct variant *variant = *state;
	struct datagram first;
	struct wire wire;
	int fd;

	wire_open(&wire, variant, AF_INET6, USUAL);
	wire_handshake(&wire);
	first = peer_record(&wire, 1);
	if (variant->library == &gnutls && variant->is_server) {
		refused(&wire.ours, KDTLS_ERROR_AGAIN, EAGAIN, "last flight");
		give(wire.near, &first);
		await(wire.ours.udp);
	}
	fd = offload(&wire.ours);
	give(wire.near, &first);
	assert_int_equal(socket_number(fd), 1);
	exchange_by_socket(&wire, fd);
	close(fd);
	wire_close(&wire);
}

#define RACERS 400

static int rounds(void)
{
	return atoi(getenv("KDTLS_ROUNDS") ?: "2");
}

struct race {
	struct wire wire;
	struct datagram records[RACERS];
	atomic_int sent;
};

static void *send_records(void *context)
{
	struct race *race = context;

	for (int i = 0; i < RACERS; i++) {
		/* Each twice, and the second one later */
		send(race->wire.near, race->records[i].bytes, race->records[i].len, 0);
		send(race->wire.near, race->records[i / 2].bytes, race->records[i / 2].len, 0);
	}
	return NULL;
}

static void packets_race_with_it(void **state)
{
	static struct race race;

	for (int round = 0; round < rounds(); round++) {
		int early = 1 + round * 37 % 100, fd = -1;
		bool seen[RACERS] = {};
		pthread_t sender;

		wire_establish(&race.wire, *state, USUAL);
		for (int i = 0; i < RACERS; i++)
			race.records[i] = peer_record(&race.wire, i);
		assert_false(pthread_create(&sender, NULL, send_records, &race));
		for (int i = 0; i < RACERS; i++) {
			int number;

			if (i == early)
				fd = offload(&race.wire.ours);
			number = i < early ? library_number(&race.wire.ours) : socket_number(fd);
			assert_in_range(number, 0, RACERS - 1);
			assert_false(seen[number]);
			seen[number] = true;
		}
		pthread_join(sender, NULL);
		exchange_by_socket(&race.wire, fd);
		close(fd);
		wire_close(&race.wire);
	}
}

static void *write_until_refused(void *context)
{
	struct race *race = context;
	int number = 0;

	while (number < 10 * RACERS && gnutls.write(&race->wire.ours, &number, sizeof(number)))
		race->sent = ++number;
	return NULL;
}

/* Only GnuTLS lets one thread send while another receives. */
static void a_send_races_with_it(void **state)
{
	static struct race race;

	for (int round = 0; round < rounds(); round++) {
		struct datagram record;
		pthread_t writer;
		int fd;

		wire_establish(&race.wire, *state, (struct settings){ .suite = &suites[2] });
		race.sent = 0;
		assert_false(pthread_create(&writer, NULL, write_until_refused, &race));
		await(race.wire.near);
		fd = offload(&race.wire.ours);
		pthread_join(writer, NULL);

		/* What the library reported as sent has been, and nothing else has. */
		for (int i = 0; i < race.sent; i++) {
			record = take(race.wire.near);
			assert_int_equal(sequence_number(&record), i + 2);
		}
		assert_int_equal(write(fd, "", 1), 1);
		record = take(race.wire.near);
		assert_true(sequence_number(&record) > DTLS_ADOPT_SKIP);
		close(fd);
		wire_close(&race.wire);
	}
}

static int shared_socket(int option, const struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);

	assert_false(setsockopt(fd, SOL_SOCKET, option, &(int){ 1 }, sizeof(int)));
	assert_false(bind(fd, (void *)address, sizeof(*address)));
	return fd;
}

static int accept_and_offload(int listener, int option, struct end *client)
{
	struct settings settings = { .suite = suites, .retransmit_ms = PATIENCE_MS };
	struct end server = { .library = &openssl, .udp = listener };
	struct sockaddr_storage peer;
	struct sockaddr_in address;
	int fd;

	*client = (struct end){ .library = &openssl, .udp = udp_socket(AF_INET) };
	connect_to(client->udp, listener);
	openssl.start(client, false, &settings);
	openssl.start(&server, true, &settings);
	for (;;) {
		openssl.handshake(client);
		await(listener);
		if (openssl_listen(&server, &peer))
			break;
		await(client->udp);
	}

	getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) });
	server.udp = shared_socket(option, &address);
	assert_false(connect(server.udp, (void *)&peer, sizeof(address)));
	openssl.revive(&server);
	while (!openssl.handshake(&server)) {
		await(client->udp);
		openssl.handshake(client);
	}
	while (!openssl.handshake(client))
		await(client->udp);

	fd = offload(&server);
	openssl.free(&server);
	close(server.udp);
	return fd;
}

/* Each new client must still reach the listener, and each old one its own socket. */
static void a_server_with_dtlsv1_listen(void **state)
{
	for (int kind = 0; kind < 4; kind++) {
		struct sockaddr_in address = { .sin_family = AF_INET };
		int option = kind & 1 ? SO_REUSEPORT : SO_REUSEADDR, listener, fds[3];
		struct end clients[COUNT(fds)];

		address.sin_addr.s_addr = htonl(kind & 2 ? INADDR_LOOPBACK : INADDR_ANY);
		listener = shared_socket(option, &address);
		for (int i = 0; i < (int)COUNT(fds); i++)
			fds[i] = accept_and_offload(listener, option, &clients[i]);
		for (int i = 0; i < (int)COUNT(fds); i++) {
			assert_true(openssl.write(&clients[i], &i, sizeof(i)));
			assert_int_equal(socket_number(fds[i]), i);
			assert_int_equal(write(fds[i], &i, sizeof(i)), sizeof(i));
			assert_int_equal(library_number(&clients[i]), i);
			close(fds[i]);
			openssl.free(&clients[i]);
			close(clients[i].udp);
		}
		close(listener);
	}
}

static struct CMUnitTest tests[80];
static size_t test_count;

#define ADD(function, variant) add(#function, function, variant)

static void add(const char *name, CMUnitTestFunction function, struct variant *variant)
{
	struct CMUnitTest *test = &tests[test_count++];

	*test = (struct CMUnitTest){ .test_func = function, .initial_state = variant };
	if (asprintf((char **)&test->name, "%s/%s/%s", name,
		     variant->library == &gnutls ? "gnutls" : "openssl",
		     variant->is_server ? "server" : "client") < 0)
		abort();
}

int main(int argc, char **argv)
{
	static struct variant variants[] = {
		{ &openssl, false },
		{ &openssl, true },
#ifndef ONLY_OPENSSL
		{ &gnutls, false },
		{ &gnutls, true },
#endif
	};

	for (struct variant *variant = variants; variant < variants + COUNT(variants); variant++) {
		ADD(every_cipher, variant);
		ADD(the_record_limit_holds, variant);
		ADD(no_record_is_lost_or_repeated, variant);
		ADD(the_peer_has_offloaded_first, variant);
		ADD(buffered_records_come_first, variant);
		ADD(a_buffered_close_notify_is_seen, variant);
		ADD(a_refusal_leaves_the_session_working, variant);
		ADD(renegotiation_is_refused, variant);
		ADD(a_closed_session_is_refused, variant);
		ADD(the_library_is_silenced, variant);
		ADD(the_last_flight_is_lost, variant);
		ADD(straight_after_the_handshake, variant);
		ADD(packets_race_with_it, variant);
		if (variant->library == &gnutls) {
			ADD(a_send_races_with_it, variant);
			ADD(a_failed_session_is_refused, variant);
			ADD(nothing_is_repeated_without_a_window, variant);
		} else if (openssl_has_dtls_1_3()) {
			ADD(dtls_1_3_is_refused, variant);
		}
	}
	ADD(a_server_with_dtlsv1_listen, &variants[1]);

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("offload", tests, test_count, NULL, NULL);
}
