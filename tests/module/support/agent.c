// SPDX-License-Identifier: MIT
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "agent.h"

void join_new_keyring(void)
{
	/* The first socket loads the module, and with it the type of key. */
	close(dtls_socket());
	OK(keyctl(KEYCTL_JOIN_SESSION_KEYRING, NULL));
}

int try_add_key(const char *name, const void *payload, size_t len, int keyring)
{
	return syscall(SYS_add_key, DTLS_KEY_TYPE, name, payload, len, keyring);
}

int add_text_key(const char *name, const char *payload)
{
	return OK(try_add_key(name, payload, strlen(payload), KEY_SPEC_SESSION_KEYRING));
}

bool key_exists(int serial)
{
	return keyctl(KEYCTL_DESCRIBE, serial, NULL, 0) >= 0 || errno != ENOKEY;
}

int name_new_key(int fd, int option, const char *name)
{
	int serial = add_text_key(name, name);

	set_text(fd, option, name);
	return serial;
}

int try_set_text(int fd, int option, const char *text)
{
	return setsockopt(fd, SOL_DTLS, option, text, strlen(text));
}

void set_text(int fd, int option, const char *text)
{
	OK(try_set_text(fd, option, text));
}

int try_get(int fd, int option)
{
	char value[2048];
	socklen_t len = sizeof(value);

	return getsockopt(fd, SOL_DTLS, option, value, &len) ?: (int)len;
}

void expect_option(int fd, int option, const char *text)
{
	char value[2048];
	socklen_t len = sizeof(value);

	memset(value, '?', sizeof(value));
	OK(getsockopt(fd, SOL_DTLS, option, value, &len));
	RETURNS(len, strlen(text));
	assert_memory_equal(value, text, len + 1);
}

/* A plain descriptor, which the harness can close. */
struct agent *agent_open(void)
{
	struct agent *agent = scratch(sizeof(*agent));
	struct nl_sock *resolver = nl_socket_alloc();

	close(dtls_socket());
	RETURNS(genl_connect(resolver), 0);
	agent->family = OK(genl_ctrl_resolve(resolver, KDTLS_FAMILY_NAME));
	nl_socket_free(resolver);
	agent->version = KDTLS_AGENT_VERSION_ADDRESSES;
	agent->fd = OK(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC));
	set_timeout(agent->fd, SO_RCVTIMEO, WAIT_LIMIT_MS);
	return agent;
}

/* Counts an event and returns NULL for it. The result is valid until the next call. */
static struct nlmsghdr *read_message(struct agent *agent)
{
	static max_align_t space[1024];
	struct nlmsghdr *header = (void *)space;
	ssize_t len = recv(agent->fd, space, sizeof(space), 0);

	/* An injected failure has lost a message. */
	if (len < 0 && (errno == EFAULT || errno == ENOBUFS)) {
		header->nlmsg_type = NLMSG_ERROR;
		((struct nlmsgerr *)nlmsg_data(header))->error = -EFAULT;
		return header;
	}
	RETURNS(len, header->nlmsg_len);
	if (header->nlmsg_type != agent->family ||
	    genlmsg_hdr(header)->cmd != KDTLS_CMD_REQUEST_READY)
		return header;
	agent->events++;
	return NULL;
}

static int call(struct agent *agent, u8 command, struct nlmsghdr **reply)
{
	struct {
		struct nlmsghdr header;
		struct genlmsghdr generic;
	} message = { { sizeof(message), agent->family, NLM_F_REQUEST | NLM_F_ACK, 1, 0 },
		      { command, agent->version, 0 } };
	struct nlmsghdr *header;

	if (send(agent->fd, &message, sizeof(message), 0) < 0)
		return -1;
	while (!(header = read_message(agent)) || header->nlmsg_type != NLMSG_ERROR) {
		if (!header)
			continue;
		assert_non_null(reply);
		RETURNS(genlmsg_hdr(header)->cmd, command);
		*reply = memcpy(scratch(header->nlmsg_len), header, header->nlmsg_len);
	}
	errno = -((struct nlmsgerr *)nlmsg_data(header))->error;
	return errno ? -1 : 0;
}

int try_register(struct agent *agent)
{
	return call(agent, KDTLS_CMD_AGENT_REGISTER, NULL);
}

struct agent *agent_registered(void)
{
	struct agent *agent = agent_open();

	OK(try_register(agent));
	return agent;
}

struct agent *agent_start(void)
{
	join_new_keyring();
	return agent_registered();
}

/* These two check that the attribute has the type that uapi/kdtls.yaml gives it. */
static u64 number_in(const struct nlattr *attribute, size_t size)
{
	assert_non_null(attribute);
	RETURNS(nla_len(attribute), size);
	if (size == 1)
		return nla_get_u8(attribute);
	return size == 4 ? nla_get_u32(attribute) : nla_get_u64(attribute);
}

static const char *text_in(const struct nlattr *attribute)
{
	assert_non_null(attribute);
	RETURNS(strnlen(nla_data(attribute), nla_len(attribute)) + 1, nla_len(attribute));
	return nla_data(attribute);
}

static void parse_key(struct nlattr *nest, struct named_keys *keys)
{
	struct nlattr *found[KDTLS_A_KEY_MAX + 1];

	RETURNS(nla_parse_nested(found, KDTLS_A_KEY_MAX, nest, NULL), 0);
	assert_true(keys->count < ARRAY_SIZE(keys->each));
	keys->each[keys->count++] = (struct named_key){ number_in(found[KDTLS_A_KEY_SERIAL], 4),
							text_in(found[KDTLS_A_KEY_NAME]),
							number_in(found[KDTLS_A_KEY_VERSION], 8) };
}

static void parse_attribute(struct nlattr *attribute, struct request *request)
{
	switch (nla_type(attribute)) {
	case KDTLS_A_REQUEST_FD:
		request->fd = number_in(attribute, 4);
		break;
	case KDTLS_A_REQUEST_ROLE:
		request->role = number_in(attribute, 1);
		break;
	case KDTLS_A_REQUEST_UID:
		request->uid = number_in(attribute, 4);
		break;
	case KDTLS_A_REQUEST_PORT:
		request->port = number_in(attribute, 8);
		break;
	case KDTLS_A_REQUEST_TIMEOUT_MS:
		request->timeout_ms = number_in(attribute, 4);
		break;
	case KDTLS_A_REQUEST_PEER_NAME:
		request->peer_name = text_in(attribute);
		break;
	case KDTLS_A_REQUEST_ALPN:
		request->alpn = text_in(attribute);
		break;
	case KDTLS_A_REQUEST_SERVER_NAMES:
		request->server_names = text_in(attribute);
		break;
	case KDTLS_A_REQUEST_CLIENT_ADDRESSES:
		text_in(attribute);
		break;
	case KDTLS_A_REQUEST_IDENTITY:
		parse_key(attribute, &request->identities);
		break;
	case KDTLS_A_REQUEST_TRUST:
		parse_key(attribute, &request->trusted);
		break;
	default:
		RETURNS(nla_type(attribute), KDTLS_A_REQUEST_PAD);
	}
}

int try_take(struct agent *agent, struct request *request)
{
	struct nlmsghdr *reply = NULL;
	struct nlattr *attribute;
	int left;

	if (call(agent, KDTLS_CMD_REQUEST_TAKE, &reply))
		return -1;
	assert_non_null(reply);
	*request = (struct request){};
	nlmsg_for_each_attr(attribute, reply, GENL_HDRLEN, left)
		parse_attribute(attribute, request);
	assert_true(request->fd > 0);
	return 0;
}

void expect_no_request(struct agent *agent)
{
	FAILS(try_take(agent, &(struct request){}), EAGAIN);
	agent->events = 0;
}

struct request *agent_take(struct agent *agent)
{
	struct request *request = scratch(sizeof(*request));

	if (!agent->events)
		assert_null(read_message(agent));
	OK(try_take(agent, request));
	expect_no_request(agent);
	return request;
}

int try_verdict(int handle, int error)
{
	return try_set_int(handle, SOL_DTLS, DTLS_AGENT_DONE, error);
}

int try_read_key(int handle, int serial, void *payload, socklen_t room)
{
	memcpy(payload, &serial, sizeof(serial));
	return getsockopt(handle, SOL_DTLS, DTLS_AGENT_KEY, payload, &room) ?: (int)room;
}

void expect_payload(int handle, int serial, const char *text)
{
	char payload[256];

	RETURNS(try_read_key(handle, serial, payload, sizeof(payload)), strlen(text));
	assert_memory_equal(payload, text, strlen(text));
}

void agent_finish(int handle, struct peer *peer)
{
	establish(handle, peer->dtls_tx, peer->dtls_rx);
	OK(try_verdict(handle, 0));
	close(handle);
}

void expect_canceled(int handle)
{
	union address address;

	wait_for_event(handle, POLLHUP);
	RETURNS(events_of(handle), CANCELED);
	FAILS(try_receive(handle, MSG_DTLS_HANDSHAKE), ECANCELED);
	FAILS(send_handshake(handle, DTLS_HANDSHAKE_DATAGRAM, pattern, 20), ECANCELED);
	FAILS(try_key(handle, DTLS_TX_KEY, fresh_key(DTLS_ROLE_CLIENT)), ECANCELED);
	FAILS(try_set_text(handle, DTLS_PEER_SUBJECT, "CN=late"), ECANCELED);
	FAILS(try_get(handle, DTLS_INFO), ECANCELED);
	FAILS(try_get(handle, DTLS_AGENT_KEY), ECANCELED);
	FAILS(getsockname(handle, &address.any, &(socklen_t){ sizeof(address) }), ECANCELED);
	FAILS(accept(handle, NULL, NULL), ECANCELED);
	FAILS(try_verdict(handle, 0), ECANCELED);
}

struct peer *named_client(void)
{
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);

	peer->dtls = dtls_socket();
	set_text(peer->dtls, DTLS_PEER_NAME, PEER_NAME);
	return peer;
}

int try_dial(struct peer *peer)
{
	return try_connect(peer->dtls, local_address(peer->udp));
}

void start_dialing(struct peer *peer)
{
	int flags = OK(fcntl(peer->dtls, F_GETFL));

	set_nonblocking(peer->dtls);
	FAILS(try_dial(peer), EINPROGRESS);
	OK(fcntl(peer->dtls, F_SETFL, flags));
	connect_to(peer->udp, local_address(peer->dtls));
}

int dial_agent(struct agent *agent, struct peer *peer)
{
	start_dialing(peer);
	return agent_take(agent)->fd;
}

void expect_identity(struct agent *agent, const char *name, const char *payload)
{
	struct peer *peer = named_client();
	struct request *request;

	set_text(peer->dtls, DTLS_IDENTITY, name);
	start_dialing(peer);
	request = agent_take(agent);
	expect_payload(request->fd, request->identities.each[0].serial, payload);
}

int named_server(const char *identity)
{
	int fd = loopback_dtls_socket();

	name_new_key(fd, DTLS_IDENTITY, identity);
	return fd;
}

struct dtls_path agent_read_hello(int handle, struct peer *peer)
{
	struct message *message;

	wait_for_event(handle, POLLPRI);
	message = receive_message(handle, 2000, MSG_DTLS_HANDSHAKE);
	RETURNS(message->len, HELLO_LEN);
	expect_address(message->from, local_address(peer->udp));
	return path_of(message);
}

ssize_t try_admit(int handle, struct dtls_path path, struct peer *peer)
{
	peer_queue_hello(peer);
	return send_on_path(handle, path, DTLS_HANDSHAKE_ADMIT, peer_hold(peer)->bytes, HELLO_LEN);
}

int agent_admit(int handle, struct peer *peer)
{
	OK(try_admit(handle, agent_read_hello(handle, peer), peer));
	wait_for_event(handle, POLLIN);
	peer_accept(peer, handle);
	return peer->dtls;
}

struct peer *agent_serve(int handle)
{
	struct peer *peer = peer_calling(local_address(handle));

	agent_finish(agent_admit(handle, peer), peer);
	return peer;
}

void accept_established(struct peer *peer, int listener)
{
	union address from = { .v6 = {} };

	peer->dtls = OK(accept4(listener, &from.any, &(socklen_t){ sizeof(from) }, SOCK_CLOEXEC));
	expect_address(from, local_address(peer->udp));
	RETURNS(info_of(peer->dtls).state, DTLS_STATE_ESTABLISHED);
}
