// SPDX-License-Identifier: MIT
/*
 * Spreads records over all the connections of one listener. The variant is the number of
 * connections.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../support/conn_pool.h"
#include "../support/memory.h"
#include "bench.h"

/*
 * A prime larger than any count, so that each lap visits every connection once, in scattered
 * order.
 */
#define STRIDE 1299709
/* Memory is reported only from this many connections, because below that the noise dominates. */
#define WEIGHED_FROM 1000
#define SETTLE_US 700000

static struct conn_pool pool = { .suite = suites };

static void open_crowd(struct flow *flow)
{
	long count = flow->variant ? atol(flow->variant) : 0;
	static struct memory before, after;

	if (count < 2 || count >= STRIDE || count % 2)
		errx(2, "the variant must be an even number of connections");
	conn_pool_listen(&pool);
	conn_pool_grow(&pool, 2);
	read_memory(&before);
	conn_pool_grow(&pool, count);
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

	for (int i = 0; i < flow->count; i++) {
		unsigned int from = flow->received * STRIDE % pool.count;
		int receiver = conn_pool_socket(&pool, from ^ 1);

		send_all(conn_pool_socket(&pool, from), messages + i * flow->size, flow->size);
		check_message(flow, data, must(recv(receiver, data, flow->size, 0), "recv"));
	}
}

static const struct bench_case cases[] = {
	{ "kdtls-crowd", CHOSEN_MESSAGES, open_crowd, crowd_round },
	{},
};

ADD_CASES(cases);
