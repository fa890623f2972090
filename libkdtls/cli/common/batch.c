// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/batch.h"
#include "common/socket.h"

/* A shorter run saves less than its control message and the reading of the counters cost. */
#define MIN_RUN 4

/**
 * struct send_plan - the arguments of one sendmmsg()
 * @messages: each is one record, or a run of records with DTLS_SEGMENT
 * @data: the bytes of each message
 * @controls: the control message of each run
 * @count: how many messages there are
 */
struct send_plan {
	struct mmsghdr messages[BATCH_RECORDS];
	struct iovec data[BATCH_RECORDS];
	struct batch_control controls[BATCH_RECORDS];
	unsigned int count;
};

size_t batch_bytes(const struct iovec *records, unsigned int count)
{
	size_t bytes = 0;

	for (unsigned int i = 0; i < count; i++)
		bytes += records[i].iov_len;
	return bytes;
}

struct iovec *batch_copy(const struct iovec *records, unsigned int count)
{
	struct iovec *copy = malloc(count * sizeof(*copy) + batch_bytes(records, count));
	char *data;

	if (!copy)
		return NULL;
	data = (char *)(copy + count);
	for (unsigned int i = 0; i < count; i++) {
		copy[i] = (struct iovec){ data, records[i].iov_len };
		data = mempcpy(data, records[i].iov_base, records[i].iov_len);
	}
	return copy;
}

void batch_set_segment(struct msghdr *message, struct batch_control *control, uint16_t size)
{
	struct cmsghdr *header;

	*control = (struct batch_control){};
	message->msg_control = control;
	message->msg_controllen = sizeof(*control);
	header = CMSG_FIRSTHDR(message);
	header->cmsg_len = CMSG_LEN(sizeof(size));
	header->cmsg_level = SOL_DTLS;
	header->cmsg_type = DTLS_SEGMENT;
	memcpy(CMSG_DATA(header), &size, sizeof(size));
}

/* A run is adjacent in memory, and its records have one size, except that the last may be less. */
static unsigned int run_length(const struct iovec *records, unsigned int count)
{
	size_t size = records[0].iov_len, bytes = size;
	unsigned int run = 1;

	while (run < count && records[run - 1].iov_len == size) {
		size_t len = records[run].iov_len;

		if (!len || len > size || bytes + len > BATCH_MESSAGE_BYTES ||
		    records[run].iov_base != (char *)records[0].iov_base + bytes)
			break;
		bytes += len;
		run++;
	}
	return run < MIN_RUN ? 1 : run;
}

static void plan_send(struct send_plan *plan, const struct iovec *records, unsigned int count)
{
	plan->count = 0;
	while (count) {
		unsigned int run = run_length(records, count), i = plan->count++;
		struct msghdr *message = &plan->messages[i].msg_hdr;

		plan->data[i] = (struct iovec){ records->iov_base, batch_bytes(records, run) };
		*message = (struct msghdr){ .msg_iov = &plan->data[i], .msg_iovlen = 1 };
		if (run > 1)
			batch_set_segment(message, &plan->controls[i], records->iov_len);
		records += run;
		count -= run;
	}
}

/* Returns how many records the first @done messages have sent. */
static unsigned int count_sent(const struct send_plan *plan, int done, const struct iovec *records)
{
	unsigned int sent = 0;

	for (int i = 0; i < done; i++) {
		const struct mmsghdr *message = &plan->messages[i];
		size_t size = records[sent].iov_len;

		/* Without memory the kernel sends only part of a run. */
		sent += message->msg_hdr.msg_control ? howmany(message->msg_len, size) : 1;
	}
	return sent;
}

/*
 * A run can fail after some of its packets have left, and only the counters show that. Returns
 * how many records have reached the IP layer since @before. If it refused a packet, the last of
 * them was in that one, and is left out so that the caller still has a record for the error.
 */
static unsigned int count_encrypted(int fd, const struct socket_stats *before)
{
	struct socket_stats now = socket_stats(fd);
	uint64_t first = before->counters[DTLS_STAT_TX_RECORDS];

	if (now.counters[DTLS_STAT_TX_RECORDS] <= first)
		return 0;
	return now.counters[DTLS_STAT_TX_RECORDS] - first -
	       (now.counters[DTLS_STAT_TX_ERRORS] > before->counters[DTLS_STAT_TX_ERRORS]);
}

static bool send_one(int fd, const struct iovec *record)
{
	return send(fd, record->iov_base, record->iov_len, 0) >= 0;
}

unsigned int batch_send(int fd, const struct iovec *records, unsigned int count)
{
	struct socket_stats before;
	struct send_plan plan;
	unsigned int sent;
	int done, errnum;
	bool has_runs;

	if (count < 2)
		return count && send_one(fd, records);

	plan_send(&plan, records, count);
	has_runs = plan.count < count;
	if (has_runs)
		before = socket_stats(fd);
	done = sendmmsg(fd, plan.messages, plan.count, 0);
	errnum = done < 0 ? errno : EAGAIN;
	sent = count_sent(&plan, done, records);
	if (sent < count && has_runs) {
		unsigned int encrypted = count_encrypted(fd, &before);

		sent = MIN(MAX(sent, encrypted), count);
	}
	/* sendmmsg() hides the error of any message but the first. A lasting one shows again. */
	if (sent < count && done >= 0) {
		if (!send_one(fd, &records[sent]))
			return sent;
		sent++;
	}
	errno = errnum;
	return sent;
}

bool batch_enable_packing(int fd)
{
	int on = 1;

	return !setsockopt(fd, SOL_DTLS, DTLS_PACK, &on, sizeof(on));
}

/* If there is no module at all, the library says so later. */
void batch_require_packing(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, IPPROTO_DTLS);

	if (fd < 0)
		return;
	if (!batch_enable_packing(fd))
		errx(EXIT_FAILURE, "--pack needs a newer kdtls module than the loaded one");
	close(fd);
}

bool batch_enable_gro(int fd)
{
	int on = 1;

	return !setsockopt(fd, SOL_DTLS, DTLS_GRO, &on, sizeof(on));
}

static void start_with_gro(int fd, struct batch *batch, size_t room)
{
	static char buffer[BATCH_MESSAGE_BYTES];
	struct iovec data = { buffer, MIN(room, sizeof(buffer)) };
	struct batch_control control;
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	int len = recvmsg(fd, &message, 0), size = len;
	struct cmsghdr *header;

	batch->count = 0;
	batch->closed = !len;
	batch->error = len < 0 ? errno : 0;
	if (len <= 0)
		return;
	header = CMSG_FIRSTHDR(&message);
	if (header && header->cmsg_level == SOL_DTLS && header->cmsg_type == DTLS_GRO)
		memcpy(&size, CMSG_DATA(header), sizeof(size));
	for (int at = 0; at < len; at += size)
		batch->records[batch->count++] = (struct iovec){ buffer + at, MIN(size, len - at) };
}

static void append_with_mmsg(int fd, struct batch *batch, unsigned int most)
{
	static char buffers[BATCH_RECORDS][BATCH_SLOT_BYTES];
	static struct mmsghdr messages[BATCH_RECORDS];
	static struct iovec slots[BATCH_RECORDS];
	int count;

	if (!slots[0].iov_base) {
		for (unsigned int i = 0; i < BATCH_RECORDS; i++) {
			slots[i] = (struct iovec){ buffers[i], DTLS_MAX_RECORD };
			messages[i].msg_hdr.msg_iov = &slots[i];
			messages[i].msg_hdr.msg_iovlen = 1;
		}
	}
	count = recvmmsg(fd, messages, most, 0, NULL);
	/* After the first record, the kernel keeps an error for the next call. */
	if (count < (int)most)
		batch->error = count < 0 ? errno : EAGAIN;
	/* A record that close_notify has overtaken may follow a length of 0. */
	for (int i = 0; i < count; i++) {
		size_t len = messages[i].msg_len;

		if (len)
			batch->records[batch->count++] = (struct iovec){ buffers[i], len };
		else
			batch->closed = true;
	}
}

void batch_receive_gro(int fd, struct batch *batch)
{
	start_with_gro(fd, batch, SIZE_MAX);
}

void batch_receive_mmsg(int fd, struct batch *batch)
{
	batch->count = 0;
	batch->closed = false;
	batch->error = 0;
	append_with_mmsg(fd, batch, BATCH_RECORDS);
}

/* DTLS_GRO is cheapest, but joins only records of one size. If it finds few, recvmmsg() goes on. */
void batch_receive(int fd, struct batch *batch, size_t room)
{
	unsigned int most;
	size_t bytes;

	start_with_gro(fd, batch, room);
	if (!batch->count || batch->count >= BATCH_RECORDS / 2)
		return;
	bytes = batch_bytes(batch->records, batch->count);
	most = MIN((room - bytes) / DTLS_MAX_RECORD, BATCH_RECORDS - batch->count);
	if (!most || bytes >= BATCH_MESSAGE_BYTES / 2)
		return;
	append_with_mmsg(fd, batch, most);
	/* recvmmsg() reports a fatal error before the queued records. recvmsg() does after them. */
	if (batch->error && batch->error != EAGAIN && socket_is_dead(fd))
		batch->error = 0;
}
