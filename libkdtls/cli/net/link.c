// SPDX-License-Identifier: MIT
#include <errno.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>

#include <linux/if.h>
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include "net/link.h"

static struct nlattr *link_attribute(struct nlmsghdr *reply, int type)
{
	return nlmsg_find_attr(reply, sizeof(struct ifinfomsg), type);
}

static struct nl_msg *link_message(int type, int ifindex)
{
	struct ifinfomsg header = { .ifi_index = ifindex };

	return rtnl_message(type, 0, &header, sizeof(header));
}

static int read_state(struct nlmsghdr *reply, void *state)
{
	const struct ifinfomsg *header = nlmsg_data(reply);

	*(struct link_state *)state = (struct link_state){
		.has_carrier = header->ifi_flags & IFF_LOWER_UP,
		.is_ethernet = header->ifi_type == ARPHRD_ETHER,
		.mtu = rtnl_get_u32(link_attribute(reply, IFLA_MTU)),
		.max_mtu = rtnl_get_u32(link_attribute(reply, IFLA_MAX_MTU)),
	};
	return 0;
}

int link_read(struct nl_sock *rtnl, int ifindex, struct link_state *state)
{
	return rtnl_request(rtnl, link_message(RTM_GETLINK, ifindex), read_state, state);
}

static int add_if_tunnel(struct nlmsghdr *reply, void *indexes)
{
	struct nlattr *info = link_attribute(reply, IFLA_LINKINFO);
	struct nlattr *kind = info ? nla_find(nla_data(info), nla_len(info), IFLA_INFO_KIND) : NULL;
	const struct ifinfomsg *header = nlmsg_data(reply);

	if (kind && !nla_strcmp(kind, DTLS_LINK_KIND))
		set_add(indexes, &header->ifi_index);
	return 0;
}

int link_list_tunnels(struct nl_sock *rtnl, struct set *indexes)
{
	int error = rtnl_dump(rtnl, RTM_GETLINK, sizeof(struct ifinfomsg), add_if_tunnel, indexes);

	return error ?: set_sort(indexes);
}

static int set_mtu(struct nl_sock *rtnl, int ifindex, unsigned int mtu)
{
	struct nl_msg *request = link_message(RTM_SETLINK, ifindex);

	if (request)
		nla_put_u32(request, IFLA_MTU, mtu);
	return rtnl_request(rtnl, request, NULL, NULL);
}

int link_limit_mtu(struct nl_sock *rtnl, int ifindex, unsigned int mtu)
{
	struct link_state state;
	int error = link_read(rtnl, ifindex, &state);

	if (error)
		return error;
	/* In a bridge the device keeps exactly its bound. */
	if (!mtu)
		mtu = state.is_ethernet ? ETH_DATA_LEN : state.max_mtu;
	/* The driver does not hear of a request for the MTU that it happens to have. */
	if (mtu == state.mtu)
		error = set_mtu(rtnl, ifindex, mtu > IPV6_MIN_MTU ? mtu - 1 : mtu + 1);
	return error ?: set_mtu(rtnl, ifindex, mtu);
}

struct address_dump {
	unsigned int ifindex;
	struct set *own;
	struct set *others;
};

static int read_address(struct nlmsghdr *reply, void *arg)
{
	const struct ifaddrmsg *header = nlmsg_data(reply);
	struct nlattr *attributes[IFA_MAX + 1];
	struct address_dump *dump = arg;
	struct kdtls_prefix address;

	if (header->ifa_index != dump->ifindex)
		return 0;
	if (nlmsg_parse(reply, sizeof(*header), attributes, IFA_MAX, NULL))
		return -EBADMSG;
	address = rtnl_get_prefix(attributes[IFA_LOCAL] ?: attributes[IFA_ADDRESS],
				  header->ifa_family, header->ifa_prefixlen);
	set_add(rtnl_get_u8(attributes[IFA_PROTO]) == OWN_PROTOCOL ? dump->own : dump->others,
		&address);
	return 0;
}

int link_read_addresses(struct nl_sock *rtnl, int ifindex, struct set *own, struct set *others)
{
	struct address_dump dump = { ifindex, own, others };
	int error = rtnl_dump(rtnl, RTM_GETADDR, sizeof(struct ifaddrmsg), read_address, &dump);

	error = error ?: set_sort(own);
	return error ?: set_sort(others);
}

static struct nl_msg *address_message(int type, int flags, int ifindex,
				      const struct kdtls_prefix *address)
{
	struct ifaddrmsg header = {
		.ifa_family = address->family,
		.ifa_prefixlen = address->len,
		.ifa_flags = address->family == AF_INET6 ? IFA_F_NODAD : 0,
		.ifa_index = ifindex,
	};
	struct nl_msg *request = rtnl_message(type, flags, &header, sizeof(header));

	if (request) {
		rtnl_put_address(request, IFA_LOCAL, address);
		/* Without this, IPv4 would delete the address of any length. */
		rtnl_put_address(request, IFA_ADDRESS, address);
	}
	return request;
}

int link_add_address(struct nl_sock *rtnl, int ifindex, const struct kdtls_prefix *address,
		     unsigned int metric)
{
	struct nl_msg *request = address_message(RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, ifindex,
						 address);

	if (request) {
		nla_put_u8(request, IFA_PROTO, OWN_PROTOCOL);
		nla_put_u32(request, IFA_RT_PRIORITY, metric);
	}
	return rtnl_request(rtnl, request, NULL, NULL);
}

/* By default, the first IPv4 address of a network takes the others with it when it goes. */
static int promote_secondaries(struct nl_sock *rtnl, int ifindex)
{
	struct nl_msg *request = link_message(RTM_SETLINK, ifindex);
	struct nlattr *families, *ipv4, *settings;

	if (!request)
		return -ENOMEM;
	families = nla_nest_start(request, IFLA_AF_SPEC);
	ipv4 = nla_nest_start(request, AF_INET);
	settings = nla_nest_start(request, IFLA_INET_CONF);
	nla_put_u32(request, IPV4_DEVCONF_PROMOTE_SECONDARIES, 1);
	nla_nest_end(request, settings);
	nla_nest_end(request, ipv4);
	nla_nest_end(request, families);
	return rtnl_request(rtnl, request, NULL, NULL);
}

int link_delete_address(struct nl_sock *rtnl, int ifindex, const struct kdtls_prefix *address)
{
	int error = address->family == AF_INET ? promote_secondaries(rtnl, ifindex) : 0;

	if (!error)
		error = rtnl_request(rtnl, address_message(RTM_DELADDR, 0, ifindex, address), NULL,
				     NULL);
	return error == -EADDRNOTAVAIL ? 0 : error;
}
