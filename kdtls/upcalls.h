/* SPDX-License-Identifier: GPL-2.0-only */
/* The only calls from a lower layer to a higher one. "make lint" checks this list. */
#ifndef _KDTLS_UPCALLS_H
#define _KDTLS_UPCALLS_H

#include "sock.h"

/* From udp/: delivering a packet. Each consumes @skb, under RCU and with BHs off. */
void kdtls_rx_enqueue(struct kdtls_sock *dsk, struct sk_buff *skb);
void kdtls_backlog_enqueue(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
			   const struct kdtls_hello_id *id, struct sk_buff *skb);
void kdtls_cleartext_enqueue(struct kdtls_sock *dsk, struct sk_buff *skb);

/* To device/. Each does nothing for a socket that is not attached. */
bool kdtls_device_start_rx(struct kdtls_sock *dsk);
bool kdtls_device_wants(struct kdtls_sock *dsk, u8 first_byte);
struct sk_buff *kdtls_device_alloc_skb(struct kdtls_sock *dsk, unsigned int len);
bool kdtls_device_take(struct kdtls_sock *dsk, const struct kdtls_record *record,
		       struct sk_buff *skb);
void kdtls_device_deliver(struct kdtls_sock *dsk);
void kdtls_device_detach_sock(struct kdtls_sock *dsk);
void kdtls_device_detach_if_ended(struct kdtls_sock *dsk);
void kdtls_device_path_changed(struct kdtls_sock *dsk);

#endif /* _KDTLS_UPCALLS_H */
