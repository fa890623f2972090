// SPDX-License-Identifier: MIT
#include <arpa/inet.h>

#include "sockets.h"
#include "wire.h"

#define ROOMY_BUFFER (8 << 20)

static u8 sink[1 << 17];

union address address_of(const char *text, u16 port)
{
	union address address = { .v6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) } };

	if (inet_pton(AF_INET6, text, &address.v6.sin6_addr) != 1) {
		address.v4.sin_family = AF_INET;
		RETURNS(inet_pton(AF_INET, text, &address.v4.sin_addr), 1);
	}
	return address;
}

union address wildcard_address(u16 port)
{
	return address_of(family->domain == AF_INET ? "0.0.0.0" : "::", port);
}

union address local_address(int fd)
{
	union address address = { .v6 = {} };

	OK(getsockname(fd, &address.any, &(socklen_t){ sizeof(address) }));
	return address;
}

union address peer_address(int fd)
{
	union address address = { .v6 = {} };

	OK(getpeername(fd, &address.any, &(socklen_t){ sizeof(address) }));
	return address;
}

u16 port_of(union address address)
{
	return ntohs(address.v4.sin_port);
}

void expect_address(union address got, union address wanted)
{
	assert_memory_equal(&got, &wanted,
			    wanted.any.sa_family == AF_INET ? sizeof(got.v4) : sizeof(got.v6));
}

static int socket_with_timeouts(int domain, int protocol)
{
	int fd = OK(socket(domain, SOCK_DGRAM | SOCK_CLOEXEC, protocol));

	set_timeout(fd, SO_RCVTIMEO, WAIT_LIMIT_MS);
	set_timeout(fd, SO_SNDTIMEO, WAIT_LIMIT_MS);
	if (protocol == IPPROTO_DTLS)
		set_int(fd, SOL_DTLS, DTLS_RETRANSMIT_MS, 60000);
	return fd;
}

int dtls_socket(void)
{
	return socket_with_timeouts(family->domain, IPPROTO_DTLS);
}

int udp_socket_at(union address address)
{
	int fd = socket_with_timeouts(address.any.sa_family, IPPROTO_UDP);

	if (!geteuid())
		set_int(fd, SOL_SOCKET, SO_RCVBUFFORCE, ROOMY_BUFFER);
	OK(try_bind(fd, address));
	return fd;
}

int loopback_udp_socket(void)
{
	return udp_socket_at(address_of(family->loopback, 0));
}

int dtls_socket_at(union address address)
{
	int fd = socket_with_timeouts(address.any.sa_family, IPPROTO_DTLS);

	OK(try_bind(fd, address));
	return fd;
}

int loopback_dtls_socket(void)
{
	return dtls_socket_at(address_of(family->loopback, 0));
}

int reusing_socket(void)
{
	int fd = dtls_socket();

	set_int(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	return fd;
}

int listener_at(union address address, int backlog)
{
	int fd = dtls_socket_at(address);

	OK(listen(fd, backlog));
	return fd;
}

int loopback_listener(int backlog)
{
	return listener_at(address_of(family->loopback, 0), backlog);
}

int try_bind(int fd, union address address)
{
	return bind(fd, &address.any, sizeof(address));
}

int try_connect(int fd, union address address)
{
	return connect(fd, &address.any, sizeof(address));
}

void connect_to(int fd, union address address)
{
	OK(try_connect(fd, address));
}

int try_set_int(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

void set_int(int fd, int level, int name, int value)
{
	OK(try_set_int(fd, level, name, value));
}

void get_option(int fd, int level, int name, void *value, socklen_t size)
{
	socklen_t len = size;

	OK(getsockopt(fd, level, name, value, &len));
	assert_int_equal(len, size);
}

int get_int(int fd, int level, int name)
{
	int value;

	get_option(fd, level, name, &value, sizeof(value));
	return value;
}

void set_timeout(int fd, int name, long ms)
{
	struct timeval timeout = { ms / 1000, ms % 1000 * 1000 };

	OK(setsockopt(fd, SOL_SOCKET, name, &timeout, sizeof(timeout)));
}

void set_nonblocking(int fd)
{
	OK(fcntl(fd, F_SETFL, O_NONBLOCK));
}

int queued_bytes(int fd, unsigned long request)
{
	int bytes;

	OK(ioctl(fd, request, &bytes));
	return bytes;
}

u32 socket_memory(int fd, unsigned int index)
{
	u32 values[SK_MEMINFO_VARS];

	get_option(fd, SOL_SOCKET, SO_MEMINFO, values, sizeof(values));
	return values[index];
}

size_t udp_payload(int mtu)
{
	return mtu - family->ip->header_len - sizeof(struct udphdr);
}

int max_payload(int fd)
{
	return get_int(fd, SOL_DTLS, DTLS_MAX_PAYLOAD);
}

struct dtls_info info_of(int fd)
{
	struct dtls_info info;

	get_option(fd, SOL_DTLS, DTLS_INFO, &info, sizeof(info));
	return info;
}

u64 counter(int fd, enum dtls_stat which)
{
	u64 counters[__DTLS_STAT_COUNT];

	get_option(fd, SOL_DTLS, DTLS_STATS, counters, sizeof(counters));
	return counters[which];
}

void expect_counter(int fd, enum dtls_stat which, u64 value)
{
	long deadline = now_ms() + WAIT_LIMIT_MS;

	while (counter(fd, which) < value && now_ms() < deadline)
		usleep(1000);
	RETURNS(counter(fd, which), value);
}

bool has_flag(int fd, u32 flag)
{
	return info_of(fd).flags & flag;
}

void set_limits(int fd, u64 blocks, u64 forgeries)
{
	struct dtls_key_limits limits = { blocks, forgeries };

	OK(setsockopt(fd, SOL_DTLS, DTLS_KEY_LIMITS, &limits, sizeof(limits)));
}

struct dtls_key_limits limits_of(int fd)
{
	struct dtls_key_limits limits;

	get_option(fd, SOL_DTLS, DTLS_KEY_LIMITS, &limits, sizeof(limits));
	return limits;
}

struct dtls_key fresh_key(enum dtls_role role)
{
	struct dtls_key key = {
		.version = suite->version,
		.suite = suite->number,
		.cipher = suite->cipher,
		.role = role,
		.epoch = is_1_3() ? 3 : 1,
		.secret_len = secret_len(),
		.message_seq = is_1_3() ? 2 + lrand48() % 5 : 0,
	};

	for (size_t i = 0; i < key.secret_len; i++)
		key.secret[i] = mrand48() >> 16;
	return key;
}

struct dtls_key handshake_key(void)
{
	struct dtls_key key = fresh_key(DTLS_ROLE_SERVER);

	key.epoch = 2;
	key.message_seq = 0;
	return key;
}

int try_key(int fd, int direction, struct dtls_key key)
{
	return setsockopt(fd, SOL_DTLS, direction, &key, sizeof(key));
}

void establish(int fd, struct dtls_key tx, struct dtls_key rx)
{
	OK(try_key(fd, DTLS_TX_KEY, tx));
	OK(try_key(fd, DTLS_RX_KEY, rx));
	set_int(fd, SOL_DTLS, DTLS_ESTABLISH, 1);
}

struct pair pair_of(int client, int server)
{
	struct dtls_key up = fresh_key(DTLS_ROLE_CLIENT), down = fresh_key(DTLS_ROLE_CLIENT);

	connect_to(client, local_address(server));
	connect_to(server, local_address(client));
	establish(client, up, down);
	up.role = DTLS_ROLE_SERVER;
	down.role = DTLS_ROLE_SERVER;
	establish(server, down, up);
	return (struct pair){ client, server };
}

struct pair loopback_pair(void)
{
	int server = loopback_dtls_socket();

	return pair_of(dtls_socket(), server);
}

int events_of(int fd)
{
	struct pollfd entry = { fd, POLLIN | POLLOUT | POLLPRI | POLLRDHUP | POLLMSG, 0 };

	OK(poll(&entry, 1, 0));
	return entry.revents;
}

void wait_for_event(int fd, short event)
{
	struct pollfd entry = { fd, event, 0 };
	long start = now_ms();

	RETURNS(poll(&entry, 1, WAIT_LIMIT_MS), 1);
	RETURNS(entry.revents & event, event);
	/* poll() checks once more when it times out, which would hide a lost wake-up. */
	assert_true(now_ms() - start < WAIT_LIMIT_MS);
}

void send_text(int fd, const char *text)
{
	RETURNS(write(fd, text, strlen(text)), strlen(text));
}

void send_pattern(int fd, size_t offset, size_t len)
{
	RETURNS(send(fd, pattern + offset, len, 0), len);
}

ssize_t try_receive(int fd, int flags)
{
	return recv(fd, sink, sizeof(sink), flags);
}

ssize_t try_send(int fd, int flags)
{
	return send(fd, "x", 1, flags);
}

void expect_bytes(int fd, int flags, const void *bytes, size_t len)
{
	RETURNS(try_receive(fd, flags), len);
	assert_false(memcmp(sink, bytes, len));
}

void expect_text(int fd, const char *text)
{
	expect_bytes(fd, 0, text, strlen(text));
}

void expect_pattern(int fd, size_t offset, size_t len)
{
	expect_bytes(fd, 0, pattern + offset, len);
}

ssize_t send_with_all(int fd, const void *data, size_t len, const struct control *controls,
		      size_t count)
{
	max_align_t space[8] = {};
	struct iovec vector = { (void *)data, len };
	struct msghdr header = { .msg_iov = &vector, .msg_iovlen = 1, .msg_control = space };

	for (const struct control *control = controls; control < controls + count; control++) {
		struct cmsghdr *message = (void *)((char *)space + header.msg_controllen);

		message->cmsg_level = control->level;
		message->cmsg_type = control->type;
		message->cmsg_len = CMSG_LEN(control->len);
		memcpy(CMSG_DATA(message), control->value, control->len);
		header.msg_controllen += CMSG_SPACE(control->len);
	}
	return sendmsg(fd, &header, 0);
}

ssize_t send_with(int fd, const void *data, size_t len, struct control control)
{
	return send_with_all(fd, data, len, &control, 1);
}

ssize_t send_on_path(int fd, struct dtls_path path, u32 kind, const void *data, size_t len)
{
	const struct control controls[] = {
		INT_CONTROL(SOL_DTLS, DTLS_HANDSHAKE, kind),
		{ SOL_DTLS, DTLS_PATH, &path, sizeof(path) },
	};

	return send_with_all(fd, data, len, controls, ARRAY_SIZE(controls));
}

ssize_t send_segments(int fd, size_t offset, size_t len, u16 segment)
{
	return send_with(fd, pattern + offset, len,
			 (struct control){ SOL_DTLS, DTLS_SEGMENT, &segment, sizeof(segment) });
}

void send_batch(int udp, const void *data, size_t len, u16 segment)
{
	struct control size = { SOL_UDP, UDP_SEGMENT, &segment, sizeof(segment) };

	RETURNS(send_with(udp, data, len, size), len);
}

ssize_t send_handshake(int fd, u32 kind, const void *data, size_t len)
{
	return send_with(fd, data, len, INT_CONTROL(SOL_DTLS, DTLS_HANDSHAKE, kind));
}

struct message *receive_message(int fd, size_t room, int flags)
{
	static struct message message;
	static struct iovec vector;

	vector = (struct iovec){ message.data, room };
	message.header = (struct msghdr){ .msg_name = &message.from,
					  .msg_namelen = sizeof(message.from),
					  .msg_iov = &vector,
					  .msg_iovlen = 1,
					  .msg_control = message.controls,
					  .msg_controllen = sizeof(message.controls) };
	message.len = OK(recvmsg(fd, &message.header, flags));
	return &message;
}

static struct cmsghdr *find_header(struct message *message, int level, int type)
{
	struct cmsghdr *each = CMSG_FIRSTHDR(&message->header);

	while (each && (each->cmsg_level != level || each->cmsg_type != type))
		each = CMSG_NXTHDR(&message->header, each);
	return each;
}

const void *find_control(struct message *message, int level, int type)
{
	struct cmsghdr *control = find_header(message, level, type);

	assert_non_null(control);
	return CMSG_DATA(control);
}

int control_value(struct message *message, int level, int type)
{
	struct cmsghdr *control = find_header(message, level, type);
	int value;

	if (!control)
		return -1;
	if (control->cmsg_len == CMSG_LEN(1))
		return *CMSG_DATA(control);
	assert_int_equal(control->cmsg_len, CMSG_LEN(sizeof(value)));
	memcpy(&value, CMSG_DATA(control), sizeof(value));
	return value;
}

struct dtls_path path_of(struct message *message)
{
	struct dtls_path path;

	memcpy(&path, find_control(message, SOL_DTLS, DTLS_PATH), sizeof(path));
	return path;
}
