// SPDX-License-Identifier: MIT
/* Making and deleting network devices of the type dtls. */
#include <net/if.h>
#include <stdio.h>

#include <linux/rtnetlink.h>

#include "netlink.h"

/* The kernel would put a number in place of "%d". */
static bool is_device_name(const char *name)
{
	return name && *name && strlen(name) < IF_NAMESIZE && !strpbrk(name, "%/: \t\n\v\f\r") &&
	       strcmp(name, ".") && strcmp(name, "..");
}

static struct nl_msg *link_request(int type, int flags, struct ifinfomsg link)
{
	struct nl_msg *request = nlmsg_alloc_simple(type, flags);

	if (request)
		nlmsg_append(request, &link, sizeof(link), NLMSG_ALIGNTO);
	return request;
}

/* A message has a page of room, so that adding these cannot fail. */
static void describe(struct nl_msg *request, const char *name, enum dtls_link_mode mode)
{
	struct nlattr *info, *data;

	nla_put_string(request, IFLA_IFNAME, name);
	info = nla_nest_start(request, IFLA_LINKINFO);
	nla_put_string(request, IFLA_INFO_KIND, DTLS_LINK_KIND);
	data = nla_nest_start(request, IFLA_INFO_DATA);
	nla_put_u8(request, IFLA_DTLS_MODE, mode);
	nla_nest_end(request, data);
	nla_nest_end(request, info);
}

int kdtls_device_create(const char *name, enum dtls_link_mode mode, struct kdtls_error *err)
{
	char action[sizeof("create the device ") + IF_NAMESIZE];
	struct kdtls_query query = { .action = action };
	struct nl_msg *request;

	if (!is_device_name(name))
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "'%.64s' cannot name a device; %s", name ?: "",
				  "give 1 to 15 bytes without blanks, '/', ':' or '%'");
	if (mode != DTLS_LINK_IP && mode != DTLS_LINK_ETHERNET)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "a device's mode is DTLS_LINK_IP or DTLS_LINK_ETHERNET");
	if (kdtls_netlink_load_module(err))
		return -1;

	snprintf(action, sizeof(action), "create the device %s", name);
	request = link_request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL,
			       (struct ifinfomsg){ .ifi_flags = IFF_UP, .ifi_change = IFF_UP });
	if (request)
		describe(request, name, mode);
	if (!kdtls_netlink_ask(&query, request, err))
		return (int)if_nametoindex(name) ?: kdtls_fail_errno(err, "find the new device");
	if (errno == EEXIST)
		return kdtls_fail(err, KDTLS_ERROR_NETWORK, EEXIST,
				  "there is already a device %s; delete it, or choose another name",
				  name);
	return -1;
}

static int take_kind(struct nl_msg *message, void *is_dtls)
{
	struct nlattr *info, *kind = NULL;

	info = nlmsg_find_attr(nlmsg_hdr(message), sizeof(struct ifinfomsg), IFLA_LINKINFO);
	if (info)
		kind = nla_find(nla_data(info), nla_len(info), IFLA_INFO_KIND);
	*(bool *)is_dtls = kind && !nla_strcmp(kind, DTLS_LINK_KIND);
	return NL_OK;
}

int kdtls_device_delete(int ifindex, struct kdtls_error *err)
{
	struct ifinfomsg link = { .ifi_index = ifindex };
	bool is_dtls = false;
	struct kdtls_query query = { NULL, "delete the device", take_kind, &is_dtls };

	if (ifindex > 0 && kdtls_netlink_ask(&query, link_request(RTM_GETLINK, 0, link), err))
		return -1;
	if (!is_dtls)
		return kdtls_fail(err, KDTLS_ERROR_SYSTEM, ENODEV,
				  "cannot delete the device: %d is the index of no dtls device",
				  ifindex);
	query.take = NULL;
	return kdtls_netlink_ask(&query, link_request(RTM_DELLINK, 0, link), err);
}
