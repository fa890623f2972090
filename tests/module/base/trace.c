// SPDX-License-Identifier: MIT
/* The tracepoints, as tracefs prints them. */
#include <sys/stat.h>

#include "support/cids.h"

/* Returns the pipe that the events come out of. */
static int start_tracing(const char *event)
{
	int tracefs = mount_privately("tracefs");
	char name[64];

	if (tracefs < 0)
		SKIP("this kernel has no tracing");
	snprintf(name, sizeof(name), "kdtls:%s", event);
	write_file(tracefs, "events/enable", "0");
	close(OK(openat(tracefs, "trace", O_WRONLY | O_TRUNC)));
	write_file(tracefs, "set_event", name);
	return OK(openat(tracefs, "trace_pipe", O_RDONLY | O_NONBLOCK));
}

static void stop_tracing(int pipe)
{
	char byte;

	write_file(mount_privately("tracefs"), "events/enable", "0");
	FAILS(read(pipe, &byte, 1), EAGAIN);
}

/* The next line must end with this. */
static void __attribute__((format(printf, 2, 3))) expect_event(int pipe, const char *format, ...)
{
	char line[512] = {}, wanted[256];
	va_list arguments;
	size_t len = 0;

	va_start(arguments, format);
	vsnprintf(wanted, sizeof(wanted), format, arguments);
	va_end(arguments);
	do {
		assert_true(len < sizeof(line));
		WAIT_UNTIL(read(pipe, line + len, 1) == 1);
	} while (line[len++] != '\n');
	line[len - 1] = '\0';
	assert_string_equal(strstr(line, ": kdtls_") ? strstr(line, ": kdtls_") + 2 : line, wanted);
}

static unsigned long long inode_of(int fd)
{
	struct stat status;

	OK(fstat(fd, &status));
	return status.st_ino;
}

TEST(a_drop_names_its_socket_reason_and_size, EACH_VERSION)
{
	int pipe = start_tracing("kdtls_drop"), listener = loopback_listener(1);
	struct peer *peer = peer_established_through(listener);
	int stranger = loopback_udp_socket();
	struct buffer *datagram;

	peer_queue(peer, text_record("twice"));
	datagram = peer_hold(peer);
	peer_send_datagram(peer, datagram);
	expect_text(peer->dtls, "twice");
	peer_send_datagram(peer, datagram);
	expect_event(pipe, "kdtls_drop: inode=%llu reason=RX_REPLAYS bytes=%zu",
		     inode_of(peer->dtls), datagram->len);

	connect_to(stranger, local_address(listener));
	RETURNS(send(stranger, datagram->bytes, datagram->len, 0), datagram->len);
	expect_event(pipe, "kdtls_drop: inode=0 reason=RX_NO_CONNECTION bytes=%zu", datagram->len);
	send_text(stranger, "junk");
	expect_event(pipe, "kdtls_drop: inode=0 reason=RX_JUNK bytes=4");
	expect_quiet_and_working(peer);
	stop_tracing(pipe);
}

TEST(a_rekey_names_its_direction_and_epoch, ONCE)
{
	int pipe = start_tracing("kdtls_rekey");
	struct peer *peer = peer_established();

	for (int epoch = 4; epoch <= 5; epoch++) {
		peer_update_key(peer, false);
		expect_nothing_received(peer);
		expect_event(pipe, "kdtls_rekey: inode=%llu direction=rx epoch=%d",
			     inode_of(peer->dtls), epoch);
	}
	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	expect_event(pipe, "kdtls_rekey: inode=%llu direction=tx epoch=4", inode_of(peer->dtls));
	stop_tracing(pipe);
}

/* IPv4 addresses are mapped. */
static const char *endpoint_of(int fd)
{
	char *text = scratch(64);

	sprintf(text, "[%s%s]:%u", family->domain == AF_INET ? "::ffff:" : "", family->loopback,
		port_of(local_address(fd)));
	return text;
}

static void expect_move(int pipe, struct peer *peer, const char *old_local, const char *old_peer)
{
	expect_event(pipe, "kdtls_move: inode=%llu old_local=%s old_peer=%s local=%s peer=%s",
		     inode_of(peer->dtls), old_local, old_peer, endpoint_of(peer->dtls),
		     endpoint_of(peer->udp));
}

TEST(a_move_of_either_end_gives_both_paths, ONCE | EACH_FAMILY)
{
	int pipe = start_tracing("kdtls_move"), target = dtls_socket();
	struct peer *peer = peer_with_cids(0);
	const char *local = endpoint_of(peer->dtls), *remote = endpoint_of(peer->udp);

	peer_rebind(peer);
	expect_nothing_received(peer);
	expect_move(pipe, peer, local, remote);

	OK(try_bind(target, address_of(family->loopback, 0)));
	connect_to(peer->udp, local_address(target));
	set_int(peer->dtls, SOL_DTLS, DTLS_MOVE_LOCAL, target);
	expect_move(pipe, peer, local, endpoint_of(peer->udp));
	stop_tracing(pipe);
}
