// SPDX-License-Identifier: MIT
#include <errno.h>

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include <linux/kdtls_netlink.h>

#include "channel.h"

/* What has come back for one command. */
struct answer {
	struct request *request;
	int errnum;
};

static void take_message(struct channel *channel, struct nlmsghdr *message, struct answer *answer)
{
	if (message->nlmsg_type == NLMSG_ERROR) {
		answer->errnum = -((struct nlmsgerr *)nlmsg_data(message))->error;
	} else if (genlmsg_hdr(message)->cmd == KDTLS_CMD_REQUEST_READY) {
		channel->announced = true;
	} else if (genlmsg_hdr(message)->cmd == KDTLS_CMD_REQUEST_TAKE && !answer->request) {
		answer->request = request_new(message);
		answer->errnum = answer->request ? 0 : errno;
	}
}

/* The kernel answers before the send returns, so nothing has to be waited for. */
static void receive_all(struct channel *channel, struct answer *answer)
{
	struct sockaddr_nl sender;
	unsigned char *bytes;
	int len;

	while ((len = nl_recv(channel->socket, &sender, &bytes, NULL)) > 0) {
		/* Any process can send to a netlink socket, if it has CAP_NET_ADMIN. */
		for (struct nlmsghdr *each = (void *)bytes; !sender.nl_pid && nlmsg_ok(each, len);
		     each = nlmsg_next(each, &len))
			take_message(channel, each, answer);
		free(bytes);
	}
}

static struct answer command(struct channel *channel, int number, int flags)
{
	struct answer answer = { .errnum = ENOBUFS };

	if (genl_send_simple(channel->socket, channel->family, number, KDTLS_FAMILY_VERSION,
			     flags) >= 0)
		receive_all(channel, &answer);
	return answer;
}

/* Asking for the family loads the module. */
static int find_family(struct channel *channel)
{
	channel->family = genl_ctrl_resolve(channel->socket, KDTLS_FAMILY_NAME);
	if (channel->family >= 0)
		return 0;
	if (channel->family == -NLE_OBJ_NOTFOUND)
		log_always(
			"the kdtls kernel module is not loaded; run 'kdtls doctor' to learn why");
	else
		log_always("cannot find the kdtls module: %s", nl_geterror(channel->family));
	return -1;
}

static const char *remedy(int errnum)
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

int channel_open(struct channel *channel)
{
	int code, errnum;

	*channel = (struct channel){ .socket = nl_socket_alloc() };
	code = channel->socket ? genl_connect(channel->socket) : -NLE_NOMEM;
	if (code < 0) {
		log_always("cannot open a netlink socket: %s", nl_geterror(code));
		return -1;
	}
	if (find_family(channel))
		return -1;
	nl_socket_disable_auto_ack(channel->socket);
	nl_socket_enable_msg_peek(channel->socket);
	nl_socket_set_nonblocking(channel->socket);

	errnum = command(channel, KDTLS_CMD_AGENT_REGISTER, NLM_F_ACK).errnum;
	if (!errnum)
		return 0;
	log_always("cannot become the agent (%s): %s", strerror(errnum), remedy(errnum));
	return -1;
}

int channel_fd(const struct channel *channel)
{
	return nl_socket_get_fd(channel->socket);
}

struct request *channel_take(struct channel *channel)
{
	struct answer answer;

	do {
		channel->announced = false;
		answer = command(channel, KDTLS_CMD_REQUEST_TAKE, 0);
	} while (answer.errnum == EAGAIN && channel->announced);
	errno = answer.errnum;
	return answer.request;
}
