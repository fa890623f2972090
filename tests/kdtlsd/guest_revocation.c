// SPDX-License-Identifier: MIT
/* A new CRL applies to kdtlsd's handshakes at once, despite its cache and its session tickets. */
#include <sys/syscall.h>

#include <linux/keyctl.h>

#include "fixture.h"

#define REVOKED DTLS_IDENTITY, "revoked"
#define CAS DTLS_TRUST, "cas"

/* Each test needs a new key "cas", since an update cannot remove a key's CRL. */
static void prepare(void)
{
	int serial = key_from_files("cas", pki("ca-with-crl", ".pem"), NULL);

	assert_int_equal(syscall(SYS_keyctl, KEYCTL_REVOKE, serial), 0);
	assert_true(key_from_files("cas", pki("ca", ".pem"), NULL) > 0);
	assert_true(key_from_files("revoked", pki("revoked", ".pem"), pki("revoked", ".key")) > 0);
	agent_reset();
}

static void renew_key_with(const char *crl)
{
	assert_true(key_from_files("cas", pki("ca", ".pem"), pki(crl, ".crl")) > 0);
}

static void reload_with(const char *crl)
{
	char lines[512];

	snprintf(lines, sizeof(lines), "ca = /proc/self/cwd/%s\nca = /proc/self/cwd/%s\n",
		 pki("ca", ".pem"), pki(crl, ".crl"));
	agent_reload(lines, "reloaded");
}

/* The client "revoked" has a ticket that works, until @add_crl is called. */
static void listener_obeys(int listener, void (*add_crl)(const char *crl))
{
	struct kdtls_config *config = make_config("revoked", "ca");
	struct stepped_client first = step_first(config, listener, NULL, 0), again;
	const void *ticket;
	size_t len;

	ticket = step_to_ticket(first, &len);
	close(assert_accept(listener));
	again = step_first(config, listener, ticket, len);
	assert_done(kdtls_session_run(again.session, &error), &error);
	assert_true(kdtls_session_resumed(again.session));
	step_to_end(again, listener);

	add_crl("ca");
	again = step_first(config, listener, ticket, len);
	assert_int_equal(kdtls_session_run(again.session, &error), -1);
	await_agent_log("is revoked");
	assert_connect_fails(socket_with(LOCALHOST, REVOKED, 0), listener, ECONNRESET);
	assert_false(is_readable(listener, 0));
	assert_reaches(socket_with(LOCALHOST, DTLS_IDENTITY, "server", 0), listener);

	add_crl("stale");
	assert_connect_fails(socket_with(LOCALHOST, DTLS_IDENTITY, "server", DTLS_TRUST, "ca", 0),
			     listener, ECONNRESET);
	await_agent_log("out of date");
	kdtls_session_free(first.session);
	kdtls_session_free(again.session);
	kdtls_config_free(config);
	close(first.fd);
	close(again.fd);
	close(listener);
}

static void a_listener_obeys_the_crl_of_a_renewed_key(void **state)
{
	prepare();
	listener_obeys(start_listening(socket_with(SERVER, CAS, 0), -1), renew_key_with);
}

static void a_listener_obeys_the_crl_of_a_reload(void **state)
{
	prepare();
	listener_obeys(start_listening(socket_with(SERVER, LOCALHOST, 0), -1), reload_with);
}

static void clients_obey_either(void **state)
{
	int listener;

	prepare();
	listener = start_listening(socket_with(REVOKED, 0), -1);
	assert_reaches(socket_with(LOCALHOST, CAS, 0), listener);
	renew_key_with("ca");
	assert_connect_fails(socket_with(LOCALHOST, CAS, 0), listener, EKEYREJECTED);
	await_agent_log("is revoked");

	assert_reaches(socket_with(LOCALHOST, 0), listener);
	reload_with("ca");
	assert_connect_fails(socket_with(LOCALHOST, 0), listener, EKEYREJECTED);
	await_agent_log("is revoked");
	close(listener);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_listener_obeys_the_crl_of_a_renewed_key),
		cmocka_unit_test(a_listener_obeys_the_crl_of_a_reload),
		cmocka_unit_test(clients_obey_either),
	};

	return fixture_run(tests, sizeof(tests) / sizeof(*tests));
}
