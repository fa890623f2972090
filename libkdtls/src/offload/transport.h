/* SPDX-License-Identifier: MIT */
/* The transport that a library has during a hand-over. */
#ifndef LIBKDTLS_OFFLOAD_TRANSPORT_H
#define LIBKDTLS_OFFLOAD_TRANSPORT_H

#include "offload/handover.h"

/* Between these, kdtls_glue_pull() and kdtls_glue_push() serve @handover in this thread. */
void kdtls_transport_enter(struct kdtls_handover *handover);
void kdtls_transport_leave(struct kdtls_handover *handover);

/* The library's next datagram will be the first @len bytes of @handover->input. */
void kdtls_transport_offer(struct kdtls_handover *handover, size_t len);
/* Has the library read once. Returns what it gives. */
ssize_t kdtls_transport_read(struct kdtls_handover *handover);
/* Has it read an authentic record. Returns false if none could be made. */
bool kdtls_transport_feed(struct kdtls_handover *handover, u8 type, u64 seq, const void *content,
			  size_t len);

/* Forgets what it has sent, and collects again. */
void kdtls_transport_clear(struct kdtls_handover *handover);
/* Returns the record that it has sent at *@offset, and skips that. Returns NULL at the end. */
u8 *kdtls_transport_next(struct kdtls_handover *handover, size_t *offset,
			 struct kdtls_header *header);

#endif /* LIBKDTLS_OFFLOAD_TRANSPORT_H */
