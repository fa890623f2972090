// SPDX-License-Identifier: MIT
/*
 * The timed part of the model: the module's own cipher code around real UDP calls, in runs as long
 * as the module's.
 *
 * The module passes over each byte twice at each end, to copy it and to encrypt or decrypt it.
 * So does the model, whose copies are those of the UDP calls.
 */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/param.h>

#include "../../module/crypto/vector.h"
#include "model.h"

/* As in kdtls/tx/encrypt.c */
#define CHUNK_RECORDS 16

static uint8_t outgoing[MAX_BATCH], contents[MAX_BATCH + KDTLS_RUN_SLACK];
static struct batch incoming;

static size_t record_len(const struct flow *flow)
{
	return flow->size + RECORD_OVERHEAD;
}

static struct kdtls_run new_run(const struct flow *flow, struct kdtls_run_record *records,
				int count)
{
	return (struct kdtls_run){
		.records = records,
		.count = count,
		.len = flow->size + 1,
		.aad_len = RECORD_HEADER,
		.split_last = true,
		.last = APPLICATION_DATA,
		.want_masks = true,
	};
}

/* The most records that the module takes together */
static int run_limit(const struct flow *flow)
{
	return MIN(KDTLS_RUN_RECORDS, KDTLS_RUN_BYTES / (flow->size + 1));
}

static void toggle_mask(uint8_t *header, const uint8_t mask[2])
{
	header[1] ^= mask[0];
	header[2] ^= mask[1];
}

static void encrypt_run(const struct flow *flow, uint8_t *to, const uint8_t *messages,
			uint64_t number, int count)
{
	struct kdtls_run_record records[CHUNK_RECORDS];
	struct kdtls_run run = new_run(flow, records, count);

	for (int i = 0; i < count; i++) {
		uint8_t *header = to + i * record_len(flow);

		write_header(header, number + i, flow->size);
		records[i].src = messages + i * flow->size;
		records[i].dst = header + RECORD_HEADER;
		records[i].aad = header;
		records[i].number = number + i;
	}
	cipher_encrypt(&run);
	for (int i = 0; i < count; i++)
		toggle_mask(to + i * record_len(flow), records[i].mask);
}

/* Leaves the records in outgoing[]. */
static void encrypt_records(const struct flow *flow, const uint8_t *messages, uint64_t number,
			    int count)
{
	for (int done = 0, some; done < count; done += some) {
		some = MIN(count - done, MIN(CHUNK_RECORDS, run_limit(flow)));
		encrypt_run(flow, outgoing + done * record_len(flow), messages + done * flow->size,
			    number + done, some);
	}
}

static void decrypt_run(const struct flow *flow, uint8_t *to, uint8_t *from, uint64_t number,
			int count)
{
	struct kdtls_run_record records[KDTLS_RUN_RECORDS];
	struct kdtls_run run = new_run(flow, records, count);

	for (int i = 0; i < count; i++) {
		records[i].aad = from + i * record_len(flow);
		records[i].src = records[i].aad + RECORD_HEADER;
		records[i].dst = to + i * flow->size;
		records[i].number = number + i;
	}
	cipher_masks(&run);
	for (int i = 0; i < count; i++)
		toggle_mask(from + i * record_len(flow), records[i].mask);
	if (cipher_decrypt(&run) != (1ULL << count) - 1)
		errx(1, "a record is not authentic");
}

/* Leaves the messages in contents[]. */
static void decrypt_records(const struct flow *flow, uint8_t *from, uint64_t number, int count)
{
	for (int done = 0, some; done < count; done += some) {
		some = MIN(count - done, run_limit(flow));
		decrypt_run(flow, contents + done * flow->size, from + done * record_len(flow),
			    number + done, some);
	}
}

static void send_records(struct flow *flow, const uint8_t *messages, uint64_t number, int count)
{
	fpu_save();
	encrypt_records(flow, messages, number, count);
	send_all(flow->sender, outgoing, count * record_len(flow));
	fpu_restore();
}

/* For the @len bytes that a receive has left in incoming. Returns how many records they were. */
static int take_records(struct flow *flow, size_t len)
{
	int count = len / record_len(flow);

	if (!count || len % record_len(flow))
		errx(1, "a record was lost or cut");
	fpu_save();
	decrypt_records(flow, incoming.data, flow->received, count);
	fpu_restore();
	for (int i = 0; i < count; i++)
		check_message(flow, contents + i * flow->size, flow->size);
	return count;
}

static void singles_round(struct flow *flow)
{
	uint64_t first = flow->sent;
	const uint8_t *messages = next_messages(flow);

	for (int i = 0; i < flow->count; i++)
		send_records(flow, messages + i * flow->size, first + i, 1);
	for (int i = 0; i < flow->count; i++)
		take_records(flow, must(recv(flow->receiver, incoming.data, MAX_BATCH, 0), "recv"));
}

static void batches_round(struct flow *flow)
{
	uint64_t first = flow->sent;

	send_records(flow, next_messages(flow), first, flow->count);
	for (int left = flow->count; left > 0;)
		left -= take_records(flow,
				     receive_batch(flow->receiver, &incoming) ? incoming.left : 0);
}

/* As evp-cipher: each tag is checked, and one record's content. */
static void alone_round(struct flow *flow)
{
	encrypt_records(flow, payload, flow->sent, flow->count);
	decrypt_records(flow, outgoing, flow->sent, flow->count);
	flow->sent += flow->count;
	check_stream(0, contents, flow->size);
}

static void open_alone(struct flow *flow)
{
	if (flow->variant)
		errx(2, "the model has only the default suite");
	printf("vector_bits %u\n", cipher_init());
}

static void open_single(struct flow *flow)
{
	open_alone(flow);
	connect_datagrams(flow, IPPROTO_UDP);
}

static void open_gso(struct flow *flow)
{
	open_single(flow);
	use_udp_batches(flow, record_len(flow));
}

static void open_pack(struct flow *flow)
{
	open_single(flow);
	use_udp_batches(flow, records_per_datagram(record_len(flow)) * record_len(flow));
}

static const struct bench_case cases[] = {
	{ "kdtls-model", CHOSEN_MESSAGES, open_single, singles_round },
	{ "kdtls-model-gso", CHOSEN_MESSAGES, open_gso, batches_round },
	{ "kdtls-model-pack", CHOSEN_MESSAGES, open_pack, batches_round },
	{ "kdtls-cipher", CHOSEN_MESSAGES, open_alone, alone_round },
	{},
};

ADD_CASES(cases);
