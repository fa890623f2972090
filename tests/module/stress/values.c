// SPDX-License-Identifier: MIT
/* Random arguments. Most are valid, so that calls get past the first checks. */
#include <limits.h>

#include <linux/net_tstamp.h>

#include "chaos.h"

static __thread unsigned short state[3];

void seed_thread(u64 seed)
{
	seed *= 0x9e3779b97f4a7c15;
	for (size_t i = 0; i < ARRAY_SIZE(state); i++)
		state[i] = seed >> (16 + 16 * i);
}

unsigned int below(unsigned int limit)
{
	return nrand48(state) % limit;
}

int any_slot(void)
{
	return FIRST_SLOT + below(this_round.slots);
}

int any_number(void)
{
	if (one_in(2))
		return below(4);
	return ONE_OF(-1, 10, 64, 255, 256, 1200, 16383, 16384, 16385, 65535, 65536, INT_MAX,
		      INT_MIN, below(2000));
}

size_t any_length(void)
{
	if (one_in(12))
		return ONE_OF(1472, 4096, 16383, 16384, 16385, 65535, 65536, MEMORY_LEN);
	return below(one_in(4) ? 2000 : 100);
}

void *any_buffer(size_t len)
{
	u8 *end = this_round.memory + MEMORY_LEN;

	if (one_in(40))
		return (void *)ONE_OF(0, -1, (long)end, (long)(end - len / 2));
	return end - len - below(MEMORY_LEN - len + 1);
}

void *maybe_bad(void *good, size_t len)
{
	if (!one_in(40))
		return good;
	/* Not a partly valid copy, whose pointers another thread could change. */
	return (void *)ONE_OF(0, -1, (long)(this_round.memory + MEMORY_LEN - (len > 1)));
}

size_t maybe_wrong(size_t len)
{
	return one_in(20) ? (size_t)ONE_OF(0, 1, len - 1, len + 1, 4097, INT_MAX, -1) : len;
}

void maybe_damage(void *bytes, size_t len)
{
	while (len && one_in(8))
		((u8 *)bytes)[below(len)] = ONE_OF(0, 1, 0x7f, 0xff, below(256));
}

union address any_address(void)
{
	union address address = address_of(families[below(3)].loopback, 0);

	if (one_in(2))
		address = address_of(family->loopback, 0);
	if (one_in(20))
		address.any.sa_family = ONE_OF(AF_UNSPEC, AF_UNIX);
	else if (one_in(3))
		getsockname(any_slot(), &address.any, &(socklen_t){ sizeof(address) });
	else if (one_in(2))
		address = local_address(this_round.attackers[below(ATTACKERS)]);
	else
		address.v4.sin_port = htons(ONE_OF(0, 4433, 4434));
	return address;
}

const char *any_prefixes(void)
{
	return one_in(2) ? INNER_PEER : EVERYTHING;
}

/* A value for SO_TIMESTAMPING */
int any_timestamps(void)
{
	int flags = SOF_TIMESTAMPING_SOFTWARE;

	while (!one_in(4))
		flags |= ONE_OF(SOF_TIMESTAMPING_TX_SOFTWARE, SOF_TIMESTAMPING_TX_SCHED,
				SOF_TIMESTAMPING_RX_SOFTWARE, SOF_TIMESTAMPING_OPT_ID,
				SOF_TIMESTAMPING_OPT_TSONLY, SOF_TIMESTAMPING_OPT_CMSG);
	return flags;
}

struct dtls_adopt any_adopt_step(enum dtls_adopt_step which)
{
	struct dtls_adopt step = { .step = which };

	if (which == DTLS_ADOPT_BEGIN) {
		step.udp_fd = any_slot();
		step.tx_seq = 1 + below(100);
		step.tx_key = this_round.keys[0];
		step.rx_key = this_round.keys[1];
		step.rx_key.role = step.tx_key.role;
	} else if (which == DTLS_ADOPT_DATA) {
		step.data_len = any_length();
		step.data = (uintptr_t)any_buffer(step.data_len);
	} else {
		step.rx_seq = one_in(4) ? 1ULL << below(50) : 1;
		step.rx_missing = one_in(4) ? any_number() : 0;
		step.alert[0] = one_in(8) ? below(3) : 0;
	}
	return step;
}
