/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_DECRYPT_H
#define _KDTLS_RX_DECRYPT_H

#include "sock.h"

bool kdtls_rx_check_cid(struct kdtls_sock *dsk, struct kdtls_reader *reader);
bool kdtls_decrypt_record(struct kdtls_sock *dsk, struct kdtls_reader *reader);

#endif /* _KDTLS_RX_DECRYPT_H */
