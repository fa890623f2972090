// SPDX-License-Identifier: MIT
/*
 * Sends KDTLS_RECORDS records between two sockets, through a relay that drops, delays,
 * duplicates and corrupts them.
 */
#include "../../support/memory.h"
#include "../support/peer.h"
#include "../../support/env.h"

#define BATCH 56
#define HELD 16
#define KEY_BLOCKS 60000
#define PERCENT(chance) (lrand48() % 100 < (chance))
/* Slabs and the CPUs' page lists vary by this much in an idle guest. */
#define MEMORY_NOISE (1 << 20)

/* @facing is the relay's socket towards @dtls. The rest is about what @dtls sends. */
struct side {
	int dtls, facing;
	u64 sent, delivered;
	u8 *seen;
	struct datagram {
		size_t len;
		u8 bytes[1500];
	} held[HELD];
};

/* A record has its number, and then a part of the pattern that follows from that. */
static size_t length_of(u64 number)
{
	u64 batch = number / BATCH;

	return batch % 64 ? 16 + batch % 7 * 8 : 1100;
}

static const u8 *filling_of(u64 number)
{
	return pattern + number * 31 % (PATTERN_LEN / 2);
}

static void send_some(struct side *side)
{
	static u8 records[BATCH * 1100];
	u16 len = length_of(side->sent);
	ssize_t sent;

	for (u64 i = 0, number = side->sent; i < BATCH; i++, number++) {
		memcpy(records + i * len, &number, sizeof(number));
		memcpy(records + i * len + sizeof(number), filling_of(number),
		       len - sizeof(number));
	}
	sent = send_with(side->dtls, records, BATCH * len,
			 (struct control){ SOL_DTLS, DTLS_SEGMENT, &len, sizeof(len) });
	/* The sender is waiting for a new key. */
	if (sent < 0 && errno == EAGAIN)
		return;
	RETURNS(sent, BATCH * len);
	side->sent += BATCH;
}

/* Returns NULL if nothing is queued. Otherwise sets @each to the segment size. */
static struct message *receive_joined(int fd, int level, int type, size_t *each)
{
	struct message *message;
	int size;

	if (recv(fd, NULL, 0, MSG_DONTWAIT | MSG_PEEK) < 0) {
		RETURNS(errno, EAGAIN);
		return NULL;
	}
	message = receive_message(fd, 65536, 0);
	size = control_value(message, level, type);
	*each = size > 0 ? (size_t)size : message->len;
	return message;
}

/* Stores a copy for later, and sends the datagram that was stored in that slot before. */
static void delay(struct side *from, int out, const u8 *bytes, size_t len)
{
	struct datagram *slot = &from->held[lrand48() % HELD];

	if (slot->len)
		OK(send(out, slot->bytes, slot->len, 0));
	assert_true(len <= sizeof(slot->bytes));
	slot->len = len;
	memcpy(slot->bytes, bytes, len);
}

static void relay(struct side *from, int out)
{
	static struct buffer batch;
	struct message *message;
	size_t each;

	while ((message = receive_joined(from->facing, SOL_UDP, UDP_GRO, &each))) {
		batch.len = 0;
		for (size_t at = 0; at < message->len; at += each) {
			size_t len = at + each < message->len ? each : message->len - at;
			/* A control record travels alone. */
			int risk = each == message->len ? 10 : 1;

			/* Delay or duplicate it. */
			if (PERCENT(risk)) {
				delay(from, out, message->data + at, len);
				if (PERCENT(50))
					continue;
			}
			if (PERCENT(2 * risk))
				continue;
			append_bytes(&batch, message->data + at, len);
			if (PERCENT(risk))
				batch.bytes[batch.len - 1 - lrand48() % len] ^= 1 << lrand48() % 8;
		}
		if (batch.len)
			send_batch(out, batch.bytes, batch.len, each);
	}
}

static void check_arrivals(struct side *from, int fd)
{
	struct message *message;
	size_t each;
	u64 number;

	while ((message = receive_joined(fd, SOL_DTLS, DTLS_GRO, &each))) {
		for (const u8 *at = message->data; at < message->data + message->len;
		     at += length_of(number)) {
			memcpy(&number, at, sizeof(number));
			assert_true(number < from->sent);
			assert_true(length_of(number) == each ||
				    at + length_of(number) == message->data + message->len);
			assert_false(memcmp(at + sizeof(number), filling_of(number),
					    length_of(number) - sizeof(number)));
			assert_false(from->seen[number / 8] & 1 << number % 8);
			from->seen[number / 8] |= 1 << number % 8;
			from->delivered++;
		}
	}
}

static void run_until(struct side sides[2], u64 records)
{
	while (sides[0].sent + sides[1].sent < records) {
		u64 before = sides[0].delivered + sides[1].delivered;

		for (int i = 0; i < 2; i++) {
			send_some(&sides[i]);
			relay(&sides[i], sides[!i].facing);
			check_arrivals(&sides[i], sides[!i].dtls);
		}
		if (sides[0].delivered + sides[1].delivered > before)
			restart_watchdog();
	}
}

static void set_up_side(struct side *side, struct dtls_key tx, struct dtls_key rx, u64 records)
{
	side->dtls = dtls_socket();
	side->facing = loopback_udp_socket();
	side->seen = memset(scratch(records / 8 + BATCH), 0, records / 8 + BATCH);
	connect_to(side->dtls, local_address(side->facing));
	connect_to(side->facing, local_address(side->dtls));
	establish(side->dtls, tx, rx);
	set_nonblocking(side->dtls);
	set_int(side->facing, SOL_UDP, UDP_GRO, 1);
	set_int(side->dtls, SOL_DTLS, DTLS_GRO, 1);
	set_int(side->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 10);
	set_limits(side->dtls, KEY_BLOCKS, 0);
}

TEST(no_record_comes_twice_or_altered_and_memory_is_flat, ONCE)
{
	struct dtls_key up = fresh_key(DTLS_ROLE_CLIENT), down = fresh_key(DTLS_ROLE_CLIENT);
	u64 records = from_environment("KDTLS_RECORDS", 200000);
	struct side *sides = scratch(2 * sizeof(*sides));
	static struct memory early, late;

	set_up_side(&sides[0], up, down, records);
	set_up_side(&sides[1], down, up, records);
	run_until(sides, records / 10);
	read_memory(&early);
	run_until(sides, records);
	read_memory(&late);

	for (int i = 0; i < 2; i++) {
		int fd = sides[!i].dtls;

		print_message("# %llu sent, %llu delivered, %llu keys, %llu repeats, %llu forged\n",
			      sides[i].sent, sides[i].delivered, counter(fd, DTLS_STAT_RX_REKEYS),
			      counter(fd, DTLS_STAT_RX_REPLAYS),
			      counter(fd, DTLS_STAT_RX_FORGERIES));
		assert_in_range(100 * sides[i].delivered / sides[i].sent, 95, 98);
		assert_true(counter(fd, DTLS_STAT_RX_REKEYS) >= sides[i].sent / KEY_BLOCKS);
		assert_true(counter(fd, DTLS_STAT_RX_REPLAYS) > sides[i].sent / 1000);
		assert_true(counter(fd, DTLS_STAT_RX_FORGERIES) > sides[i].sent / 1000);
	}
	print_message("# the kernel grew by %ld bytes\n", kernel_growth(&early, &late));
	assert_true(kernel_growth(&early, &late) < MEMORY_NOISE);
}
