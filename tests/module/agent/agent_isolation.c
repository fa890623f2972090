// SPDX-License-Identifier: MIT
/* A key is usable only in its network namespace, and not in a sandbox that was not given it. */
#include <sched.h>
#include <sys/prctl.h>

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "support/agent.h"

static int add_user_key(const char *name)
{
	return OK(try_add_key(name, name, strlen(name), KEY_SPEC_USER_KEYRING));
}

TEST(another_namespace_cannot_name_a_key, ONCE)
{
	int in_session, in_user;
	pid_t child;

	join_new_keyring();
	in_session = add_text_key("in the session", "secret");
	in_user = add_user_key("of the user");
	/* A thread keyring cannot be dropped, and changes the errors of later tests' searches. */
	child = start_child();
	if (!child) {
		enter_new_namespace();
		OK(keyctl(KEYCTL_LINK, in_session, KEY_SPEC_THREAD_KEYRING));
		for (int option = DTLS_IDENTITY; option <= DTLS_TRUST; option++) {
			FAILS(try_set_text(dtls_socket(), option, "in the session"), ENOKEY);
			FAILS(try_set_text(dtls_socket(), option, "of the user"), ENOKEY);
		}
		_exit(0);
	}
	expect_child_success(child);
	OK(keyctl(KEYCTL_UNLINK, in_user, KEY_SPEC_USER_KEYRING));
}

TEST(each_namespace_has_its_own_names, ONCE)
{
	struct agent *outer = agent_start();
	int of_outer = add_text_key("name", "outer"), of_inner;

	enter_new_namespace();
	of_inner = add_text_key("name", "inner");
	assert_true(of_inner != of_outer);
	FAILS(keyctl(KEYCTL_UPDATE, of_outer, "inner", 5), EXDEV);
	expect_identity(agent_registered(), "name", "inner");
	enter_base_namespace();
	expect_identity(outer, "name", "outer");
}

TEST(a_socket_takes_no_key_across_namespaces, ONCE)
{
	int outer = dtls_socket(), inner;

	join_new_keyring();
	add_text_key("outer", "secret");
	enter_new_namespace();
	inner = dtls_socket();
	FAILS(try_set_text(outer, DTLS_IDENTITY, "outer"), ENOKEY);
	enter_base_namespace();
	FAILS(try_set_text(inner, DTLS_IDENTITY, "outer"), EXDEV);
	FAILS(try_set_text(inner, DTLS_TRUST, "outer"), EXDEV);
}

TEST(a_passed_socket_keeps_its_keys_and_its_agent, ONCE)
{
	struct agent *outer = agent_start(), *inner;
	struct peer *peer = named_client();
	int serial = name_new_key(peer->dtls, DTLS_IDENTITY, "secret"), handle;
	char payload[64];

	enter_new_namespace();
	inner = agent_registered();
	handle = dial_agent(outer, peer);
	expect_no_request(inner);
	FAILS(try_read_key(handle, serial, payload, sizeof(payload)), EACCES);
	enter_base_namespace();
	expect_payload(handle, serial, "secret");
}

TEST(a_key_goes_with_its_namespace, ONCE)
{
	int namespace, serial;

	join_new_keyring();
	namespace = enter_new_namespace();
	serial = add_text_key("mortal", "secret");
	enter_base_namespace();
	assert_true(key_exists(serial));
	close(namespace);
	WAIT_UNTIL(!key_exists(serial));
}

static void forbid_keyctl(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_keyctl, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		 &(struct sock_fprog){ ARRAY_SIZE(code), code }));
}

static void expect_in_sandbox(const char *name, int error)
{
	pid_t child = start_child();

	if (!child) {
		forbid_keyctl();
		FAILS(try_set_text(dtls_socket(), DTLS_IDENTITY, name), error);
		_exit(0);
	}
	expect_child_success(child);
}

TEST(a_sandbox_has_only_the_keyrings_that_it_was_given, ONCE)
{
	int in_user;

	if (prctl(PR_GET_SECCOMP) < 0)
		SKIP("the kernel has no seccomp");
	join_new_keyring();
	in_user = add_user_key("of the user");
	add_text_key("in the session", "secret");
	expect_in_sandbox("of the user", EACCES);
	expect_in_sandbox("in the session", 0);
	expect_in_sandbox("absent", ENOKEY);
	/* As systemd's KeyringMode=shared does. */
	OK(keyctl(KEYCTL_LINK, KEY_SPEC_USER_KEYRING, KEY_SPEC_SESSION_KEYRING));
	expect_in_sandbox("of the user", 0);
	/* The default session links the user keyring too, but nobody chose to share it. */
	RETURNS(keyctl(KEYCTL_JOIN_SESSION_KEYRING, "_uid_ses.0"),
		keyctl(KEYCTL_GET_KEYRING_ID, KEY_SPEC_USER_SESSION_KEYRING, 0));
	expect_in_sandbox("of the user", EACCES);
	join_new_keyring();
	OK(keyctl(KEYCTL_UNLINK, in_user, KEY_SPEC_USER_KEYRING));
}
