// SPDX-License-Identifier: MIT
/*
 * More distant devices than a listener has handshake slots, which all start at once.
 * "guest_fleet DEVICES ROUND_TRIP_MS" tries that with the default limits.
 */
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "../support/clock.h"
#include "live.h"

#define TICK_MS 50

struct device {
	struct kdtls_session *session;
	int fd;
	int64_t due;
};

static int device_count = 18, round_trip_ms = 1200, slots = 6;

static struct kdtls_config *config_with_key(void)
{
	struct kdtls_config *config = make_config(NULL, NULL);

	add_psk(config, "sensor");
	set_text(config, KDTLS_GROUPS, "X25519");
	if (slots) {
		set_number(config, KDTLS_MAX_HANDSHAKES, slots);
		set_number(config, KDTLS_TIMEOUT_MS, 2 * PATIENCE_MS);
	}
	return config;
}

static void give_up(void *arg, const struct sockaddr *peer, socklen_t len,
		    const struct kdtls_error *cause)
{
	fprintf(stderr, "# the listener says: %s\n", cause->text);
	_exit(1);
}

/* In a process of its own, since a server does not wait for its clients' work. */
static void serve(struct kdtls_listener *listener, int until_closed)
{
	struct rusage usage;
	int most = 0;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	kdtls_listener_on_failure(listener, give_up, NULL);
	for (int accepted = 0; accepted < device_count;) {
		accepted += kdtls_accept(listener, TICK_MS, NULL, NULL) >= 0;
		if (kdtls_listener_handshakes(listener) > most)
			most = kdtls_listener_handshakes(listener);
	}
	getrusage(RUSAGE_SELF, &usage);
	fprintf(stderr, "# at most %d handshakes at once, in %ld KiB\n", most, usage.ru_maxrss);
	_exit(read(until_closed, &usage, 1) || (slots && most != slots));
}

/* Returns whether that has established the device. */
static bool step_device(struct device *device)
{
	int result, timeout_ms;
	short events;

	if (!device->session)
		return false;
	result = kdtls_session_step(device->session, &events, &timeout_ms, &error);
	assert_done(result, &error);
	device->due = now_ms() + timeout_ms;
	if (result) {
		kdtls_session_free(device->session);
		device->session = NULL;
	}
	return result;
}

static void connect_all(struct device *devices, int listening)
{
	struct kdtls_config *config = config_with_key();
	int epoll = epoll_create1(0), left = device_count;
	int64_t next_tick = 0, start = now_ms();
	struct epoll_event event;

	for (struct device *each = devices; each < devices + device_count; each++) {
		each->fd = kdtls_socket(AF_INET6, NULL);
		connect_to(each->fd, listening);
		each->session = kdtls_session_new(config, each->fd, DTLS_ROLE_CLIENT, NULL, &error);
		event = (struct epoll_event){ .events = EPOLLIN, .data.ptr = each };
		assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, each->fd, &event), 0);
	}
	while (left) {
		if (epoll_wait(epoll, &event, 1, TICK_MS) > 0)
			left -= step_device(event.data.ptr);
		if (now_ms() < next_tick)
			continue;
		for (int64_t i = 0, now = now_ms(); i < device_count; i++)
			left -= devices[i].due <= now && step_device(&devices[i]);
		next_tick = now_ms() + TICK_MS;
	}
	print_message("# %d devices, %d ms away, were in after %lld ms\n", device_count,
		      round_trip_ms, (long long)(now_ms() - start));
	close(epoll);
	kdtls_config_free(config);
}

static void all_get_in_at_their_first_attempt(void **state)
{
	struct kdtls_listener *listener = listen_with(config_with_key(), "::1");
	struct device *devices = calloc(device_count, sizeof(*devices));
	int done[2];
	pid_t server;

	assert_int_equal(pipe(done), 0);
	server = fork();
	if (!server) {
		close(done[1]);
		serve(listener, done[0]);
	}
	connect_all(devices, kdtls_listener_socket(listener));
	close(done[0]);
	close(done[1]);
	assert_child_succeeds(server);
	for (int i = 0; i < device_count; i++)
		close(devices[i].fd);
	free(devices);
	kdtls_listener_free(listener);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(all_get_in_at_their_first_attempt) };
	struct rlimit files = { 65536, 65536 };
	char command[128];

	if (argc == 3) {
		device_count = atoi(argv[1]);
		round_trip_ms = atoi(argv[2]);
		slots = 0;
	}
	snprintf(command, sizeof(command),
		 "ip link set lo up && tc qdisc add dev lo root netem delay %dms limit 1000000",
		 round_trip_ms / 2);
	if (setrlimit(RLIMIT_NOFILE, &files) || unshare(CLONE_NEWNET) || system(command))
		return 1;
	return !!run_per_protocol(tests, sizeof(tests) / sizeof(tests[0]));
}
