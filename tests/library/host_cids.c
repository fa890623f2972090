// SPDX-License-Identifier: MIT
/* Negotiating connection IDs. The model also asserts that every record has its ID, and fits. */
#include "pair.h"

#define CONNECTION_ID 54
#define RRC 61
#define UNKNOWN 0xfafa
#define OFF (-1)
#define BYTES(text) (&(struct kdtls_blob){ (u8 *)(text), sizeof(text) - 1 })

static struct model_socket *const near = &model.sockets[CLIENT_FD];
static struct model_socket *const far = &model.sockets[SERVER_FD];

static void set_lengths(int at_client, int at_server)
{
	set_number(client.config, KDTLS_CID_LENGTH, at_client);
	set_number(server.config, KDTLS_CID_LENGTH, at_server);
}

static void configure(int at_client, int at_server)
{
	pair_configure_usual();
	set_text(client.config, KDTLS_GROUPS, "X25519:P-256");
	set_lengths(at_client, at_server);
}

static void assert_sends(const struct model_socket *sender, const struct model_socket *receiver,
			 int len, int flags)
{
	assert_true(sender->has_cids);
	assert_int_equal(sender->tx_cid.flags, flags);
	assert_int_equal(sender->tx_cid.len, len);
	assert_int_equal(receiver->rx_cid.len, len);
	assert_memory_equal(sender->tx_cid.id, receiver->rx_cid.id, sizeof(sender->tx_cid.id));
}

static void assert_agreed(int at_client, int at_server, int flags)
{
	assert_sends(far, near, at_client, flags);
	assert_sends(near, far, at_server, flags);
}

static int add_body(SSL *ssl, unsigned int type, unsigned int context, const unsigned char **body,
		    size_t *len, X509 *cert, size_t index, int *alert, void *arg)
{
	const struct kdtls_blob *blob = arg;

	*body = blob->data;
	*len = blob->len;
	return 1;
}

/* Has @end, whose own IDs are off, send an extension as given. */
static void fake(struct end *end, int type, struct kdtls_blob *body)
{
	int where = SSL_EXT_CLIENT_HELLO | SSL_EXT_TLS1_2_SERVER_HELLO |
		    SSL_EXT_TLS1_3_SERVER_HELLO;

	assert_true(SSL_CTX_add_custom_ext(end->config->ctx, type, where, add_body, NULL, body,
					   NULL, NULL));
}

static void each_end_has_its_own_length(void **state)
{
	static const int lengths[] = { 0, 1, 8, DTLS_MAX_RX_CID };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(lengths); j++) {
			configure(lengths[i], lengths[j]);
			pair_connect();
			assert_agreed(lengths[i], lengths[j], DTLS_CID_PATH_CHECKS);
		}
	}
}

static void ids_need_both_ends_and_are_off_by_default(void **state)
{
	for (int turn = 0; turn < 2; turn++) {
		pair_configure_usual();
		set_number(turn ? client.config : server.config, KDTLS_CID_LENGTH, 4);
		pair_connect();
		assert_false(near->has_cids || far->has_cids);
		assert_int_equal(far->rx_cid.len, 0);
	}
}

static void either_end_may_decline_path_checks(void **state)
{
	for (int turn = 0; turn < 2; turn++) {
		configure(2, 4);
		set_number(turn ? client.config : server.config, KDTLS_INSECURE_SKIP_PATH_CHECKS,
			   1);
		pair_connect();
		assert_agreed(2, 4, 0);
	}
}

static int note_offer(SSL *ssl, int *alert, void *offered)
{
	const u8 *body;
	size_t len;

	*(int *)offered = SSL_client_hello_get0_ext(ssl, RRC, &body, &len);
	return SSL_CLIENT_HELLO_SUCCESS;
}

static void a_client_offers_path_checks_only_with_ids(void **state)
{
	for (int len = OFF; len <= 0; len++) {
		int offered = -1;

		configure(len, OFF);
		set_number(server.config, KDTLS_INSECURE_SKIP_COOKIE, 1);
		pair_start("localhost");
		SSL_CTX_set_client_hello_cb(server.config->ctx, note_offer, &offered);
		pair_run();
		assert_int_equal(offered, len != OFF);
	}
}

static void path_checks_come_only_with_ids(void **state)
{
	configure(OFF, 4);
	fake(&client, RRC, BYTES(""));
	pair_connect();
	assert_false(far->has_cids);

	configure(4, OFF);
	fake(&server, RRC, BYTES(""));
	pair_connect();
	assert_false(near->has_cids);
}

static void a_resumed_connection_negotiates_afresh(void **state)
{
	struct kdtls_blob ticket;
	struct dtls_cid first;

	configure(8, 8);
	pair_connect();
	first = far->rx_cid;
	ticket = pair_copy_ticket();
	for (int len = 3; len >= OFF; len -= 4) {
		kdtls_config_free(client.config);
		client.config = make_config(NULL, "ca");
		set_number(client.config, KDTLS_CID_LENGTH, len);
		pair_start_with_ticket("localhost", ticket);
		pair_finish();
		assert_true(kdtls_session_resumed(server.session));
		assert_memory_not_equal(far->rx_cid.id, first.id, first.len);
		if (len == OFF)
			assert_false(near->has_cids || far->has_cids);
		else
			assert_agreed(len, 8, DTLS_CID_PATH_CHECKS);
	}
	free(ticket.data);
}

static void with_a_pre_shared_key(void **state)
{
	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	add_psk(client.config, "one");
	add_psk(server.config, "one");
	set_lengths(0, 6);
	pair_connect();
	assert_agreed(0, 6, DTLS_CID_PATH_CHECKS);
}

static void long_flights_leave_room_and_survive_loss(void **state)
{
	pair_configure(make_config("long", "ca"), make_config("long", "ca"));
	set_lengths(DTLS_MAX_RX_CID, DTLS_MAX_RX_CID);
	for (unsigned int seed = 1; seed <= 10; seed++) {
		model_mtu = 1304 - 72 * seed;
		pair_start("localhost");
		model.seed = seed;
		model.loss = 15;
		model.reordering = 25;
		model.duplication = 15;
		pair_finish();
		assert_agreed(DTLS_MAX_RX_CID, DTLS_MAX_RX_CID, DTLS_CID_PATH_CHECKS);
	}
	model_mtu = 1472;
}

/* The other end of a DTLS 1.3 handshake cannot read that ID, so only the records are looked at. */
static void the_peers_id_may_have_255_bytes(void **state)
{
	static u8 body[1 + UINT8_MAX];

	memset(body, UINT8_MAX, sizeof(body));
	for (model_mtu = 548; model_mtu <= 1472; model_mtu += 924) {
		pair_configure(make_config("long", "ca"), make_config("long", "ca"));
		set_lengths(OFF, 0);
		fake(&client, CONNECTION_ID, &(struct kdtls_blob){ body, sizeof(body) });
		pair_start("localhost");
		pair_run();
		assert_int_equal(far->tx_cid.len, UINT8_MAX);
		assert_memory_equal(far->tx_cid.id, body + 1, UINT8_MAX);
		assert_true(far->established || far->seq_used[1]);
	}
	model_mtu = 1472;
}

static void expect_refusal(struct end *end, const char *words, int alert)
{
	const struct end *other = end == &client ? &server : &client;

	pair_expect_failure(end, KDTLS_ERROR_PROTOCOL, words);
	assert_int_equal(end->error.alert, alert);
	assert_int_equal(other->error.kind, KDTLS_ERROR_ALERT);
	assert_int_equal(other->error.alert, alert);
}

static void refuse_malformed(struct end *end, int type, struct kdtls_blob *body)
{
	configure(end == &client ? 4 : OFF, end == &client ? OFF : 4);
	fake(end == &client ? &server : &client, type, body);
	pair_start("localhost");
	expect_refusal(end, type == RRC ? "rrc extension" : "connection_id extension",
		       SSL_AD_DECODE_ERROR);
}

static void malformed_extensions_are_decode_errors(void **state)
{
	for (int turn = 0; turn < 2; turn++) {
		struct end *end = turn ? &client : &server;

		refuse_malformed(end, CONNECTION_ID, BYTES(""));
		refuse_malformed(end, CONNECTION_ID, BYTES("\3ab"));
		refuse_malformed(end, CONNECTION_ID, BYTES("\1ab"));
		refuse_malformed(end, CONNECTION_ID, BYTES("\0a"));
		refuse_malformed(end, RRC, BYTES("\0"));
	}
}

static void a_server_without_ids_reads_neither_extension(void **state)
{
	configure(OFF, OFF);
	fake(&client, CONNECTION_ID, BYTES("\3ab"));
	fake(&client, RRC, BYTES("x"));
	pair_connect();
}

static int smuggled;

static size_t inject_extension(int sender, u8 *datagram, size_t len)
{
	u8 *type = memmem(datagram, len, "\xfa\xfa\0\5\4mark", 9);

	if (type)
		put_unaligned_be16(smuggled, type);
	return len;
}

/* The server sees an offer that the client has not made. */
static void unsolicited_extensions_are_refused(void **state)
{
	for (int turn = 0; turn < 2; turn++) {
		smuggled = turn ? RRC : CONNECTION_ID;
		configure(turn ? 4 : OFF, OFF);
		set_number(client.config, KDTLS_INSECURE_SKIP_PATH_CHECKS, 1);
		fake(&client, UNKNOWN, BYTES("\4mark"));
		fake(&server, smuggled, turn ? BYTES("") : BYTES("\1x"));
		pair_start("localhost");
		model.tamper = inject_extension;
		expect_refusal(&client, "not asked for", SSL_AD_UNSUPPORTED_EXTENSION);
	}
}

/* Authentic fatal alerts, but with no ID and with another. */
static void send_misaddressed_alerts(int sender, const u8 *datagram, size_t len)
{
	const struct kdtls_session *session = model.sockets[sender].session;
	struct kdtls_plaintext alert = { KDTLS_ALERT, KDTLS_EPOCH_HANDSHAKE, 30, (u8 *)"\2\50", 2 };
	struct dtls_cid other = model.sockets[sender].tx_cid;
	u8 record[KDTLS_MAX_DATAGRAM];

	if (!session->tx.handshake.cipher)
		return;
	model_inject(!sender, record,
		     kdtls_hs_encrypt(&session->tx.handshake, &alert, NULL, record));
	other.id[other.len - 1] ^= 1;
	model_inject(!sender, record,
		     kdtls_hs_encrypt(&session->tx.handshake, &alert, &other, record));
}

static void records_with_a_missing_or_foreign_id_are_dropped(void **state)
{
	configure(4, 4);
	pair_start("localhost");
	model.tap = send_misaddressed_alerts;
	pair_finish();
}

static struct dtls_cid wish;
static int hook_calls, hook_errno;
static char name_at_hook[32];

static int choose(void *arg, const struct kdtls_session *session, struct dtls_cid *cid)
{
	assert_ptr_equal(arg, &wish);
	assert_int_equal(cid->random_len, cid->len);
	snprintf(name_at_hook, sizeof(name_at_hook), "%s",
		 kdtls_session_fact(session, KDTLS_FACT_SERVER_NAME) ?: "");
	hook_calls++;
	*cid = wish;
	errno = hook_errno;
	return hook_errno ? -1 : 0;
}

static void start_with_hook(struct end *end, struct dtls_cid cid)
{
	configure(6, 6);
	assert_int_equal(kdtls_config_set_cid_hook(end->config, choose, &wish, NULL), 0);
	wish = cid;
	hook_calls = 0;
	hook_errno = 0;
	pair_start("localhost");
}

static void the_application_chooses_all_or_the_start_once(void **state)
{
	start_with_hook(&client, (struct dtls_cid){ .len = 6, .id = "whole!" });
	pair_finish();
	assert_string_equal(far->tx_cid.id, "whole!");
	assert_int_equal(hook_calls, 1);

	start_with_hook(&server,
			(struct dtls_cid){ .len = 6, .random_len = 4, .id = "n7 and junk" });
	pair_finish();
	assert_agreed(6, 6, DTLS_CID_PATH_CHECKS);
	assert_memory_equal(near->tx_cid.id, "n7", 2);
	assert_int_equal(far->rx_cid.random_len, 4);
	assert_int_equal(hook_calls, 1);
	assert_string_equal(name_at_hook, "localhost");
}

static void expect_server_failure(int kind, int errnum, const char *words)
{
	pair_expect_failure(&server, kind, words);
	assert_int_equal(server.error.errnum, errnum);
	assert_int_equal(client.error.alert, SSL_AD_INTERNAL_ERROR);
}

static void a_taken_id_is_chosen_again_but_not_for_ever(void **state)
{
	for (int refusals = 3; refusals <= 4; refusals++) {
		start_with_hook(&server, (struct dtls_cid){ .len = 6 });
		far->cid_refusals = refusals;
		far->cid_errno = EADDRINUSE;
		if (refusals == 3)
			pair_finish();
		else
			expect_server_failure(KDTLS_ERROR_NETWORK, EADDRINUSE, "are taken");
		assert_int_equal(hook_calls, 4);
	}
}

static void a_port_may_run_out_of_ids(void **state)
{
	configure(0, 1);
	pair_start("localhost");
	far->cid_refusals = 1;
	far->cid_errno = EADDRINUSE;
	expect_server_failure(KDTLS_ERROR_NETWORK, EADDRINUSE, "more random bytes than 1");
}

static void a_hook_may_fail_and_may_not_cheat(void **state)
{
	static const struct dtls_cid wrong[] = {
		{ .len = 5 },
		{ .len = UINT8_MAX },
		{ .len = 6, .random_len = 7 },
		{ .len = 6, .flags = DTLS_CID_IMMEDIATE },
	};

	start_with_hook(&server, (struct dtls_cid){ .len = 6 });
	hook_errno = ENOSPC;
	expect_server_failure(KDTLS_ERROR_SYSTEM, ENOSPC, "chose no connection ID");
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		start_with_hook(&server, wrong[i]);
		expect_server_failure(KDTLS_ERROR_USAGE, EINVAL, "may only");
	}
}

static void wrong_settings_are_refused(void **state)
{
	struct kdtls_config *config = make_config(NULL, "ca");
	struct kdtls_error error;

	assert_int_equal(kdtls_config_set_number(config, KDTLS_CID_LENGTH, -2, &error), -1);
	assert_int_equal(kdtls_config_set_number(config, KDTLS_CID_LENGTH, 33, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "-1 to 32");
	assert_int_equal(kdtls_config_set_cid_hook(NULL, choose, NULL, &error), -1);

	model_reset();
	kdtls_config_set_cid_hook(config, choose, NULL, NULL);
	assert_null(kdtls_session_new(config, CLIENT_FD, DTLS_ROLE_CLIENT, "localhost", &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "needs a KDTLS_CID_LENGTH");
	kdtls_config_free(config);
}

/* Returns the DTLS_FOLLOW that @end is left with when the other omits path checks. */
static int follow_at(struct end *end, const char *name)
{
	set_lengths(4, 4);
	set_number((end == &server ? client : server).config, KDTLS_INSECURE_SKIP_PATH_CHECKS, 1);
	pair_start(name);
	pair_finish();
	assert_agreed(4, 4, 0);
	return (end == &server ? far : near)->follow;
}

static int accept_anyone(void *arg, const struct kdtls_session *session,
			 const struct kdtls_chain *chain)
{
	return KDTLS_INSECURE_ACCEPT;
}

static void only_an_authenticated_peer_moves_without_a_check(void **state)
{
	struct kdtls_blob ticket;

	pair_configure_usual();
	assert_int_equal(follow_at(&server, "localhost"), DTLS_FOLLOW_CHECKED);
	ticket = pair_copy_ticket();
	pair_start_with_ticket("localhost", ticket);
	free(ticket.data);
	pair_finish();
	assert_true(kdtls_session_resumed(server.session));
	assert_int_equal(far->follow, DTLS_FOLLOW_CHECKED);

	/* A certificate that nobody has checked */
	pair_configure(make_config("client", "ca"), make_config("server", NULL));
	set_number(server.config, KDTLS_INSECURE_SKIP_VERIFY, 1);
	assert_int_equal(follow_at(&server, "localhost"), DTLS_FOLLOW_CHECKED);
	pair_configure(make_config(NULL, NULL), make_config("server", NULL));
	set_number(client.config, KDTLS_INSECURE_SKIP_VERIFY, 1);
	assert_int_equal(follow_at(&client, NULL), DTLS_FOLLOW_CHECKED);
	/* Or that only a hook has let pass */
	pair_configure(make_config("expired", "ca"), make_config("server", "ca"));
	assert_int_equal(kdtls_config_set_verify_hook(server.config, accept_anyone, NULL, NULL), 0);
	assert_int_equal(follow_at(&server, "localhost"), DTLS_FOLLOW_CHECKED);

	pair_configure_usual();
	assert_int_equal(follow_at(&client, "localhost"), DTLS_FOLLOW_ALWAYS);
	pair_configure(make_config("client", "ca"), make_config("server", "ca"));
	assert_int_equal(follow_at(&server, "localhost"), DTLS_FOLLOW_ALWAYS);
	pair_configure(make_config("client", "ca"), make_config("server", NULL));
	add_fingerprint(server.config, "client");
	assert_int_equal(follow_at(&server, "localhost"), DTLS_FOLLOW_ALWAYS);
	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	add_psk(client.config, "sensor");
	add_psk(server.config, "sensor");
	assert_int_equal(follow_at(&server, NULL), DTLS_FOLLOW_ALWAYS);
}

static void a_socket_that_never_follows_stays_so(void **state)
{
	configure(4, 4);
	set_number(client.config, KDTLS_INSECURE_SKIP_PATH_CHECKS, 1);
	pair_start("localhost");
	far->follow = DTLS_FOLLOW_NEVER;
	pair_finish();
	assert_int_equal(far->follow, DTLS_FOLLOW_NEVER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_an_authenticated_peer_moves_without_a_check),
		cmocka_unit_test(a_socket_that_never_follows_stays_so),
		cmocka_unit_test(each_end_has_its_own_length),
		cmocka_unit_test(ids_need_both_ends_and_are_off_by_default),
		cmocka_unit_test(either_end_may_decline_path_checks),
		cmocka_unit_test(a_client_offers_path_checks_only_with_ids),
		cmocka_unit_test(path_checks_come_only_with_ids),
		cmocka_unit_test(a_resumed_connection_negotiates_afresh),
		cmocka_unit_test(with_a_pre_shared_key),
		cmocka_unit_test(long_flights_leave_room_and_survive_loss),
		cmocka_unit_test(the_peers_id_may_have_255_bytes),
		cmocka_unit_test(malformed_extensions_are_decode_errors),
		cmocka_unit_test(a_server_without_ids_reads_neither_extension),
		cmocka_unit_test(unsolicited_extensions_are_refused),
		cmocka_unit_test(records_with_a_missing_or_foreign_id_are_dropped),
		cmocka_unit_test(the_application_chooses_all_or_the_start_once),
		cmocka_unit_test(a_taken_id_is_chosen_again_but_not_for_ever),
		cmocka_unit_test(a_port_may_run_out_of_ids),
		cmocka_unit_test(a_hook_may_fail_and_may_not_cheat),
		cmocka_unit_test(wrong_settings_are_refused),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
