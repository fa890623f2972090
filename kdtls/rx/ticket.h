/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_TICKET_H
#define _KDTLS_RX_TICKET_H

#include "sock.h"

void kdtls_ticket_store(struct kdtls_sock *dsk, struct kdtls_record *ticket);
int kdtls_ticket_take(struct kdtls_sock *dsk, char __user *value, int __user *len_out, int len);

#endif /* _KDTLS_RX_TICKET_H */
