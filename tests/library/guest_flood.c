// SPDX-License-Identifier: MIT
/* A listener under hellos from loopback addresses that never answer. */
#include <arpa/inet.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "live.h"

#define HELLOS 100000
/* The flood goes on until the real client is through, but not for ever. */
#define MOST_HELLOS (10 * HELLOS)
#define WARM_UP (HELLOS / 5)
#define BATCH 50
#define FIRST_SOURCE 0x7f100000

struct hello {
	int count;
	size_t len[2];
	unsigned char datagrams[2][1500];
};

union pktinfo_space {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(struct in_pktinfo))];
};

static struct sockaddr_in target = { .sin_family = AF_INET };
static struct hello hellos[5];
static uint32_t sent[MOST_HELLOS], answered[MOST_HELLOS];

/* Echoes to its clients until it is killed. */
static void serve(struct kdtls_listener *listener)
{
	struct pollfd fds[8] = { { kdtls_listener_fd(listener), POLLIN, 0 } };
	int count = 1;
	char text[64];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (count < 8 && poll(fds, count, -1) > 0) {
		int fd = fds[0].revents ? kdtls_accept(listener, 0, NULL, NULL) : -1;

		for (int i = 1; i < count; i++) {
			ssize_t len = fds[i].revents ? read(fds[i].fd, text, sizeof(text)) : 0;

			if (fds[i].revents && (len <= 0 || write(fds[i].fd, text, len) != len))
				fds[i].fd = -1;
		}
		if (fd >= 0)
			fds[count++] = (struct pollfd){ fd, POLLIN, 0 };
	}
	_exit(1);
}

/* What the library's own client sends first. */
static struct hello capture(int version, const char *groups)
{
	struct kdtls_config *config = make_config(NULL, "ca");
	int fd = kdtls_socket(AF_INET6, NULL), udp = socket(AF_INET6, SOCK_DGRAM, 0), timeout_ms;
	struct pollfd more = { .fd = udp };
	struct kdtls_session *session;
	struct hello hello = {};

	set_number(config, KDTLS_PROTOCOL, version);
	if (groups)
		set_text(config, KDTLS_GROUPS, groups);
	bind_loopback(udp);
	connect_to(fd, udp);
	session = new_session(config, fd, DTLS_ROLE_CLIENT);
	assert_int_equal(kdtls_session_step(session, &more.events, &timeout_ms, NULL), 0);
	do {
		hello.len[hello.count] = read(udp, hello.datagrams[hello.count], 1400);
	} while (++hello.count < 2 && poll(&more, 1, 100));
	kdtls_session_free(session);
	close(fd);
	close(udp);
	return hello;
}

static void capture_hellos(void)
{
	hellos[0] = capture(DTLS_PROTOCOL_1_2, NULL);
	hellos[1] = capture(0, "X25519");
	/* In DTLS 1.3, only a session ID makes the server keep state before the cookie. */
	hellos[2] = hellos[1];
	hellos[2].len[0] = add_session_id(hellos[2].datagrams[0], hellos[2].len[0]);
	/* A post-quantum share takes two datagrams. The last kind sends only the first. */
	hellos[3] = capture(0, "X25519MLKEM768:X25519");
	assert_int_equal(hellos[3].count, 2);
	hellos[4] = hellos[3];
	hellos[4].count = 1;
}

static void send_batch(int udp, uint32_t first)
{
	union pktinfo_space controls[BATCH] = {};
	struct mmsghdr messages[2 * BATCH];
	struct iovec vectors[2 * BATCH];
	int count = 0;

	for (uint32_t source = first; source < first + BATCH; source++) {
		struct in_pktinfo info = { .ipi_spec_dst = { htonl(FIRST_SOURCE + source) } };
		struct hello *hello = &hellos[source % (sizeof(hellos) / sizeof(hellos[0]))];
		struct cmsghdr *control = &controls[source - first].header;

		control->cmsg_len = CMSG_LEN(sizeof(info));
		control->cmsg_level = SOL_IP;
		control->cmsg_type = IP_PKTINFO;
		memcpy(CMSG_DATA(control), &info, sizeof(info));
		for (int i = 0; i < hello->count; i++, count++) {
			vectors[count] = (struct iovec){ hello->datagrams[i], hello->len[i] };
			messages[count].msg_hdr =
				(struct msghdr){ &target, sizeof(target), &vectors[count],
						 1,	  control,	  sizeof(*controls),
						 0 };
			sent[source] += hello->len[i];
		}
	}
	/* Each batch has a new random, or the listener would recognize the hellos as replays. */
	for (size_t i = 0; i < sizeof(hellos) / sizeof(hellos[0]); i++)
		memcpy(hellos[i].datagrams[0] + SESSION_ID_AT - sizeof(first), &first,
		       sizeof(first));
	assert_int_equal(sendmmsg(udp, messages, count, 0), count);
}

/* Returns how many answers there were. */
static int measure_answers(int udp)
{
	union pktinfo_space control;
	struct in_pktinfo info;
	int count = 0;

	for (;; count++) {
		struct msghdr message = { .msg_control = &control,
					  .msg_controllen = sizeof(control) };
		ssize_t len = recvmsg(udp, &message, MSG_DONTWAIT | MSG_TRUNC);
		uint32_t source;

		if (len < 0)
			return count;
		memcpy(&info, CMSG_DATA(&control.header), sizeof(info));
		source = ntohl(info.ipi_addr.s_addr) - FIRST_SOURCE;
		assert_in_range(source, 0, MOST_HELLOS - 1);
		answered[source] += len;
		assert_in_range(answered[source], 0, 3 * sent[source]);
	}
}

static long kilobytes(const char *file, const char *field)
{
	FILE *stream = fopen(file, "r");
	char line[256];
	long value = -1;

	while (fgets(line, sizeof(line), stream)) {
		if (!strncmp(line, field, strlen(field)))
			value = atol(line + strlen(field));
	}
	fclose(stream);
	assert_true(value > 0);
	return value;
}

struct memory {
	long server, kernel;
};

static struct memory memory_of(pid_t server)
{
	char status[32];

	snprintf(status, sizeof(status), "/proc/%d/status", server);
	return (struct memory){ kilobytes(status, "VmRSS:"),
				kilobytes("/proc/meminfo", "SUnreclaim:") };
}

static void echo(int fd, uint32_t number)
{
	uint32_t back;

	assert_int_equal(write(fd, &number, sizeof(number)), sizeof(number));
	assert_int_equal(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS), 1);
	assert_int_equal(read(fd, &back, sizeof(back)), sizeof(back));
	assert_int_equal(back, number);
}

static struct kdtls_config *persistent_client(void)
{
	struct kdtls_config *config = make_config(NULL, "ca");

	set_number(config, KDTLS_RETRANSMIT_MS, 10);
	set_number(config, KDTLS_TIMEOUT_MS, 30 * PATIENCE_MS);
	return config;
}

static void a_flood_costs_no_memory_and_keeps_nobody_out(void **state)
{
	struct kdtls_config *config = persistent_client(), *own = make_config("server", NULL);
	int udp = socket(AF_INET, SOCK_DGRAM, 0), on = 1, room = 16 << 20, old, answers = 0;
	struct kdtls_listener *listener;
	struct memory warm = {}, end;
	uint32_t count, through = 0;
	struct caller caller;
	pid_t server;

	set_number(own, KDTLS_MAX_HANDSHAKES, 32);
	listener = listen_with(own, "127.0.0.1");
	server = fork();
	if (!server)
		serve(listener);
	target.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	target.sin_port = address_of(kdtls_listener_socket(listener)).sin6_port;
	capture_hellos();
	assert_int_equal(setsockopt(udp, SOL_IP, IP_PKTINFO, &on, sizeof(on)), 0);
	assert_int_equal(setsockopt(udp, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)), 0);
	start_call(&caller, config, "127.0.0.1", listener);
	old = end_call(&caller);

	for (count = 0; count < HELLOS || !through; count += BATCH) {
		assert_true(count < MOST_HELLOS);
		send_batch(udp, count);
		answers += measure_answers(udp);
		if (count % 1000 == 0)
			echo(old, count);
		if (count == WARM_UP) {
			warm = memory_of(server);
			start_call(&caller, config, "127.0.0.1", listener);
		}
		if (count > WARM_UP && !through && !pthread_tryjoin_np(caller.thread, NULL))
			through = count;
	}
	end = memory_of(server);
	assert_done(caller.fd, &caller.error);
	echo(caller.fd, 0);
	print_message("# %u hellos, %d answered; the client was through after %u more\n", count,
		      answers, through - WARM_UP);
	print_message("# from %d hellos on, the server grew by %ld KiB and the kernel by %ld\n",
		      WARM_UP, end.server - warm.server, end.kernel - warm.kernel);
	assert_true(answers > 100);
	/* A hundred bytes kept for each hello would be 7,800 KiB. */
	assert_in_range(MAX(end.server - warm.server, 0), 0, 2048);
	assert_in_range(MAX(end.kernel - warm.kernel, 0), 0, 4096);

	kill(server, SIGKILL);
	waitpid(server, NULL, 0);
	kdtls_listener_free(listener);
	kdtls_config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_flood_costs_no_memory_and_keeps_nobody_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
