/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_DATAGRAM_H
#define _KDTLS_TX_DATAGRAM_H

#include "sock.h"

unsigned int kdtls_datagram_max_content(const struct kdtls_sock *dsk, unsigned int others);
struct sk_buff *kdtls_datagram_new(unsigned int size);
int kdtls_datagram_append(struct kdtls_sock *dsk, struct sk_buff *skb, u8 type, const u8 *content,
			  unsigned int len);
int kdtls_datagram_send(struct kdtls_sock *dsk, struct kdtls_flow *flow, struct sk_buff *skb);
void kdtls_datagram_send_record(struct kdtls_sock *dsk, struct kdtls_flow *flow, u8 type,
				const u8 *content, unsigned int len, unsigned int padding);

#endif /* _KDTLS_TX_DATAGRAM_H */
