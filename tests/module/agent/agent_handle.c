// SPDX-License-Identifier: MIT
/* Registering as the agent, its requests, and which calls a handle forwards to the socket. */
#include <sched.h>
#include <sys/resource.h>

#include "support/agent.h"

TEST(a_namespace_has_one_agent, ONCE)
{
	struct agent *first = agent_start(), *second = agent_open();

	FAILS(try_register(second), EBUSY);
	start_dialing(named_client());
	FAILS(try_take(second, &(struct request){}), EPERM);
	close(agent_open()->fd);
	agent_take(first);
	close(first->fd);
	OK(try_register(second));
}

TEST(each_namespace_has_its_own, ONCE)
{
	struct agent *outer = agent_start(), *inner;
	struct peer *peer;

	enter_new_namespace();
	peer = named_client();
	FAILS(try_dial(peer), ESRCH);
	inner = agent_start();
	/* The socket's namespace decides, not the caller's. */
	enter_base_namespace();
	agent_finish(dial_agent(inner, peer), peer);
	expect_quiet_and_working(peer);
	expect_no_request(outer);
}

TEST(an_agent_needs_the_capability_over_its_namespace, ONCE)
{
	pid_t child = start_child();

	if (!child) {
		struct agent *outer;

		switch_user(NOBODY);
		outer = agent_open();
		FAILS(try_register(outer), EPERM);
		OK(unshare(CLONE_NEWUSER));
		FAILS(try_register(agent_open()), EPERM);
		enter_new_namespace();
		FAILS(try_register(outer), EPERM);
		OK(try_register(agent_open()));
		_exit(0);
	}
	expect_child_success(child);
}

TEST(a_request_has_the_settings, ONCE | EACH_FAMILY)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	struct request *request;
	int serials[3];

	start_dialing(peer);
	request = agent_take(agent);
	RETURNS(request->role, DTLS_ROLE_CLIENT);
	assert_string_equal(request->peer_name, PEER_NAME);
	assert_in_range(request->timeout_ms, 30000 - WAIT_LIMIT_MS, 30000);
	assert_false(request->uid || request->port || request->alpn || request->server_names ||
		     request->identities.count || request->trusted.count);
	RETURNS(fcntl(request->fd, F_GETFD), FD_CLOEXEC);
	RETURNS(get_int(request->fd, SOL_SOCKET, SO_DOMAIN), family->domain);
	RETURNS(get_int(request->fd, SOL_SOCKET, SO_TYPE), SOCK_DGRAM);
	RETURNS(get_int(request->fd, SOL_SOCKET, SO_PROTOCOL), IPPROTO_DTLS);

	peer = named_client();
	OK(fchown(peer->dtls, NOBODY, NOBODY));
	set_text(peer->dtls, DTLS_ALPN, "coap,h3");
	serials[0] = name_new_key(peer->dtls, DTLS_IDENTITY, "zebra");
	serials[1] = name_new_key(peer->dtls, DTLS_TRUST, "roots");
	serials[2] = name_new_key(peer->dtls, DTLS_IDENTITY, "ant");
	start_dialing(peer);
	request = agent_take(agent);
	RETURNS(request->uid, NOBODY);
	assert_string_equal(request->alpn, "coap,h3");
	assert_true(request->identities.count == 2 && request->trusted.count == 1);
	RETURNS(request->identities.each[0].serial, serials[0]);
	RETURNS(request->trusted.each[0].serial, serials[1]);
	RETURNS(request->identities.each[1].serial, serials[2]);
	assert_string_equal(request->identities.each[1].name, "ant");
	assert_true(request->identities.each[0].version != request->identities.each[1].version);
}

TEST(one_event_stands_for_all_that_wait, ONCE)
{
	struct peer *peers[] = { named_client(), named_client(), named_client() };
	struct agent *agent = agent_start();
	struct request request;

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		start_dialing(peers[i]);
	wait_for_event(agent->fd, POLLIN);
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		OK(try_take(agent, &request));
		expect_address(peer_address(request.fd), local_address(peers[i]->udp));
	}
	start_dialing(named_client());
	OK(try_take(agent, &request));
	RETURNS(agent->events, 1);

	expect_no_request(agent);
	dial_agent(agent, named_client());
}

TEST(a_request_waits_for_a_free_descriptor, ONCE)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();
	pid_t child;

	start_dialing(peer);
	child = start_child();
	if (!child) {
		OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){}));
		FAILS(try_take(agent, &(struct request){}), EMFILE);
		_exit(0);
	}
	expect_child_success(child);
	agent->events = 1;
	agent_finish(agent_take(agent)->fd, peer);
	expect_quiet_and_working(peer);
}

TEST(a_handle_carries_the_handshake, EACH_VERSION | EACH_FAMILY)
{
	struct record record = record_of(HANDSHAKE, 0, pattern, 50);
	struct peer *peer = named_client();
	int handle = dial_agent(agent_start(), peer);

	expect_address(local_address(handle), local_address(peer->dtls));
	expect_address(peer_address(handle), local_address(peer->udp));
	RETURNS(get_int(handle, SOL_DTLS, DTLS_ABI), DTLS_ABI_MAGIC | DTLS_ABI_REVISION);
	RETURNS(events_of(handle), POLLOUT);
	FAILS(try_receive(handle, MSG_DTLS_HANDSHAKE), EAGAIN);

	OK(send_handshake_record(handle, DTLS_HANDSHAKE_DATAGRAM, record));
	peer_expect(peer, HANDSHAKE, pattern, 50);
	append_plain(&peer->out, record);
	peer_flush(peer);
	wait_for_event(handle, POLLIN);
	RETURNS(events_of(peer->dtls), 0);
	RETURNS(queued_bytes(peer->dtls, SIOCINQ), 0);
	expect_handshake_record(handle, record);

	set_int(handle, SOL_DTLS, DTLS_RETRANSMIT_MS, 1234);
	RETURNS(get_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS), 1234);
}

TEST(a_handle_hears_icmp, ONCE | EACH_FAMILY)
{
	struct peer *peer = named_client();
	int handle = dial_agent(agent_start(), peer);

	close(peer->udp);
	OK(send_handshake_record(handle, DTLS_HANDSHAKE_DATAGRAM,
				 record_of(HANDSHAKE, 0, pattern, 50)));
	wait_for_event(handle, POLLERR);
	/* This error is not final, so the socket's owner must neither see it nor clear it. */
	RETURNS(events_of(peer->dtls), 0);
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_ERROR), 0);
	FAILS(try_receive(handle, MSG_DTLS_HANDSHAKE), ECONNREFUSED);
	agent_finish(handle, peer);
}

TEST(a_handle_touches_no_application_data, EACH_VERSION)
{
	struct peer *peer = named_client();
	int handle = dial_agent(agent_start(), peer), ends[2];

	establish(handle, peer->dtls_tx, peer->dtls_rx);
	peer_send_text(peer, "secret");
	expect_counter(handle, DTLS_STAT_RX_RECORDS, 1);
	FAILS(try_receive(handle, 0), ENOTCONN);
	FAILS(try_receive(handle, MSG_PEEK), ENOTCONN);
	FAILS(try_receive(handle, MSG_DTLS_HANDSHAKE), EAGAIN);
	FAILS(try_send(handle, 0), ENOTCONN);
	FAILS(send_handshake_record(handle, DTLS_HANDSHAKE_DATAGRAM,
				    record_of(DATA, kernel_epoch(), pattern, 5)),
	      EINVAL);
	OK(pipe(ends));
	FAILS(splice(handle, NULL, ends[1], NULL, 100, 0), ENOTCONN);

	OK(try_verdict(handle, 0));
	FAILS(try_receive(handle, 0), ECANCELED);
	FAILS(try_send(handle, 0), ECANCELED);
	expect_canceled(handle);
	close(handle);
	expect_text(peer->dtls, "secret");
	expect_nothing_sent(peer);
}

TEST(a_handle_changes_nothing_else, ONCE)
{
	static const int options[] = {
		DTLS_SEGMENT,	 DTLS_PADDING,	  DTLS_REKEY,
		DTLS_MOVE_LOCAL, DTLS_SHARE_PORT, DTLS_HANDSHAKE_TIMEOUT_MS
	};
	struct peer *peer = named_client();
	int handle = dial_agent(agent_start(), peer);

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		FAILS(try_set_int(handle, SOL_DTLS, options[i], 1), ENOPROTOOPT);
	FAILS(try_set_text(handle, DTLS_PEER_NAME, "example.net"), ENOPROTOOPT);
	FAILS(try_set_int(handle, SOL_IP, IP_TTL, 1), ENOPROTOOPT);
	FAILS(try_connect(handle, local_address(peer->udp)), EOPNOTSUPP);
	FAILS(try_bind(handle, wildcard_address(0)), EOPNOTSUPP);
	FAILS(listen(handle, 1), EOPNOTSUPP);
	FAILS(shutdown(handle, SHUT_RDWR), EOPNOTSUPP);
	FAILS(accept(handle, NULL, NULL), EINVAL);
	/* A handle reports itself as a DTLS socket, but has no port to share. */
	FAILS(try_set_int(dtls_socket(), SOL_DTLS, DTLS_SHARE_PORT, handle), EINVAL);
	set_int(handle, SOL_SOCKET, SO_MARK, 7);
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_MARK), 0);
	agent_finish(handle, peer);
	expect_quiet_and_working(peer);
}

TEST(success_needs_both_keys_and_a_verdict_must_be_an_errno, ONCE)
{
	struct peer *peer = named_client();
	int handle = dial_agent(agent_start(), peer);

	FAILS(try_verdict(handle, -EPROTO), EINVAL);
	FAILS(try_verdict(handle, 4096), EINVAL);
	/*
	 * Refused: the kernel's internal ERESTARTSYS, and errors that would tell the caller to
	 * keep waiting.
	 */
	FAILS(try_verdict(handle, 512), EINVAL);
	FAILS(try_verdict(handle, EINPROGRESS), EINVAL);
	FAILS(try_verdict(handle, EAGAIN), EINVAL);

	OK(try_key(handle, DTLS_TX_KEY, peer->dtls_tx));
	FAILS(try_set_int(handle, SOL_DTLS, DTLS_ESTABLISH, 1), ENOKEY);
	FAILS(try_verdict(handle, 0), ENOKEY);
	expect_failed(peer->dtls, ENOKEY);
	expect_canceled(handle);
}

TEST(facts_appear_with_the_verdict, ONCE)
{
	static const int facts[] = { DTLS_PEER_SUBJECT, DTLS_PEER_FINGERPRINT, DTLS_ALPN,
				     DTLS_SERVER_NAME, DTLS_PEER_PSK_IDENTITY };
	static const char *const values[] = { "CN=a b", "AB:CD", "h3", PEER_NAME, "sensor" };
	struct peer *peer = named_client();
	u8 *certificate = scratch(16385);
	int handle, fd = peer->dtls;
	socklen_t len = 16383;

	set_text(fd, DTLS_ALPN, "coap,h3");
	handle = dial_agent(agent_start(), peer);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		set_text(handle, facts[i], values[i]);
	FAILS(setsockopt(handle, SOL_DTLS, DTLS_PEER_CERTIFICATE, pattern, 16385), EINVAL);
	OK(setsockopt(handle, SOL_DTLS, DTLS_PEER_CERTIFICATE, pattern, 16384));
	FAILS(try_get(fd, DTLS_PEER_SUBJECT), ENOTCONN);
	expect_option(fd, DTLS_ALPN, "coap,h3");

	agent_finish(handle, peer);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		expect_option(fd, facts[i], values[i]);
	assert_true(has_flag(fd, DTLS_INFO_BY_AGENT));
	expect_option(fd, DTLS_PEER_NAME, PEER_NAME);
	RETURNS(get_int(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS), 30000);
	FAILS(try_set_text(fd, DTLS_ALPN, "forged"), EISCONN);

	FAILS(getsockopt(fd, SOL_DTLS, DTLS_PEER_CERTIFICATE, certificate, &len), ERANGE);
	RETURNS(len, 16384);
	certificate[len] = '?';
	get_option(fd, SOL_DTLS, DTLS_PEER_CERTIFICATE, certificate, len);
	assert_memory_equal(certificate, pattern, len);
	RETURNS(certificate[len], '?');
}

TEST(a_fact_that_was_not_set_is_absent, ONCE)
{
	struct peer *peer = named_client();

	set_text(peer->dtls, DTLS_ALPN, "coap");
	agent_finish(dial_agent(agent_start(), peer), peer);
	FAILS(try_get(peer->dtls, DTLS_ALPN), ENODATA);
	FAILS(try_get(peer->dtls, DTLS_PEER_SUBJECT), ENODATA);
	FAILS(try_get(peer_established()->dtls, DTLS_PEER_SUBJECT), ENODATA);
}
