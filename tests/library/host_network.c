// SPDX-License-Identifier: MIT
/* Handshakes over a bad path. The model also asserts that no record number is used twice. */
#include <sys/param.h>

#include "pair.h"

#define SEEDS 60

static struct kdtls_blob ticket;

static void configure_long_flights(void)
{
	pair_configure(make_config("long", "ca"), make_config("long", "ca"));
}

static void start(bool resuming)
{
	if (resuming)
		pair_start_with_ticket("localhost", ticket);
	else
		pair_start("localhost");
}

/* Runs @scenario for a full handshake with long flights, and then for a resumed one. */
static void run_full_and_resumed(void (*scenario)(bool resuming))
{
	configure_long_flights();
	pair_connect();
	ticket = pair_copy_ticket();
	scenario(false);
	scenario(true);
	free(ticket.data);
}

static void drop_each(bool resuming)
{
	unsigned int total;

	start(resuming);
	pair_finish();
	total = model.datagrams;
	for (unsigned int drop = 1; drop <= total; drop++) {
		start(resuming);
		model.drop = drop;
		pair_finish();
		assert_true(model.datagrams > total);
		assert_int_equal(kdtls_session_resumed(server.session), resuming);
	}
}

static void each_datagram_lost_in_turn(void **state)
{
	run_full_and_resumed(drop_each);
}

static void lose_at_random(bool resuming)
{
	for (unsigned int seed = 1; seed <= SEEDS; seed++) {
		start(resuming);
		model.seed = seed;
		model.loss = 30;
		model.reordering = 25;
		model.duplication = 15;
		pair_finish();
	}
}

static void heavy_loss_with_reordering_and_duplication(void **state)
{
	run_full_and_resumed(lose_at_random);
}

static void fill_send_buffer(bool resuming)
{
	for (unsigned int seed = 1; seed <= 5; seed++) {
		start(resuming);
		model.seed = seed;
		model.send_buffer_full = 60;
		pair_finish();
		assert_true(model.now < 1000 + 400);
	}
}

static void a_full_send_buffer_costs_no_retransmission(void **state)
{
	run_full_and_resumed(fill_send_buffer);
}

static void a_small_mtu(void **state)
{
	configure_long_flights();
	model_mtu = 548;
	pair_connect();
	model_mtu = 1472;
}

static int64_t sent_at[64];
static unsigned int sent_count;

static void note_time(int sender, const u8 *datagram, size_t len)
{
	if (sent_count < ARRAY_SIZE(sent_at) &&
	    (!sent_count || sent_at[sent_count - 1] != model.now))
		sent_at[sent_count++] = model.now;
}

static void a_dead_peer_is_tried_until_the_deadline(void **state)
{
	pair_configure_usual();
	set_number(client.config, KDTLS_RETRANSMIT_MS, 10);
	set_number(client.config, KDTLS_TIMEOUT_MS, 1000);
	pair_start("localhost");
	assert_int_equal(model.sockets[CLIENT_FD].retransmit_ms, 10);
	model.loss = 100;
	model.tap = note_time;
	sent_count = 0;
	pair_expect_failure(&client, KDTLS_ERROR_TIMEOUT, "did not answer");
	assert_int_equal(client.error.errnum, ETIMEDOUT);
	assert_in_range(sent_at[1] - sent_at[0], 10, 11);
	assert_in_range(sent_at[2] - sent_at[1], 20, 22);
	assert_in_range(sent_at[3] - sent_at[2], 40, 44);
	assert_in_range(sent_count, 12, 15);
}

static void call_a_dead_peer(void)
{
	pair_start("localhost");
	model.loss = 100;
	model.tap = note_time;
	sent_count = 0;
	pair_run();
}

/* Mbed TLS shrinks its flight only at its second timeout, and each repeat restarts its timer. */
static void the_gaps_keep_growing(void **state)
{
	pair_configure_usual();
	call_a_dead_peer();
	for (unsigned int i = 3; i < sent_count; i++)
		assert_true(sent_at[i] - sent_at[i - 1] > sent_at[i - 2] - sent_at[i - 3]);
	assert_true(sent_at[7] - sent_at[6] > 2000);
	assert_true(sent_at[sent_count - 1] - sent_at[sent_count - 2] > 3000);
}

static void clients_that_start_together_drift_apart(void **state)
{
	int64_t earliest = INT64_MAX, latest = 0;

	pair_configure_usual();
	for (int i = 0; i < 20; i++) {
		call_a_dead_peer();
		earliest = MIN(earliest, sent_at[1] - sent_at[0]);
		latest = MAX(latest, sent_at[1] - sent_at[0]);
	}
	assert_true(earliest >= 400 && latest < 450 && latest - earliest > 15);
}

static void cross_a_black_hole(bool resuming)
{
	for (size_t limit = KDTLS_SMALL_DATAGRAM; limit < KDTLS_DEFAULT_DATAGRAM; limit += 164) {
		start(resuming);
		model.black_hole = limit;
		pair_finish();
		assert_true(model.now < 1000 + 6000);
	}
}

static void flights_shrink_after_silence(void **state)
{
	run_full_and_resumed(cross_a_black_hole);
}

/* The kernel would fragment it by the path MTU, and retransmit it in vain. */
static void a_ticket_too_large_for_a_narrow_path_is_not_sent(void **state)
{
	configure_long_flights();
	pair_start("localhost");
	model.black_hole = 600;
	pair_finish();
	assert_int_equal(model.sockets[CLIENT_FD].ticket_len, 0);

	pair_configure_usual();
	pair_start("localhost");
	model.black_hole = 600;
	pair_finish();
	assert_true(model.sockets[CLIENT_FD].ticket_len);
}

static void answer_with_icmp(int sender, const u8 *datagram, size_t len)
{
	if (len > model.black_hole) {
		model_mtu = model.black_hole;
		model.sockets[sender].error = EMSGSIZE;
	}
}

static void flights_shrink_at_once_after_emsgsize(void **state)
{
	configure_long_flights();
	for (int by_icmp = 0; by_icmp <= 1; by_icmp++) {
		pair_start("localhost");
		model.black_hole = 700;
		if (by_icmp)
			model.tap = answer_with_icmp;
		else
			model_mtu = 700;
		pair_run();
		model_mtu = 1472;
		pair_finish();
		assert_true(model.now < 1000 + 400);
	}
}

static size_t largest[2];

static void note_size(int sender, const u8 *datagram, size_t len)
{
	largest[sender] = MAX(largest[sender], len);
}

static void finish_noting_sizes(void)
{
	memset(largest, 0, sizeof(largest));
	model.tap = note_size;
	pair_finish();
}

static void the_size_can_be_set(void **state)
{
	struct kdtls_error error;

	configure_long_flights();
	assert_int_equal(kdtls_config_set_number(client.config, KDTLS_HANDSHAKE_DATAGRAM, 255,
						 &error),
			 -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "256 to 1472");
	set_number(client.config, KDTLS_HANDSHAKE_DATAGRAM, 256);
	set_number(server.config, KDTLS_HANDSHAKE_DATAGRAM, 1472);
	pair_start("localhost");
	finish_noting_sizes();
	assert_in_range(largest[CLIENT_FD], 200, 256);
	assert_in_range(largest[SERVER_FD], 1400, 1472);
}

static void datagrams_obey_max_fragment_length(void **state)
{
	configure_long_flights();
	pair_start("localhost");
	SSL_set_tlsext_max_fragment_length(client.session->ssl, TLSEXT_max_fragment_length_512);
	finish_noting_sizes();
	assert_in_range(largest[SERVER_FD], 400, 512);
}

/* As a server does that cannot reassemble a hello. The model drops IP fragments anyway. */
static size_t drop_hello_fragments(int sender, u8 *datagram, size_t len)
{
	struct kdtls_fragment first;
	const u8 *random;

	if (!kdtls_hello_sniff(datagram, len, &random))
		return len;
	kdtls_fragment_parse(&first, datagram + KDTLS_CLASSIC_HEADER_LEN,
			     len - KDTLS_CLASSIC_HEADER_LEN);
	return first.len == first.message_len ? len : 0;
}

static void the_default_hello_is_whole(void **state)
{
	pair_configure_usual();
	set_number(client.config, KDTLS_PROTOCOL, 0);
	set_text(server.config, KDTLS_GROUPS, "X25519:P-256");
	pair_start("localhost");
	model.tamper = drop_hello_fragments;
	pair_finish();
	assert_true(model.now < 1000 + 400);
}

static void a_hello_in_fragments_is_named_as_a_cause(void **state)
{
	pair_configure_usual();
	set_text(client.config, KDTLS_GROUPS, "X25519MLKEM768:X25519");
	pair_start("localhost");
	model.tamper = drop_hello_fragments;
	pair_expect_failure(&client, KDTLS_ERROR_TIMEOUT, "may be too large");

	pair_configure_usual();
	call_a_dead_peer();
	assert_null(strstr(client.error.text, "too large"));
}

static void two_ends_with_ml_kem_agree_on_it(void **state)
{
	static const char *const servers[] = { NULL, "X25519MLKEM768:X25519",
					       "x25519mlkem768,SecP256r1MLKEM768,P-256,X25519" };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(servers); i++) {
		pair_configure_usual();
		if (servers[i / 2])
			set_text(server.config, KDTLS_GROUPS, servers[i / 2]);
		set_number(server.config, KDTLS_INSECURE_SKIP_COOKIE, i % 2);
		pair_connect();
		assert_fact(client.session, KDTLS_FACT_GROUP, "X25519MLKEM768");
	}
}

static void lose_all_from_the_servers_answer(int sender, const u8 *datagram, size_t len)
{
	if (sender == SERVER_FD)
		model.loss = 100;
}

static void an_unproved_address_gets_one_small_answer(void **state)
{
	const struct model_socket *socket = &model.sockets[SERVER_FD];

	configure_long_flights();
	pair_start("localhost");
	model.tap = lose_all_from_the_servers_answer;
	pair_expect_failure(&server, KDTLS_ERROR_TIMEOUT, "stopped answering");
	assert_false(socket->validated);
	assert_int_equal(socket->datagrams_sent, 1);
	assert_true(socket->bytes_sent < 256);
}

/* The client's retransmitted hellos raise the amplification limit enough for the rest. */
static void without_cookies_the_flight_waits_for_its_quota(void **state)
{
	configure_long_flights();
	set_text(client.config, KDTLS_GROUPS, "X25519:P-256");
	set_number(server.config, KDTLS_INSECURE_SKIP_COOKIE, 1);
	pair_connect();
	assert_false(server.session->has_cookie);
	assert_true(model.now > 1000 + 400);
}

static void send_plain(int fd, u8 type, const void *content, size_t len)
{
	struct kdtls_plaintext plain = { type, 0, 1000000, content, len };
	u8 record[64];

	model_inject(fd, record, kdtls_plaintext_write(&plain, DTLS_PROTOCOL_1_2, record));
}

static void add_noise(int sender, const u8 *datagram, size_t len)
{
	const struct kdtls_traffic_keys *keys = &model.sockets[sender].session->tx.handshake;
	u8 ack[KDTLS_ACK_LEN(0)] = {}, record[KDTLS_MAX_DATAGRAM];
	struct kdtls_plaintext plain = { KDTLS_ACK, KDTLS_EPOCH_HANDSHAKE, 500, ack, sizeof(ack) };

	send_plain(!sender, KDTLS_ACK, ack, sizeof(ack));
	send_plain(!sender, KDTLS_APPLICATION_DATA, "data", 4);
	send_plain(!sender, KDTLS_HANDSHAKE, "short", 5);
	send_plain(!sender, KDTLS_ALERT, "\2", 1);
	if (keys->cipher)
		model_inject(!sender, record, kdtls_hs_encrypt(keys, &plain, NULL, record));
	if (kdtls_is_unified(datagram[0])) {
		memcpy(record, datagram, len);
		record[len - 1] ^= 1;
		model_inject(!sender, record, len);
	}
}

/* Each of these but the forgery is fatal to OpenSSL alone. */
static void acks_and_junk_in_mid_handshake_are_harmless(void **state)
{
	configure_long_flights();
	pair_start("localhost");
	model.tap = add_noise;
	pair_finish();
}

static void warn_of_the_name(int sender, const u8 *datagram, size_t len)
{
	if (sender == SERVER_FD && model.sockets[SERVER_FD].datagrams_sent == 1)
		send_plain(CLIENT_FD, KDTLS_ALERT, "\1\160", 2);
}

/* As servers do that have no certificate for the name, and go on with another. */
static void a_warning_does_not_end_the_handshake(void **state)
{
	pair_configure_usual();
	pair_start("localhost");
	model.tap = warn_of_the_name;
	pair_finish();
}

static void forge_alert_once_keyed(int sender, const u8 *datagram, size_t len)
{
	const struct kdtls_session *session = model.sockets[sender].session;

	if (session->replay.next || session->rx.installed)
		send_plain(sender, KDTLS_ALERT, "\2\50", 2);
}

static void a_plain_alert_counts_only_before_the_peer_has_keys(void **state)
{
	pair_configure_usual();
	pair_start("localhost");
	model.tap = forge_alert_once_keyed;
	pair_finish();

	pair_start("localhost");
	send_plain(CLIENT_FD, KDTLS_ALERT, "\2\50", 2);
	pair_expect_failure(&client, KDTLS_ERROR_ALERT, "alert 40");
}

static void send_fragment(int fd, u8 type, u16 message_seq, u32 message_len)
{
	struct kdtls_fragment fragment = { type, message_seq, message_len, 0, 2, (u8 *)"\xff\xff" };
	u8 content[KDTLS_FRAGMENT_HEADER_LEN + 2];

	send_plain(fd, KDTLS_HANDSHAKE, content, kdtls_fragment_write(content, &fragment));
}

static void plaintext_ahead_of_the_hello_is_not_kept(void **state)
{
	pair_configure_usual();
	pair_start("localhost");
	for (u16 seq = 2; seq < 6; seq++) {
		send_fragment(SERVER_FD, SSL3_MT_CERTIFICATE, seq, 100000);
		if (protocol == DTLS_PROTOCOL_1_3)
			send_fragment(CLIENT_FD, SSL3_MT_ENCRYPTED_EXTENSIONS, seq, 2);
	}
	pair_finish();

	pair_start("localhost");
	send_fragment(SERVER_FD, SSL3_MT_CLIENT_HELLO, 0, 100000);
	pair_expect_failure(&server, KDTLS_ERROR_PROTOCOL, "hello has over");
}

static void an_ack_must_cover_the_whole_flight(void **state)
{
	struct kdtls_plaintext piece = { KDTLS_HANDSHAKE, KDTLS_EPOCH_HANDSHAKE, 0, (u8 *)"piece",
					 5 };
	struct kdtls_hs_flight flight = { .datagram_size = KDTLS_MAX_DATAGRAM };
	/* Of the first transmission, never sent, of another epoch, and of the second. */
	struct kdtls_ack_list numbers[] = {
		{ 1, { { 2, 0 } } },
		{ 1, { { 2, 5 } } },
		{ 1, { { 3, 1 } } },
		{ 1, { { 2, 3 } } },
	};
	u8 ack[KDTLS_ACK_LEN(1)];

	assert_true(kdtls_hs_flight_add(&flight, &piece, 0) &&
		    kdtls_hs_flight_add(&flight, &piece, 0));
	kdtls_hs_flight_retransmit(&flight);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		assert_false(kdtls_hs_flight_acked(&flight));
		kdtls_hs_flight_process_ack(&flight, ack, kdtls_ack_write(ack, &numbers[i], 1));
	}
	assert_true(kdtls_hs_flight_acked(&flight));
	kdtls_hs_flight_clear(&flight);
}

/* Steps the server alone for @ms, and returns how many datagrams it sent. */
static unsigned int server_sends_within(int ms)
{
	unsigned int before = model.sockets[SERVER_FD].datagrams_sent;
	int timeout_ms;
	short events;

	for (int64_t end = model.now + ms; model.now < end; model.now += 10)
		assert_int_equal(kdtls_session_step(server.session, &events, &timeout_ms, NULL), 0);
	return model.sockets[SERVER_FD].datagrams_sent - before;
}

/* The hello, the hello with the cookie, and a last flight that is lost. */
static void lose_the_clients_last_flight(void)
{
	int timeout_ms;
	short events;

	pair_start("localhost");
	for (int flight = 0; flight < 3; flight++) {
		model.loss = flight == 2 ? 100 : 0;
		kdtls_session_step(client.session, &events, &timeout_ms, NULL);
		server_sends_within(100);
	}
}

/* RFC 9147 7.2. A client that is slow to sign may acknowledge the server's flight first. */
static void an_acknowledged_flight_is_not_repeated(void **state)
{
	u8 content[KDTLS_ACK_LEN(KDTLS_ACK_CAPACITY)], record[KDTLS_MAX_DATAGRAM];
	struct kdtls_plaintext ack = { .type = KDTLS_ACK, .seq = 500, .content = content };
	struct kdtls_ack_list numbers = {};

	pair_configure_usual();
	lose_the_clients_last_flight();
	for (u64 seq = 0; seq < server.session->flight.encrypted_count; seq++)
		kdtls_ack_add(&numbers, (struct kdtls_record_number){ KDTLS_EPOCH_HANDSHAKE, seq });
	ack.len = kdtls_ack_write(content, &numbers, numbers.count);

	/* Anyone can send one in the clear. */
	model_inject(SERVER_FD, record, kdtls_plaintext_write(&ack, DTLS_PROTOCOL_1_2, record));
	assert_true(server_sends_within(2000));
	if (protocol == DTLS_PROTOCOL_1_3) {
		ack.epoch = KDTLS_EPOCH_HANDSHAKE;
		model_inject(SERVER_FD, record,
			     kdtls_hs_encrypt(&client.session->tx.handshake, &ack, NULL, record));
		assert_int_equal(server_sends_within(5000), 0);
		send_fragment(SERVER_FD, SSL3_MT_CLIENT_HELLO, 1, 100);
		assert_int_equal(server_sends_within(1000), 0);
	}

	model.loss = 0;
	pair_finish();
}

/* The first two bytes of the client's Finished */
static size_t encrypt_partial_finished(u8 *record)
{
	u8 content[KDTLS_FRAGMENT_HEADER_LEN + 2];
	struct kdtls_fragment piece = { KDTLS_FINISHED, 0, 32, 0, 2, (u8 *)"ab" };
	struct kdtls_plaintext plain = { KDTLS_HANDSHAKE, KDTLS_EPOCH_HANDSHAKE, 20, content, 0 };

	piece.message_seq = server.session->rx.next_message;
	plain.len = kdtls_fragment_write(content, &piece);
	return kdtls_hs_encrypt(&client.session->tx.handshake, &plain, NULL, record);
}

static void any_record_of_the_answer_acknowledges_a_flight(void **state)
{
	u8 record[KDTLS_MAX_DATAGRAM];

	pair_configure_usual();
	lose_the_clients_last_flight();
	model_inject(SERVER_FD, record, encrypt_partial_finished(record));
	assert_int_equal(server_sends_within(5000), 0);
}

/* RFC 9147 4.5.3 */
static void forgeries_in_the_handshake_are_limited(void **state)
{
	static struct kdtls_cipher frail;
	u8 record[KDTLS_MAX_DATAGRAM];
	size_t len;

	pair_configure_usual();
	lose_the_clients_last_flight();
	len = encrypt_partial_finished(record);
	record[len - 1] ^= 1;
	model_inject(SERVER_FD, record, len);
	server_sends_within(10);

	frail = *server.session->rx.handshake.cipher;
	frail.forgery_limit = 3;
	server.session->rx.handshake.cipher = &frail;
	model_inject(SERVER_FD, record, len);
	server_sends_within(10);
	model_inject(SERVER_FD, record, len);
	pair_run();
	assert_error(&server.error, KDTLS_ERROR_PROTOCOL, "forged");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_datagram_lost_in_turn),
		cmocka_unit_test(heavy_loss_with_reordering_and_duplication),
		cmocka_unit_test(a_full_send_buffer_costs_no_retransmission),
		cmocka_unit_test(a_small_mtu),
		cmocka_unit_test(a_dead_peer_is_tried_until_the_deadline),
		cmocka_unit_test(the_gaps_keep_growing),
		cmocka_unit_test(clients_that_start_together_drift_apart),
		cmocka_unit_test(flights_shrink_after_silence),
		cmocka_unit_test(flights_shrink_at_once_after_emsgsize),
		cmocka_unit_test(the_size_can_be_set),
		cmocka_unit_test(datagrams_obey_max_fragment_length),
		cmocka_unit_test(the_default_hello_is_whole),
		cmocka_unit_test(an_unproved_address_gets_one_small_answer),
		cmocka_unit_test(without_cookies_the_flight_waits_for_its_quota),
		cmocka_unit_test(acks_and_junk_in_mid_handshake_are_harmless),
		cmocka_unit_test(a_warning_does_not_end_the_handshake),
		cmocka_unit_test(a_plain_alert_counts_only_before_the_peer_has_keys),
		cmocka_unit_test(plaintext_ahead_of_the_hello_is_not_kept),
		cmocka_unit_test(an_ack_must_cover_the_whole_flight),
		cmocka_unit_test(an_acknowledged_flight_is_not_repeated),
	};
	const struct CMUnitTest only_1_3[] = {
		cmocka_unit_test(a_ticket_too_large_for_a_narrow_path_is_not_sent),
		cmocka_unit_test(a_hello_in_fragments_is_named_as_a_cause),
		cmocka_unit_test(two_ends_with_ml_kem_agree_on_it),
		cmocka_unit_test(any_record_of_the_answer_acknowledges_a_flight),
		cmocka_unit_test(forgeries_in_the_handshake_are_limited),
	};

	return !!run_per_protocol_and_1_3(tests, ARRAY_SIZE(tests), only_1_3, ARRAY_SIZE(only_1_3));
}
