/* SPDX-License-Identifier: MIT */
/*
 * Record protection in user space. On the wire that is only DTLS 1.3 epoch 2;
 * the other epochs are sealed only for OpenSSL to read, inside the process.
 */
#ifndef LIBKDTLS_PROTECT_H
#define LIBKDTLS_PROTECT_H

#include <core/record.h>
#include <core/schedule.h>

/* The most that sealing adds to the content, the header included but no connection ID. */
#define KDTLS_RECORD_OVERHEAD (KDTLS_CLASSIC_HEADER_LEN + 8 + KDTLS_MAX_TAG_LEN)
#define KDTLS_RECORD_SIZE (KDTLS_CLASSIC_HEADER_LEN + KDTLS_MAX_CIPHERTEXT)

/* One direction of one epoch. It has no key while @cipher is NULL. */
struct kdtls_protection {
	const struct kdtls_cipher *cipher;
	struct kdtls_keys keys;
};

/* A record in the clear. */
struct kdtls_plain {
	u8 type;
	u16 epoch;
	u64 seq;
	const u8 *content;
	size_t len;
};

bool kdtls_protect_init_1_3(struct kdtls_protection *protection, const struct kdtls_cipher *cipher,
			    const u8 *secret);

/* Writes @plain to @record in the clear, behind a classic header, and returns its length. */
int kdtls_write_clear(const struct kdtls_plain *plain, u16 version, u8 *record);

/*
 * Seals @plain into @record, and returns its length or -1. Its epoch tells the version.
 * @cid is for DTLS 1.3, and may be NULL.
 */
int kdtls_seal(const struct kdtls_protection *protection, const struct kdtls_plain *plain,
	       const struct dtls_cid *cid, u8 *record);

/* Opens a DTLS 1.3 record in place, given the sequence number that is @expected next. */
bool kdtls_open(const struct kdtls_protection *protection, const struct kdtls_header *header,
		u8 *record, u64 expected, struct kdtls_plain *plain);

#endif /* LIBKDTLS_PROTECT_H */
