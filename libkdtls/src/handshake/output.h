/* SPDX-License-Identifier: MIT */
/* Turning OpenSSL's output into flights. */
#ifndef LIBKDTLS_HANDSHAKE_OUTPUT_H
#define LIBKDTLS_HANDSHAKE_OUTPUT_H

#include "handshake/session.h"

/* Moves the epoch 0 records that OpenSSL wrote to the flight, and discards the rest. */
int kdtls_output_collect(struct kdtls_session *session);
/* The most plaintext that the peer accepts in one record. */
size_t kdtls_record_limit(const struct kdtls_session *session);

/* For SSL_CTX_set_msg_callback(). */
void kdtls_output_message_cb(int written, int version, int type, const void *content, size_t len,
			     SSL *ssl, void *arg);

#endif /* LIBKDTLS_HANDSHAKE_OUTPUT_H */
