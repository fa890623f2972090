/* SPDX-License-Identifier: GPL-2.0-only */
/* The records that the kernel sends by itself: ACKs, KeyUpdates, tickets and alerts. */
#ifndef _KDTLS_CONTROL_H
#define _KDTLS_CONTROL_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "core/message.h"

struct kdtls_sock;

/* How long the handshake's last words are repeated on demand: two segment lifetimes */
#define KDTLS_TAIL_LIFETIME (240 * HZ)
#define KDTLS_MAX_MESSAGE_LEN SZ_16K
#define KDTLS_MAX_RETRANSMIT_MS 60000U

/* Work for whoever next holds tx.lock */
enum kdtls_event {
	KDTLS_EVENT_REVIEW, /* the flight or the wish for a new key may have changed */
	KDTLS_EVENT_ACK,
	KDTLS_EVENT_TIMEOUT,
	KDTLS_EVENT_TRAFFIC, /* a dormant flight is worth sending again */
	KDTLS_EVENT_PATH, /* the addresses, the peer's ID or a path check need a look */
	KDTLS_EVENT_FLUSH,
	KDTLS_EVENT_LAST_FLIGHT,
	KDTLS_EVENT_RENEGOTIATION,
	KDTLS_EVENT_CLOSE, /* the close_notify of a DTLS 1.2 peer needs its answer */
	KDTLS_EVENT_FAILED, /* never tested: any event has a failure dealt with */
	KDTLS_EVENT_CONTENDED, /* kdtls_tx_trylock() has failed */
};

/**
 * struct kdtls_control - where the receiving side asks the sending side for things
 * @events: enum kdtls_event; atomic
 * @lock: covers the next three, and parts of the IDs and paths.
 *	Never held across a copy from or to user space
 * @acks: the peer's handshake records that we acknowledge, or NULL
 * @acks_unsent: whether one of those has not been in an ACK yet
 * @flight: fragments of our messages that the peer has not acknowledged. They are
 *	all of the current epoch, which ends only when there are none
 * @timer: retransmits @flight; armed under tx.lock
 * @tries: transmissions of @flight since it was new or dormant; tx.lock
 * @tickets: how many have been queued; tx.lock
 * @fatal_alert: to send when the connection fails, or 0; written before that
 * @message_seq: of our next message; tx.lock
 * @last_flight: of DTLS 1.2; tx.lock
 * @last_flight_expires: in jiffies; tx.lock
 * @clear_seq: the next unused sequence number of epoch 0; tx.lock
 */
struct kdtls_control {
	unsigned long events;
	struct mutex lock; /* innermost of the socket's mutexes */
	struct kdtls_ack_list *acks;
	bool acks_unsent;
	struct list_head flight;
	struct delayed_work timer;
	u8 tries;
	u8 tickets;
	u8 fatal_alert;
	u32 message_seq;
	struct list_head last_flight;
	unsigned long last_flight_expires;
	u64 clear_seq;
};

/* control.c */
void kdtls_control_init(struct kdtls_sock *dsk);
void kdtls_control_post(struct kdtls_sock *dsk, enum kdtls_event event);
void kdtls_control_kick(struct kdtls_sock *dsk);
void kdtls_tx_lock(struct kdtls_sock *dsk);
bool kdtls_tx_trylock(struct kdtls_sock *dsk);
void kdtls_tx_unlock(struct kdtls_sock *dsk);
void kdtls_control_after_send(struct kdtls_sock *dsk);
void kdtls_control_want_update(struct kdtls_sock *dsk, bool peer_too);
void kdtls_control_warn_expiring(struct kdtls_sock *dsk);
void kdtls_control_acknowledge(struct kdtls_sock *dsk, struct kdtls_record_number number,
			       bool afresh);
int kdtls_control_seal_ack(struct kdtls_sock *dsk, struct sk_buff *skb);
void kdtls_control_abort(struct kdtls_sock *dsk, int error, enum kdtls_alert alert);
bool kdtls_control_refuse(struct kdtls_sock *dsk, enum kdtls_alert alert);
void kdtls_control_close(struct kdtls_sock *dsk);
void kdtls_control_peer_closed(struct kdtls_sock *dsk);
void kdtls_control_purge(struct kdtls_sock *dsk);

/* flight.c */
int kdtls_flight_add_ticket(struct kdtls_sock *dsk, const u8 *body, unsigned int len);
int kdtls_flight_add(struct kdtls_sock *dsk, u8 type, const u8 *body, unsigned int len);
void kdtls_flight_send(struct kdtls_sock *dsk);
void kdtls_flight_acknowledged(struct kdtls_sock *dsk, const u8 *ack, unsigned int count);
void kdtls_flight_purge(struct kdtls_sock *dsk);

#endif /* _KDTLS_CONTROL_H */
