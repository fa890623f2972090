// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "proxy/backlog.h"

#define MAX_DATAGRAMS 256
#define MAX_BYTES (256 << 10)
#define MAX_TOTAL_MEMORY (32 << 20)

struct waiting_datagram {
	struct waiting_datagram *next;
	size_t len;
	char data[];
};

static size_t total_memory;

bool backlog_add(struct backlog *backlog, const struct iovec *datagram)
{
	size_t len = datagram->iov_len, size = sizeof(struct waiting_datagram) + len;
	struct waiting_datagram *waiting;

	if (backlog->count == MAX_DATAGRAMS || backlog->bytes + len > MAX_BYTES ||
	    total_memory + size > MAX_TOTAL_MEMORY)
		return false;
	waiting = malloc(size);
	if (!waiting)
		return false;
	waiting->next = NULL;
	waiting->len = len;
	memcpy(waiting->data, datagram->iov_base, len);
	if (backlog->count++)
		backlog->last->next = waiting;
	else
		backlog->first = waiting;
	backlog->last = waiting;
	backlog->bytes += len;
	total_memory += size;
	return true;
}

unsigned int backlog_peek(const struct backlog *backlog, struct iovec datagrams[BATCH_RECORDS])
{
	struct waiting_datagram *waiting = backlog->first;
	unsigned int count = 0;

	for (; waiting && count < BATCH_RECORDS; waiting = waiting->next)
		datagrams[count++] = (struct iovec){ waiting->data, waiting->len };
	return count;
}

void backlog_remove(struct backlog *backlog, unsigned int count)
{
	while (count--) {
		struct waiting_datagram *waiting = backlog->first;

		backlog->first = waiting->next;
		backlog->count--;
		backlog->bytes -= waiting->len;
		total_memory -= sizeof(*waiting) + waiting->len;
		free(waiting);
	}
}
