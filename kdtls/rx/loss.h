/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_LOSS_H
#define _KDTLS_RX_LOSS_H

#include "sock.h"

void kdtls_loss_note_gap(struct kdtls_sock *dsk, const struct kdtls_reader *reader, u64 expected);
void kdtls_loss_note_handshake(struct kdtls_sock *dsk, const struct kdtls_reader *reader);
void kdtls_loss_note_close(struct kdtls_sock *dsk, const struct kdtls_reader *reader);

#endif /* _KDTLS_RX_LOSS_H */
