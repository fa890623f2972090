// SPDX-License-Identifier: MIT
/* Putting sockets of every state into the slots. No step has to succeed. */
#include <pthread.h>

#include "chaos.h"

static int new_socket(void)
{
	int fd = socket(family->domain, SOCK_DGRAM | (one_in(4) ? 0 : SOCK_NONBLOCK), IPPROTO_DTLS);
	struct timeval brief = { .tv_usec = 1000 };

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief));
	try_set_int(fd, SOL_DTLS, DTLS_RETRANSMIT_MS, 10 + below(100));
	return fd;
}

static long replace(int slot, int fd)
{
	struct numbers *numbers = &this_round.numbers[slot - FIRST_SLOT];

	if (fd < 0)
		return -1;
	numbers->record = 0;
	numbers->message = this_round.keys[1].message_seq;
	/*
	 * dup2() gives EBUSY only while another thread is opening this number, which is never
	 * free.
	 */
	OK(dup2(fd, slot));
	return close(fd);
}

static void give_keys(int fd, bool as_server)
{
	struct dtls_key tx = this_round.keys[as_server], rx = this_round.keys[!as_server];

	tx.role = ONE_OF(DTLS_ROLE_CLIENT, DTLS_ROLE_SERVER);
	rx.role = tx.role;
	try_key(fd, DTLS_TX_KEY, tx);
	try_key(fd, DTLS_RX_KEY, rx);
}

/* A random setsockopt() seldom turns these on, and each changes the path of every record. */
static void maybe_set_options(int fd)
{
	if (one_in(3))
		try_set_int(fd, SOL_DTLS, DTLS_PACK, 1);
	if (one_in(3))
		try_set_int(fd, SOL_DTLS, DTLS_FLOW_HASH, 1);
	if (one_in(4))
		try_set_int(fd, SOL_SOCKET, SO_TIMESTAMPING, any_timestamps());
}

static void establish_somehow(int fd, bool as_server)
{
	struct dtls_key_limits limits = { 200 + below(5000), 50 };

	give_keys(fd, as_server);
	maybe_set_options(fd);
	if (one_in(4))
		try_set_text(fd, DTLS_PEER_SUBJECT + below(4), "fact");
	if (one_in(3))
		setsockopt(fd, SOL_DTLS, DTLS_KEY_LIMITS, &limits, sizeof(limits));
	try_set_int(fd, SOL_DTLS, DTLS_ESTABLISH, 1);
}

static void maybe_give_ids(int fd)
{
	if (one_in(3))
		return;
	try_cid(fd, DTLS_RX_CID, random_cid(ID_LEN, ID_LEN));
	try_cid(fd, DTLS_TX_CID, fixed_cid(pattern_cid(0, below(20)), below(2)));
}

static int connected_socket(void)
{
	int fd = new_socket();

	try_connect(fd, local_address(this_round.attackers[0]));
	maybe_give_ids(fd);
	return fd;
}

long renew_established(int slot)
{
	int fd = connected_socket();

	establish_somehow(fd, false);
	return replace(slot, fd);
}

long renew_pair(int slot)
{
	int ends[] = { OK(new_socket()), OK(new_socket()) };

	try_bind(ends[1], address_of(family->loopback, 0));
	for (int i = 0; i < 2; i++) {
		try_connect(ends[i], local_address(ends[!i]));
		establish_somehow(ends[i], i);
	}
	replace(FIRST_SLOT + ((slot - FIRST_SLOT) ^ 1), ends[1]);
	return replace(slot, ends[0]);
}

/* Adopts a new UDP socket or a slot's, and may leave either step to other threads. */
long renew_adopted(int slot)
{
	int fd = new_socket(), udp = OK(socket(family->domain, SOCK_DGRAM | SOCK_NONBLOCK, 0));
	struct dtls_adopt step = any_adopt_step(DTLS_ADOPT_BEGIN);

	try_set_int(udp, SOL_SOCKET, ONE_OF(SO_REUSEADDR, SO_REUSEPORT), below(2));
	if (one_in(2))
		try_bind(udp, wildcard_address(4433));
	try_connect(udp, local_address(this_round.attackers[0]));
	if (!one_in(4))
		step.udp_fd = udp;
	if (!one_in(4))
		try_adopt(fd, step);
	while (one_in(2))
		try_adopt(fd, any_adopt_step(DTLS_ADOPT_DATA));
	if (!one_in(4))
		try_adopt(fd, any_adopt_step(DTLS_ADOPT_FINISH));
	if (one_in(4))
		replace(any_slot(), udp);
	else
		close(udp);
	return replace(slot, fd);
}

static long listen_in(int slot, int fd)
{
	try_set_int(fd, SOL_SOCKET, SO_REUSEPORT, !one_in(4));
	try_bind(fd, one_in(2) ? wildcard_address(4433) : address_of(family->loopback, 4434));
	listen(fd, below(5));
	return replace(slot, fd);
}

long renew_listener(int slot)
{
	int fd = new_socket();

	try_set_int(fd, SOL_DTLS, DTLS_LISTEN_VALIDATE, one_in(3));
	return listen_in(slot, fd);
}

long renew_for_agent(int slot)
{
	int fd = new_socket();

	try_set_text(fd, DTLS_IDENTITY, "identity");
	try_set_int(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, ONE_OF(1, 20, 2000));
	if (one_in(8))
		try_set_text(fd, DTLS_CLIENT_ADDRESSES, "127.0.0.0/8,::1");
	if (one_in(2))
		return listen_in(slot, fd);
	try_set_text(fd, DTLS_PEER_NAME, PEER_NAME);
	try_connect(fd, local_address(this_round.attackers[0]));
	return replace(slot, fd);
}

long renew_anyhow(int slot)
{
	int fd = one_in(2) ? connected_socket() : new_socket();

	if (one_in(2))
		give_keys(fd, false);
	else if (one_in(2))
		try_set_int(fd, SOL_DTLS, DTLS_SHARE_PORT, any_slot());
	else if (one_in(2))
		try_bind(fd, any_address());
	return replace(slot, fd);
}

/* As a library or an agent would: a hello that has been read comes back as admitted. */
static void admit_a_hello(int fd)
{
	max_align_t space[8];
	u8 hello[512];
	struct iovec part = { hello, sizeof(hello) };
	struct msghdr header = { .msg_iov = &part, .msg_iovlen = 1, .msg_control = space };
	ssize_t len;

	header.msg_controllen = sizeof(space);
	len = recvmsg(fd, &header, MSG_DTLS_HANDSHAKE | MSG_DONTWAIT);
	if (len > 0 && header.msg_controllen >= CMSG_LEN(sizeof(struct dtls_path)))
		send_on_path(fd, *(struct dtls_path *)CMSG_DATA(CMSG_FIRSTHDR(&header)),
			     ONE_OF(DTLS_HANDSHAKE_DATAGRAM, DTLS_HANDSHAKE_ADMIT,
				    DTLS_HANDSHAKE_ADMIT, DTLS_HANDSHAKE_ADMIT_UNPROVED),
			     hello, len);
}

static void finish_handshake(int fd)
{
	maybe_give_ids(fd);
	establish_somehow(fd, false);
	try_verdict(fd, one_in(8) ? EPROTO : 0);
}

long call_accept(int slot)
{
	union address from;
	socklen_t len = maybe_wrong(sizeof(from));
	int fd;

	admit_a_hello(slot);
	fd = accept4(slot, maybe_bad(&from, sizeof(from)), &len, SOCK_NONBLOCK);
	if (fd >= 0 && !one_in(4))
		finish_handshake(fd);
	return replace(any_slot(), fd);
}

long serve_as_agent(int slot)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct request request;
	int failed;

	errno = EAGAIN;
	if (!this_round.agent || pthread_mutex_trylock(&lock))
		return -1;
	if (one_in(50)) {
		close(this_round.agent->fd);
		this_round.agent = agent_open();
		add_text_key("identity", "renewed");
	}
	try_register(this_round.agent);
	failed = try_take(this_round.agent, &request);
	pthread_mutex_unlock(&lock);
	if (failed)
		return -1;
	if (request.role == DTLS_ROLE_CLIENT && one_in(2))
		finish_handshake(request.fd);
	return replace(slot, request.fd);
}
