// SPDX-License-Identifier: MIT
/* Creating and deleting network devices of the type dtls. */
#include <net/if.h>
#include <stdio.h>

#include <linux/rtnetlink.h>

#include "kernel/netlink.h"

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
static void put_link_attrs(struct nl_msg *request, const char *name, enum dtls_link_mode mode)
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
	char failure[sizeof("cannot create the device ") + IF_NAMESIZE];
	struct kdtls_nl_query query = { .failure = failure };
	struct nl_msg *request;

	if (!is_device_name(name))
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"'%.64s' cannot name a device; give 1 to 15 bytes without blanks, '/', ':' or '%%'",
			name ?: "");
	if (mode != DTLS_LINK_IP && mode != DTLS_LINK_ETHERNET)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "a device's mode is DTLS_LINK_IP or DTLS_LINK_ETHERNET");
	if (kdtls_load_module(err))
		return -1;

	snprintf(failure, sizeof(failure), "cannot create the device %s", name);
	request = link_request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL,
			       (struct ifinfomsg){ .ifi_flags = IFF_UP, .ifi_change = IFF_UP });
	if (request)
		put_link_attrs(request, name, mode);
	if (!kdtls_nl_talk(&query, request, err))
		return (int)if_nametoindex(name) ?:
			       kdtls_error_errno(err, "cannot find the new device");
	if (errno == EEXIST)
		return kdtls_error_set(
			err, KDTLS_ERROR_NETWORK, EEXIST,
			"there is already a device %s; delete it, or choose another name", name);
	return -1;
}

static int parse_link_kind(struct nl_msg *message, void *is_dtls)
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
	struct kdtls_nl_query query = { NULL, "cannot delete the device", parse_link_kind,
					&is_dtls };

	if (ifindex > 0 && kdtls_nl_talk(&query, link_request(RTM_GETLINK, 0, link), err))
		return -1;
	if (!is_dtls)
		return kdtls_error_set(
			err, KDTLS_ERROR_SYSTEM, ENODEV,
			"cannot delete the device: %d is the index of no dtls device", ifindex);
	query.parse = NULL;
	return kdtls_nl_talk(&query, link_request(RTM_DELLINK, 0, link), err);
}
