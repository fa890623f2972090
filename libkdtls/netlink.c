// SPDX-License-Identifier: MIT
#include <unistd.h>

#include <netlink/genl/ctrl.h>
#include <netlink/genl/family.h>

#include "netlink.h"

/* The most that the kernel puts in one part of a dump, and more than any request has. */
#define MESSAGE_SIZE 32768

struct refusal {
	int errnum;
	char reason[160];
};

struct nl_msg *kdtls_netlink_request(int command, int version, int flags)
{
	struct nl_msg *request = nlmsg_alloc_size(MESSAGE_SIZE);

	if (request)
		genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, 0, 0, flags, command, version);
	return request;
}

/* @header's payload has the error, and after @len bytes maybe its reason. */
static void note_refusal(struct refusal *refusal, struct nlmsghdr *header, int len)
{
	struct nlattr *reason = NULL;

	if (nlmsg_datalen(header) < len)
		return;
	refusal->errnum = -*(int *)nlmsg_data(header);
	if (header->nlmsg_flags & NLM_F_ACK_TLVS)
		reason = nlmsg_find_attr(header, len, NLMSGERR_ATTR_MSG);
	if (reason)
		nla_strlcpy(refusal->reason, reason, sizeof(refusal->reason));
}

static int take_error(struct sockaddr_nl *sender, struct nlmsgerr *error, void *refusal)
{
	note_refusal(refusal, (struct nlmsghdr *)error - 1, sizeof(*error));
	return NL_STOP;
}

/* libnl overlooks the error with which a dump can end. */
static int take_end(struct nl_msg *message, void *refusal)
{
	note_refusal(refusal, nlmsg_hdr(message), sizeof(int));
	return NL_STOP;
}

static int fail_netlink(struct kdtls_error *err, int code)
{
	if (code == -NLE_NOMEM)
		return kdtls_fail_memory(err);
	return kdtls_fail(err, KDTLS_ERROR_SYSTEM, EIO,
			  "cannot ask the kdtls module over netlink: %s", nl_geterror(code));
}

static int fail_refused(const char *action, const struct refusal *refusal, struct kdtls_error *err)
{
	int errnum = refusal->errnum;

	return kdtls_fail(err, errnum == EINVAL ? KDTLS_ERROR_USAGE : KDTLS_ERROR_SYSTEM, errnum,
			  "cannot %s: %s%s", action,
			  *refusal->reason ? refusal->reason : strerror(errnum),
			  errnum == EPERM ? "; that needs root or CAP_NET_ADMIN" : "");
}

int kdtls_netlink_load_module(struct kdtls_error *err)
{
	int probe = kdtls_socket(AF_INET, err);

	if (probe < 0)
		return -1;
	close(probe);
	return 0;
}

/* Searches the list of all families, since asking for one by name would load its module. */
static int address_to_family(struct nl_sock *netlink, const char *name, struct nl_msg *request,
			     struct kdtls_error *err)
{
	struct genl_family *family;
	struct nl_cache *families;
	int code = genl_ctrl_alloc_cache(netlink, &families);

	if (code)
		return fail_netlink(err, code);
	family = genl_ctrl_search_by_name(families, name);
	nl_cache_free(families);
	if (!family)
		return kdtls_fail(err, KDTLS_ERROR_MODULE, EPROTONOSUPPORT,
				  "the kdtls kernel module is not loaded, so it has no device");
	nlmsg_hdr(request)->nlmsg_type = genl_family_get_id(family);
	genl_family_put(family);
	return 0;
}

static int converse(struct nl_sock *netlink, const struct kdtls_query *query,
		    struct nl_msg *request, struct kdtls_error *err)
{
	struct refusal refusal = {};
	int on = 1, code;

	if (nl_connect(netlink, query->family ? NETLINK_GENERIC : NETLINK_ROUTE))
		return kdtls_fail_errno(err, "open a netlink socket");
	nl_socket_set_msg_buf_size(netlink, MESSAGE_SIZE);
	if (query->family && address_to_family(netlink, query->family, request, err))
		return -1;

	/* A refusal then has its reason right after the request's header. */
	if (!setsockopt(nl_socket_get_fd(netlink), SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on)))
		setsockopt(nl_socket_get_fd(netlink), SOL_NETLINK, NETLINK_EXT_ACK, &on,
			   sizeof(on));
	nl_socket_modify_err_cb(netlink, NL_CB_CUSTOM, take_error, &refusal);
	nl_socket_modify_cb(netlink, NL_CB_FINISH, NL_CB_CUSTOM, take_end, &refusal);
	if (query->take) {
		nl_socket_disable_auto_ack(netlink);
		nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, query->take, query->arg);
	}
	code = nl_send_auto(netlink, request);
	if (code >= 0)
		code = nl_recvmsgs_default(netlink);
	if (refusal.errnum)
		return fail_refused(query->action, &refusal, err);
	return code < 0 ? fail_netlink(err, code) : 0;
}

int kdtls_netlink_ask(const struct kdtls_query *query, struct nl_msg *request,
		      struct kdtls_error *err)
{
	struct nl_sock *netlink = request ? nl_socket_alloc() : NULL;
	int result = netlink ? converse(netlink, query, request, err) : kdtls_fail_memory(err);
	int errnum = errno;

	nl_socket_free(netlink);
	nlmsg_free(request);
	errno = errnum;
	return result;
}
