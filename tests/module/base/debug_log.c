// SPDX-License-Identifier: MIT
/* What the module writes to the kernel log with dynamic debug. */
#include "support/peer.h"

static void set_debug(const char *command)
{
	write_file(AT_FDCWD, "/proc/dynamic_debug/control", command);
}

static bool is_logged(int log, const char *text)
{
	char line[1024];
	ssize_t len;

	while ((len = read(log, line, sizeof(line) - 1)) > 0) {
		line[len] = '\0';
		if (strstr(line, text))
			return true;
	}
	return false;
}

TEST(it_names_a_connection_and_why_it_ended, ONCE)
{
	int log = OK(open("/dev/kmsg", O_RDONLY | O_NONBLOCK));
	struct peer *peer;
	char name[64];

	if (access("/proc/dynamic_debug", F_OK))
		SKIP("this kernel has no dynamic debug");
	OK(lseek(log, 0, SEEK_END));
	peer_established();
	assert_false(is_logged(log, "kdtls: "));

	set_debug("module kdtls +p");
	peer = peer_established();
	snprintf(name, sizeof(name), "]:%u: established", port_of(local_address(peer->udp)));
	assert_true(is_logged(log, name));
	peer_send_alert(peer, FATAL, 40);
	FAILS(recv(peer->dtls, name, sizeof(name), 0), ECONNRESET);
	set_debug("module kdtls -p");
	assert_true(is_logged(log, "received alert 40"));
	assert_true(is_logged(log, "connection ended: -ECONNRESET"));
}
