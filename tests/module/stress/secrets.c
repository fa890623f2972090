// SPDX-License-Identifier: MIT
/* After close, no secret is anywhere in the guest's memory, in use or free. */
#include <elf.h>
#include <sys/random.h>

#include "../support/peer.h"

#define MAX_SECRETS 32
#define CHUNK (256 << 10)
/*
 * All secrets have the same prefix, so that one pass finds any. The rest is stored only
 * XOR-masked, so that the search does not find the test's own copy.
 */
#define START "\x9d\x1f\xc3\x77"
#define START_LEN 4
#define SOUGHT_LEN 16
#define XOR_MASK 0x5a

static u8 disguised[MAX_SECRETS][64];
static size_t secret_count;

static void install(int fd, int direction, size_t index)
{
	struct dtls_key key = fresh_key(DTLS_ROLE_CLIENT);
	/* Write byte by byte, or a vector register could leave a copy in a saved context. */
	volatile u8 *secret = key.secret;

	for (size_t i = 0; i < key.secret_len; i++)
		secret[i] = i < START_LEN ? START[i] : disguised[index][i] ^ XOR_MASK;
	OK(setsockopt(fd, SOL_DTLS, direction, &key, sizeof(key)));
	explicit_bzero(&key, sizeof(key));
}

static struct pair used_pair(void)
{
	int ends[] = { dtls_socket(), dtls_socket_at(address_of(family->loopback, 0)) };

	OK(getrandom(disguised[secret_count], 2 * sizeof(*disguised), 0));
	for (int i = 0; i < 2; i++) {
		connect_to(ends[i], local_address(ends[!i]));
		install(ends[i], DTLS_TX_KEY, secret_count + i);
		install(ends[i], DTLS_RX_KEY, secret_count + !i);
		set_int(ends[i], SOL_DTLS, DTLS_ESTABLISH, 1);
	}
	secret_count += 2;
	/* Send enough records, on both CPUs, for the keys to enter every cache. */
	for (int i = 0; i < 200; i++) {
		use_cpu(i / 100);
		send_pattern(ends[i % 2], i, 1000);
		expect_pattern(ends[!(i % 2)], i, 1000);
	}
	if (is_1_3()) {
		set_int(ends[0], SOL_DTLS, DTLS_REKEY, 0);
		expect_counter(ends[0], DTLS_STAT_TX_REKEYS, 1);
	}
	return (struct pair){ ends[0], ends[1] };
}

/* Returns a bit for each secret. */
static u32 secrets_in(const u8 *bytes, size_t len)
{
	const u8 *end = bytes + len - SOUGHT_LEN;
	u32 found = 0;

	for (; bytes < end && (bytes = memchr(bytes, START[0], end - bytes)); bytes++) {
		for (size_t i = 0; i < secret_count && bytes[1] == (u8)START[1]; i++) {
			size_t same = START_LEN;

			while (same < SOUGHT_LEN && (bytes[same] ^ XOR_MASK) == disguised[i][same])
				same++;
			found |= (u32)(same == SOUGHT_LEN) << i;
		}
	}
	return found;
}

static u32 secrets_in_segment(int core, const Elf64_Phdr *segment)
{
	static u8 chunk[CHUNK + SOUGHT_LEN];
	u32 found = 0;

	for (u64 at = 0; at < segment->p_memsz; at += CHUNK) {
		size_t left = segment->p_memsz - at,
		       len = left < sizeof(chunk) ? left : sizeof(chunk);
		u32 here;

		RETURNS(pread(core, chunk, len, segment->p_offset + at), len);
		here = secrets_in(chunk, len);
		if (here)
			explicit_bzero(chunk, len);
		found |= here;
		restart_watchdog();
	}
	return found;
}

static u32 secrets_in_memory(int core)
{
	Elf64_Phdr segment;
	Elf64_Ehdr header;
	u32 found = 0;

	RETURNS(pread(core, &header, sizeof(header), 0), sizeof(header));
	for (int i = 0; i < header.e_phnum; i++) {
		RETURNS(pread(core, &segment, sizeof(segment),
			      header.e_phoff + i * sizeof(segment)),
			sizeof(segment));
		/* The segments that have a physical address cover all RAM. */
		if (segment.p_type == PT_LOAD && segment.p_paddr != UINT64_MAX)
			found |= secrets_in_segment(core, &segment);
	}
	return found;
}

/* A DTLS 1.2 secret begins with the cipher's key, so that is sought too. */
TEST(none_is_left_in_the_guest_after_close, ONCE)
{
	int core = OK(open("/proc/kcore", O_RDONLY));
	struct pair pairs[MAX_SECRETS / 2];
	u32 found;

	for (suite = suites; suite->name; suite++)
		pairs[suite - suites] = used_pair();
	found = secrets_in_memory(core);
	/* The direction that has not changed its key */
	for (size_t i = 1; i < secret_count; i += 2)
		assert_true(found & 1 << i);

	for (size_t i = 0; i < secret_count / 2; i++) {
		OK(close(pairs[i].client));
		OK(close(pairs[i].server));
	}
	assert_int_equal(secrets_in_memory(core), 0);
}
