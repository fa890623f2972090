/* SPDX-License-Identifier: MIT */
/* When a session sends its flight again, and in how small datagrams. */
#ifndef LIBKDTLS_HANDSHAKE_RETRANSMIT_H
#define LIBKDTLS_HANDSHAKE_RETRANSMIT_H

#include "handshake/session.h"

/* The flight's datagram size, lowered to what the kernel knows of the path. */
size_t kdtls_path_datagram_size(const struct kdtls_session *session);

/* Closes the flight, and starts its timer. */
int kdtls_retransmit_start(struct kdtls_session *session);
/* When the timer expires, or INT64_MAX. */
int64_t kdtls_retransmit_due(const struct kdtls_session *session);
int kdtls_retransmit_on_timeout(struct kdtls_session *session);
/* @record repeats a flight that this end has answered, or acknowledges only part of the answer. */
int kdtls_retransmit_on_repeat(struct kdtls_session *session, const struct kdtls_plaintext *record);
/* @record has a @fragment of the flight that answers this end's. */
void kdtls_retransmit_on_answer(struct kdtls_session *session, const struct kdtls_plaintext *record,
				const struct kdtls_fragment *fragment);
/* Something new has got through, so the backoff starts again. */
void kdtls_retransmit_on_progress(struct kdtls_session *session);
/* The socket has given EMSGSIZE. */
int kdtls_retransmit_smaller(struct kdtls_session *session);

#endif /* LIBKDTLS_HANDSHAKE_RETRANSMIT_H */
