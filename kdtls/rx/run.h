/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_RUN_H
#define _KDTLS_RX_RUN_H

#include "sock.h"

/* The longest AAD of a received record, which is that of DTLS 1.2 with a connection ID */
#define KDTLS_MAX_RX_AAD (KDTLS_AAD_PREFIX_LEN + KDTLS_AAD_1_2_LEN + DTLS_MAX_RX_CID)

int kdtls_rx_run(struct kdtls_sock *dsk, struct kdtls_reader *reader);

/* Whether a run has already tried the reader's record with @seq in vain, and counted that. */
static inline bool kdtls_rx_run_has_failed(const struct kdtls_rx *rx,
					   const struct kdtls_reader *reader, u64 seq)
{
	const struct kdtls_broken_run *run = &rx->broken_run;

	return unlikely(reader->offset < run->end) && seq - run->seq < BITS_PER_TYPE(run->failed) &&
	       run->failed >> (seq - run->seq) & 1;
}

/* Returns how many records of @len bytes, from a packet with @meta, can join a receive. */
static inline unsigned int kdtls_gro_room(const struct kdtls_gro *gro, unsigned int len,
					  const struct kdtls_rx_meta *meta)
{
	if (gro->len && (len > gro->len || meta->tos != gro->tos || meta->ttl != gro->ttl))
		return 0;
	/* Only the last may be shorter than the first. */
	return min(len < gro->len ? 1 : gro->records, gro->bytes / len);
}

#endif /* _KDTLS_RX_RUN_H */
