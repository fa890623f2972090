// SPDX-License-Identifier: MIT
#include <errno.h>

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include <linux/kdtls_netlink.h>

#include "netlink.h"
#include "util/netlink.h"

/* The kernel's reply to one command. */
struct reply {
	struct request *request;
	int errnum;
};

static void parse_message(struct agent_socket *agent, struct nlmsghdr *message, struct reply *reply)
{
	if (message->nlmsg_type == NLMSG_ERROR) {
		reply->errnum = -((struct nlmsgerr *)nlmsg_data(message))->error;
	} else if (genlmsg_hdr(message)->cmd == KDTLS_CMD_REQUEST_READY) {
		agent->notified = true;
	} else if (genlmsg_hdr(message)->cmd == KDTLS_CMD_REQUEST_TAKE && !reply->request) {
		reply->request = request_new(message);
		reply->errnum = reply->request ? 0 : errno;
	}
}

/* The kernel queues its reply before the send returns, so there is no need to wait. */
static void receive_all(struct agent_socket *agent, struct reply *reply)
{
	struct sockaddr_nl sender;
	unsigned char *bytes;
	int len;

	while ((len = nl_recv(agent->socket, &sender, &bytes, NULL)) > 0) {
		/* Ignore other senders: any process with CAP_NET_ADMIN can write to us. */
		for (struct nlmsghdr *message = (void *)bytes;
		     !sender.nl_pid && nlmsg_ok(message, len); message = nlmsg_next(message, &len))
			parse_message(agent, message, reply);
		free(bytes);
	}
}

static struct reply send_command(struct agent_socket *agent, int cmd, int flags)
{
	struct reply reply = { .errnum = ENOBUFS };

	if (genl_send_simple(agent->socket, agent->family, cmd, KDTLS_AGENT_VERSION_ADDRESSES,
			     flags) >= 0)
		receive_all(agent, &reply);
	return reply;
}

/* Asking for the family loads the module. */
static int find_family(struct agent_socket *agent)
{
	agent->family = genl_ctrl_resolve(agent->socket, KDTLS_FAMILY_NAME);
	if (agent->family >= 0)
		return 0;
	if (agent->family == -NLE_OBJ_NOTFOUND)
		log_message(
			"the kdtls kernel module is not loaded; run 'kdtls doctor' to learn why");
	else
		log_message("cannot find the kdtls module: %s", nl_geterror(agent->family));
	return -1;
}

static const char *register_hint(int errnum)
{
	switch (errnum) {
	case EBUSY:
		return "this network namespace has another; stop that one first";
	case EPERM:
		return "run kdtlsd as root, or with CAP_NET_ADMIN";
	case EOPNOTSUPP:
		return "the loaded module is older than kdtlsd; run 'kdtls doctor'";
	default:
		return "run 'kdtls doctor'";
	}
}

int agent_socket_open(struct agent_socket *agent)
{
	int code, errnum;

	*agent = (struct agent_socket){};
	code = kdtls_nl_open(&agent->socket, NETLINK_GENERIC);
	if (code < 0) {
		log_message("cannot open a netlink socket: %s", nl_geterror(code));
		return -1;
	}
	if (find_family(agent))
		return -1;
	nl_socket_disable_auto_ack(agent->socket);
	nl_socket_enable_msg_peek(agent->socket);
	nl_socket_set_nonblocking(agent->socket);

	errnum = send_command(agent, KDTLS_CMD_AGENT_REGISTER, NLM_F_ACK).errnum;
	if (!errnum)
		return 0;
	log_message("cannot become the agent (%s): %s", strerror(errnum), register_hint(errnum));
	return -1;
}

int agent_socket_fd(const struct agent_socket *agent)
{
	return nl_socket_get_fd(agent->socket);
}

struct request *agent_socket_take_request(struct agent_socket *agent)
{
	struct reply reply;

	do {
		agent->notified = false;
		reply = send_command(agent, KDTLS_CMD_REQUEST_TAKE, 0);
	} while (reply.errnum == EAGAIN && agent->notified);
	errno = reply.errnum;
	return reply.request;
}
