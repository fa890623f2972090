// SPDX-License-Identifier: MIT
/* Raw keys, fingerprints, CRL files and ticket keys in kdtlsd. */
#include <sys/fsuid.h>

#include "fixture.h"

#define SAMPLE(name) "../samples/" name
#define HERE "/proc/self/cwd/"
#define KEYS_FROM(name) "ticket-keys = " HERE PKI "/" SAMPLE(name "\n")
#define TICKET_KEYS KEYS_FROM("ticket-keys")
#define CA "ca = " HERE PKI "/ca.pem\n"
#define PINS_BEGIN "-----BEGIN KDTLS FINGERPRINTS 1-----\n"
#define PINS_END "-----END KDTLS FINGERPRINTS 1-----\n"
#define LONG_ALPN "a-protocol-with-a-name-so-long,that-no-hello-that-offers-it,fits-the-least-size"
#define OTHER_USER 54321

static void store_raw_key(const char *name, const char *file)
{
	struct kdtls_config *config = make_config(NULL, NULL);

	assert_done(kdtls_config_set_password(config, "secret", &error), &error);
	assert_done(kdtls_config_add_raw_key(config, pki(file, ".key"), &error), &error);
	store_payload(name, config, DTLS_IDENTITY);
}

static void store_pin(const char *name, const char *file)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	char *pin = slurp(pki(file, ""), NULL);

	add_fingerprint(config, "self");
	assert_done(kdtls_config_add_fingerprint(config, pin, &error), &error);
	store_payload(name, config, DTLS_TRUST);
	free(pin);
}

static int pinning(const char *identity, const char *pin)
{
	return socket_with(LOCALHOST, DTLS_IDENTITY, identity, DTLS_TRUST, pin, 0);
}

/* A peer with a raw key has the fingerprint in @pin_file, and nothing of a certificate. */
static void assert_raw_peer(int fd, const char *pin_file)
{
	char *pin = slurp(pki(pin_file, ""), NULL), shown[128];
	socklen_t len = sizeof(shown);

	assert_int_equal(getsockopt(fd, SOL_DTLS, DTLS_PEER_FINGERPRINT, shown, &len), 0);
	assert_int_equal(len, 3 * 32 - 1);
	for (int i = 0; i < 32; i++)
		assert_int_equal(strncasecmp(shown + 3 * i, pin + 2 * i, 2), 0);
	assert_true(getsockopt(fd, SOL_DTLS, DTLS_PEER_SUBJECT, shown, &len) && errno == ENODATA);
	assert_true(getsockopt(fd, SOL_DTLS, DTLS_PEER_CERTIFICATE, shown, &len) &&
		    errno == ENODATA);
	free(pin);
	close(fd);
}

static void both_ends_pin_raw_keys(void **state)
{
	int listener, fd;

	store_raw_key("raw-server", "encrypted");
	store_raw_key("raw-client", "client");
	store_pin("server-pin", SAMPLE("server.pin"));
	store_pin("client-pin", SAMPLE("client.pin"));
	agent_reset();
	listener = start_listening(socket_with(DTLS_IDENTITY, "raw-server", DTLS_TRUST,
					       "client-pin", 0),
				   -1);
	fd = pinning("raw-client", "server-pin");
	assert_int_equal(connect_errno(fd, listener), 0);
	assert_raw_peer(assert_accept(listener), SAMPLE("client.pin"));
	assert_raw_peer(fd, SAMPLE("server.pin"));
	assert_connect_fails(pinning("raw-client", "client-pin"), listener, EKEYREJECTED);
	assert_connect_fails(pinning("raw-server", "server-pin"), listener, ECONNRESET);
	assert_false(is_readable(listener, 0));
	close(listener);
}

static void a_certificate_can_be_pinned_but_not_beside_cas(void **state)
{
	int listener;

	store_pin("pin", "server.sha256");
	agent_reset();
	listener = start_listening(socket_with(SERVER, 0), -1);
	assert_reaches(pinning("client", "pin"), listener);
	assert_connect_fails(socket_with(LOCALHOST, DTLS_TRUST, "pin", DTLS_TRUST, "ca", 0),
			     listener, EINVAL);
	await_agent_log("both CAs and fingerprints");
	close(listener);
}

static void unusable_payloads_are_refused(void **state)
{
	int peer = silent_peer();

	agent_reset();
	assert_true(key_from_text("no-pin", PINS_BEGIN PINS_END) > 0);
	assert_connect_fails(pinning("client", "no-pin"), peer, ENOKEY);
	await_agent_log("damaged list of fingerprints");
	assert_true(key_from_files("locked", pki("server", ".pem"), pki("encrypted", ".key")) > 0);
	assert_connect_fails(pinning("locked", "ca"), peer, ENOKEY);
	await_agent_log("needs a password");
	close(peer);
}

/* A socket belongs to the file system user that made it. */
static int listen_as(uid_t user)
{
	int fd;

	setfsuid(user);
	fd = socket_with(0);
	setfsuid(0);
	assert_int_equal(setsockopt(fd, SOL_DTLS, DTLS_IDENTITY, "server", strlen("server")), 0);
	assert_int_equal(setsockopt(fd, SOL_DTLS, DTLS_PEER_NAME, "localhost", strlen("localhost")),
			 0);
	return start_listening(fd, -1);
}

static void tickets_outlast_the_agent_for_one_user_and_policy(void **state)
{
	struct kdtls_config *config = make_config("revoked", "ca");
	struct stepped_client first, again;
	const void *ticket;
	int listener;
	size_t len;

	agent_reset();
	agent_reload(CA TICKET_KEYS, "reloaded");
	listener = listen_as(0);
	first = step_first(config, listener, NULL, 0);
	ticket = step_to_ticket(first, &len);
	close(assert_accept(listener));
	close(listener);

	agent_kill();
	agent_start();
	assert_false(resumes(config, listen_as(0), ticket, len));
	agent_reload(CA TICKET_KEYS "handshake-size = 500\n", "reloaded");
	assert_true(resumes(config, listen_as(0), ticket, len));
	assert_false(resumes(config, listen_as(OTHER_USER), ticket, len));

	agent_reload(CA TICKET_KEYS "crl = " HERE PKI "/" SAMPLE("crls\n"), "reloaded");
	listener = listen_as(0);
	again = step_first(config, listener, ticket, len);
	assert_int_equal(kdtls_session_run(again.session, &error), -1);
	await_agent_log("is revoked");
	kdtls_session_free(first.session);
	kdtls_session_free(again.session);
	kdtls_config_free(config);
	close(first.fd);
	close(again.fd);
	close(listener);
}

static void an_open_listener_gets_new_ticket_keys_at_a_reload(void **state)
{
	struct kdtls_config *config = make_config(NULL, "ca");
	struct stepped_client first;
	const void *ticket;
	int listener;
	size_t len;

	agent_reset();
	agent_reload(TICKET_KEYS, "reloaded");
	listener = start_listening(socket_with(SERVER, 0), -1);
	first = step_first(config, listener, NULL, 0);
	ticket = step_to_ticket(first, &len);
	close(assert_accept(listener));

	agent_reload(KEYS_FROM("both-ticket-keys"), "reloaded");
	assert_true(resumes(config, dup(listener), ticket, len));
	agent_reload(KEYS_FROM("new-ticket-keys"), "reloaded");
	assert_false(resumes(config, listener, ticket, len));
	kdtls_session_free(first.session);
	kdtls_config_free(config);
	close(first.fd);
}

static size_t hello_size(void)
{
	int peer = silent_peer(), fd = socket_with(LOCALHOST, DTLS_ALPN, LONG_ALPN, 0);
	ssize_t len;

	begin_connect(fd, peer);
	assert_true(is_readable(peer, PATIENCE_MS));
	len = recv(peer, NULL, 0, MSG_TRUNC);
	assert_true(len > 0);
	close(fd);
	close(peer);
	return len;
}

static void the_handshake_size_limits_datagrams(void **state)
{
	agent_reset();
	assert_true(hello_size() > 256);
	agent_reload("handshake-size = 256\n", "reloaded");
	assert_true(hello_size() <= 256);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_ends_pin_raw_keys),
		cmocka_unit_test(a_certificate_can_be_pinned_but_not_beside_cas),
		cmocka_unit_test(unusable_payloads_are_refused),
		cmocka_unit_test(tickets_outlast_the_agent_for_one_user_and_policy),
		cmocka_unit_test(an_open_listener_gets_new_ticket_keys_at_a_reload),
		cmocka_unit_test(the_handshake_size_limits_datagrams),
	};

	return fixture_run(tests, sizeof(tests) / sizeof(*tests));
}
