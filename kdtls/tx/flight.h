/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_FLIGHT_H
#define _KDTLS_TX_FLIGHT_H

#include "sock.h"

#define KDTLS_MAX_MESSAGE_LEN SZ_16K

int kdtls_flight_add_ticket(struct kdtls_sock *dsk, const u8 *body, unsigned int len);
int kdtls_flight_add_message(struct kdtls_sock *dsk, u8 type, const u8 *body, unsigned int len);
void kdtls_flight_transmit(struct kdtls_sock *dsk);
void kdtls_flight_process_ack(struct kdtls_sock *dsk, const u8 *ack, unsigned int count);
void kdtls_flight_purge(struct kdtls_sock *dsk);

#endif /* _KDTLS_TX_FLIGHT_H */
