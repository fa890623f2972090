// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/batch.h"
#include "common/socket.h"
#include "perf/traffic.h"
#include "perf/wire.h"

static char tx_buffer[BATCH_RECORDS * DTLS_MAX_RECORD];

uint64_t traffic_size_limit(int fd, enum batching batch)
{
	/* GSO records must fit the path MTU; the others can be sent in IP fragments. */
	if (batch != BATCH_GSO)
		return WIRE_MAX_SIZE;
	return socket_max_payload(fd) ?: WIRE_MAX_SIZE;
}

bool traffic_is_loss(int errnum)
{
	return errnum != EAGAIN && errnum != EINTR && errnum != EMSGSIZE && errnum != EPIPE;
}

unsigned int traffic_lost(const struct test_params *params, unsigned int count)
{
	return params->batch == BATCH_GSO ? MIN(count, BATCH_MESSAGE_BYTES / params->size) : 1;
}

static int send_each(int fd, size_t size, unsigned int count)
{
	unsigned int sent = 0;

	while (sent < count && send(fd, tx_buffer + sent * size, size, 0) >= 0)
		sent++;
	if (!sent)
		return -1;
	return sent + (sent < count && traffic_is_loss(errno));
}

static int send_mmsg(int fd, size_t size, unsigned int count)
{
	struct mmsghdr messages[BATCH_RECORDS];
	struct iovec parts[BATCH_RECORDS];

	for (unsigned int i = 0; i < count; i++) {
		parts[i] = (struct iovec){ tx_buffer + i * size, size };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
	}
	return sendmmsg(fd, messages, count, 0);
}

/* Uses a cmsg, since the socket option would also segment status messages. */
static int send_gso(int fd, uint16_t size, unsigned int count)
{
	struct iovec data = { tx_buffer, MIN(count, BATCH_MESSAGE_BYTES / size) * size };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
	struct batch_control control;
	ssize_t sent;

	batch_set_segment(&message, &control, size);
	sent = sendmsg(fd, &message, 0);
	return sent < 0 ? -1 : sent / size;
}

int traffic_send(int fd, const struct test_params *params, uint64_t first, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		wire_put_header(tx_buffer + i * params->size, MESSAGE_DATA, first + i);
	if (params->batch == BATCH_GSO)
		return send_gso(fd, params->size, count);
	if (params->batch == BATCH_MMSG)
		return send_mmsg(fd, params->size, count);
	return send_each(fd, params->size, count);
}

bool traffic_prepare(int fd, enum batching batch)
{
	return batch != BATCH_GSO || batch_enable_gro(fd);
}

static int receive_one(int fd, record_fn *handler, void *arg)
{
	char record[DTLS_MAX_RECORD];
	ssize_t len = recv(fd, record, sizeof(record), 0);

	if (len <= 0)
		return len;
	handler(arg, record, len);
	return 1;
}

int traffic_receive(int fd, enum batching batch, record_fn *handler, void *arg)
{
	struct batch received;

	if (batch == BATCH_NONE)
		return receive_one(fd, handler, arg);
	if (batch == BATCH_GSO)
		batch_receive_gro(fd, &received);
	else
		batch_receive_mmsg(fd, &received);
	for (unsigned int i = 0; i < received.count; i++)
		handler(arg, received.records[i].iov_base, received.records[i].iov_len);
	if (received.count || received.closed)
		return received.count;
	errno = received.error;
	return -1;
}
