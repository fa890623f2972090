// SPDX-License-Identifier: MIT
#include <unistd.h>

#include <netlink/genl/ctrl.h>
#include <netlink/genl/family.h>

#include "kernel/netlink.h"
#include "util/netlink.h"

struct nl_error {
	int errnum;
	char reason[160];
};

struct nl_msg *kdtls_genl_msg_new(int command, int version, int flags)
{
	struct nl_msg *request = nlmsg_alloc_size(KDTLS_NL_MESSAGE_SIZE);

	if (request)
		genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, 0, 0, flags, command, version);
	return request;
}

/* @header's payload starts with the error. An extended ACK may follow after @len bytes. */
static void save_error(struct nl_error *nl_error, struct nlmsghdr *header, int len)
{
	struct nlattr *reason = NULL;

	if (nlmsg_datalen(header) < len)
		return;
	nl_error->errnum = -*(int *)nlmsg_data(header);
	if (header->nlmsg_flags & NLM_F_ACK_TLVS)
		reason = nlmsg_find_attr(header, len, NLMSGERR_ATTR_MSG);
	if (reason)
		nla_strlcpy(nl_error->reason, reason, sizeof(nl_error->reason));
}

static int error_cb(struct sockaddr_nl *sender, struct nlmsgerr *error, void *nl_error)
{
	save_error(nl_error, (struct nlmsghdr *)error - 1, sizeof(*error));
	return NL_STOP;
}

/* libnl ignores an error in the NLMSG_DONE that ends a dump. */
static int finish_cb(struct nl_msg *message, void *nl_error)
{
	save_error(nl_error, nlmsg_hdr(message), sizeof(int));
	return NL_STOP;
}

static int fail_netlink(struct kdtls_error *err, int code)
{
	if (code == -NLE_NOMEM)
		return kdtls_error_nomem(err);
	return kdtls_error_set(err, KDTLS_ERROR_SYSTEM, EIO,
			       "cannot ask the kdtls module over netlink: %s", nl_geterror(code));
}

static int fail_request(const char *failure, const struct nl_error *nl_error,
			struct kdtls_error *err)
{
	int errnum = nl_error->errnum;

	return kdtls_error_set(err, errnum == EINVAL ? KDTLS_ERROR_USAGE : KDTLS_ERROR_SYSTEM,
			       errnum, "%s: %s%s", failure,
			       *nl_error->reason ? nl_error->reason : strerror(errnum),
			       errnum == EPERM ? "; that needs root or CAP_NET_ADMIN" : "");
}

int kdtls_load_module(struct kdtls_error *err)
{
	int probe = kdtls_socket(AF_INET, err);

	if (probe < 0)
		return -1;
	close(probe);
	return 0;
}

/* Searches the list of all families, since asking for one by name would load its module. */
static int resolve_family(struct nl_sock *netlink, const char *name, struct nl_msg *request,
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
		return kdtls_error_set(
			err, KDTLS_ERROR_MODULE, EPROTONOSUPPORT,
			"the kdtls kernel module is not loaded, so it has no device");
	nlmsg_hdr(request)->nlmsg_type = genl_family_get_id(family);
	genl_family_put(family);
	return 0;
}

static int send_and_receive(struct nl_sock *netlink, const struct kdtls_nl_query *query,
			    struct nl_msg *request, struct kdtls_error *err)
{
	struct nl_error nl_error = {};
	int code;

	if (query->family && resolve_family(netlink, query->family, request, err))
		return -1;

	nl_socket_modify_err_cb(netlink, NL_CB_CUSTOM, error_cb, &nl_error);
	nl_socket_modify_cb(netlink, NL_CB_FINISH, NL_CB_CUSTOM, finish_cb, &nl_error);
	if (query->parse) {
		nl_socket_disable_auto_ack(netlink);
		nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, query->parse, query->arg);
	}
	code = nl_send_auto(netlink, request);
	if (code >= 0)
		code = nl_recvmsgs_default(netlink);
	if (nl_error.errnum)
		return fail_request(query->failure, &nl_error, err);
	return code < 0 ? fail_netlink(err, code) : 0;
}

int kdtls_nl_talk(const struct kdtls_nl_query *query, struct nl_msg *request,
		  struct kdtls_error *err)
{
	struct nl_sock *netlink = NULL;
	int result, errnum;

	if (!request)
		return kdtls_error_nomem(err);
	if (kdtls_nl_open(&netlink, query->family ? NETLINK_GENERIC : NETLINK_ROUTE))
		result = kdtls_error_errno(err, "cannot open a netlink socket");
	else
		result = send_and_receive(netlink, query, request, err);
	errnum = errno;
	nl_socket_free(netlink);
	nlmsg_free(request);
	errno = errnum;
	return result;
}
