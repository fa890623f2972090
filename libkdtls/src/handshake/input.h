/* SPDX-License-Identifier: MIT */
/* Processing the peer's handshake records. */
#ifndef LIBKDTLS_HANDSHAKE_INPUT_H
#define LIBKDTLS_HANDSHAKE_INPUT_H

#include "handshake/session.h"

int kdtls_input_record(struct kdtls_session *session, u8 *record, size_t len);
/* Passes all of @fragment to OpenSSL, and steps the handshake. This consumes @fragment. */
int kdtls_input_process_fragment(struct kdtls_session *session, struct kdtls_fragment *fragment,
				 u16 epoch, u16 version);
/* Takes one record's worth off the front of @rest, and writes it to OpenSSL's input BIO. */
bool kdtls_input_write_fragment(struct kdtls_session *session, struct kdtls_fragment *rest,
				u16 epoch, u16 version);
void kdtls_input_drop_buffered(struct kdtls_session *session);
/* Fails because the peer's hello is longer than KDTLS_MAX_HELLO. */
int kdtls_error_long_hello(struct kdtls_error *err);

#endif /* LIBKDTLS_HANDSHAKE_INPUT_H */
