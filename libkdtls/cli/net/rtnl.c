// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdbool.h>

#include "net/prefix.h"
#include "net/rtnl.h"
#include "util/netlink.h"

struct exchange {
	rtnl_visit_fn *visit;
	void *arg;
	int error;
	bool done;
};

struct nl_sock *rtnl_open(void)
{
	struct nl_sock *rtnl;

	kdtls_nl_open(&rtnl, NETLINK_ROUTE);
	return rtnl;
}

struct nl_msg *rtnl_message(int type, int flags, const void *header, size_t len)
{
	struct nl_msg *request = nlmsg_alloc_simple(type, flags);

	if (request)
		nlmsg_append(request, (void *)header, len, NLMSG_ALIGNTO);
	return request;
}

static void handle_reply(struct exchange *exchange, struct nlmsghdr *reply)
{
	int error = 0;

	/* Both of these start with an error number. */
	exchange->done = reply->nlmsg_type == NLMSG_ERROR || reply->nlmsg_type == NLMSG_DONE;
	if (reply->nlmsg_flags & NLM_F_DUMP_INTR)
		error = -EINTR;
	else if (exchange->done)
		error = *(int *)nlmsg_data(reply);
	else if (exchange->visit && !exchange->error)
		error = exchange->visit(reply, exchange->arg);
	exchange->error = exchange->error ?: error;
}

int rtnl_request(struct nl_sock *rtnl, struct nl_msg *request, rtnl_visit_fn *visit, void *arg)
{
	struct exchange exchange = { .visit = visit, .arg = arg };
	int len = request ? nl_send_auto(rtnl, request) : -NLE_NOMEM;

	nlmsg_free(request);
	while (len > 0 && !exchange.done) {
		unsigned char *replies = NULL;
		struct sockaddr_nl sender;
		struct nlmsghdr *reply;
		int left;

		len = nl_recv(rtnl, &sender, &replies, NULL);
		left = len;
		for (reply = (struct nlmsghdr *)replies; left > 0 && nlmsg_ok(reply, left);
		     reply = nlmsg_next(reply, &left))
			handle_reply(&exchange, reply);
		free(replies);
	}
	if (len <= 0)
		return len == -NLE_NOMEM ? -ENOMEM : -EIO;
	return exchange.error;
}

int rtnl_request_once(struct nl_msg *request, rtnl_visit_fn *visit, void *arg)
{
	struct nl_sock *rtnl = rtnl_open();
	int error;

	if (!rtnl) {
		error = -errno;
		nlmsg_free(request);
		return error;
	}
	error = rtnl_request(rtnl, request, visit, arg);
	nl_socket_free(rtnl);
	return error;
}

int rtnl_dump(struct nl_sock *rtnl, int type, size_t len, rtnl_visit_fn *visit, void *arg)
{
	static const struct ifinfomsg largest_header;

	return rtnl_request(rtnl, rtnl_message(type, NLM_F_DUMP, &largest_header, len), visit, arg);
}

uint8_t rtnl_get_u8(const struct nlattr *attribute)
{
	return attribute ? nla_get_u8(attribute) : 0;
}

uint32_t rtnl_get_u32(const struct nlattr *attribute)
{
	return attribute ? nla_get_u32(attribute) : 0;
}

struct kdtls_prefix rtnl_get_prefix(const struct nlattr *attribute, int family, unsigned int len)
{
	struct kdtls_prefix prefix = { .family = family, .len = len };

	nla_memcpy(prefix.address, attribute, sizeof(prefix.address));
	return prefix;
}

void rtnl_put_address(struct nl_msg *request, int type, const struct kdtls_prefix *address)
{
	if (address->family)
		nla_put(request, type, prefix_max_len(address->family) / 8, address->address);
}
