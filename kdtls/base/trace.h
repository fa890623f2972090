/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tracepoints. A socket is named by its inode, as in netlink and /proc. Callers look that
 * up, since sock_i_ino() can sleep on PREEMPT_RT and a probe must not.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kdtls

#if !defined(_KDTLS_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _KDTLS_TRACE_H

#include <linux/tracepoint.h>
#include <net/sock.h>

#include "base/flow.h"
#include "counters.h"

/* clang-format off */
KDTLS_COUNTER_ENUMS;

TRACE_EVENT(kdtls_drop,
	TP_PROTO(struct sock *sk, u64 inode, enum dtls_stat reason, unsigned int bytes),
	TP_ARGS(sk, inode, reason, bytes),
	TP_STRUCT__entry(
		__field(u64, inode)
		__field(unsigned int, reason)
		__field(unsigned int, bytes)
	),
	TP_fast_assign(
		__entry->inode = inode;
		__entry->reason = reason;
		__entry->bytes = bytes;
	),
	TP_printk("inode=%llu reason=%s bytes=%u", __entry->inode,
		  __print_symbolic(__entry->reason, KDTLS_COUNTER_SYMBOLS),
		  __entry->bytes)
);

TRACE_EVENT(kdtls_rekey,
	TP_PROTO(struct sock *sk, u64 inode, bool sending, u64 epoch),
	TP_ARGS(sk, inode, sending, epoch),
	TP_STRUCT__entry(
		__field(u64, inode)
		__field(u64, epoch)
		__field(bool, sending)
	),
	TP_fast_assign(
		__entry->inode = inode;
		__entry->epoch = epoch;
		__entry->sending = sending;
	),
	TP_printk("inode=%llu direction=%s epoch=%llu", __entry->inode,
		  __entry->sending ? "tx" : "rx", __entry->epoch)
);

TRACE_EVENT(kdtls_move,
	TP_PROTO(struct sock *sk, u64 inode, const struct kdtls_flow *old,
		 const struct kdtls_flow *new, u16 new_port),
	TP_ARGS(sk, inode, old, new, new_port),
	TP_STRUCT__entry(
		__field(u64, inode)
		__array(u8, old_local, 16)
		__array(u8, old_peer, 16)
		__array(u8, local, 16)
		__array(u8, peer, 16)
		__field(u16, old_local_port)
		__field(u16, old_peer_port)
		__field(u16, local_port)
		__field(u16, peer_port)
	),
	TP_fast_assign(
		__entry->inode = inode;
		memcpy(__entry->old_local, &old->local, 16);
		memcpy(__entry->old_peer, &old->peer, 16);
		memcpy(__entry->local, &new->local, 16);
		memcpy(__entry->peer, &new->peer, 16);
		__entry->old_local_port = sk->sk_num;
		__entry->old_peer_port = ntohs(old->peer_port);
		__entry->local_port = new_port;
		__entry->peer_port = ntohs(new->peer_port);
	),
	TP_printk("inode=%llu old_local=[%pI6c]:%u old_peer=[%pI6c]:%u local=[%pI6c]:%u peer=[%pI6c]:%u",
		  __entry->inode, __entry->old_local, __entry->old_local_port, __entry->old_peer,
		  __entry->old_peer_port, __entry->local, __entry->local_port, __entry->peer,
		  __entry->peer_port)
);

/* clang-format on */

#endif /* _KDTLS_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH base
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
