// SPDX-License-Identifier: MIT
/* A device's peers, reserved prefixes and lock. uapi/kdtls-device.yaml describes the messages. */
#include <net/ethernet.h>
#include <netinet/in.h>
#include <sys/param.h>
#include <unistd.h>

#include "kernel/netlink.h"

struct dump {
	kdtls_peer_fn *visit;
	void *arg;
	bool stopped;
};

struct fallback {
	int fd;
	__s64 id;
};

static int address_len(const struct kdtls_prefix *prefix)
{
	switch (prefix->family) {
	case AF_INET:
		return sizeof(struct in_addr);
	case AF_INET6:
		return sizeof(struct in6_addr);
	case AF_PACKET:
		return ETH_ALEN;
	default:
		return 0;
	}
}

static int check_families(const struct kdtls_prefix *prefixes, size_t count,
			  struct kdtls_error *err)
{
	for (size_t i = 0; i < count; i++) {
		if (!address_len(&prefixes[i]))
			return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
					       "a prefix is of AF_INET, AF_INET6 or AF_PACKET");
	}
	return 0;
}

static int check_allowed(const struct kdtls_prefix *allowed, size_t count, struct kdtls_error *err)
{
	if (!allowed || !count || count > DTLS_LINK_MAX_ALLOWED)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, allowed && count ? E2BIG : EINVAL,
				       "a peer needs 1 to %d allowed prefixes",
				       DTLS_LINK_MAX_ALLOWED);
	return check_families(allowed, count, err);
}

/* A request has room for the longest list, so adding an attribute cannot fail. */
static struct nl_msg *peer_request(int command, int flags, int ifindex,
				   const struct kdtls_prefix *allowed, size_t count)
{
	struct nl_msg *request = kdtls_genl_msg_new(command, KDTLS_DEVICE_FAMILY_VERSION, flags);

	if (!request)
		return NULL;
	nla_put_u32(request, KDTLS_DEVICE_A_PEER_IFINDEX, ifindex);
	for (; count; count--, allowed++) {
		struct nlattr *nest = nla_nest_start(request,
						     NLA_F_NESTED | KDTLS_DEVICE_A_PEER_ALLOWED);

		nla_put_u16(request, KDTLS_DEVICE_A_ALLOWED_FAMILY, allowed->family);
		nla_put(request, KDTLS_DEVICE_A_ALLOWED_ADDRESS, address_len(allowed),
			allowed->address);
		nla_put_u8(request, KDTLS_DEVICE_A_ALLOWED_PREFIX_LEN, allowed->len);
		nla_nest_end(request, nest);
	}
	return request;
}

static int parse_id(struct nl_msg *message, void *arg)
{
	struct nlattr *id = nlmsg_find_attr(nlmsg_hdr(message), GENL_HDRLEN,
					    KDTLS_DEVICE_A_PEER_ID);

	return NLA_READ(*(__s64 *)arg, id) ? NL_OK : -NLE_MISSING_ATTR;
}

__s64 kdtls_device_replace(int ifindex, __s64 old_id, int fd, const struct kdtls_prefix *allowed,
			   size_t count, int data_type, struct kdtls_error *err)
{
	__s64 id = 0;
	struct kdtls_nl_query query = { KDTLS_DEVICE_FAMILY_NAME, "cannot attach the socket",
					parse_id, &id };
	struct nl_msg *request;

	if (check_allowed(allowed, count, err))
		return -1;
	if (data_type < -1 || data_type > UINT8_MAX)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "the data type is 0 to 255, or -1 for none");
	request = peer_request(KDTLS_DEVICE_CMD_PEER_ADD, 0, ifindex, allowed, count);
	if (request)
		nla_put_s32(request, KDTLS_DEVICE_A_PEER_FD, fd);
	if (request && data_type >= 0)
		nla_put_u8(request, KDTLS_DEVICE_A_PEER_DATA_TYPE, data_type);
	if (request && old_id)
		nla_put_u64(request, KDTLS_DEVICE_A_PEER_REPLACES, old_id);
	return kdtls_nl_talk(&query, request, err) ?: id;
}

__s64 kdtls_device_attach(int ifindex, int fd, const struct kdtls_prefix *allowed, size_t count,
			  int data_type, struct kdtls_error *err)
{
	return kdtls_device_replace(ifindex, 0, fd, allowed, count, data_type, err);
}

int kdtls_device_reserve(int ifindex, const struct kdtls_prefix *reserved, size_t count,
			 struct kdtls_error *err)
{
	struct kdtls_nl_query query = { KDTLS_DEVICE_FAMILY_NAME, "cannot reserve prefixes", NULL,
					NULL };
	/* Tells this list's messages from those of another caller. */
	__u64 tag;
	size_t done = 0;

	if ((count && !reserved) || count > DTLS_LINK_MAX_RESERVED)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, reserved ? E2BIG : EINVAL,
				       "a device takes 0 to %d reserved prefixes",
				       DTLS_LINK_MAX_RESERVED);
	if (check_families(reserved, count, err))
		return -1;
	if (getentropy(&tag, sizeof(tag)))
		return kdtls_error_errno(err, query.failure);
	do {
		size_t part = MIN(count - done, DTLS_LINK_MAX_ALLOWED);
		struct nl_msg *request = peer_request(KDTLS_DEVICE_CMD_RESERVE, 0, ifindex,
						      part ? reserved + done : NULL, part);

		if (request && done)
			nla_put_u64(request, KDTLS_DEVICE_A_PEER_APPEND, tag);
		if (request && done + part < count)
			nla_put_u64(request, KDTLS_DEVICE_A_PEER_MORE, tag);
		if (kdtls_nl_talk(&query, request, err))
			return -1;
		done += part;
	} while (done < count);
	return 0;
}

static int parse_fd(struct nl_msg *message, void *arg)
{
	struct nlattr *fd = nlmsg_find_attr(nlmsg_hdr(message), GENL_HDRLEN,
					    KDTLS_DEVICE_A_PEER_FD);

	return NLA_READ(*(int *)arg, fd) ? NL_OK : -NLE_MISSING_ATTR;
}

int kdtls_device_lock(int ifindex, struct kdtls_error *err)
{
	struct nl_msg *request = peer_request(KDTLS_DEVICE_CMD_LOCK, 0, ifindex, NULL, 0);
	int fd = -1;
	struct kdtls_nl_query query = { KDTLS_DEVICE_FAMILY_NAME, "cannot lock the device",
					parse_fd, &fd };

	return kdtls_nl_talk(&query, request, err) ?: fd;
}

static int parse_fallback(struct nl_msg *message, void *arg)
{
	struct fallback *fallback = arg;

	return parse_id(message, &fallback->id) ?: parse_fd(message, &fallback->fd);
}

int kdtls_device_open_fallback(int ifindex, const struct kdtls_prefix *allowed, size_t count,
			       __s64 *id, struct kdtls_error *err)
{
	struct fallback fallback = { .fd = -1 };
	struct kdtls_nl_query query = { KDTLS_DEVICE_FAMILY_NAME, "cannot open a fallback peer",
					parse_fallback, &fallback };
	struct nl_msg *request;

	if (check_allowed(allowed, count, err))
		return -1;
	request = peer_request(KDTLS_DEVICE_CMD_FALLBACK_OPEN, 0, ifindex, allowed, count);
	if (kdtls_nl_talk(&query, request, err))
		return -1;
	if (id)
		*id = fallback.id;
	return fallback.fd;
}

static int send_peer_request(__s64 id, const char *failure, struct nl_msg *request,
			     struct kdtls_error *err)
{
	struct kdtls_nl_query query = { .family = KDTLS_DEVICE_FAMILY_NAME, .failure = failure };

	if (request)
		nla_put_u64(request, KDTLS_DEVICE_A_PEER_ID, id);
	return kdtls_nl_talk(&query, request, err);
}

int kdtls_device_allow(int ifindex, __s64 id, const struct kdtls_prefix *allowed, size_t count,
		       struct kdtls_error *err)
{
	if (check_allowed(allowed, count, err))
		return -1;
	return send_peer_request(id, "cannot change the peer",
				 peer_request(KDTLS_DEVICE_CMD_PEER_SET, 0, ifindex, allowed,
					      count),
				 err);
}

int kdtls_device_set_path(int ifindex, __s64 id, unsigned int confirmed, unsigned int limit,
			  struct kdtls_error *err)
{
	struct nl_msg *request;

	if (confirmed < DTLS_LINK_MIN_PATH || confirmed > limit || limit > DTLS_MAX_RECORD)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a path's confirmed size and limit rise from %d to %d at most",
			DTLS_LINK_MIN_PATH, DTLS_MAX_RECORD);
	request = peer_request(KDTLS_DEVICE_CMD_PATH_SET, 0, ifindex, NULL, 0);
	if (request) {
		nla_put_u32(request, KDTLS_DEVICE_A_PEER_PATH_CONFIRMED, confirmed);
		nla_put_u32(request, KDTLS_DEVICE_A_PEER_PATH_LIMIT, limit);
	}
	return send_peer_request(id, "cannot set the peer's path", request, err);
}

int kdtls_device_detach(int ifindex, __s64 id, struct kdtls_error *err)
{
	return send_peer_request(id, "cannot detach the peer",
				 peer_request(KDTLS_DEVICE_CMD_PEER_DEL, 0, ifindex, NULL, 0), err);
}

/* The family is 0 if @nest is NULL or malformed. */
static struct kdtls_prefix read_prefix(struct nlattr *nest)
{
	struct nlattr *attrs[KDTLS_DEVICE_A_ALLOWED_MAX + 1];
	struct kdtls_prefix prefix = {};

	if (!nest || nla_parse_nested(attrs, KDTLS_DEVICE_A_ALLOWED_MAX, nest, NULL))
		return prefix;
	NLA_READ(prefix.family, attrs[KDTLS_DEVICE_A_ALLOWED_FAMILY]);
	NLA_READ(prefix.address, attrs[KDTLS_DEVICE_A_ALLOWED_ADDRESS]);
	prefix.len = 8 * address_len(&prefix);
	NLA_READ(prefix.len, attrs[KDTLS_DEVICE_A_ALLOWED_PREFIX_LEN]);
	return prefix;
}

/* Returns how many prefixes there are. */
static size_t read_allowed(struct nlmsghdr *header, struct kdtls_prefix *allowed)
{
	struct nlattr *nest;
	size_t count = 0;
	int left;

	nlmsg_for_each_attr(nest, header, GENL_HDRLEN, left) {
		if (nla_type(nest) == KDTLS_DEVICE_A_PEER_ALLOWED && count < DTLS_LINK_MAX_ALLOWED)
			allowed[count++] = read_prefix(nest);
	}
	return count;
}

static int parse_peer(struct nl_msg *message, void *arg)
{
	struct kdtls_prefix allowed[DTLS_LINK_MAX_ALLOWED];
	struct kdtls_peer peer = { .size = sizeof(peer), .allowed = allowed, .data_type = -1 };
	struct nlattr *attrs[KDTLS_DEVICE_A_PEER_MAX + 1];
	struct dump *dump = arg;
	int code = genlmsg_parse(nlmsg_hdr(message), 0, attrs, KDTLS_DEVICE_A_PEER_MAX, NULL);

	if (code)
		return code;
	peer.allowed_count = read_allowed(nlmsg_hdr(message), allowed);
	if (attrs[KDTLS_DEVICE_A_PEER_DATA_TYPE])
		peer.data_type = nla_get_u8(attrs[KDTLS_DEVICE_A_PEER_DATA_TYPE]);
	NLA_READ(peer.mtu, attrs[KDTLS_DEVICE_A_PEER_MTU]);
	NLA_READ(peer.id, attrs[KDTLS_DEVICE_A_PEER_ID]);
	NLA_READ(peer.inode, attrs[KDTLS_DEVICE_A_PEER_INODE]);
	NLA_READ(peer.idle_ms, attrs[KDTLS_DEVICE_A_PEER_IDLE_MS]);
	NLA_READ(peer.rx_packets, attrs[KDTLS_DEVICE_A_PEER_RX_PACKETS]);
	NLA_READ(peer.rx_bytes, attrs[KDTLS_DEVICE_A_PEER_RX_BYTES]);
	NLA_READ(peer.rx_empty, attrs[KDTLS_DEVICE_A_PEER_RX_EMPTY]);
	NLA_READ(peer.rx_malformed, attrs[KDTLS_DEVICE_A_PEER_RX_MALFORMED]);
	NLA_READ(peer.rx_spoofed, attrs[KDTLS_DEVICE_A_PEER_RX_SPOOFED]);
	NLA_READ(peer.rx_dropped, attrs[KDTLS_DEVICE_A_PEER_RX_DROPPED]);
	NLA_READ(peer.tx_packets, attrs[KDTLS_DEVICE_A_PEER_TX_PACKETS]);
	NLA_READ(peer.tx_bytes, attrs[KDTLS_DEVICE_A_PEER_TX_BYTES]);
	NLA_READ(peer.tx_too_big, attrs[KDTLS_DEVICE_A_PEER_TX_TOO_BIG]);
	NLA_READ(peer.tx_looped, attrs[KDTLS_DEVICE_A_PEER_TX_LOOPED]);
	NLA_READ(peer.tx_dropped, attrs[KDTLS_DEVICE_A_PEER_TX_DROPPED]);
	peer.last_spoofed = read_prefix(attrs[KDTLS_DEVICE_A_PEER_LAST_SPOOFED]);
	peer.fallback = !!attrs[KDTLS_DEVICE_A_PEER_FALLBACK];

	dump->stopped = dump->visit(dump->arg, &peer);
	return dump->stopped ? NL_STOP : NL_OK;
}

int kdtls_device_peers(int ifindex, kdtls_peer_fn *visit, void *arg, struct kdtls_error *err)
{
	struct dump dump = { .visit = visit, .arg = arg };
	struct kdtls_nl_query query = { KDTLS_DEVICE_FAMILY_NAME, "cannot list the peers",
					parse_peer, &dump };
	struct nl_msg *request;

	if (!visit)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "listing peers needs a function to call");
	request = peer_request(KDTLS_DEVICE_CMD_PEER_GET, NLM_F_DUMP, ifindex, NULL, 0);
	return kdtls_nl_talk(&query, request, err) ?: dump.stopped;
}
