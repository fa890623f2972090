/* SPDX-License-Identifier: MIT */
/* One netlink request and its answers, in the calling thread's network namespace. */
#ifndef LIBKDTLS_NETLINK_H
#define LIBKDTLS_NETLINK_H

#include <netlink/genl/genl.h>

#include "error.h"

/**
 * struct kdtls_query - what to ask
 * @family: of generic netlink, or NULL for rtnetlink
 * @action: completes "cannot ..." in an error
 * @take: is called with each answer, or NULL if there is only an acknowledgment
 * @arg: for @take
 */
struct kdtls_query {
	const char *family;
	const char *action;
	nl_recvmsg_msg_cb_t take;
	void *arg;
};

/* Loads the module by making a socket, or tells why that fails. */
int kdtls_netlink_load_module(struct kdtls_error *err);

/* A generic netlink request with no attribute yet, or NULL. */
struct nl_msg *kdtls_netlink_request(int command, int version, int flags);

/*
 * Sends and frees @request; NULL stands for a lack of memory. A refusal keeps its errno.
 * A request to a generic netlink family never loads the module, and gives
 * KDTLS_ERROR_MODULE without it.
 */
int kdtls_netlink_ask(const struct kdtls_query *query, struct nl_msg *request,
		      struct kdtls_error *err);

/* What an older module does not send stays zero, and what a newer one adds is left out. */
#define READ(field, attribute) nla_memcpy(&(field), attribute, sizeof(field))

#endif /* LIBKDTLS_NETLINK_H */
