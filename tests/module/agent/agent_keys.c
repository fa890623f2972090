// SPDX-License-Identifier: MIT
/* The settings, and who may use and who may read the keys that they name. */
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "support/agent.h"

#define POSSESSOR_ALL 0x3f000000
#define POSSESSOR_SEARCH 0x08000000
#define EVERYBODY_ALL 0x3f3f3f3f

TEST(text_has_its_limits, ONCE)
{
	static const int limits[][2] = { { DTLS_PEER_NAME, 255 },
					 { DTLS_ALPN, 1024 },
					 { DTLS_SERVER_NAME, 1024 },
					 { DTLS_CLIENT_ADDRESSES, 1024 } };
	static const char *const unfit[] = { "a b", "a\n", "\x7f", "caf\xc3\xa9", "a,,b", "a," };

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		int fd = dtls_socket(), option = limits[i][0], most = limits[i][1];
		char *text = memset(scratch(most + 2), 'a', most + 1);

		for (int at = 255; option != DTLS_PEER_NAME && at < most - 1; at += 255)
			text[at] = ',';
		FAILS(try_set_text(fd, option, text), EINVAL);
		text[most] = 0;
		OK(setsockopt(fd, SOL_DTLS, option, text, most + 1));
		for (size_t j = 0; j < ARRAY_SIZE(unfit); j++)
			FAILS(try_set_text(fd, option, unfit[j]), EINVAL);
		FAILS(setsockopt(fd, SOL_DTLS, option, "a\0b", 3), EINVAL);
		FAILS(setsockopt(fd, SOL_DTLS, option, (void *)1, 3), EFAULT);
		expect_option(fd, option, text);

		set_text(fd, option, "");
		FAILS(try_get(fd, option), ENODATA);
		FAILS(try_set_text(loopback_listener(1), option, "late"), EISCONN);
		FAILS(try_set_text(peer_connected(DTLS_ROLE_CLIENT)->dtls, option, "late"),
		      EISCONN);
	}
}

TEST(the_timeout_has_its_range, ONCE)
{
	int fd = dtls_socket();

	RETURNS(get_int(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS), 30000);
	FAILS(try_set_int(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, 0), EINVAL);
	FAILS(try_set_int(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, 600001), EINVAL);
	set_int(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, 1);
	set_int(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, 600000);
	RETURNS(get_int(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS), 600000);
}

TEST(only_the_agent_reads_a_payload, ONCE)
{
	const int keyring = KEY_SPEC_SESSION_KEYRING, most = DTLS_MAX_KEY_PAYLOAD;
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	u8 *payload = scratch(most);
	int serial, handle;

	FAILS(try_add_key("empty", pattern, 0, keyring), EINVAL);
	FAILS(try_add_key("large", pattern, most + 1, keyring), EINVAL);
	serial = OK(try_add_key("large", pattern, most, keyring));
	OK(keyctl(KEYCTL_SETPERM, serial, EVERYBODY_ALL));
	FAILS(keyctl(KEYCTL_READ, serial, payload, most), EOPNOTSUPP);

	set_text(peer->dtls, DTLS_IDENTITY, "large");
	handle = dial_agent(agent, peer);
	FAILS(try_read_key(peer->dtls, serial, payload, most), ENOPROTOOPT);
	FAILS(try_read_key(handle, serial, payload, most - 1), ERANGE);
	RETURNS(try_read_key(handle, serial, payload, most), most);
	assert_memory_equal(payload, pattern, most);
	FAILS(try_read_key(handle, add_text_key("unnamed", "payload"), payload, most), ENOKEY);
}

TEST(a_socket_names_a_limited_number, ONCE)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	struct request *request;
	char name[16];

	for (int i = 0; i < DTLS_MAX_NAMED_KEYS; i++) {
		snprintf(name, sizeof(name), "key%d", i);
		name_new_key(peer->dtls, i % 2 ? DTLS_TRUST : DTLS_IDENTITY, name);
	}
	add_text_key("surplus", "payload");
	FAILS(try_set_text(peer->dtls, DTLS_TRUST, "surplus"), E2BIG);
	start_dialing(peer);
	request = agent_take(agent);
	RETURNS(request->identities.count + request->trusted.count, DTLS_MAX_NAMED_KEYS);
}

TEST(an_empty_name_clears_the_keys_of_its_kind, ONCE)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	struct request *request;

	name_new_key(peer->dtls, DTLS_IDENTITY, "cleared");
	name_new_key(peer->dtls, DTLS_TRUST, "kept");
	set_text(peer->dtls, DTLS_IDENTITY, "");
	start_dialing(peer);
	request = agent_take(agent);
	assert_true(request->identities.count == 0 && request->trusted.count == 1);
	assert_string_equal(request->trusted.each[0].name, "kept");
}

static void add_origin(int keyring, const char *origin)
{
	OK(try_add_key("origin", origin, strlen(origin), keyring));
}

TEST(the_nearest_keyring_wins, ONCE)
{
	struct agent *agent = agent_start();
	pid_t child = start_child();

	if (!child) {
		int in_user = OK(try_add_key("origin", "user", 4, KEY_SPEC_USER_KEYRING));

		expect_identity(agent, "origin", "user");
		add_origin(KEY_SPEC_SESSION_KEYRING, "session");
		expect_identity(agent, "origin", "session");
		OK(keyctl(KEYCTL_UNLINK, in_user, KEY_SPEC_USER_KEYRING));
		add_origin(KEY_SPEC_PROCESS_KEYRING, "process");
		expect_identity(agent, "origin", "process");
		add_origin(KEY_SPEC_THREAD_KEYRING, "thread");
		expect_identity(agent, "origin", "thread");
		_exit(0);
	}
	expect_child_success(child);
}

TEST(a_user_cannot_name_the_key_of_another, ONCE)
{
	int fd = dtls_socket(), in_user, hidden;
	pid_t child;

	join_new_keyring();
	add_text_key("in the session", "payload");
	hidden = add_text_key("unsearchable", "payload");
	OK(keyctl(KEYCTL_SETPERM, hidden, POSSESSOR_ALL & ~POSSESSOR_SEARCH));
	assert_true(try_set_text(fd, DTLS_IDENTITY, "unsearchable") < 0);
	OK(syscall(SYS_add_key, "user", "of another type", "payload", 7, KEY_SPEC_SESSION_KEYRING));
	FAILS(try_set_text(fd, DTLS_IDENTITY, "of another type"), ENOKEY);

	in_user = OK(try_add_key("of root", "payload", 7, KEY_SPEC_USER_KEYRING));
	child = start_child();
	if (!child) {
		switch_user(NOBODY);
		join_new_keyring();
		/* Root owns the socket, but the key lookup uses the caller's credentials. */
		FAILS(try_set_text(fd, DTLS_IDENTITY, "in the session"), ENOKEY);
		FAILS(try_set_text(fd, DTLS_IDENTITY, "of root"), ENOKEY);
		FAILS(try_set_text(fd, DTLS_TRUST, "of root"), ENOKEY);
		_exit(0);
	}
	expect_child_success(child);
	set_text(fd, DTLS_IDENTITY, "in the session");
	set_text(fd, DTLS_IDENTITY, "of root");
	OK(keyctl(KEYCTL_UNLINK, in_user, KEY_SPEC_USER_KEYRING));
}

TEST(a_named_key_outlasts_the_privilege_to_name_it, ONCE)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	int serial = name_new_key(peer->dtls, DTLS_IDENTITY, "pinned");
	pid_t child;

	OK(keyctl(KEYCTL_UNLINK, serial, KEY_SPEC_SESSION_KEYRING));
	child = start_child();
	if (!child) {
		switch_user(NOBODY);
		start_dialing(peer);
		_exit(0);
	}
	expect_child_success(child);
	expect_payload(agent_take(agent)->fd, serial, "pinned");
}

static void enter_own_namespaces(void)
{
	OK(unshare(CLONE_NEWUSER));
	write_file(AT_FDCWD, "/proc/self/setgroups", "deny");
	write_file(AT_FDCWD, "/proc/self/uid_map", "65534 65534 1");
	write_file(AT_FDCWD, "/proc/self/gid_map", "65534 65534 1");
	enter_new_namespace();
}

/* Adds a key in the network namespace of @process, and in this user namespace. */
static void add_key_beside(pid_t process, uid_t user, const char *name)
{
	pid_t child = start_child();
	char path[32];

	if (!child) {
		snprintf(path, sizeof(path), "/proc/%d/ns/net", process);
		enter_namespace(OK(open(path, O_RDONLY)));
		switch_user(user);
		add_text_key(name, "secret");
		_exit(0);
	}
	expect_child_success(child);
}

TEST(an_agent_in_a_user_namespace_reads_only_the_keys_from_there, ONCE)
{
	pid_t child;

	join_new_keyring();
	child = start_child();
	if (!child) {
		struct agent *agent;
		struct request *request;
		char payload[64] = {};
		struct peer *peer;
		int from_inside;

		switch_user(NOBODY);
		enter_own_namespaces();
		raise(SIGSTOP);
		agent = agent_registered();
		peer = named_client();
		set_text(peer->dtls, DTLS_TRUST, "of root");
		set_text(peer->dtls, DTLS_TRUST, "from outside");
		from_inside = name_new_key(peer->dtls, DTLS_IDENTITY, "from inside");
		start_dialing(peer);
		request = agent_take(agent);

		for (int i = 0; i < 2; i++)
			FAILS(try_read_key(request->fd, request->trusted.each[i].serial, payload,
					   sizeof(payload)),
			      EACCES);
		assert_null(memmem(payload, sizeof(payload), "et", 2));
		expect_payload(request->fd, from_inside, "from inside");
		_exit(0);
	}
	OK(waitpid(child, NULL, WUNTRACED));
	add_key_beside(child, 0, "of root");
	add_key_beside(child, NOBODY, "from outside");
	OK(kill(child, SIGCONT));
	expect_child_success(child);
}

TEST(a_key_goes_with_its_user_namespace, ONCE)
{
	int report[2], serial;
	pid_t child;

	join_new_keyring();
	OK(pipe(report));
	child = start_child();
	if (!child) {
		switch_user(NOBODY);
		enter_own_namespaces();
		serial = OK(try_add_key("inside", "payload", 7, KEY_SPEC_USER_KEYRING));
		OK(write(report[1], &serial, sizeof(serial)));
		_exit(0);
	}
	expect_child_success(child);
	RETURNS(read(report[0], &serial, sizeof(serial)), sizeof(serial));
	WAIT_UNTIL(!key_exists(serial));
}

TEST(a_renewed_key_has_a_new_version, ONCE)
{
	struct peer *before = named_client(), *after = named_client();
	struct agent *agent = agent_start();
	int serial = name_new_key(before->dtls, DTLS_IDENTITY, "renewed");
	struct request *first, *second;

	set_text(after->dtls, DTLS_IDENTITY, "renewed");
	start_dialing(before);
	first = agent_take(agent);
	RETURNS(add_text_key("renewed", "anew"), serial);
	start_dialing(after);
	second = agent_take(agent);
	assert_true(first->identities.each[0].version != second->identities.each[0].version);
	expect_payload(second->fd, serial, "anew");
}

static void revoke_key(int serial)
{
	OK(keyctl(KEYCTL_REVOKE, serial));
}

static void expire_key(int serial)
{
	OK(keyctl(KEYCTL_SET_TIMEOUT, serial, 1));
	WAIT_UNTIL(keyctl(KEYCTL_DESCRIBE, serial, NULL, 0) < 0);
}

static void expect_end_of_key(int option, void (*end)(int serial), int error)
{
	struct peer *done = named_client(), *during = named_client(), *after = named_client();
	struct agent *agent = agent_start();
	int serial = name_new_key(done->dtls, option, "mortal"), handle;
	char payload[64];

	set_text(during->dtls, option, "mortal");
	set_text(after->dtls, option, "mortal");
	agent_finish(dial_agent(agent, done), done);
	handle = dial_agent(agent, during);

	end(serial);
	FAILS(try_read_key(handle, serial, payload, sizeof(payload)), error);
	FAILS(try_dial(after), error);
	RETURNS(info_of(after->dtls).state, DTLS_STATE_UNCONNECTED);
	/* A search passes over expired keys. */
	FAILS(try_set_text(dtls_socket(), option, "mortal"), end == expire_key ? ENOKEY : error);
	expect_quiet_and_working(done);
	close(agent->fd);
}

TEST(a_revoked_or_expired_key_starts_no_handshake, ONCE)
{
	expect_end_of_key(DTLS_IDENTITY, revoke_key, EKEYREVOKED);
	expect_end_of_key(DTLS_TRUST, revoke_key, EKEYREVOKED);
	expect_end_of_key(DTLS_IDENTITY, expire_key, EKEYEXPIRED);
}

TEST(a_key_that_is_revoked_during_a_handshake_fails_it, ONCE)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	int serial = name_new_key(peer->dtls, DTLS_TRUST, "revoked"), handle;

	name_new_key(peer->dtls, DTLS_TRUST, "still valid");
	handle = dial_agent(agent, peer);
	establish(handle, peer->dtls_tx, peer->dtls_rx);
	revoke_key(serial);
	FAILS(try_verdict(handle, 0), EKEYREVOKED);
	expect_failed(peer->dtls, EKEYREVOKED);
}

/* Otherwise the agent would fall back on the system's root CAs. */
TEST(a_request_never_loses_its_last_trusted_key, ONCE)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	int serial = name_new_key(peer->dtls, DTLS_TRUST, "roots");

	start_dialing(peer);
	revoke_key(serial);
	expect_no_request(agent);
	expect_failed(peer->dtls, EKEYREVOKED);
}
