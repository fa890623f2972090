// SPDX-License-Identifier: MIT
/* connect() through the agent, as the application sees it. */
#include <sched.h>
#include <signal.h>

#include "support/agent.h"

static int try_peer_address(int fd)
{
	union address address;

	return getpeername(fd, &address.any, &(socklen_t){ sizeof(address) });
}

/* Checks the error as a nonblocking caller sees it, and that it is permanent. */
static void expect_refused(struct peer *peer, int error)
{
	wait_for_event(peer->dtls, POLLOUT);
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_ERROR), error);
	FAILS(try_dial(peer), error);
	expect_failed(peer->dtls, error);
}

TEST(a_blocking_connect_returns_established, EACH_VERSION | EACH_FAMILY)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	pid_t child = start_child();
	int handle;

	if (!child) {
		OK(try_dial(peer));
		FAILS(try_dial(peer), EISCONN);
		send_text(peer->dtls, "hello");
		_exit(0);
	}
	handle = agent_take(agent)->fd;
	connect_to(peer->udp, local_address(handle));
	wait_until_asleep(child);
	agent_finish(handle, peer);
	expect_child_success(child);
	peer_expect_text(peer, "hello");

	close(agent->fd);
	expect_quiet_and_working(peer);
}

TEST(a_nonblocking_connect_goes_as_in_tcp, ONCE | EACH_FAMILY)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	int handle;

	set_nonblocking(peer->dtls);
	handle = dial_agent(agent, peer);
	establish(handle, peer->dtls_tx, peer->dtls_rx);
	peer_send_text(peer, "early");
	expect_counter(peer->dtls, DTLS_STAT_RX_RECORDS, 1);

	FAILS(try_dial(peer), EALREADY);
	RETURNS(events_of(peer->dtls), 0);
	RETURNS(queued_bytes(peer->dtls, SIOCINQ), 0);
	FAILS(try_send(peer->dtls, 0), EAGAIN);
	FAILS(try_receive(peer->dtls, 0), EAGAIN);
	FAILS(try_peer_address(peer->dtls), ENOTCONN);
	RETURNS(info_of(peer->dtls).state, DTLS_STATE_HANDSHAKE);

	OK(try_verdict(handle, 0));
	RETURNS(events_of(peer->dtls), POLLIN | POLLOUT);
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_ERROR), 0);
	OK(try_dial(peer));
	FAILS(try_dial(peer), EISCONN);
	expect_address(peer_address(peer->dtls), local_address(peer->udp));
	expect_text(peer->dtls, "early");
	expect_nothing_sent(peer);
}

static void expect_to_wait_for_the_verdict(void (*call)(struct peer *peer))
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	int handle = dial_agent(agent, peer);
	pid_t child = start_child();

	if (!child) {
		call(peer);
		_exit(0);
	}
	wait_until_asleep(child);
	agent_finish(handle, peer);
	peer_send_text(peer, "news");
	expect_child_success(child);
	close(agent->fd);
}

static void poll_to_send(struct peer *peer)
{
	wait_for_event(peer->dtls, POLLOUT);
}

static void receive_news(struct peer *peer)
{
	expect_text(peer->dtls, "news");
}

static void connect_again(struct peer *peer)
{
	OK(try_dial(peer));
}

TEST(other_calls_wait_for_the_verdict, ONCE)
{
	expect_to_wait_for_the_verdict(poll_to_send);
	expect_to_wait_for_the_verdict(expect_nothing_sent);
	expect_to_wait_for_the_verdict(receive_news);
	expect_to_wait_for_the_verdict(connect_again);
}

static void ignore(int signal_number)
{
	(void)signal_number;
}

TEST(a_signal_or_the_send_timeout_leaves_it_running, ONCE)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	pid_t child = start_child();
	int handle;

	if (!child) {
		OK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore }, NULL));
		FAILS(try_dial(peer), EINTR);
		_exit(0);
	}
	handle = agent_take(agent)->fd;
	wait_until_asleep(child);
	OK(kill(child, SIGUSR1));
	expect_child_success(child);
	agent_finish(handle, peer);
	OK(try_dial(peer));

	peer = named_client();
	set_timeout(peer->dtls, SO_SNDTIMEO, 20);
	FAILS(try_dial(peer), EINPROGRESS);
	FAILS(try_dial(peer), EALREADY);
	agent_finish(agent_take(agent)->fd, peer);
	OK(try_dial(peer));
}

TEST(without_an_agent_the_socket_stays_usable, ONCE)
{
	struct peer *peer = named_client();

	FAILS(try_dial(peer), ESRCH);
	RETURNS(info_of(peer->dtls).state, DTLS_STATE_UNCONNECTED);
	agent_finish(dial_agent(agent_start(), peer), peer);
	expect_quiet_and_working(peer);
}

TEST(it_must_name_its_peer, ONCE)
{
	static const int options[] = { DTLS_IDENTITY, DTLS_TRUST, DTLS_ALPN, DTLS_SERVER_NAME };
	struct agent *agent = agent_start();
	struct peer *peer;

	add_text_key("word", "payload");
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		peer = named_client();
		set_text(peer->dtls, DTLS_PEER_NAME, "");
		set_text(peer->dtls, options[i], "word");
		FAILS(try_dial(peer), EDESTADDRREQ);
	}
	/* With its settings cleared, the socket can be used with the library again. */
	set_text(peer->dtls, DTLS_SERVER_NAME, "");
	peer_connect(peer, peer->dtls);
	peer_establish(peer);
	expect_quiet_and_working(peer);
	expect_no_request(agent);
}

TEST(the_verdict_is_its_error, ONCE)
{
	static const int verdicts[] = { EKEYREJECTED, ECONNREFUSED, EHOSTUNREACH, ECONNRESET,
					EPROTO,	      ETIMEDOUT,    ENOKEY,	  EACCES,
					EINVAL,	      ENOBUFS };
	struct agent *agent = agent_start();

	for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++) {
		struct peer *peer = named_client();
		int handle = dial_agent(agent, peer);

		OK(try_verdict(handle, verdicts[i]));
		expect_refused(peer, verdicts[i]);
		expect_canceled(handle);
	}
}

TEST(a_failed_handshake_delivers_no_data, ONCE)
{
	struct peer *peer = named_client();
	int handle = dial_agent(agent_start(), peer);

	establish(handle, peer->dtls_tx, peer->dtls_rx);
	peer_send_text(peer, "from a peer that is not trusted");
	expect_counter(peer->dtls, DTLS_STAT_RX_RECORDS, 1);
	OK(try_verdict(handle, EKEYREJECTED));
	expect_refused(peer, EKEYREJECTED);
}

TEST(the_deadline_runs_whether_or_not_the_agent_has_it, ONCE)
{
	struct peer *taken = named_client(), *queued = named_client();
	struct agent *agent = agent_start();
	long start = now_ms();
	struct request *request;

	set_int(queued->dtls, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, 50);
	FAILS(try_dial(queued), ETIMEDOUT);
	assert_true(now_ms() - start >= 40);
	expect_failed(queued->dtls, ETIMEDOUT);
	expect_no_request(agent);

	set_int(taken->dtls, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, 2000);
	start_dialing(taken);
	usleep(100000);
	request = agent_take(agent);
	assert_in_range(request->timeout_ms, 1, 1950);
	expect_refused(taken, ETIMEDOUT);
	expect_canceled(request->fd);
}

TEST(the_deadline_ends_with_the_handshake, ONCE)
{
	struct peer *peer = named_client(), *later = named_client();
	struct agent *agent = agent_start();

	set_int(peer->dtls, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, 2000);
	set_int(later->dtls, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, 2300);
	agent_finish(dial_agent(agent, peer), peer);
	FAILS(try_dial(later), ETIMEDOUT);
	expect_quiet_and_working(peer);
}

TEST(a_handle_closed_without_a_verdict_fails_it, ONCE)
{
	struct peer *peer = named_client();

	close(dial_agent(agent_start(), peer));
	expect_refused(peer, EOWNERDEAD);
}

TEST(the_death_of_the_agent_fails_it, ONCE)
{
	struct peer *taken = named_client(), *queued = named_client();
	struct agent *agent = agent_start();
	int handle = dial_agent(agent, taken);

	start_dialing(queued);
	close(agent->fd);
	expect_refused(taken, EOWNERDEAD);
	expect_refused(queued, EOWNERDEAD);
	expect_canceled(handle);
	FAILS(try_dial(named_client()), ESRCH);
	expect_no_request(agent_start());
}

TEST(shutdown_aborts_it, ONCE)
{
	struct peer *peer = named_client();
	int handle = dial_agent(agent_start(), peer);

	OK(shutdown(peer->dtls, SHUT_RDWR));
	expect_refused(peer, ECONNRESET);
	expect_canceled(handle);
}

TEST(close_cancels_it_and_frees_the_port, ONCE)
{
	struct peer *taken = named_client(), *queued = named_client();
	struct agent *agent = agent_start();
	int handle = dial_agent(agent, taken);
	union address address = local_address(taken->dtls);
	pid_t child = start_child();

	if (!child) {
		close(taken->dtls);
		close(queued->dtls);
		wait_for_event(handle, POLLHUP);
		_exit(0);
	}
	wait_until_asleep(child);
	close(taken->dtls);
	expect_child_success(child);
	expect_canceled(handle);
	udp_socket_at(address);

	start_dialing(queued);
	close(queued->dtls);
	expect_no_request(agent);
}

TEST(the_owner_cannot_interfere, ONCE)
{
	static const int options[] = { DTLS_PEER_VALIDATED, DTLS_ESTABLISH, DTLS_LISTEN_VALIDATE };
	struct record hello = record_of(HANDSHAKE, 0, pattern, 50);
	struct dtls_cid cid = { .len = 4 };
	struct peer *peer = named_client();
	int handle = dial_agent(agent_start(), peer), fd = peer->dtls;

	FAILS(try_key(fd, DTLS_TX_KEY, peer->dtls_tx), EPERM);
	FAILS(try_key(fd, DTLS_RX_KEY, peer->dtls_rx), EPERM);
	FAILS(setsockopt(fd, SOL_DTLS, DTLS_RX_CID, &cid, sizeof(cid)), EPERM);
	FAILS(setsockopt(fd, SOL_DTLS, DTLS_TX_CID, &cid, sizeof(cid)), EPERM);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		FAILS(try_set_int(fd, SOL_DTLS, options[i], 1), EPERM);
	FAILS(send_handshake_record(fd, DTLS_HANDSHAKE_DATAGRAM, hello), EPERM);
	FAILS(try_receive(fd, MSG_DTLS_HANDSHAKE), EPERM);

	FAILS(try_verdict(fd, 0), ENOPROTOOPT);
	FAILS(try_get(fd, DTLS_AGENT_KEY), ENOPROTOOPT);
	FAILS(try_set_text(fd, DTLS_PEER_SUBJECT, "CN=forged"), EPERM);
	FAILS(try_set_text(fd, DTLS_PEER_NAME, "example.net"), EISCONN);
	FAILS(listen(fd, 1), EINVAL);

	/* Nor can it turn the handshake to another peer. */
	set_nonblocking(fd);
	FAILS(try_connect(fd, local_address(loopback_udp_socket())), EALREADY);
	FAILS(try_connect(fd, (union address){ .any.sa_family = AF_UNSPEC }), EISCONN);
	expect_address(peer_address(handle), local_address(peer->udp));
	agent_finish(handle, peer);
	expect_nothing_sent(peer);
}

/* connect() holds the transmit lock long enough that a busy sender is usually waiting for it. */
TEST(nor_can_a_send_that_waited_for_the_connect, ONCE)
{
	struct record hello = record_of(HANDSHAKE, 0, pattern, 50);

	agent_start();
	for (int round = 0; round < 10; round++) {
		struct peer *peer = named_client();
		int fd = peer->dtls, ready[2];
		ssize_t result;
		pid_t child;

		OK(pipe(ready));
		child = start_child();
		if (!child) {
			use_cpu(1);
			FAILS(send_handshake_record(fd, DTLS_HANDSHAKE_DATAGRAM, hello), ENOTCONN);
			send_text(ready[1], "!");
			do {
				result = send_handshake_record(fd, DTLS_HANDSHAKE_DATAGRAM, hello);
			} while (result < 0 && errno == ENOTCONN);
			FAILS(result, EPERM);
			_exit(0);
		}
		wait_for_event(ready[0], POLLIN);
		start_dialing(peer);
		expect_child_success(child);
		expect_silence(peer, 10);
	}
}

TEST(nor_can_a_receive_that_it_began_earlier, ONCE)
{
	struct record record = record_of(HANDSHAKE, 0, pattern, 50);
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	pid_t child;
	int handle;

	peer->dtls = dtls_socket();
	connect_to(peer->dtls, local_address(peer->udp));
	child = start_child();
	if (!child) {
		assert_true(try_receive(peer->dtls, MSG_DTLS_HANDSHAKE) < 0);
		assert_true(errno == EPERM || errno == ENOTCONN);
		_exit(0);
	}
	wait_until_asleep(child);

	/* The child is woken, and should not run until the record is there. */
	OK(sched_setscheduler(child, SCHED_IDLE, &(struct sched_param){}));
	OK(try_connect(peer->dtls, (union address){ .any.sa_family = AF_UNSPEC }));
	set_text(peer->dtls, DTLS_PEER_NAME, PEER_NAME);
	handle = dial_agent(agent, peer);
	append_plain(&peer->out, record);
	peer_flush(peer);
	expect_child_success(child);
	expect_handshake_record(handle, record);
}

TEST(tickets_wait_for_the_verdict, ON_1_3)
{
	struct peer *peer = named_client();
	int handle = dial_agent(agent_start(), peer);

	establish(handle, peer->dtls_tx, peer->dtls_rx);
	peer_send_fragment(peer, peer_next_message(peer, TICKET, 4));
	WAIT_UNTIL(info_of(handle).tickets);
	FAILS(try_get(peer->dtls, DTLS_TICKET), EAGAIN);
	OK(try_verdict(handle, 0));
	OK(try_get(peer->dtls, DTLS_TICKET));
}
