/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_SEND_H
#define _KDTLS_TX_SEND_H

#include "sock.h"

enum kdtls_sender {
	KDTLS_SENDER_OWNER,
	KDTLS_SENDER_AGENT,
	KDTLS_SENDER_SOCKMAP,
};

bool kdtls_tx_key_is_ready(struct kdtls_sock *dsk);
bool kdtls_tx_is_writable(struct kdtls_sock *dsk);
int kdtls_tx_check(struct kdtls_sock *dsk);
bool kdtls_tx_is_steady(struct kdtls_sock *dsk);
void kdtls_tx_report_later(struct kdtls_sock *dsk, int err);
int kdtls_send(struct kdtls_sock *dsk, struct msghdr *msg, enum kdtls_sender sender);
void kdtls_tx_flush(struct kdtls_sock *dsk);
void kdtls_splice_eof(struct socket *sock);
void kdtls_tx_flush_stale(struct kdtls_sock *dsk);
void kdtls_tx_purge(struct kdtls_sock *dsk);

#endif /* _KDTLS_TX_SEND_H */
