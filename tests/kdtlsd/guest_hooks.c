// SPDX-License-Identifier: MIT
/* kdtlsd's sign-command and verify-command, and its choice of a listener by address. */
#include <sys/syscall.h>

#include <linux/keyctl.h>

#include "fixture.h"

#define SIGN "openssl pkeyutl -sign -inkey " PKI "/server.key\n"

static int never_sign(void *arg, const struct kdtls_session *session,
		      const struct kdtls_sign_request *request, unsigned char *signature,
		      size_t size)
{
	abort();
}

static int trusting_client(void)
{
	return socket_with(LOCALHOST, DTLS_TRUST, "ca", DTLS_IDENTITY, "client", 0);
}

static void assert_listener_refused(int listener, int errnum, const char *words)
{
	assert_int_equal(accept(listener, NULL, NULL), -1);
	assert_int_equal(errno, errnum);
	await_agent_log(words);
	close(listener);
}

static int external_listener(void)
{
	return start_listening(socket_with(DTLS_IDENTITY, "external", 0), -1);
}

static void a_command_signs_for_one_key_of_one_user(void **state)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	int listener, fd;
	long key;

	assert_done(kdtls_config_add_signer(config, pki("server", ".pem"), never_sign, NULL,
					    &error),
		    &error);
	store_payload("external", config, DTLS_IDENTITY);
	agent_reset();
	agent_reload("sign-command = 1:external " SIGN "sign-command = root:other " SIGN,
		     "reloaded");
	assert_listener_refused(external_listener(), ENOKEY, "no sign-command for it");

	/* The socket is user 1's, but the key is neither that user's nor root's. */
	agent_reload("sign-command = 1:external " SIGN, "reloaded");
	fd = socket_with(DTLS_IDENTITY, "external", 0);
	assert_int_equal(fchown(fd, 1, -1), 0);
	key = syscall(SYS_request_key, DTLS_KEY_TYPE, "external", NULL, 0);
	assert_int_equal(syscall(SYS_keyctl, KEYCTL_CHOWN, key, 2, -1), 0);
	assert_listener_refused(start_listening(fd, -1), ENOKEY, "no sign-command for it");
	assert_int_equal(syscall(SYS_keyctl, KEYCTL_CHOWN, key, 0, -1), 0);

	agent_reload("sign-command = root:external " SIGN, "reloaded");
	listener = external_listener();
	assert_reaches(trusting_client(), listener);
	agent_reload("sign-command = root:external false\n", "reloaded");
	/* The listener's thread may not have seen the reload yet. */
	while (!connect_errno(fd = trusting_client(), listener))
		talk_and_close(fd, assert_accept(listener));
	close(fd);
	await_agent_log("the signing hook failed");
	/* The listener's thread may log its refusal before or after this. */
	agent_reload("", "reloaded");
	assert_int_equal(accept(listener, NULL, NULL), -1);
	assert_int_equal(errno, ENOKEY);
	close(listener);
}

static void a_command_checks_the_peers_of_either_role(void **state)
{
	struct kdtls_config *config = make_config("client", "ca");
	struct stepped_client client;
	int open, strict;

	agent_reset();
	agent_reload("tickets = 2\nverify-command = [ $KDTLS_UID = 0 ] && grep -qa localhost\n",
		     "reloaded");
	open = start_listening(socket_with(SERVER, 0), -1);
	assert_reaches(socket_with(LOCALHOST, DTLS_TRUST, "ca", 0), open);
	strict = start_listening(socket_with(SERVER, DTLS_TRUST, "ca", 0), -1);
	client = step_first(config, strict, NULL, 0);
	assert_int_equal(kdtls_session_run(client.session, &error), -1);
	assert_int_equal(error.alert, 49);
	kdtls_session_free(client.session);
	close(client.fd);
	assert_false(is_readable(strict, 0));

	agent_reload("verify-command = false\n", "reloaded");
	assert_connect_fails(trusting_client(), open, EKEYREJECTED);
	kdtls_config_free(config);
	close(open);
	close(strict);
}

static int serving(const char *prefixes, int sibling)
{
	return start_listening(socket_with(SERVER, DTLS_CLIENT_ADDRESSES, prefixes, 0), sibling);
}

static void the_longest_prefix_gets_the_client(void **state)
{
	int elsewhere, wide, narrow;

	agent_reset();
	elsewhere = serving("192.0.2.0/24,2001:db8::/32", -1);
	assert_connect_fails(trusting_client(), elsewhere, ECONNRESET);
	await_agent_log("no listener serves this address");

	wide = start_listening(socket_with(SERVER, DTLS_SERVER_NAME, "localhost",
					   DTLS_CLIENT_ADDRESSES, "::/0", 0),
			       elsewhere);
	narrow = serving("10.0.0.1,::1", elsewhere);
	/* A new agent takes all listeners at once. */
	agent_kill();
	agent_start();
	assert_reaches(trusting_client(), narrow);
	assert_false(is_readable(wide, 0));
	close(elsewhere);
	close(wide);
	close(narrow);
}

static void wrong_addresses_are_refused(void **state)
{
	int peer = silent_peer();

	agent_reset();
	assert_listener_refused(serving("::1,10.0.0.1/8", -1), EINVAL, "must list prefixes");
	assert_listener_refused(serving("localhost", -1), EINVAL, "must list prefixes");
	assert_connect_fails(socket_with(LOCALHOST, DTLS_CLIENT_ADDRESSES, "::1", 0), peer, EINVAL);
	close(peer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_command_signs_for_one_key_of_one_user),
		cmocka_unit_test(a_command_checks_the_peers_of_either_role),
		cmocka_unit_test(the_longest_prefix_gets_the_client),
		cmocka_unit_test(wrong_addresses_are_refused),
	};

	return fixture_run(tests, sizeof(tests) / sizeof(*tests));
}
