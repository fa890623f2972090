// SPDX-License-Identifier: MIT
/*
 * A library's records: one a call, in batches with GSO and GRO, and in batches whose records
 * share datagrams. The variant is a suite.
 */
#include "library.h"

static struct end sender, receiver;
static struct batch outgoing, incoming;

static void open_single(struct flow *flow)
{
	connect_ends(flow, &sender, &receiver);
}

static void write_messages(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);

	for (int i = 0; i < flow->count; i++)
		library_write(&sender, messages + i * flow->size, flow->size);
}

static void read_messages(struct flow *flow)
{
	uint8_t data[MAX_MESSAGE];

	for (int i = 0; i < flow->count; i++)
		check_message(flow, data, library_read(&receiver, data, sizeof(data)));
}

static void singles_round(struct flow *flow)
{
	write_messages(flow);
	read_messages(flow);
}

static void round_trips(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);
	uint8_t there[MAX_MESSAGE], back[MAX_MESSAGE];

	for (int i = 0; i < flow->count; i++) {
		library_write(&sender, messages + i * flow->size, flow->size);
		library_write(&receiver, there, library_read(&receiver, there, sizeof(there)));
		check_message(flow, back, library_read(&sender, back, sizeof(back)));
	}
}

static void gather_record(struct end *end, const void *record, size_t len)
{
	(void)end;
	outgoing.left += hand_over(outgoing.data + outgoing.left, MAX_BATCH - outgoing.left, record,
				   len);
}

static ssize_t scatter_datagram(struct end *end, void *datagram, size_t room)
{
	uint8_t *data;
	size_t len = next_datagram(end->fd, &incoming, &data);

	return hand_over(datagram, room, data, len);
}

static void deliver_batch(struct flow *flow)
{
	send_all(flow->sender, outgoing.data, outgoing.left);
	outgoing.left = 0;
	read_messages(flow);
}

/* A first batch shows how long this library's records are. */
static void open_batches(struct flow *flow, bool packed)
{
	size_t record_len;

	open_single(flow);
	sender.put = gather_record;
	receiver.get = scatter_datagram;
	write_messages(flow);
	record_len = outgoing.left / flow->count;
	use_udp_batches(flow, record_len * (packed ? records_per_datagram(record_len) : 1));
	deliver_batch(flow);
}

static void open_gso(struct flow *flow)
{
	open_batches(flow, false);
}

static void open_pack(struct flow *flow)
{
	open_batches(flow, true);
}

static void batches_round(struct flow *flow)
{
	write_messages(flow);
	deliver_batch(flow);
}

static const struct bench_case cases[] = {
	{ "*", CHOSEN_MESSAGES, open_single, singles_round },
	{ "*-gso", CHOSEN_MESSAGES, open_gso, batches_round },
	{ "*-pack", CHOSEN_MESSAGES, open_pack, batches_round },
	{ "*-echo", CHOSEN_MESSAGES, open_single, round_trips },
	{},
};

ADD_CASES(cases);
