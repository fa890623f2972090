// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/ether.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include <linux/ethtool.h>
#include <linux/if_packet.h>

#include "device.h"

/* Consumes @message. Returns the reply, or else the acknowledgment, or NULL and errno. */
static struct nlmsghdr *exchange(int protocol, struct nl_msg *message)
{
	static __thread max_align_t space[2048];
	struct nlmsghdr *request = nlmsg_hdr(message), *reply = (void *)space;
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol), error = 0;

	request->nlmsg_flags |= NLM_F_REQUEST | NLM_F_ACK;
	if (fd < 0 || send(fd, request, request->nlmsg_len, 0) < 0 ||
	    recv(fd, space, sizeof(space), MSG_DONTWAIT) < 0)
		error = errno;
	else if (reply->nlmsg_type == NLMSG_ERROR)
		error = -((struct nlmsgerr *)nlmsg_data(reply))->error;
	nlmsg_free(message);
	close(fd);
	errno = error;
	return error ? NULL : reply;
}

/* The ID changes when the module is reloaded, which also deletes every device. */
static int family_id;

static void find_family(void)
{
	struct nl_sock *resolver = nl_socket_alloc();

	RETURNS(genl_connect(resolver), 0);
	family_id = OK(genl_ctrl_resolve(resolver, KDTLS_DEVICE_FAMILY_NAME));
	nl_socket_free(resolver);
}

int try_create_link(u8 mode)
{
	struct nl_msg *message = nlmsg_alloc_simple(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL);
	struct ifinfomsg link = {};
	struct nlattr *info, *data;

	nlmsg_append(message, &link, sizeof(link), NLMSG_ALIGNTO);
	nla_put_string(message, IFLA_IFNAME, DEVICE);
	info = nla_nest_start(message, IFLA_LINKINFO);
	nla_put_string(message, IFLA_INFO_KIND, DTLS_LINK_KIND);
	data = nla_nest_start(message, IFLA_INFO_DATA);
	nla_put_u8(message, IFLA_DTLS_MODE, mode);
	nla_nest_end(message, data);
	nla_nest_end(message, info);
	return exchange(NETLINK_ROUTE, message) ? (int)if_nametoindex(DEVICE) : -1;
}

int tap_on(int index)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET, .sll_ifindex = index };
	int fd = OK(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));

	address.sll_protocol = htons(ETH_P_ALL);
	set_int(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
	set_timeout(fd, SO_RCVTIMEO, WAIT_LIMIT_MS);
	OK(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

struct device device_here(enum dtls_link_mode mode)
{
	int index = OK(try_create_link(mode));

	find_family();
	/* Otherwise IPv6 would send neighbour and router solicitations. */
	if (mode == DTLS_LINK_ETHERNET)
		write_file(AT_FDCWD, "/proc/sys/net/ipv6/conf/" DEVICE "/disable_ipv6", "1");
	device_ioctl(DEVICE, SIOCSIFFLAGS, (struct ifreq){ .ifr_flags = IFF_UP | IFF_NOARP });
	return (struct device){ index, tap_on(index) };
}

struct device device_alone(enum dtls_link_mode mode)
{
	enter_new_namespace();
	return device_here(mode);
}

static void put_entry(struct nl_msg *message, char *text)
{
	struct nlattr *nest = nla_nest_start(message, KDTLS_DEVICE_A_PEER_ALLOWED);
	const char *name = strsep(&text, "/");
	int domain = AF_PACKET, len = ETH_ALEN;
	u8 address[16];

	if (inet_pton(AF_INET, name, address)) {
		domain = AF_INET;
		len = 4;
	} else if (inet_pton(AF_INET6, name, address)) {
		domain = AF_INET6;
		len = 16;
	} else {
		assert_non_null(ether_aton_r(name, (struct ether_addr *)address));
	}
	nla_put_u16(message, KDTLS_DEVICE_A_ALLOWED_FAMILY, domain);
	nla_put(message, KDTLS_DEVICE_A_ALLOWED_ADDRESS, len, address);
	if (text)
		nla_put_u8(message, KDTLS_DEVICE_A_ALLOWED_PREFIX_LEN, strtol(text, NULL, 10));
	nla_nest_end(message, nest);
}

static void put_odd_entry(struct nl_msg *message, u16 domain, int len)
{
	struct nlattr *nest = nla_nest_start(message, KDTLS_DEVICE_A_PEER_ALLOWED);

	if (domain)
		nla_put_u16(message, KDTLS_DEVICE_A_ALLOWED_FAMILY, domain);
	if (len)
		nla_put(message, KDTLS_DEVICE_A_ALLOWED_ADDRESS, len, pattern);
	nla_nest_end(message, nest);
}

static struct nlmsghdr *ask(u8 command, struct peer_command arguments)
{
	struct nl_msg *message = nlmsg_alloc_size(65536);
	char *allowed = arguments.allowed ? strdupa(arguments.allowed) : NULL;

	genlmsg_put(message, 0, 0, family_id, 0, 0, command, KDTLS_DEVICE_FAMILY_VERSION);
	if (arguments.index)
		nla_put_u32(message, KDTLS_DEVICE_A_PEER_IFINDEX, arguments.index);
	if (arguments.id)
		nla_put_u64(message, KDTLS_DEVICE_A_PEER_ID, arguments.id);
	if (arguments.fd)
		nla_put_s32(message, KDTLS_DEVICE_A_PEER_FD, arguments.fd);
	if (arguments.type)
		nla_put_u8(message, KDTLS_DEVICE_A_PEER_DATA_TYPE, arguments.type - 1);
	if (arguments.replaces)
		nla_put_u64(message, KDTLS_DEVICE_A_PEER_REPLACES, arguments.replaces);
	if (arguments.confirmed)
		nla_put_u32(message, KDTLS_DEVICE_A_PEER_PATH_CONFIRMED, arguments.confirmed);
	if (arguments.limit)
		nla_put_u32(message, KDTLS_DEVICE_A_PEER_PATH_LIMIT, arguments.limit);
	if (arguments.append)
		nla_put_u64(message, KDTLS_DEVICE_A_PEER_APPEND, arguments.append);
	if (arguments.more)
		nla_put_u64(message, KDTLS_DEVICE_A_PEER_MORE, arguments.more);
	while (allowed)
		put_entry(message, strsep(&allowed, " "));
	if (arguments.odd_family || arguments.odd_len)
		put_odd_entry(message, arguments.odd_family, arguments.odd_len);
	return exchange(NETLINK_GENERIC, message);
}

static u64 stat_in(struct nlmsghdr *reply, int type)
{
	const struct nlattr *attribute = nlmsg_find_attr(reply, GENL_HDRLEN, type);

	assert_non_null(attribute);
	return nla_len(attribute) == 8 ? nla_get_u64(attribute) : nla_get_u32(attribute);
}

long try_command(u8 command, struct peer_command arguments)
{
	struct nlmsghdr *reply = ask(command, arguments);

	if (!reply)
		return -1;
	return reply->nlmsg_type == NLMSG_ERROR ? 0 : stat_in(reply, KDTLS_DEVICE_A_PEER_ID);
}

long try_attach(struct device device, int fd, const char *allowed, int type)
{
	struct peer_command command = { device.index, 0, fd, allowed, .type = type + 1 };

	return try_command(KDTLS_DEVICE_CMD_PEER_ADD, command);
}

int try_open_fallback(struct device device, const char *allowed, u64 *id)
{
	struct peer_command command = { device.index, .allowed = allowed };
	struct nlmsghdr *reply = ask(KDTLS_DEVICE_CMD_FALLBACK_OPEN, command);

	if (!reply)
		return -1;
	*id = stat_in(reply, KDTLS_DEVICE_A_PEER_ID);
	return stat_in(reply, KDTLS_DEVICE_A_PEER_FD);
}

int try_lock(struct device device)
{
	struct peer_command command = { .index = device.index };
	struct nlmsghdr *reply = ask(KDTLS_DEVICE_CMD_LOCK, command);

	return reply ? (int)stat_in(reply, KDTLS_DEVICE_A_PEER_FD) : -1;
}

bool has_carrier(void)
{
	struct ethtool_value link = { .cmd = ETHTOOL_GLINK };
	struct ifreq flags = device_ioctl(DEVICE, SIOCGIFFLAGS, (struct ifreq){});

	/* This waits for the RTNL, under which the flag is set before the queue starts. */
	device_ioctl(DEVICE, SIOCETHTOOL, (struct ifreq){ .ifr_data = (void *)&link });
	return link.data && (flags.ifr_flags & IFF_RUNNING);
}

void wait_for_no_carrier(void)
{
	WAIT_UNTIL(!(device_ioctl(DEVICE, SIOCGIFFLAGS, (struct ifreq){}).ifr_flags & IFF_RUNNING));
	assert_false(has_carrier());
}

u64 attach(struct device device, int fd, const char *allowed, int type)
{
	u64 id = OK(try_attach(device, fd, allowed, type));

	WAIT_UNTIL(has_carrier());
	return id;
}

struct peer *attached_peer(struct device device, const char *allowed)
{
	struct peer *peer = peer_established();

	attach(device, peer->dtls, allowed, NO_TYPE);
	return peer;
}

struct fallback open_fallback(struct device device, const char *allowed)
{
	struct fallback fallback = { .device = device };

	fallback.fd = OK(try_open_fallback(device, allowed, &fallback.id));
	WAIT_UNTIL(has_carrier());
	return fallback;
}

void reserve(struct device device, const char *prefixes)
{
	struct peer_command command = { device.index, .allowed = prefixes };

	OK(try_command(KDTLS_DEVICE_CMD_RESERVE, command));
}

long try_reserve_many(struct device device, size_t count)
{
	char list[16 * DTLS_LINK_MAX_ALLOWED];
	struct peer_command command = { device.index, .allowed = list };

	for (size_t i = 0, len = 0; i < count; i++) {
		len += sprintf(list + len, "%s10.%zu.%zu.%zu", len ? " " : "", i >> 16,
			       i >> 8 & 0xff, i & 0xff);
		command.more = i + 1 < count;
		if (command.more && (i + 1) % DTLS_LINK_MAX_ALLOWED)
			continue;
		if (try_command(KDTLS_DEVICE_CMD_RESERVE, command))
			return -1;
		command.append = 1;
		len = 0;
	}
	return 0;
}

static struct nlmsghdr *describe(struct device device, int fd)
{
	return ask(KDTLS_DEVICE_CMD_PEER_GET,
		   (struct peer_command){ .index = device.index, .fd = fd });
}

bool is_attached(struct device device, int fd)
{
	if (describe(device, fd))
		return true;
	RETURNS(errno, ENOENT);
	return false;
}

u64 stat_of_named(struct peer_command peer, int attribute)
{
	struct nlmsghdr *reply = ask(KDTLS_DEVICE_CMD_PEER_GET, peer);

	assert_non_null(reply);
	return stat_in(reply, attribute);
}

u64 peer_stat(struct device device, int fd, int attribute)
{
	return stat_of_named((struct peer_command){ .index = device.index, .fd = fd }, attribute);
}

void expect_peer_stat(struct device device, int fd, int attribute, u64 value)
{
	WAIT_UNTIL(peer_stat(device, fd, attribute) >= value);
	RETURNS(peer_stat(device, fd, attribute), value);
}

const char *last_spoofed(struct device device, int fd)
{
	struct nlattr *nest = nlmsg_find_attr(describe(device, fd), GENL_HDRLEN,
					      KDTLS_DEVICE_A_PEER_LAST_SPOOFED);
	struct nlattr *attrs[KDTLS_DEVICE_A_ALLOWED_MAX + 1];
	void *address;
	int domain;

	if (!nest)
		return "";
	RETURNS(nla_parse_nested(attrs, KDTLS_DEVICE_A_ALLOWED_MAX, nest, NULL), 0);
	domain = nla_get_u16(attrs[KDTLS_DEVICE_A_ALLOWED_FAMILY]);
	address = nla_data(attrs[KDTLS_DEVICE_A_ALLOWED_ADDRESS]);
	if (domain == AF_PACKET)
		return ether_ntoa(address);
	return inet_ntop(domain, address, scratch(INET6_ADDRSTRLEN), INET6_ADDRSTRLEN);
}

struct rtnl_link_stats64 link_stats(struct device device)
{
	struct nl_msg *message = nlmsg_alloc_simple(RTM_GETLINK, 0);
	struct ifinfomsg link = { .ifi_index = device.index };
	struct rtnl_link_stats64 stats = {};
	struct nlmsghdr *reply;

	nlmsg_append(message, &link, sizeof(link), NLMSG_ALIGNTO);
	reply = exchange(NETLINK_ROUTE, message);
	assert_non_null(reply);
	OK(nla_memcpy(&stats, nlmsg_find_attr(reply, sizeof(link), IFLA_STATS64), sizeof(stats)));
	return stats;
}

int device_mtu(void)
{
	return device_ioctl(DEVICE, SIOCGIFMTU, (struct ifreq){}).ifr_mtu;
}
