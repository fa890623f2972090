/* SPDX-License-Identifier: GPL-2.0-only */
/* DTLS_LISTEN_VALIDATE: the process sees each hello before there is any state for its peer. */
#ifndef _KDTLS_VALIDATE_H
#define _KDTLS_VALIDATE_H

#include <linux/skbuff.h>

struct kdtls_sock;

#define KDTLS_CREDIT_SLOTS 256

/**
 * struct kdtls_credit - what may be sent on a path that a hello was read from
 * @path: a keyed hash of the path
 * @bytes: three times what was read, less what was sent
 */
struct kdtls_credit {
	u64 path;
	u64 bytes;
};

/**
 * struct kdtls_validation - made when the option is first set, and freed with the socket
 * @enabled: the option's value; written under the socket lock and the listener's
 * @packets: pieces of hellos from unknown peers; the listener's lock. Poll only looks
 * @bytes: their memory; the listener's lock
 * @credits: by hash; the socket lock. Only a read replaces a slot, so it lasts until
 *	the reader has answered however fast hellos arrive
 */
struct kdtls_validation {
	bool enabled;
	struct sk_buff_head packets;
	unsigned int bytes;
	struct kdtls_credit credits[KDTLS_CREDIT_SLOTS];
};

bool kdtls_validates(const struct kdtls_sock *dsk);
int kdtls_validation_set(struct kdtls_sock *dsk, int enabled);
void kdtls_validation_purge(struct kdtls_sock *dsk);
void kdtls_validation_enqueue(struct kdtls_sock *dsk, struct sk_buff *skb);
bool kdtls_validation_has_hello(const struct kdtls_sock *dsk);
int kdtls_validation_recvmsg(struct kdtls_sock *dsk, struct msghdr *msg, int flags);
int kdtls_validation_sendmsg(struct kdtls_sock *dsk, struct msghdr *msg, bool by_agent);

#endif /* _KDTLS_VALIDATE_H */
