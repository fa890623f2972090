// SPDX-License-Identifier: MIT
/*
 * Ten times the work takes no more than ten times the instructions and the memory.
 * This needs a guest whose clock counts instructions.
 */
#include <glob.h>
#include <sys/resource.h>
#include <time.h>

#include "../../support/memory.h"
#include "../support/agent.h"
#include "../support/cids.h"
#include "../support/packets.h"

#define TIMES 10
/* Tables grow in steps, and so do slabs. */
#define MAX_TIMES 12
#define MEMORY_NOISE (256 << 10)
/* How often to repeat work that is too small to measure alone */
#define COPIES 200
#define SETTLING_SECONDS 20

static struct cost {
	long instructions, bytes;
} cost;

static struct memory before, after;

static long instructions(clockid_t clock)
{
	struct timespec now;

	OK(clock_gettime(clock, &now));
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void read_settled_memory(struct memory *memory)
{
	glob_t caches;

	/* Wait, because the kernel frees some memory lazily. */
	for (int i = 0; i < SETTLING_SECONDS; i++) {
		sleep(1);
		restart_watchdog();
	}
	/* The free objects that a CPU keeps would count as used. */
	RETURNS(glob("/sys/kernel/slab/*/shrink", 0, NULL, &caches), 0);
	for (size_t i = 0; i < caches.gl_pathc; i++)
		write_file(AT_FDCWD, caches.gl_pathv[i], "1");
	globfree(&caches);
	read_memory(memory);
}

/* Only the work between begin() and end() is measured. */
static void begin(void)
{
	read_settled_memory(&before);
	cost.instructions = -instructions(CLOCK_PROCESS_CPUTIME_ID);
}

static void end(void)
{
	cost.instructions += instructions(CLOCK_PROCESS_CPUTIME_ID);
	read_settled_memory(&after);
	cost.bytes = kernel_growth(&before, &after);
}

static void expect_linear(const char *what, void (*work)(size_t size), size_t usual)
{
	struct cost costs[2];

	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 20000, 20000 }));
	/* The first run loads the ciphers. */
	for (int run = -1; run < 2; run++) {
		int first = enter_new_namespace();

		restart_watchdog();
		work(run == 1 ? TIMES * usual : usual);
		costs[run == 1] = cost;
		closefrom(first);
	}
	print_message("# | %s | %zu | %ld | %.1f | %ld | %.1f |\n", what, usual,
		      costs[0].instructions / 1000,
		      (double)costs[1].instructions / costs[0].instructions, costs[0].bytes / 1024,
		      (double)costs[1].bytes / costs[0].bytes);
	assert_true(costs[1].instructions <= MAX_TIMES * costs[0].instructions);
	assert_true(costs[1].bytes <= MAX_TIMES * (costs[0].bytes + MEMORY_NOISE / TIMES));
}

static void leave_unread(size_t count, size_t len)
{
	struct pair pair = loopback_pair();

	set_int(pair.server, SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20);
	begin();
	for (size_t i = 0; i < count; i++)
		send_pattern(pair.client, i, len);
	/* Read in this thread, so that the work is measured. */
	for (size_t i = 0; i < count; i++) {
		expect_pattern(pair.server, i, len);
		send_pattern(pair.client, i, len);
	}
	end();
}

static void record_size(size_t len)
{
	leave_unread(COPIES, len);
}

TEST(record_size, ONCE)
{
	expect_linear("Bytes in each of 200 unread records", record_size, 1600);
}

static void queue_length(size_t count)
{
	leave_unread(count, 1200);
}

TEST(queue_length, ONCE)
{
	expect_linear("Unread records", queue_length, 200);
}

static void queue_hellos(size_t count, size_t len)
{
	int listener = loopback_listener(4096), callers[count];
	static struct buffer hello;

	set_int(listener, SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20);
	hello.len = 0;
	append_plain(&hello,
		     fragment_record((struct fragment){ CLIENT_HELLO, 0, len, 0, len, pattern }));
	for (size_t i = 0; i < count; i++)
		connect_to(callers[i] = loopback_udp_socket(), local_address(listener));
	begin();
	for (size_t i = 0; i < count; i++)
		OK(send(callers[i], hello.bytes, hello.len, 0));
	end();
	RETURNS(counter(listener, DTLS_STAT_HELLO_DROPS), 0);
}

static void hello_size(size_t len)
{
	queue_hellos(COPIES, len);
}

TEST(hello_size, ONCE)
{
	expect_linear("Bytes in each of 200 waiting hellos", hello_size, 1600);
}

static void hellos(size_t count)
{
	queue_hellos(count, 300);
}

TEST(hellos, ONCE)
{
	expect_linear("Waiting hellos", hellos, 200);
}

static void ticket_size(size_t len)
{
	struct peer *peers[COPIES];

	for (size_t i = 0; i < COPIES; i++) {
		peers[i] = peer_keyed(DTLS_ROLE_SERVER);
		/* Close the peer's socket, or its queue would be measured too. */
		OK(close(peers[i]->udp));
	}
	begin();
	for (size_t i = 0; i < COPIES; i++) {
		OK(send_handshake(peers[i]->dtls, DTLS_HANDSHAKE_TICKET, pattern, len));
		set_int(peers[i]->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	}
	end();
}

TEST(ticket_size, ONCE)
{
	expect_linear("Bytes in each of 200 unacknowledged tickets", ticket_size, 1600);
}

static void ids(size_t count)
{
	int listener = loopback_listener(4096), accepted[count];
	static struct peer caller;

	for (size_t i = 0; i < count; i++) {
		caller.udp = loopback_udp_socket();
		connect_to(caller.udp, local_address(listener));
		peer_send_hello(&caller);
		accepted[i] = OK(accept(listener, NULL, NULL));
	}
	begin();
	for (size_t i = 0; i < count; i++)
		OK(try_cid(accepted[i], DTLS_RX_CID, random_cid(8, 8)));
	end();
}

TEST(ids, ONCE)
{
	expect_linear("Connection IDs on a port", ids, 400);
}

static void attach_many(size_t peers, size_t prefixes)
{
	struct device device = device_here(DTLS_LINK_IP);
	union address to = local_address(loopback_udp_socket());
	char *allowed = scratch(32 * prefixes);
	int sockets[peers];

	for (size_t i = 0; i < peers; i++) {
		connect_to(sockets[i] = dtls_socket(), to);
		establish(sockets[i], fresh_key(DTLS_ROLE_CLIENT), fresh_key(DTLS_ROLE_CLIENT));
	}
	begin();
	for (size_t i = 0; i < peers; i++) {
		for (size_t j = 0, len = 0; j < prefixes; j++)
			len += sprintf(allowed + len, "%sfd00:%zx::%zx", j ? " " : "", i, j);
		OK(try_attach(device, sockets[i], allowed, NO_TYPE));
	}
	end();
}

static void device_peers(size_t count)
{
	attach_many(count, 1);
}

TEST(device_peers, ONCE)
{
	expect_linear("Peers of a device", device_peers, 400);
}

/* The cost is in the kernel's workers too, so this counts all that the one CPU does. */
static void peer_lives(size_t count)
{
	struct device device = device_here(DTLS_LINK_IP);
	union address to = local_address(loopback_udp_socket());
	struct peer_command command = { device.index, .allowed = EVERYTHING };
	int sockets[count];
	long spent;

	for (size_t i = 0; i < count; i++) {
		connect_to(sockets[i] = dtls_socket(), to);
		establish(sockets[i], fresh_key(DTLS_ROLE_CLIENT), fresh_key(DTLS_ROLE_CLIENT));
	}
	begin();
	spent = -instructions(CLOCK_MONOTONIC);
	for (size_t i = 0; i < count; i++) {
		OK(try_attach(device, sockets[i], EVERYTHING, NO_TYPE));
		reserve(device, EVERYTHING);
	}
	for (command.id = 1; command.id <= count; command.id++)
		OK(try_command(KDTLS_DEVICE_CMD_PEER_SET, command));
	command.allowed = NULL;
	for (command.id = 1; command.id <= count; command.id++)
		OK(try_command(KDTLS_DEVICE_CMD_PEER_DEL, command));
	spent += instructions(CLOCK_MONOTONIC);
	end();
	cost = (struct cost){ spent, cost.bytes > 0 ? cost.bytes : 1 };
}

TEST(peer_lives, ONCE)
{
	expect_linear("Peers with one prefix, attached, changed and detached", peer_lives, 1000);
}

static void prefixes(size_t count)
{
	attach_many(COPIES, count);
}

TEST(prefixes, ONCE)
{
	expect_linear("Prefixes of each of 200 peers", prefixes, 50);
}

static void agent_requests(size_t count)
{
	union address to = local_address(loopback_udp_socket());
	struct agent *agent = agent_start();
	struct request request;

	begin();
	for (size_t i = 0; i < count; i++) {
		int fd = dtls_socket();

		set_nonblocking(fd);
		set_text(fd, DTLS_PEER_NAME, PEER_NAME);
		FAILS(try_connect(fd, to), EINPROGRESS);
	}
	for (size_t i = 0; i < count; i++)
		OK(try_take(agent, &request));
	end();
}

TEST(agent_requests, ONCE)
{
	expect_linear("Requests for the agent", agent_requests, 100);
}
