// SPDX-License-Identifier: GPL-2.0-only
/* sendmsg(), recvmsg() and SIOCINQ: choosing the path for the socket's state. */
#include "agent/agent.h"
#include "base/cmsg.h"
#include "conn/cleartext.h"
#include "listen/validate.h"
#include "rx/recv.h"
#include "sock.h"
#include "socket/cgroup.h"
#include "socket/io.h"
#include "socket/sockopt.h"
#include "tx/send.h"

static noinline int kdtls_sendmsg_unestablished(struct kdtls_sock *dsk, struct msghdr *msg)
{
	bool listens = READ_ONCE(dsk->state) == DTLS_STATE_LISTENING;
	long timeout = sock_sndtimeo(&dsk->inet.sk, msg->msg_flags & MSG_DONTWAIT);

	if (kdtls_is_cleartext(dsk))
		return kdtls_cleartext_sendmsg(dsk, msg);
	if (!kdtls_is_delegated(dsk))
		return listens ? kdtls_validation_sendmsg(dsk, msg, false) :
				 kdtls_send(dsk, msg, KDTLS_SENDER_OWNER);
	if (kdtls_cmsg_has_handshake(msg))
		return -EPERM;
	return listens				     ? -ENOTCONN :
	       kdtls_agent_client_wait(dsk, timeout) ?:
						       kdtls_send(dsk, msg, KDTLS_SENDER_OWNER);
}

int kdtls_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct kdtls_sock *dsk = kdtls_sk(sock->sk);
	int err;

	if (unlikely(msg->msg_name)) {
		err = kdtls_cgroup_sendmsg(sock->sk, msg->msg_name, msg->msg_namelen);
		if (err)
			return err;
	}
	return likely(kdtls_is_established(dsk)) ? kdtls_send(dsk, msg, KDTLS_SENDER_OWNER) :
						   kdtls_sendmsg_unestablished(dsk, msg);
}

static noinline int kdtls_recvmsg_unestablished(struct kdtls_sock *dsk, struct msghdr *msg,
						int flags)
{
	bool listens = READ_ONCE(dsk->state) == DTLS_STATE_LISTENING;
	long timeout = sock_rcvtimeo(&dsk->inet.sk, flags & MSG_DONTWAIT);

	BUILD_BUG_ON(MSG_DTLS_HANDSHAKE != MSG_OOB);
	if (kdtls_is_cleartext(dsk))
		return kdtls_cleartext_recvmsg(dsk, msg, flags);
	if (kdtls_is_delegated(dsk) && (flags & MSG_DTLS_HANDSHAKE))
		return -EPERM;
	if (listens)
		return flags & MSG_DTLS_HANDSHAKE ? kdtls_validation_recvmsg(dsk, msg, flags) :
						    -ENOTCONN;
	if (kdtls_is_delegated(dsk))
		return kdtls_agent_client_wait(dsk, timeout) ?: kdtls_recv(dsk, msg, flags, false);
	return kdtls_recv(dsk, msg, flags, false);
}

int kdtls_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags)
{
	struct kdtls_sock *dsk = kdtls_sk(sock->sk);
	int ret = kdtls_sockopt_check_receiver(sock->sk);

	if (unlikely(flags & MSG_ERRQUEUE))
		return kdtls_recv_error(sock->sk, msg, len);
	if (ret)
		return ret;
	ret = likely(kdtls_is_established(dsk)) ? kdtls_recv(dsk, msg, flags, false) :
						  kdtls_recvmsg_unestablished(dsk, msg, flags);
	if (msg->msg_name && ret >= 0)
		kdtls_cgroup_recvmsg(sock->sk, msg->msg_name, msg->msg_namelen);
	return ret;
}

int kdtls_ioctl_inq(struct kdtls_sock *dsk)
{
	return kdtls_is_cleartext(dsk) ? kdtls_cleartext_next_len(dsk) : kdtls_rx_next_len(dsk);
}
