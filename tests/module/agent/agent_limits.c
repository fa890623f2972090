// SPDX-License-Identifier: MIT
/* What keeps one user from exhausting the agent, or from stalling it for the others. */
#include <sched.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/resource.h>

#include "support/agent.h"
#include "support/stall.h"

#define USER_QUOTA 1024
#define NAMESPACE_QUOTA 4096
#define MAX_HANDSHAKES 4096
#define LONGEST_MS 600000

static void allow_many_descriptors(void)
{
	struct rlimit limit;

	OK(getrlimit(RLIMIT_NOFILE, &limit));
	if (limit.rlim_cur < 10000)
		OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 10000, 10000 }));
}

static int client_of(uid_t uid)
{
	int fd;

	setfsuid(uid);
	fd = socket(family->domain, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_DTLS);
	setfsuid(0);
	set_text(OK(fd), DTLS_PEER_NAME, PEER_NAME);
	set_int(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, LONGEST_MS);
	return fd;
}

/* Returns the last socket. */
static int make_requests(uid_t uid, int count, union address peer)
{
	int fd = -1;

	restart_watchdog();
	while (count--) {
		fd = client_of(uid);
		FAILS(try_connect(fd, peer), EINPROGRESS);
	}
	return fd;
}

TEST(a_user_has_a_quota, ONCE)
{
	union address peer = local_address(loopback_udp_socket());
	int listener = client_of(NOBODY), surplus = client_of(NOBODY), last;
	struct agent *agent = agent_start();
	struct request request;

	allow_many_descriptors();
	name_new_key(listener, DTLS_IDENTITY, "server");
	last = make_requests(NOBODY, USER_QUOTA, peer);
	FAILS(try_connect(surplus, peer), ENOBUFS);
	RETURNS(info_of(surplus).state, DTLS_STATE_UNCONNECTED);
	FAILS(listen(listener, 1), ENOBUFS);
	make_requests(1, 1, peer);

	close(last);
	OK(listen(listener, 1));
	OK(try_take(agent, &request));
	FAILS(try_connect(surplus, peer), ENOBUFS);
	OK(try_verdict(request.fd, EPROTO));
	/* The agent may still be at work on it. */
	FAILS(try_connect(surplus, peer), ENOBUFS);
	close(request.fd);
	FAILS(try_connect(surplus, peer), EINPROGRESS);
}

TEST(the_users_of_a_user_namespace_share_its_owner_s_quota, ONCE)
{
	union address peer = local_address(loopback_udp_socket());
	int entered[2], mapped[2];
	pid_t child;
	char path[32];

	agent_start();
	allow_many_descriptors();
	make_requests(NOBODY, USER_QUOTA - 1, peer);
	OK(pipe(entered));
	OK(pipe(mapped));
	child = start_child();
	if (!child) {
		switch_user(NOBODY);
		OK(unshare(CLONE_NEWUSER));
		OK(write(entered[1], "", 1));
		OK(read(mapped[0], path, 1));
		make_requests(1, 1, peer);
		FAILS(try_connect(client_of(2), peer), ENOBUFS);
		_exit(0);
	}
	OK(read(entered[0], path, 1));
	sprintf(path, "/proc/%d/uid_map", child);
	write_file(AT_FDCWD, path, "0 100000 10");
	OK(write(mapped[1], "", 1));
	expect_child_success(child);
}

TEST(a_namespace_has_one_too_from_which_root_is_exempt, ONCE)
{
	union address peer = local_address(loopback_udp_socket());

	agent_start();
	allow_many_descriptors();
	for (uid_t uid = 1; uid <= NAMESPACE_QUOTA / USER_QUOTA; uid++)
		make_requests(uid, USER_QUOTA, peer);
	FAILS(try_connect(client_of(NOBODY), peer), ENOBUFS);
	make_requests(0, USER_QUOTA, peer);
	FAILS(try_connect(client_of(0), peer), ENOBUFS);
	restart_watchdog();
}

TEST(a_listener_has_a_limited_number_of_handshakes, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle, last = -1;
	struct dtls_path path;
	struct buffer *hello;
	struct peer *peer;

	allow_many_descriptors();
	set_int(listener, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, LONGEST_MS);
	OK(listen(listener, 1));
	handle = agent_take(agent)->fd;
	peer = peer_calling(local_address(listener));
	path = agent_read_hello(handle, peer);
	peer_queue_hello(peer);
	hello = peer_hold(peer);

	/* Nothing is sent to these ports. */
	for (int i = 0; i <= MAX_HANDSHAKES; i++) {
		path.peer_port = htons(1 + i);
		OK(send_on_path(handle, path, DTLS_HANDSHAKE_ADMIT, hello->bytes, hello->len));
		if (i < MAX_HANDSHAKES)
			last = OK(accept(handle, NULL, NULL));
	}
	RETURNS(events_of(handle), 0);
	FAILS(accept(handle, NULL, NULL), EAGAIN);
	close(last);
	RETURNS(events_of(handle), POLLIN);
	OK(accept(handle, NULL, NULL));
	restart_watchdog();
}

/* This holds the socket's lock while it copies. */
static void set_from(int fd, void *page)
{
	setsockopt(fd, SOL_DTLS, DTLS_SEGMENT, page, sizeof(int));
}

TEST(an_owner_that_keeps_its_lock_holds_up_nobody_else, ONCE)
{
	struct peer *stalled = named_client(), *other = named_client();
	struct agent *agent = agent_start();
	struct stall *stall;
	int handle;

	start_dialing(stalled);
	stall = start_stall(stalled->dtls, set_from);
	handle = agent_take(agent)->fd;
	RETURNS(events_of(handle), POLLOUT);
	agent_finish(dial_agent(agent, other), other);
	expect_quiet_and_working(other);
	close(handle);
	close(agent->fd);
	wait_for_event(stalled->dtls, POLLERR);
	end_stall(stall);
	expect_failed(stalled->dtls, EOWNERDEAD);
}

static void make_call(int handle, int which)
{
	union address address;

	if (which == 0)
		getpeername(handle, &address.any, &(socklen_t){ sizeof(address) });
	else if (which == 1)
		try_set_text(handle, DTLS_PEER_SUBJECT, "CN=peer");
	else if (which == 2)
		try_get(handle, DTLS_ALPN);
	else
		try_verdict(handle, 0);
}

TEST(nor_does_it_keep_an_agent_from_being_killed, ONCE)
{
	for (int which = 0; which < 4; which++) {
		struct peer *peer = named_client();
		struct agent *agent = agent_start();
		int handle = dial_agent(agent, peer), death;
		struct stall *stall = start_stall(peer->dtls, set_from);
		pid_t child = start_child();

		if (!child) {
			make_call(handle, which);
			_exit(0);
		}
		death = OK(syscall(SYS_pidfd_open, child, 0));
		RETURNS(poll(&(struct pollfd){ death, POLLIN, 0 }, 1, 300), 0);
		OK(kill(child, SIGKILL));
		death = poll(&(struct pollfd){ death, POLLIN, 0 }, 1, WAIT_LIMIT_MS);
		end_stall(stall);
		RETURNS(death, 1);
		close(agent->fd);
		kill_children();
	}
}
