// SPDX-License-Identifier: MIT
#include "../command.h"
#include "traffic.h"

/* What one call takes with DTLS_SEGMENT, and gives with DTLS_GRO. */
#define JOINED_BYTES 65536

/* Apart, so that nothing that was received is ever sent on as filler. */
static char outgoing[BATCH_RECORDS * DTLS_MAX_RECORD], incoming[BATCH_RECORDS * DTLS_MAX_RECORD];

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

uint64_t traffic_size_limit(int fd, enum batching batch)
{
	socklen_t len = sizeof(int);
	int fits;

	/* Only records that are sent singly can go in IP fragments. */
	if (batch != BATCH_GSO || getsockopt(fd, SOL_DTLS, DTLS_MAX_PAYLOAD, &fits, &len))
		return WIRE_MAX_SIZE;
	return fits;
}

static void lay_out(struct mmsghdr *messages, struct iovec *parts, char *buffer, size_t size,
		    unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		parts[i] = (struct iovec){ buffer + i * size, size };
		messages[i] =
			(struct mmsghdr){ .msg_hdr = { .msg_iov = &parts[i], .msg_iovlen = 1 } };
	}
}

bool traffic_is_loss(int errnum)
{
	return errnum != EAGAIN && errnum != EINTR && errnum != EMSGSIZE && errnum != EPIPE;
}

unsigned int traffic_lost(const struct plan *plan, unsigned int count)
{
	return plan->batch == BATCH_GSO ? MIN(count, JOINED_BYTES / plan->size) : 1;
}

static int send_singly(int fd, size_t size, unsigned int count)
{
	unsigned int sent = 0;

	while (sent < count && send(fd, outgoing + sent * size, size, 0) >= 0)
		sent++;
	if (!sent)
		return -1;
	return sent + (sent < count && traffic_is_loss(errno));
}

static int send_many(int fd, size_t size, unsigned int count)
{
	struct mmsghdr messages[BATCH_RECORDS];
	struct iovec parts[BATCH_RECORDS];

	lay_out(messages, parts, outgoing, size, count);
	return sendmmsg(fd, messages, count, 0);
}

/* By control message, as the socket option would cut the status too. */
static int send_joined(int fd, uint16_t size, unsigned int count)
{
	struct iovec data = { outgoing, MIN(count, JOINED_BYTES / size) * size };
	union control control = { .header = { .cmsg_len = CMSG_LEN(sizeof(size)),
					      .cmsg_level = SOL_DTLS,
					      .cmsg_type = DTLS_SEGMENT } };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t sent;

	memcpy(CMSG_DATA(&control.header), &size, sizeof(size));
	sent = sendmsg(fd, &message, 0);
	return sent < 0 ? -1 : sent / size;
}

int traffic_send(int fd, const struct plan *plan, uint64_t first, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		wire_put_header(outgoing + i * plan->size, MESSAGE_DATA, first + i);
	if (plan->batch == BATCH_GSO)
		return send_joined(fd, plan->size, count);
	if (plan->batch == BATCH_MMSG)
		return send_many(fd, plan->size, count);
	return send_singly(fd, plan->size, count);
}

bool traffic_prepare(int fd, enum batching batch)
{
	int join = batch == BATCH_GSO;

	return !setsockopt(fd, SOL_DTLS, DTLS_GRO, &join, sizeof(join));
}

static int receive_one(int fd, record_fn *take, void *arg)
{
	ssize_t len = recv(fd, incoming, DTLS_MAX_RECORD, 0);

	if (len <= 0)
		return len;
	take(arg, incoming, len);
	return 1;
}

static int receive_many(int fd, record_fn *take, void *arg)
{
	static struct mmsghdr messages[BATCH_RECORDS];
	static struct iovec parts[BATCH_RECORDS];
	int count, taken = 0;

	if (!parts[0].iov_base)
		lay_out(messages, parts, incoming, DTLS_MAX_RECORD, BATCH_RECORDS);
	count = recvmmsg(fd, messages, BATCH_RECORDS, 0, NULL);
	for (int i = 0; i < count; i++) {
		if (!messages[i].msg_len)
			continue;
		take(arg, parts[i].iov_base, messages[i].msg_len);
		taken++;
	}
	return count < 0 ? -1 : taken;
}

static int receive_joined(int fd, record_fn *take, void *arg)
{
	struct iovec data = { incoming, JOINED_BYTES };
	union control control;
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	int len = recvmsg(fd, &message, 0), size = len, taken = 0;

	if (len <= 0)
		return len;
	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_level == SOL_DTLS &&
	    control.header.cmsg_type == DTLS_GRO)
		memcpy(&size, CMSG_DATA(&control.header), sizeof(size));
	for (int at = 0; at < len; at += size, taken++)
		take(arg, incoming + at, MIN(size, len - at));
	return taken;
}

int traffic_receive(int fd, enum batching batch, record_fn *take, void *arg)
{
	if (batch == BATCH_GSO)
		return receive_joined(fd, take, arg);
	if (batch == BATCH_MMSG)
		return receive_many(fd, take, arg);
	return receive_one(fd, take, arg);
}
