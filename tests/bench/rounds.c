// SPDX-License-Identifier: MIT
/* Rounds of plain system calls, so that UDP, kTLS and kdtls run the same code. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench.h"

void send_all(int fd, const void *data, size_t len)
{
	if ((size_t)must(send(fd, data, len, 0), "send") != len)
		errx(1, "a send was short");
}

/* The only control message that a case asks for is UDP_GRO or DTLS_GRO. */
bool receive_batch(int fd, struct batch *batch)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control;
	struct iovec iov = { batch->data, sizeof(batch->data) };
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t len = recvmsg(fd, &msg, 0);
	int segment;

	if (len < 0 && errno == EAGAIN)
		return false;
	batch->left = must(len, "recvmsg");
	batch->next = batch->data;
	segment = batch->left;
	if (CMSG_FIRSTHDR(&msg))
		memcpy(&segment, CMSG_DATA(CMSG_FIRSTHDR(&msg)), sizeof(segment));
	batch->segment = segment;
	return true;
}

size_t next_datagram(int fd, struct batch *batch, uint8_t **data)
{
	size_t len;

	if (!batch->left && !receive_batch(fd, batch))
		errx(1, "a message was lost");
	len = batch->left < batch->segment ? batch->left : batch->segment;
	*data = batch->next;
	batch->next += len;
	batch->left -= len;
	return len;
}

/* As next_datagram(), for datagrams that consist of pieces of @len bytes */
uint8_t *next_piece(int fd, struct batch *batch, size_t len)
{
	if ((!batch->left && !receive_batch(fd, batch)) || batch->left < len)
		errx(1, "a message was lost or cut");
	batch->next += len;
	batch->left -= len;
	return batch->next - len;
}

void single_round(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);
	uint8_t data[MAX_MESSAGE];

	for (int i = 0; i < flow->count; i++)
		send_all(flow->sender, messages + i * flow->size, flow->size);
	for (int i = 0; i < flow->count; i++)
		check_message(flow, data, must(recv(flow->receiver, data, flow->size, 0), "recv"));
}

void echo_message(struct flow *flow, int client, int server, const uint8_t *message)
{
	uint8_t there[MAX_MESSAGE], back[MAX_MESSAGE];

	send_all(client, message, flow->size);
	send_all(server, there, must(recv(server, there, flow->size, 0), "recv"));
	check_message(flow, back, must(recv(client, back, flow->size, 0), "recv"));
}

/* Each message goes there and back before the next starts. */
void echo_round(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);

	for (int i = 0; i < flow->count; i++)
		echo_message(flow, flow->sender, flow->receiver, messages + i * flow->size);
}

static void point_at(struct mmsghdr *msgs, struct iovec *iovs, const uint8_t *data, size_t size,
		     int count)
{
	for (int i = 0; i < count; i++) {
		iovs[i] = (struct iovec){ (void *)(data + i * size), size };
		msgs[i].msg_hdr = (struct msghdr){ .msg_iov = &iovs[i], .msg_iovlen = 1 };
	}
}

void mmsg_round(struct flow *flow)
{
	static uint8_t data[MAX_MESSAGES * MAX_MESSAGE];
	struct mmsghdr msgs[MAX_MESSAGES];
	struct iovec iovs[MAX_MESSAGES];

	point_at(msgs, iovs, next_messages(flow), flow->size, flow->count);
	if (must(sendmmsg(flow->sender, msgs, flow->count, 0), "sendmmsg") != flow->count)
		errx(1, "sendmmsg was short");

	point_at(msgs, iovs, data, flow->size, flow->count);
	if (must(recvmmsg(flow->receiver, msgs, flow->count, 0, NULL), "recvmmsg") != flow->count)
		errx(1, "recvmmsg was short");
	for (int i = 0; i < flow->count; i++)
		check_message(flow, iovs[i].iov_base, msgs[i].msg_len);
}

/* The sockets must have segmentation and GRO enabled. */
void batch_round(struct flow *flow)
{
	static struct batch batch;

	send_all(flow->sender, next_messages(flow), flow->count * flow->size);
	for (int i = 0; i < flow->count; i++) {
		uint8_t *data;
		size_t len = next_datagram(flow->receiver, &batch, &data);

		check_message(flow, data, len);
	}
}

/* The same for plain datagrams that each hold several messages */
void packed_round(struct flow *flow)
{
	static struct batch batch;

	send_all(flow->sender, next_messages(flow), flow->count * flow->size);
	for (int i = 0; i < flow->count; i++)
		check_message(flow, next_piece(flow->receiver, &batch, flow->size), flow->size);
}

/* A variant such as "4k" chooses it. */
size_t write_size(const struct flow *flow, size_t usual)
{
	size_t size = flow->variant ? strtoul(flow->variant, NULL, 10) * 1024 : usual;

	if (!size || ROUND_BYTES % size)
		errx(2, "the size of a write must divide %d", ROUND_BYTES);
	return size;
}

void send_stream(struct flow *flow, size_t call_size)
{
	for (size_t offset = 0; offset < ROUND_BYTES; offset += call_size)
		send_all(flow->sender, payload + offset, call_size);
}

void receive_stream(struct flow *flow)
{
	static struct batch batch;

	for (size_t offset = 0; offset < ROUND_BYTES; offset += batch.left) {
		receive_batch(flow->receiver, &batch);
		check_stream(offset, batch.data, batch.left);
	}
}

/* What sendfile_round() sends */
void make_file(struct flow *flow)
{
	static int file;

	file = must(memfd_create("payload", 0), "memfd_create");
	if (write(file, payload, ROUND_BYTES) != ROUND_BYTES)
		err(1, "writing the file");
	flow->state = &file;
}

void sendfile_round(struct flow *flow)
{
	const int *file = flow->state;

	for (off_t offset = 0; offset < ROUND_BYTES;)
		must(sendfile(flow->sender, *file, &offset, ROUND_BYTES - offset), "sendfile");
	receive_stream(flow);
}
