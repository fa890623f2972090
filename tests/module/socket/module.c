// SPDX-License-Identifier: MIT
/* Unloading and loading. These need to be the module's only user. */
#include <sys/syscall.h>

#include "support/migration.h"
#include "support/packets.h"

static int try_unload(void)
{
	return syscall(SYS_delete_module, "kdtls", O_NONBLOCK);
}

/* Sockets are freed a grace period after they are closed. */
static void unload(void)
{
	WAIT_UNTIL(!try_unload());
	FAILS(access("/sys/module/kdtls", F_OK), ENOENT);
}

TEST(a_socket_of_any_user_loads_it_and_pins_it, ONCE | EACH_FAMILY)
{
	pid_t child;

	unload();
	child = start_child();
	if (!child) {
		switch_user(NOBODY);
		expect_quiet_and_working(peer_established());
		_exit(0);
	}
	expect_child_success(child);
	OK(access("/sys/module/kdtls", F_OK));
	dtls_socket();
	FAILS(try_unload(), EWOULDBLOCK);
}

TEST(a_fallback_peers_descriptor_pins_it, ONCE)
{
	struct fallback fallback;

	/* No earlier test's socket pins it after this. */
	unload();
	fallback = open_fallback(device_alone(DTLS_LINK_IP), THERE);
	send_into(fallback.device, packet_between(HERE, THERE));
	FAILS(try_unload(), EWOULDBLOCK);
	run("ip link delete " DEVICE);
	FAILS(try_unload(), EWOULDBLOCK);
	close(fallback.fd);
	unload();
	dtls_socket();
}

static void leave_work_undone(struct path path)
{
	struct peer *peer = peer_across(path);
	int listener = listener_at(wildcard_address(0), 4);

	peer_calling_across(path, listener);
	wait_for_event(listener, POLLIN);

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 10);
	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	peer_expect_key_update(peer, false);
	peer_send_text(peer, "unread");
	OK(try_send(peer->dtls, MSG_MORE));

	peer = peer_with_cids(DTLS_CID_PATH_CHECKS);
	peer_rebind(peer);
	peer_trigger_check(peer);
	send_text(peer->dtls, "held");
	set_int(dtls_socket(), SOL_DTLS, DTLS_SHARE_PORT, listener);
}

TEST(it_unloads_after_a_kill_with_work_pending, ONCE)
{
	struct path path = build_path();
	int ready[2];

	OK(pipe(ready));
	if (!start_child()) {
		leave_work_undone(path);
		send_text(ready[1], "!");
		pause();
	}
	wait_for_event(ready[0], POLLIN);
	kill_children();
	/* Deleting a device waits for every reference to it. */
	run("ip link delete near0");
	enter_base_namespace();
	OK(close(path.near));
	OK(close(path.router));
	OK(close(path.far));
	unload();
	expect_quiet_and_working(peer_established());
}
