/* SPDX-License-Identifier: MIT */
/* One of a port's listeners. Only the port's thread touches it. */
#ifndef KDTLSD_MEMBER_H
#define KDTLSD_MEMBER_H

#include "cache.h"

enum member_state {
	MEMBER_WAITING, /* for memory or descriptors */
	MEMBER_SERVING,
	MEMBER_STOPPED, /* it takes no peers, and only its handshakes go on */
};

/**
 * struct member - a listener
 * @next: in the port's list
 * @request: owns the handle until @listener does
 * @receipt: the cancelled handle, which keeps a stopped one in its user's quota; or -1
 * @id: for route_lot()
 * @state: see there
 * @due: when one that waits tries again, or one that has stopped gives up its names
 * @policy: a reference to the one that @cached was made under
 * @cached: held, so that equal listeners honour each other's tickets
 * @listener: NULL until it serves
 * @address: for messages
 */
struct member {
	struct member *next;
	struct request *request;
	int receipt;
	uint64_t id;
	enum member_state state;
	int64_t due;
	struct policy *policy;
	struct cached *cached;
	struct kdtls_listener *listener;
	char address[ADDRESS_TEXT_SIZE];
};

/* Takes over @request, unless memory is short. */
struct member *member_new(struct request *request, uint64_t id);
void member_free(struct member *member);

/* Has it serve under the current policy, or else wait or be refused. */
void member_configure(struct member *member, kdtls_route_fn *route, void *arg);
/* Its handle, or -1 once it has stopped. */
int member_handle(const struct member *member);
/* Whether it can take a peer now. Safe in a router. */
bool member_is_fit(const struct member *member);
void member_stop(struct member *member);
/* Advances its handshakes, and hands over at most one connection. */
void member_work(struct member *member);
int member_handshakes(const struct member *member);

#endif /* KDTLSD_MEMBER_H */
