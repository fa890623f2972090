/* SPDX-License-Identifier: GPL-2.0-only */
/* Connection IDs: RFC 9146, and RFC 9147 4 and 9. */
#ifndef _KDTLS_CID_H
#define _KDTLS_CID_H

#include <linux/kdtls.h>
#include <linux/rhashtable-types.h>

struct kdtls_port;
struct kdtls_sock;

#define KDTLS_MAX_OWN_CIDS 8
#define KDTLS_MAX_SPARE_CIDS 4

struct kdtls_cid_key {
	struct kdtls_port *port;
	u8 id[DTLS_MAX_RX_CID];
};

enum kdtls_cid_news {
	KDTLS_CID_TOLD,
	KDTLS_CID_UNTOLD,
	KDTLS_CID_URGENT,
};

/**
 * struct kdtls_own_cid - an ID that leads to a socket; freed under its rx.lock
 * @node: in the table, where packets find it under RCU
 * @key: constant; the ID is padded with zeros
 * @dsk: constant
 * @list: in cids.own
 * @news: whether it still has to go into a NewConnectionId; control.lock
 * @rcu: for the table's readers
 */
struct kdtls_own_cid {
	struct rhash_head node;
	struct kdtls_cid_key key;
	struct kdtls_sock *dsk;
	struct list_head list;
	enum kdtls_cid_news news;
	struct rcu_head rcu;
};

struct kdtls_peer_cid {
	struct list_head list;
	u8 len;
	u8 id[];
};

/**
 * struct kdtls_cids - a connection's IDs, but for tx.cid
 * @used: the one of ours in the peer's newest record, or NULL if we have none; rx.lock
 * @own: ours, in the order in which the peer was told; control.lock
 * @spares: the peer's that we have not used, oldest first; control.lock
 * @next: the peer's that is to replace tx.cid, or NULL; control.lock
 * @len: of ours; rx.lock, and constant once there is a key
 * @random_len: how many of their last bytes the kernel chooses; as @len
 * @own_count: control.lock
 * @spare_count: control.lock; also read without it
 * @wanted: what the next RequestConnectionId asks for, or 0; control.lock
 * @asked: whether a request of ours is unanswered; control.lock
 * @owed: whether one of the peer's is; control.lock
 */
struct kdtls_cids {
	struct kdtls_own_cid *used;
	struct list_head own;
	struct list_head spares;
	struct kdtls_peer_cid *next;
	u8 len;
	u8 random_len;
	u8 own_count;
	u8 spare_count;
	u8 wanted;
	bool asked;
	bool owed;
};

/* cid_table.c */
struct kdtls_own_cid *kdtls_cid_reserve(struct kdtls_sock *dsk, struct kdtls_port *port,
					const u8 *id, u8 len, u8 random_len);
void kdtls_cid_release(struct kdtls_own_cid *cid);
struct kdtls_own_cid *kdtls_cid_find(struct kdtls_sock *dsk, const u8 *id);
struct kdtls_sock *kdtls_cid_owner(struct kdtls_port *port, const u8 *id, u8 len);
int kdtls_cid_table_init(void);
void kdtls_cid_table_destroy(void);

/* cid.c */
void kdtls_cids_init(struct kdtls_sock *dsk);
bool kdtls_cid_is_well_formed(const struct dtls_cid *desc, u16 flags);
struct kdtls_peer_cid *kdtls_peer_cid_new(const u8 *id, u8 len);
int kdtls_set_rx_cid(struct kdtls_sock *dsk, const struct dtls_cid *desc);
int kdtls_set_tx_cid(struct kdtls_sock *dsk, const struct dtls_cid *desc);
void kdtls_get_rx_cid(struct kdtls_sock *dsk, struct dtls_cid *desc);
void kdtls_get_tx_cid(struct kdtls_sock *dsk, struct dtls_cid *desc);
void kdtls_cids_settle(struct kdtls_sock *dsk);
int kdtls_cids_change_port(struct kdtls_sock *dsk, struct kdtls_port *port);
void kdtls_cids_switch(struct kdtls_sock *dsk, bool on_new_path);
void kdtls_cids_free_spares(struct kdtls_cids *cids);
void kdtls_cids_purge(struct kdtls_sock *dsk);

/* cid_update.c */
int kdtls_cids_issue(struct kdtls_sock *dsk, const struct dtls_cid *desc);
int kdtls_cids_request(struct kdtls_sock *dsk, int count);
int kdtls_cids_add_messages(struct kdtls_sock *dsk);
bool kdtls_cids_receive_new(struct kdtls_sock *dsk, const u8 *body, unsigned int len);
bool kdtls_cids_receive_request(struct kdtls_sock *dsk, const u8 *body, unsigned int len);

#endif /* _KDTLS_CID_H */
