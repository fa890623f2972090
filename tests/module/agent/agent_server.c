// SPDX-License-Identifier: MIT
/* listen() through the agent. */
#include <linux/filter.h>

#include "support/agent.h"

static int listen_through(struct agent *agent, int listener, int backlog)
{
	OK(listen(listener, backlog));
	return agent_take(agent)->fd;
}

static void expect_service(int handle, int listener)
{
	struct peer *peer = agent_serve(handle);

	accept_established(peer, listener);
	expect_quiet_and_working(peer);
}

static void expect_ended(int listener, int error)
{
	for (int again = 0; again < 2; again++) {
		wait_for_event(listener, POLLERR);
		FAILS(accept(listener, NULL, NULL), error);
	}
}

TEST(accept_gives_only_established_sockets, EACH_VERSION | EACH_FAMILY)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle = listen_through(agent, listener, 4), child;
	struct peer *peer = peer_calling(local_address(listener));

	set_nonblocking(listener);
	wait_for_event(handle, POLLPRI);
	RETURNS(events_of(listener), 0);
	child = agent_admit(handle, peer);
	establish(child, peer->dtls_tx, peer->dtls_rx);
	set_text(child, DTLS_PEER_SUBJECT, "CN=client");
	peer_send_text(peer, "early");
	RETURNS(events_of(listener), 0);
	FAILS(accept(listener, NULL, NULL), EAGAIN);
	FAILS(try_receive(child, 0), ENOTCONN);

	OK(try_verdict(child, 0));
	expect_canceled(child);
	RETURNS(events_of(listener), POLLIN);
	accept_established(peer, listener);
	expect_option(peer->dtls, DTLS_PEER_SUBJECT, "CN=client");
	expect_text(peer->dtls, "early");
	FAILS(try_dial(peer), EISCONN);

	close(listener);
	close(agent->fd);
	expect_quiet_and_working(peer);
}

TEST(accept_waits_for_the_verdict, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle = listen_through(agent, listener, 4);
	pid_t child = start_child();
	struct peer *peer;

	if (!child) {
		int fd = OK(accept(listener, NULL, NULL));

		send_text(fd, "welcome");
		expect_text(fd, "thanks");
		_exit(0);
	}
	wait_until_asleep(child);
	peer = agent_serve(handle);
	peer_expect_text(peer, "welcome");
	/* The new owner's wait queue is woken. */
	wait_until_asleep(child);
	peer_send_text(peer, "thanks");
	expect_child_success(child);
}

TEST(its_request_has_the_settings, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server");
	struct request *request;

	set_text(listener, DTLS_SERVER_NAME, "a.example,b.example");
	set_int(listener, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, 4321);
	name_new_key(listener, DTLS_TRUST, "clients");
	OK(listen(listener, 1));
	request = agent_take(agent);
	RETURNS(request->role, DTLS_ROLE_SERVER);
	RETURNS(request->timeout_ms, 4321);
	assert_string_equal(request->server_names, "a.example,b.example");
	expect_payload(request->fd, request->identities.each[0].serial, "server");
	expect_payload(request->fd, request->trusted.each[0].serial, "clients");
	FAILS(accept(request->fd, NULL, NULL), EAGAIN);

	OK(listen(listener, 2));
	expect_no_request(agent);
}

TEST(an_agent_that_would_ignore_its_addresses_does_not_get_it, ONCE)
{
	struct agent *agent = agent_open();
	int listener;

	agent->version = KDTLS_AGENT_VERSION_ADDRESSES - 1;
	OK(try_register(agent));
	join_new_keyring();
	listener = named_server("server");
	set_text(listener, DTLS_CLIENT_ADDRESSES, "192.0.2.0/24");
	OK(listen(listener, 1));
	FAILS(try_take(agent, scratch(sizeof(struct request))), EAGAIN);
	FAILS(accept(listener, NULL, NULL), EOPNOTSUPP);
}

TEST(it_needs_an_identity_and_an_agent, ONCE)
{
	int listener = loopback_dtls_socket();

	join_new_keyring();
	name_new_key(listener, DTLS_TRUST, "clients");
	FAILS(listen(listener, 1), ENOKEY);
	name_new_key(listener, DTLS_IDENTITY, "server");
	FAILS(listen(listener, 1), ESRCH);
	RETURNS(info_of(listener).state, DTLS_STATE_UNCONNECTED);
	expect_service(listen_through(agent_registered(), listener, 1), listener);
}

TEST(the_owner_cannot_interfere, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle = listen_through(agent, listener, 1);
	struct peer *peer = peer_calling(local_address(listener));

	wait_for_event(handle, POLLPRI);
	FAILS(try_receive(listener, MSG_DTLS_HANDSHAKE), EPERM);
	FAILS(try_set_int(listener, SOL_DTLS, DTLS_LISTEN_VALIDATE, 0), EPERM);
	FAILS(try_set_text(listener, DTLS_IDENTITY, "server"), EISCONN);
	FAILS(try_admit(listener, agent_read_hello(handle, peer), peer), EPERM);
}

TEST(a_handshake_that_fails_is_never_seen, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle, child;

	set_int(listener, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, 2000);
	handle = listen_through(agent, listener, 1);
	close(agent_admit(handle, peer_calling(local_address(listener))));
	child = agent_admit(handle, peer_calling(local_address(listener)));
	OK(try_verdict(child, EKEYREJECTED));
	expect_canceled(child);
	/* This handshake is left to time out. */
	expect_canceled(agent_admit(handle, peer_calling(local_address(listener))));
	RETURNS(events_of(listener), 0);
	expect_service(handle, listener);
}

TEST(a_full_backlog_pauses_handshakes, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle = listen_through(agent, listener, 2);
	struct peer *first = agent_serve(handle), *second = agent_serve(handle);
	struct peer *third = peer_calling(local_address(listener));
	pid_t child;

	OK(try_admit(handle, agent_read_hello(handle, third), third));
	RETURNS(events_of(handle) & POLLIN, 0);
	FAILS(accept(handle, NULL, NULL), EAGAIN);
	child = child_waiting_for(handle, POLLIN);
	accept_established(first, listener);
	expect_child_success(child);

	peer_accept(third, handle);
	agent_finish(third->dtls, third);
	accept_established(second, listener);
	accept_established(third, listener);
}

TEST(a_stalled_handshake_holds_up_no_other, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle = listen_through(agent, listener, 1);

	agent_admit(handle, peer_calling(local_address(listener)));
	expect_service(handle, listener);
}

TEST(a_connection_that_waits_is_alive, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server");
	struct peer *peer = agent_serve(listen_through(agent, listener, 1));

	peer_update_key(peer, false);
	peer_send_text(peer, "last words");
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	accept_established(peer, listener);
	expect_text(peer->dtls, "last words");
	RETURNS(try_receive(peer->dtls, 0), 0);
}

TEST(it_outlives_agents, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle = listen_through(agent, listener, 4);
	struct peer *waiting = agent_serve(handle), *late;

	close(agent->fd);
	expect_canceled(handle);
	late = peer_calling(local_address(listener));
	RETURNS(events_of(listener), POLLIN);
	accept_established(waiting, listener);

	handle = agent_take(agent_registered())->fd;
	agent_finish(agent_admit(handle, late), late);
	accept_established(late, listener);
	expect_quiet_and_working(late);
	expect_quiet_and_working(waiting);
}

TEST(closing_its_handle_queues_it_again_and_spares_the_handshakes, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle = listen_through(agent, listener, 4);
	struct peer *peer = peer_calling(local_address(listener));
	int child = agent_admit(handle, peer);

	close(handle);
	handle = agent_take(agent)->fd;
	agent_finish(child, peer);
	accept_established(peer, listener);
	expect_service(handle, listener);
}

TEST(a_refusal_comes_after_the_connections_that_wait, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle = listen_through(agent, listener, 4);
	struct peer *peer = agent_serve(handle);

	FAILS(try_verdict(handle, 0), EINVAL);
	OK(try_verdict(handle, ENOKEY));
	expect_canceled(handle);
	close(handle);
	expect_no_request(agent);
	accept_established(peer, listener);
	expect_ended(listener, ENOKEY);
	expect_quiet_and_working(peer);
}

static void expect_stop_to_end_everything(bool by_closing)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle = listen_through(agent, listener, 4);
	union address address = local_address(listener);
	struct peer *waiting = agent_serve(handle);
	int child = agent_admit(handle, peer_calling(address));

	OK(by_closing ? close(listener) : shutdown(listener, SHUT_RD));
	expect_canceled(handle);
	expect_canceled(child);
	peer_expect_alert(waiting, WARNING, CLOSE_NOTIFY);
	close(child);
	expect_no_request(agent);
	if (by_closing)
		udp_socket_at(address);
	else
		expect_service(listen_through(agent, listener, 1), listener);
	close(agent->fd);
}

TEST(closing_it_ends_all_that_was_not_accepted, ONCE)
{
	expect_stop_to_end_everything(true);
}

TEST(so_does_shutdown_after_which_it_can_listen_again, ONCE)
{
	expect_stop_to_end_everything(false);
}

TEST(a_renewed_or_revoked_key_queues_it_again, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("first");
	int second = name_new_key(listener, DTLS_IDENTITY, "second");
	struct request *old, *request;
	struct peer *peer;

	OK(listen(listener, 4));
	old = agent_take(agent);
	add_text_key("first", "anew");
	peer = peer_calling(local_address(listener));
	WAIT_UNTIL(try_receive(old->fd, MSG_DTLS_HANDSHAKE | MSG_PEEK) < 0 && errno == ECANCELED);
	request = agent_take(agent);
	assert_true(request->identities.each[0].version != old->identities.each[0].version);
	assert_true(request->identities.each[1].version == old->identities.each[1].version);
	expect_payload(request->fd, request->identities.each[0].serial, "anew");
	/* The old agent's handle no longer controls the listener. */
	close(old->fd);
	agent_finish(agent_admit(request->fd, peer), peer);
	accept_established(peer, listener);

	OK(keyctl(KEYCTL_REVOKE, second));
	peer_calling(local_address(listener));
	WAIT_UNTIL(try_receive(request->fd, MSG_DTLS_HANDSHAKE) < 0 && errno == ECANCELED);
	request = agent_take(agent);
	RETURNS(request->identities.count, 1);
	assert_string_equal(request->identities.each[0].name, "first");
}

static void expect_revocation_to_end_it(int option)
{
	struct agent *agent = agent_start();
	int listener = loopback_dtls_socket(), handle;
	int identity = name_new_key(listener, DTLS_IDENTITY, "server");
	int trusted = name_new_key(listener, DTLS_TRUST, "clients");

	handle = listen_through(agent, listener, 1);
	OK(keyctl(KEYCTL_REVOKE, option == DTLS_IDENTITY ? identity : trusted));
	peer_calling(local_address(listener));
	WAIT_UNTIL(try_receive(handle, MSG_DTLS_HANDSHAKE) < 0 && errno == ECANCELED);
	expect_no_request(agent);
	expect_ended(listener, EKEYREVOKED);
	close(agent->fd);
}

TEST(revoking_its_last_key_of_a_kind_ends_it, ONCE)
{
	expect_revocation_to_end_it(DTLS_IDENTITY);
	expect_revocation_to_end_it(DTLS_TRUST);
}

TEST(connections_have_its_options_filter_and_owner, ONCE | EACH_FAMILY)
{
	struct sock_filter trim = BPF_STMT(BPF_RET, 4);
	struct sock_fprog filter = { 1, &trim };
	struct agent *agent = agent_start();
	int listener = dtls_socket();
	struct peer *peer;

	OK(fchown(listener, NOBODY, NOBODY));
	OK(try_bind(listener, address_of(family->loopback, 0)));
	name_new_key(listener, DTLS_IDENTITY, "server");
	set_int(listener, SOL_SOCKET, SO_MARK, 7);
	set_int(listener, family->ip->level, family->ip->ttl, 9);
	set_int(listener, SOL_DTLS, DTLS_SEGMENT, 500);
	OK(setsockopt(listener, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)));

	peer = agent_serve(listen_through(agent, listener, 1));
	peer_send_text(peer, "trimmed before accept");
	peer_update_key(peer, false);
	run("test $(kdtls list --json | grep -o 'uid.: *%d' | wc -l) = 2", NOBODY);
	accept_established(peer, listener);
	expect_text(peer->dtls, "trim");
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_MARK), 7);
	RETURNS(get_int(peer->dtls, family->ip->level, family->ip->ttl), 9);
	RETURNS(get_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT), 500);
}

static struct request *add_shard(struct agent *agent, int *listener, union address address)
{
	*listener = reusing_socket();
	OK(try_bind(*listener, address));
	set_text(*listener, DTLS_IDENTITY, "server");
	OK(listen(*listener, 4));
	return agent_take(agent);
}

TEST(a_refused_listener_leaves_its_share_of_the_port_to_the_others, ONCE)
{
	struct agent *agent = agent_start();
	int refused, serving, refusing, handle;

	add_text_key("server", "payload");
	refusing = add_shard(agent, &refused, address_of(family->loopback, 0))->fd;
	handle = add_shard(agent, &serving, local_address(refused))->fd;
	OK(try_verdict(refusing, ENOKEY));
	for (int i = 0; i < 24; i++)
		agent_read_hello(handle, peer_calling(local_address(serving)));
}

TEST(a_hello_can_be_routed_to_another_listener_of_the_port, ONCE | EACH_FAMILY)
{
	struct agent *agent = agent_start();
	struct request *requests[2], *elsewhere;
	union address address = address_of(family->loopback, 0);
	struct buffer *answer = scratch(sizeof(*answer));
	int listeners[2], other, heard, handle;
	struct dtls_path path;
	struct peer *peer;

	add_text_key("server", "payload");
	elsewhere = add_shard(agent, &other, address);
	requests[0] = add_shard(agent, &listeners[0], address);
	address = local_address(listeners[0]);
	requests[1] = add_shard(agent, &listeners[1], address);
	assert_true(requests[0]->port == requests[1]->port && requests[0]->port != elsewhere->port);

	peer = peer_calling(address);
	WAIT_UNTIL((events_of(requests[0]->fd) | events_of(requests[1]->fd)) & POLLPRI);
	heard = !!(events_of(requests[1]->fd) & POLLPRI);
	handle = requests[!heard]->fd;
	path = agent_read_hello(requests[heard]->fd, peer);

	append_plain(answer, record_of(HANDSHAKE, 0, pattern, 50));
	FAILS(send_on_path(handle, path, DTLS_HANDSHAKE_DATAGRAM, answer->bytes, answer->len),
	      ESTALE);
	OK(send_on_path(requests[heard]->fd, path, DTLS_HANDSHAKE_DATAGRAM, answer->bytes,
			answer->len));
	peer_expect(peer, HANDSHAKE, pattern, 50);

	OK(try_admit(handle, path, peer));
	peer_accept(peer, handle);
	agent_finish(peer->dtls, peer);
	RETURNS(events_of(listeners[heard]), 0);
	accept_established(peer, listeners[!heard]);
	expect_quiet_and_working(peer);
}
