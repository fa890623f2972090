// SPDX-License-Identifier: MIT
#include <poll.h>
#include <sys/param.h>

#include <openssl/pem.h>

#include "pair.h"

struct end client, server;

static void replace(struct end *end, struct kdtls_config *config)
{
	kdtls_session_free(end->session);
	kdtls_config_free(end->config);
	*end = (struct end){ .config = config };
}

void pair_configure(struct kdtls_config *for_client, struct kdtls_config *for_server)
{
	replace(&client, for_client);
	replace(&server, for_server);
}

void pair_configure_usual(void)
{
	pair_configure(make_config(NULL, "ca"), make_config("server", NULL));
}

static void start(struct end *end, int fd, enum dtls_role role, const char *name)
{
	kdtls_session_free(end->session);
	*end = (struct end){ .config = end->config };
	end->session = kdtls_session_new(end->config, fd, role, name, &end->error);
	assert_done(end->session ? 0 : -1, &end->error);
	model.sockets[fd].session = end->session;
}

void pair_start(const char *name)
{
	model_reset();
	start(&client, CLIENT_FD, DTLS_ROLE_CLIENT, name);
	start(&server, SERVER_FD, DTLS_ROLE_SERVER, NULL);
}

struct kdtls_blob pair_copy_ticket(void)
{
	struct kdtls_error error;
	struct kdtls_blob copy;
	const void *ticket = kdtls_session_ticket(client.session, 0, &copy.len, &error);

	assert_done(ticket ? 0 : -1, &error);
	copy.data = memcpy(malloc(copy.len), ticket, copy.len);
	return copy;
}

void pair_start_with_ticket(const char *name, struct kdtls_blob ticket)
{
	struct kdtls_error error;

	pair_start(name);
	assert_done(kdtls_session_resume(client.session, ticket.data, ticket.len, &error), &error);
}

const struct kdtls_der *read_chain(const char *name, size_t *count)
{
	static struct kdtls_der chain[4];
	BIO *file = BIO_new_file(pki(name, ".pem"), "r");
	long len;
	u8 *der;

	for (*count = 0; *count < ARRAY_SIZE(chain); ++*count) {
		if (!PEM_bytes_read_bio(&der, &len, NULL, PEM_STRING_X509, file, NULL, NULL))
			break;
		OPENSSL_free((void *)chain[*count].data);
		chain[*count] = (struct kdtls_der){ der, len };
	}
	BIO_free(file);
	assert_true(*count > 0);
	return chain;
}

/* Returns when the end wants its next step, if nothing arrives. */
static int64_t step(struct end *end)
{
	int timeout_ms;
	short events;

	end->result = kdtls_session_step(end->session, &events, &timeout_ms, &end->error);
	if (end->result)
		return INT64_MAX;
	assert_true(end->session->call ? !events : events & POLLIN);
	assert_true(timeout_ms >= 0);
	return model.now + (events & POLLOUT ? 1 : timeout_ms);
}

void pair_run(void)
{
	for (int turn = 0; turn < 10000; turn++) {
		int64_t client_due = step(&client), server_due = step(&server);
		int64_t arrival = model_work();

		if (client.result && server.result)
			return;
		model.now = MAX(model.now, MIN(arrival, MIN(client_due, server_due)));
	}
	fail_msg("the handshake spins");
}

static void assert_keys_match(const struct dtls_key *tx, const struct dtls_key *rx)
{
	assert_memory_equal(tx->secret, rx->secret, sizeof(tx->secret));
	assert_int_equal(tx->suite, rx->suite);
	assert_int_equal(tx->cipher, rx->cipher);
	assert_int_equal(tx->message_seq, rx->message_seq);
}

void pair_finish(void)
{
	const struct model_socket *near = &model.sockets[CLIENT_FD],
				  *far = &model.sockets[SERVER_FD];

	pair_run();
	if (server.error.kind != KDTLS_ERROR_ALERT && server.error.kind != KDTLS_ERROR_TIMEOUT)
		assert_done(server.result, &server.error);
	assert_done(client.result, &client.error);
	assert_done(server.result, &server.error);
	assert_true(near->established && far->established);
	assert_keys_match(&near->tx, &far->rx);
	assert_keys_match(&far->tx, &near->rx);
	assert_memory_not_equal(near->tx.secret, near->rx.secret, sizeof(near->tx.secret));
}

void pair_connect(void)
{
	pair_start("localhost");
	pair_finish();
}

void pair_expect_failure(const struct end *end, int kind, const char *words)
{
	pair_run();
	assert_error(&end->error, kind, words);
	assert_true(client.result < 0 && server.result < 0);
	assert_false(model.sockets[CLIENT_FD].established || model.sockets[SERVER_FD].established);
}
