// SPDX-License-Identifier: MIT
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>

#include "util/clock.h"
#include "wire/reassembly.h"

/* Covers a retransmission or two. Any longer, and a stale fragment could corrupt a new hello. */
#define LIFETIME_MS 3000

/* A partial hello. @missing counts the bytes yet to arrive, and is 0 in a free slot. */
struct slot {
	struct dtls_path path;
	int64_t started;
	u16 message_seq;
	u32 len;
	u32 missing;
};

/* @arrived has a bit for each of @bytes. */
struct content {
	u8 arrived[KDTLS_MAX_HELLO / CHAR_BIT + 1];
	u8 bytes[KDTLS_MAX_HELLO];
};

/* @next is the oldest slot. The contents are separate, so that a search touches few pages. */
struct kdtls_hello_reasm {
	pthread_mutex_t lock; /* covers all the rest */
	unsigned int next;
	struct slot slots[KDTLS_HELLO_REASM_SLOTS];
	struct content contents[KDTLS_HELLO_REASM_SLOTS];
};

struct kdtls_hello_reasm *kdtls_hello_reasm_new(void)
{
	struct kdtls_hello_reasm *pool;
	pthread_mutexattr_t kind;

	pool = mmap(NULL, sizeof(*pool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (pool == MAP_FAILED)
		return NULL;
	pthread_mutexattr_init(&kind);
	pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&pool->lock, &kind);
	pthread_mutexattr_destroy(&kind);
	return pool;
}

void kdtls_hello_reasm_free(struct kdtls_hello_reasm *pool)
{
	if (pool)
		munmap(pool, sizeof(*pool));
}

static void lock(struct kdtls_hello_reasm *pool)
{
	if (pthread_mutex_lock(&pool->lock) != EOWNERDEAD)
		return;
	memset(pool->slots, 0, sizeof(pool->slots));
	pthread_mutex_consistent(&pool->lock);
}

static bool matches_path(const struct slot *slot, const struct dtls_path *path)
{
	return slot->missing && !memcmp(&slot->path, path, sizeof(*path));
}

static struct slot *find_slot(struct kdtls_hello_reasm *pool, const struct dtls_path *path,
			      u16 message_seq)
{
	for (struct slot *slot = pool->slots; slot < pool->slots + KDTLS_HELLO_REASM_SLOTS;
	     slot++) {
		if (slot->message_seq == message_seq && matches_path(slot, path))
			return slot;
	}
	return NULL;
}

static struct slot *evict_oldest(struct kdtls_hello_reasm *pool)
{
	struct slot *slot = &pool->slots[pool->next++ % KDTLS_HELLO_REASM_SLOTS];

	slot->missing = 0;
	return slot;
}

static bool has_byte(const struct content *content, u32 at)
{
	return content->arrived[at / CHAR_BIT] & 1 << at % CHAR_BIT;
}

static bool is_consistent(const struct slot *slot, const struct content *content,
			  const struct kdtls_fragment *fragment)
{
	if (!slot->missing || slot->len != fragment->message_len ||
	    kdtls_now_ms() - slot->started > LIFETIME_MS)
		return false;
	for (u32 i = 0, at = fragment->offset; i < fragment->len; i++, at++) {
		if (has_byte(content, at) && content->bytes[at] != fragment->body[i])
			return false;
	}
	return true;
}

/* Returns the body once it is complete. A path reuses its slot, so it cannot evict others. */
static const u8 *add_fragment(struct kdtls_hello_reasm *pool, const struct dtls_path *path,
			      const struct kdtls_fragment *fragment)
{
	struct slot *slot = find_slot(pool, path, fragment->message_seq) ?: evict_oldest(pool);
	struct content *content = &pool->contents[slot - pool->slots];
	u32 len = fragment->message_len;

	if (!is_consistent(slot, content, fragment)) {
		*slot = (struct slot){ *path, kdtls_now_ms(), fragment->message_seq, len, len };
		memset(content->arrived, 0, len / CHAR_BIT + 1);
	}
	memcpy(content->bytes + fragment->offset, fragment->body, fragment->len);
	for (u32 at = fragment->offset; at < fragment->offset + fragment->len; at++) {
		slot->missing -= !has_byte(content, at);
		content->arrived[at / CHAR_BIT] |= 1 << at % CHAR_BIT;
	}
	return slot->missing ? NULL : content->bytes;
}

bool kdtls_hello_reasm_add(struct kdtls_hello_reasm *pool, const struct dtls_path *path,
			   struct kdtls_fragment *fragment, u8 *body)
{
	const u8 *whole;

	if (fragment->len == fragment->message_len) {
		fragment->body = memcpy(body, fragment->body, fragment->len);
		return true;
	}

	lock(pool);
	whole = add_fragment(pool, path, fragment);
	if (whole) {
		fragment->offset = 0;
		fragment->len = fragment->message_len;
		fragment->body = memcpy(body, whole, fragment->len);
	}
	pthread_mutex_unlock(&pool->lock);
	return whole;
}

void kdtls_hello_reasm_drop(struct kdtls_hello_reasm *pool, const struct dtls_path *path)
{
	lock(pool);
	for (struct slot *slot = pool->slots; slot < pool->slots + KDTLS_HELLO_REASM_SLOTS;
	     slot++) {
		if (matches_path(slot, path))
			slot->missing = 0;
	}
	pthread_mutex_unlock(&pool->lock);
}
