// SPDX-License-Identifier: MIT
/* Records spread over all the connections of one listener. The variant is their number. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../scale/crowd.h"
#include "../scale/memory.h"
#include "bench.h"

/* A prime above any count, so that the walk visits each connection once a lap, in no order. */
#define STRIDE 1299709
/* With fewer, the memory of the rest of the machine varies by too much. */
#define WEIGHED_FROM 1000
#define SETTLE_US 700000

static struct crowd crowd = { .suite = suites };

static void open_crowd(struct flow *flow)
{
	long count = flow->variant ? atol(flow->variant) : 0;
	static struct memory before, after;

	if (count < 2 || count >= STRIDE || count % 2)
		errx(2, "the variant must be an even number of connections");
	crowd_listen(&crowd);
	crowd_grow(&crowd, 2);
	read_memory(&before);
	crowd_grow(&crowd, count);
	if (count < WEIGHED_FROM)
		return;
	usleep(SETTLE_US);
	read_memory(&after);
	printf("kernel_bytes %ld\n", kernel_growth(&before, &after) / (count - 2));
}

static void crowd_round(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);
	uint8_t data[MAX_MESSAGE];

	for (int i = 0; i < ROUND_MESSAGES; i++) {
		unsigned int from = flow->received * STRIDE % crowd.count;
		int receiver = crowd_socket(&crowd, from ^ 1);

		send_all(crowd_socket(&crowd, from), messages + i * flow->size, flow->size);
		check_message(flow, data, must(recv(receiver, data, flow->size, 0), "recv"));
	}
}

const struct bench_case crowd_cases[] = {
	{ "kdtls-crowd", ROUND_MESSAGES, open_crowd, crowd_round },
	{},
};
