// SPDX-License-Identifier: MIT
/* The stateless cookie exchange. This file mocks the listener's socket. */
#include <netinet/in.h>

#include "endpoint/hello_retry.h"
#include "handshake/input.h"
#include "handshake/ssl_ctx.h"
#include "pair.h"
#include "wall_clock.h"

struct datagram {
	size_t len;
	u8 bytes[KDTLS_RECORD_SIZE];
};

static struct kdtls_hello_retry retry;
static struct sockaddr_in6 peer = { AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
static struct datagram offered, admitted;
static u32 admitted_as;
static size_t bytes_in, bytes_out;
static bool has_room;
static bool asked_for_room;
static struct kdtls_error reported;

ssize_t kdtls_kernel_receive_hello(int fd, void *datagram, size_t size,
				   struct kdtls_hello_source *source)
{
	ssize_t len = offered.len;

	if (len)
		memcpy(datagram, offered.bytes, len);
	else
		len = kdtls_kernel_receive(SERVER_FD, datagram, size);
	offered.len = 0;
	bytes_in += len > 0 ? len : 0;
	*source = (struct kdtls_hello_source){ .path.peer_port = peer.sin6_port,
					       .peer_len = sizeof(peer) };
	memcpy(&source->peer, &peer, sizeof(peer));
	return len;
}

int kdtls_kernel_send_on(int fd, const struct dtls_path *path, u32 kind, const void *data,
			 size_t len)
{
	if (kind == DTLS_HANDSHAKE_DATAGRAM) {
		bytes_out += len;
		assert_true(bytes_out <= 3 * bytes_in);
		model_inject_after(CLIENT_FD, data, len, model.latency_ms);
		return 0;
	}
	admitted_as = kind;
	admitted.len = len;
	memcpy(admitted.bytes, data, len);
	return 0;
}

static bool may_admit(void *arg, const struct sockaddr *from, const u8 *random)
{
	asked_for_room |= !!random;
	return !random || has_room;
}

static void report(void *arg, const struct sockaddr *from, socklen_t len,
		   const struct kdtls_error *error)
{
	reported = *error;
}

static void init_retry(bool room)
{
	kdtls_hello_retry_destroy(&retry);
	retry = (struct kdtls_hello_retry){ server.config, SERVER_FD, .may_admit = may_admit,
					    report };
	assert_int_equal(kdtls_hello_retry_init(&retry, NULL), 0);
	has_room = room;
	asked_for_room = false;
	admitted.len = 0;
	reported.kind = 0;
	bytes_in = 0;
	bytes_out = 0;
}

/* The client sends what it has to, and that arrives. */
static void step_client(void)
{
	int timeout_ms;
	short events;

	client.result = kdtls_session_step(client.session, &events, &timeout_ms, &client.error);
	model.now += 10;
}

static bool exchange(void)
{
	step_client();
	return kdtls_hello_retry_run(&retry);
}

static void accept_admitted(void)
{
	struct model_socket *socket = &model.sockets[SERVER_FD];

	socket->validated = admitted_as == DTLS_HANDSHAKE_ADMIT;
	model_inject(SERVER_FD, admitted.bytes, admitted.len);
	kdtls_session_free(server.session);
	server.session = kdtls_hello_retry_hand_over(&retry, SERVER_FD, (struct sockaddr *)&peer,
						     sizeof(peer), &server.error);
	assert_done(server.session ? 0 : -1, &server.error);
	socket->session = server.session;
}

static void finish_admitted(void)
{
	accept_admitted();
	pair_finish();
}

static void connect_statelessly(void)
{
	assert_false(exchange());
	assert_true(bytes_out);
	assert_true(exchange());
	assert_int_equal(admitted_as, DTLS_HANDSHAKE_ADMIT);
	assert_false(asked_for_room);
	finish_admitted();
}

/* The client's first hello, in one record. */
static struct datagram first_hello(void)
{
	struct kdtls_hello_reasm *pool = kdtls_hello_reasm_new();
	struct kdtls_fragment fragment;
	struct dtls_path path = {};
	u8 body[KDTLS_MAX_HELLO];
	struct datagram hello;
	ssize_t len;

	step_client();
	do {
		len = kdtls_kernel_receive(SERVER_FD, hello.bytes, sizeof(hello.bytes));
		assert_true(len > KDTLS_CLASSIC_HEADER_LEN);
		kdtls_fragment_parse(&fragment, hello.bytes + KDTLS_CLASSIC_HEADER_LEN,
				     len - KDTLS_CLASSIC_HEADER_LEN);
	} while (!kdtls_hello_reasm_add(pool, &path, &fragment, body));
	kdtls_hello_reasm_free(pool);
	len = kdtls_fragment_write(hello.bytes + KDTLS_CLASSIC_HEADER_LEN, &fragment);
	kdtls_classic_write(hello.bytes, KDTLS_HANDSHAKE, 0, 0, len);
	hello.len = KDTLS_CLASSIC_HEADER_LEN + len;
	return hello;
}

static void start_usual(void)
{
	pair_configure_usual();
	pair_start("localhost");
	init_retry(true);
}

static void a_second_hello_is_enough(void **state)
{
	for (model_mtu = 300; model_mtu <= 1472; model_mtu += 586) {
		start_usual();
		connect_statelessly();
	}
	model_mtu = 1472;
}

static u64 number_of_next_record(int fd)
{
	struct kdtls_header header;
	struct datagram record;

	record.len = kdtls_kernel_receive(fd, record.bytes, sizeof(record.bytes));
	assert_int_equal(kdtls_header_parse(&header, record.bytes, record.len, 0), 0);
	return header.seq;
}

/* RFC 6347 4.2.1: a server without state has no counter of its own. */
static void answers_take_the_record_numbers_of_the_hellos(void **state)
{
	start_usual();
	offered = first_hello();
	put_unaligned_be48(700, offered.bytes + 5);
	assert_false(kdtls_hello_retry_run(&retry));
	assert_int_equal(number_of_next_record(CLIENT_FD), 700);

	start_usual();
	assert_false(exchange());
	assert_true(exchange());
	put_unaligned_be48(900, admitted.bytes + 5);
	accept_admitted();
	kdtls_session_step(server.session, &(short){ 0 }, &(int){ 0 }, NULL);
	model.now += 10;
	assert_int_equal(number_of_next_record(CLIENT_FD), 900);

	/* RFC 9147 4: ours would wrap. */
	start_usual();
	offered = first_hello();
	put_unaligned_be48((1ULL << 48) - 1, offered.bytes + 5);
	assert_false(kdtls_hello_retry_run(&retry));
	assert_int_equal(bytes_out, 0);
}

static void a_cookie_outlives_one_change_of_configuration(void **state)
{
	struct kdtls_config *next = make_config("second", NULL);

	start_usual();
	assert_false(exchange());
	/* The cookie exchange takes over a reference to the old configuration. */
	assert_non_null(kdtls_config_acquire(server.config, DTLS_ROLE_SERVER, NULL));
	assert_int_equal(kdtls_hello_retry_set_config(&retry, next, NULL), 0);
	assert_true(exchange());
	finish_admitted();
	assert_ptr_equal(server.session->config, server.config);

	assert_int_equal(kdtls_hello_retry_set_config(&retry, server.config, NULL), 0);
	offered = admitted;
	assert_false(kdtls_hello_retry_run(&retry));
}

static struct kdtls_hello_retry *route(void *arg, const struct kdtls_offer *offer, int *alert)
{
	*alert = SSL_AD_UNRECOGNIZED_NAME;
	if (!offer->server_name || strcmp(offer->server_name, "localhost") ||
	    offer->alpn_len != 7 || memcmp(offer->alpn, "\1h\4coap", 7))
		return NULL;
	return &retry;
}

static void start_routed(const char *name)
{
	pair_configure_usual();
	set_text(client.config, KDTLS_ALPN, "h,coap");
	pair_start(name);
	init_retry(true);
	retry.route = route;
}

static void a_router_sees_the_name_and_the_protocols(void **state)
{
	for (model_mtu = 300; model_mtu <= 1472; model_mtu += 1172) {
		start_routed("localhost");
		connect_statelessly();
	}
	model_mtu = 1472;

	start_routed("other.test");
	assert_false(exchange());
	step_client();
	assert_error(&client.error, KDTLS_ERROR_ALERT, "alert 112");
}

static void a_damaged_offer_is_refused_or_whole(void **state)
{
	size_t head = KDTLS_CLASSIC_HEADER_LEN + KDTLS_FRAGMENT_HEADER_LEN, refused = 0;
	struct datagram hello;

	start_routed("localhost");
	hello = first_hello();
	for (size_t i = 0; i < 3 * (hello.len - head); i++) {
		struct kdtls_fragment fragment = { .len = hello.len - head };
		u8 *body = memcpy(malloc(fragment.len), hello.bytes + head, fragment.len);
		char name[KDTLS_MAX_SERVER_NAME + 1];
		struct kdtls_offer offer = {};
		size_t at = 0;

		body[i / 3] += ((int[]){ 1, -1, 128 })[i % 3];
		fragment.body = body;
		if (kdtls_client_hello_offer(&fragment, &offer, name)) {
			while (at < offer.alpn_len)
				at += 1 + offer.alpn[at];
			assert_int_equal(at, offer.alpn_len);
		} else {
			refused++;
		}
		free(body);
	}
	assert_true(refused);
}

static void a_connection_id_is_reserved_only_after_the_cookie(void **state)
{
	pair_configure_usual();
	set_number(client.config, KDTLS_CID_LENGTH, 2);
	set_number(server.config, KDTLS_CID_LENGTH, 8);
	pair_start("localhost");
	init_retry(true);
	assert_false(exchange());
	assert_true(exchange());
	assert_int_equal(model.sockets[SERVER_FD].rx_cid.len, 0);
	finish_admitted();
	assert_int_equal(model.sockets[CLIENT_FD].tx_cid.len, 8);
	assert_int_equal(model.sockets[SERVER_FD].tx_cid.len, 2);
	assert_int_equal(model.sockets[SERVER_FD].tx_cid.flags, DTLS_CID_PATH_CHECKS);
}

static void the_server_may_ask_for_another_group(void **state)
{
	pair_configure(make_config("long", "ca"), make_config("server", "ca"));
	set_text(client.config, KDTLS_GROUPS, "X25519:P-256");
	set_text(server.config, KDTLS_GROUPS, "P-256");
	pair_start("localhost");
	init_retry(true);
	connect_statelessly();
	assert_fact(server.session, KDTLS_FACT_PEER_SUBJECT, "CN=long");
}

static void a_cookie_is_for_one_address_one_listener_and_two_minutes(void **state)
{
	struct datagram second;

	start_usual();
	assert_false(exchange());
	assert_true(exchange());
	second = admitted;

	offered = second;
	peer.sin6_port++;
	assert_false(kdtls_hello_retry_run(&retry));
	peer.sin6_port--;
	offered = second;
	/* The last byte of the random. */
	offered.bytes[KDTLS_HELLO_SNIFF_LEN - 1] ^= 1;
	assert_false(kdtls_hello_retry_run(&retry));

	offered = second;
	model.now += 60000;
	assert_true(kdtls_hello_retry_run(&retry));
	offered = second;
	model.now += 60000;
	assert_false(kdtls_hello_retry_run(&retry));

	model.now -= 120000;
	init_retry(true);
	offered = second;
	assert_false(kdtls_hello_retry_run(&retry));
	step_client();
	assert_int_equal(client.error.alert,
			 protocol == DTLS_PROTOCOL_1_2 ? 0 : SSL_AD_ILLEGAL_PARAMETER);
}

/* A NAT changes the port between the hellos, and then again. */
static void a_stale_cookie_draws_a_new_one_in_1_2(void **state)
{
	for (int changes = 1; changes <= KDTLS_MAX_HELLO_SEQ; changes++) {
		pair_configure_usual();
		set_number(client.config, KDTLS_PROTOCOL, changes % 2 ? 0 : DTLS_PROTOCOL_1_2);
		set_number(server.config, KDTLS_PROTOCOL, DTLS_PROTOCOL_1_2);
		pair_start("localhost");
		init_retry(false);
		for (int i = 0; i < changes; i++) {
			assert_false(exchange());
			peer.sin6_port++;
		}
		if (changes < KDTLS_MAX_HELLO_SEQ)
			connect_statelessly();
	}
	assert_false(exchange());
	step_client();
	assert_error(&client.error, KDTLS_ERROR_ALERT, "address has changed");
}

static void a_ticket_resumes_without_state(void **state)
{
	struct kdtls_blob ticket;

	start_usual();
	connect_statelessly();
	ticket = pair_copy_ticket();
	pair_start_with_ticket("localhost", ticket);
	free(ticket.data);
	init_retry(false);
	connect_statelessly();
	assert_true(kdtls_session_resumed(client.session));
}

static void start_with_key(void)
{
	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	add_psk(client.config, "sensor");
	add_psk(server.config, "sensor");
	pair_start(NULL);
	init_retry(false);
}

static void a_key_needs_no_state(void **state)
{
	start_with_key();
	connect_statelessly();
	assert_fact(server.session, KDTLS_FACT_PSK_IDENTITY, "sensor");
}

static void an_expired_cookie_is_not_blamed_on_the_key(void **state)
{
	start_with_key();
	assert_false(exchange());
	step_client();
	model.now += 120000;
	client.session->deadline = model.now + 1000;
	assert_false(kdtls_hello_retry_run(&retry));
	if (protocol == DTLS_PROTOCOL_1_2) {
		assert_true(exchange());
		finish_admitted();
		return;
	}
	step_client();
	assert_error(&client.error, KDTLS_ERROR_ALERT, "cookie has expired");
	assert_null(strstr(client.error.text, "key"));
}

/* OpenSSL dates a DTLS 1.3 cookie by the wall clock. */
static void a_step_of_the_clock_is_named(void **state)
{
	for (int i = 0; i < 4; i++) {
		if (i % 2)
			start_with_key();
		else
			start_usual();
		assert_false(exchange());
		assert_true(exchange());
		accept_admitted();
		wall_clock += i < 2 ? -5 : 3600;
		pair_run();
		assert_error(&server.error, KDTLS_ERROR_SYSTEM, "clock stepped");
		assert_error(&client.error, KDTLS_ERROR_ALERT, "stepped its clock");
	}
}

/* Steps the client, and the listener until it admits the client, as their events come. */
static void run_until_admitted(void)
{
	while (!exchange())
		assert_int_equal(client.result, 0);
}

static void a_slow_link_gets_few_copies(void **state)
{
	size_t bytes[2];

	for (int slow = 0; slow <= 1; slow++) {
		start_with_key();
		model.latency_ms = slow ? 2000 : 5;
		run_until_admitted();
		finish_admitted();
		bytes[slow] = bytes_out + model.sockets[SERVER_FD].bytes_sent +
			      model.sockets[CLIENT_FD].bytes_sent +
			      model.sockets[CLIENT_FD].whole_hello_bytes;
	}
	print_message("%zu bytes at a round trip of 4 s, and %zu at 10 ms\n", bytes[1], bytes[0]);
	assert_true(bytes[1] < 5 * bytes[0] / 2);
}

static const u8 *find_key_share(const struct datagram *hello, size_t *len)
{
	const u8 *at = hello->bytes + SESSION_ID_AT + 2;

	at += 2 + get_unaligned_be16(at);
	at += 1 + *at + 2;
	while (get_unaligned_be16(at) != 51)
		at += 4 + get_unaligned_be16(at + 2);
	*len = get_unaligned_be16(at + 8);
	return at + 10;
}

/* A share that does not decode is noticed only once the address is proved. */
static void no_share_is_decoded_before_the_cookie(void **state)
{
	static const char *const groups[] = { "X25519MLKEM768",
					      "SecP256r1MLKEM768",
					      "SecP384r1MLKEM1024",
					      "MLKEM512",
					      "MLKEM768",
					      "MLKEM1024",
					      "P-256",
					      "P-384",
					      "brainpoolP256r1tls13",
					      "ffdhe2048",
					      "ffdhe3072",
					      "X25519",
					      "X448",
					      "curveSM2",
					      "curveSM2MLKEM768" };

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		const u8 *share;
		size_t len;

		pair_configure_usual();
		set_text(client.config, KDTLS_GROUPS, groups[i]);
		set_text(server.config, KDTLS_GROUPS, groups[i]);
		pair_start("localhost");
		init_retry(false);
		connect_statelessly();

		pair_start("localhost");
		offered = first_hello();
		share = find_key_share(&offered, &len);
		memset((u8 *)share + 1, 0xff, len - 1);
		assert_false(kdtls_hello_retry_run(&retry));
		assert_int_equal(reported.kind, 0);
		step_client();
		assert_int_equal(client.session->tx.next_message, 2);
	}
}

static struct kdtls_config *for_odd_ports;

static struct kdtls_config *select_by_port(void *arg, const struct kdtls_offer *offer, int *alert)
{
	*alert = SSL_AD_ACCESS_DENIED;
	if (strcmp(offer->server_name, "localhost"))
		return NULL;
	return ((const struct sockaddr_in6 *)offer->peer)->sin6_port % 2 ? for_odd_ports : arg;
}

static void start_selecting(const char *name)
{
	pair_configure(make_config("client", "ca"), make_config("server", NULL));
	pair_start(name);
	init_retry(false);
	retry.select = select_by_port;
	retry.select_arg = server.config;
}

static void a_selector_chooses_by_address_and_name(void **state)
{
	for_odd_ports = make_config("server", "ca");
	for (peer.sin6_port = 0; peer.sin6_port < 2; peer.sin6_port++) {
		start_selecting("localhost");
		connect_statelessly();
		assert_fact(server.session, KDTLS_FACT_PEER_SUBJECT,
			    peer.sin6_port ? "CN=client" : NULL);
	}
	start_selecting("other.test");
	assert_false(exchange());
	step_client();
	assert_error(&client.error, KDTLS_ERROR_ALERT, "alert 49");
	assert_error(&reported, KDTLS_ERROR_VERIFY, "no configuration");
	kdtls_config_free(for_odd_ports);

	for_odd_ports = make_config(NULL, NULL);
	peer.sin6_port = 1;
	start_selecting("localhost");
	assert_false(exchange());
	assert_error(&reported, KDTLS_ERROR_USAGE, "needs a certificate");
	kdtls_config_free(for_odd_ports);
}

static int deferrals;

static size_t look_up_later(void *arg, const struct kdtls_session *session, const char *identity,
			    unsigned char *key, size_t size)
{
	struct kdtls_answer *answer = kdtls_session_defer(session);

	deferrals += !!answer;
	kdtls_answer_send(answer, strlen(KEY), KEY);
	return 0;
}

static void a_late_lookup_needs_state_only_in_1_3(void **state)
{
	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	add_psk(client.config, "sensor");
	kdtls_config_set_psk_lookup(server.config, look_up_later, NULL, NULL);
	pair_start(NULL);
	init_retry(true);
	deferrals = 0;
	run_until_admitted();
	assert_int_equal(asked_for_room, protocol == DTLS_PROTOCOL_1_3);
	finish_admitted();
	assert_fact(server.session, KDTLS_FACT_PSK_IDENTITY, "sensor");
	assert_int_equal(deferrals, 1);
	assert_int_equal(reported.kind, 0);
}

/* Replaces the last byte of @text in the datagram that waits for the server. */
static void alter_waiting_hello(const char *text)
{
	struct datagram hello;
	ssize_t len = kdtls_kernel_receive(SERVER_FD, hello.bytes, sizeof(hello.bytes));
	u8 *found;

	assert_true(len > 0);
	found = memmem(hello.bytes, len, text, strlen(text));
	assert_non_null(found);
	found[strlen(text) - 1] = 'X';
	model_inject(SERVER_FD, hello.bytes, len);
	model.now += 10;
}

/* The first hello has chosen the configuration, and any pre-shared key. */
static void a_second_hello_keeps_its_name_and_protocols(void **state)
{
	static const char *const texts[] = { "localhost", "coap" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		pair_configure_usual();
		set_text(client.config, KDTLS_GROUPS, "X25519:P-256");
		set_text(client.config, KDTLS_ALPN, "h,coap");
		set_text(server.config, KDTLS_ALPN, "h");
		pair_start("localhost");
		step_client();
		kdtls_session_step(server.session, &(short){ 0 }, &(int){ 0 }, NULL);
		model.now += 10;
		step_client();
		alter_waiting_hello(texts[i]);
		pair_run();
		assert_error(&server.error, KDTLS_ERROR_PROTOCOL, "between its hellos");
		assert_int_equal(client.error.alert, SSL_AD_ILLEGAL_PARAMETER);
	}
}

static void only_a_session_id_in_1_3_needs_state(void **state)
{
	bool needed = protocol != DTLS_PROTOCOL_1_2;
	struct datagram hello;

	start_usual();
	hello = first_hello();
	hello.len = add_session_id(hello.bytes, hello.len);
	for (int room = 0; room <= 1; room++) {
		init_retry(room);
		offered = hello;
		assert_int_equal(kdtls_hello_retry_run(&retry), needed && room);
		assert_int_equal(asked_for_room, needed);
		assert_int_equal(!bytes_out, needed);
	}
	if (needed)
		assert_int_equal(admitted_as, DTLS_HANDSHAKE_ADMIT_UNPROVED);

	/* A second hello that finds its handshake gone is told so. */
	start_usual();
	assert_false(exchange());
	assert_true(exchange());
	offered = admitted;
	offered.len = add_session_id(offered.bytes, offered.len);
	assert_int_equal(kdtls_hello_retry_run(&retry), !needed);
	step_client();
	if (needed)
		assert_error(&client.error, KDTLS_ERROR_ALERT, "overloaded");
}

static void a_refusal_is_sent_and_reported(void **state)
{
	start_usual();
	offered = first_hello();
	/* The length of the session ID. */
	offered.bytes[KDTLS_HELLO_SNIFF_LEN] = 33;
	assert_false(kdtls_hello_retry_run(&retry));
	assert_int_equal(reported.kind, KDTLS_ERROR_PROTOCOL);
	step_client();
	assert_int_equal(client.error.kind, KDTLS_ERROR_ALERT);
	assert_int_equal(client.error.alert, reported.alert);

	start_usual();
	offered = first_hello();
	/* The high byte of the message's length. */
	offered.bytes[KDTLS_CLASSIC_HEADER_LEN + 1] = 1;
	assert_false(kdtls_hello_retry_run(&retry));
	assert_error(&reported, KDTLS_ERROR_PROTOCOL, "offer less");
}

/* The sanitizers check the parsers, and kdtls_kernel_send_on() checks the size of the replies. */
static void damaged_hellos_do_no_harm(void **state)
{
	struct datagram hellos[2];
	unsigned int seed = 1, admissions = 0;

	start_usual();
	hellos[0] = first_hello();
	offered = hellos[0];
	assert_false(kdtls_hello_retry_run(&retry));
	assert_true(exchange());
	hellos[1] = admitted;

	for (int i = 0; i < 2000; i++) {
		struct kdtls_fragment hello;
		u8 *body;

		offered = hellos[i % 2];
		for (int changes = 1 + i % 3; changes; changes--)
			offered.bytes[rand_r(&seed) % (i % 5 ? 200 : offered.len)] = rand_r(&seed);
		model.sockets[CLIENT_FD].inbox_count = 0;
		if (!kdtls_hello_retry_run(&retry))
			continue;
		admissions++;
		kdtls_fragment_parse(&hello, admitted.bytes + KDTLS_CLASSIC_HEADER_LEN,
				     admitted.len - KDTLS_CLASSIC_HEADER_LEN);
		body = malloc(hello.len);
		kdtls_client_hello_strip_cookie(&hello, body);
		free(body);
	}
	assert_in_range(admissions, 1, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_second_hello_is_enough),
		cmocka_unit_test(answers_take_the_record_numbers_of_the_hellos),
		cmocka_unit_test(a_cookie_outlives_one_change_of_configuration),
		cmocka_unit_test(a_router_sees_the_name_and_the_protocols),
		cmocka_unit_test(a_damaged_offer_is_refused_or_whole),
		cmocka_unit_test(a_connection_id_is_reserved_only_after_the_cookie),
		cmocka_unit_test(the_server_may_ask_for_another_group),
		cmocka_unit_test(a_cookie_is_for_one_address_one_listener_and_two_minutes),
		cmocka_unit_test(a_stale_cookie_draws_a_new_one_in_1_2),
		cmocka_unit_test(a_slow_link_gets_few_copies),
		cmocka_unit_test(a_selector_chooses_by_address_and_name),
		cmocka_unit_test(a_late_lookup_needs_state_only_in_1_3),
		cmocka_unit_test(a_second_hello_keeps_its_name_and_protocols),
		cmocka_unit_test(a_ticket_resumes_without_state),
		cmocka_unit_test(a_key_needs_no_state),
		cmocka_unit_test(an_expired_cookie_is_not_blamed_on_the_key),
		cmocka_unit_test(only_a_session_id_in_1_3_needs_state),
		cmocka_unit_test(a_refusal_is_sent_and_reported),
		cmocka_unit_test(damaged_hellos_do_no_harm),
	};
	const struct CMUnitTest only_1_3[] = {
		cmocka_unit_test(a_step_of_the_clock_is_named),
		cmocka_unit_test(no_share_is_decoded_before_the_cookie),
	};

	return !!run_per_protocol_and_1_3(tests, ARRAY_SIZE(tests), only_1_3, ARRAY_SIZE(only_1_3));
}
