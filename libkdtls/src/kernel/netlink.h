/* SPDX-License-Identifier: MIT */
/*
 * Sending one netlink request and reading its replies, in the calling thread's network
 * namespace.
 */
#ifndef LIBKDTLS_KERNEL_NETLINK_H
#define LIBKDTLS_KERNEL_NETLINK_H

#include <netlink/genl/genl.h>

#include "util/error.h"

/**
 * struct kdtls_nl_query - where a request goes, and how its replies are handled
 * @family: the name of a generic netlink family, or NULL for rtnetlink
 * @failure: starts the message if the kernel refuses, such as "cannot lock the device"
 * @parse: called for each reply; NULL if only an ACK is expected
 * @arg: passed to @parse
 */
struct kdtls_nl_query {
	const char *family;
	const char *failure;
	nl_recvmsg_msg_cb_t parse;
	void *arg;
};

/* Loads the module by creating a socket, or explains why that fails. */
int kdtls_load_module(struct kdtls_error *err);

/* A generic netlink request with no attribute yet, or NULL. */
struct nl_msg *kdtls_genl_msg_new(int command, int version, int flags);

/*
 * Sends and frees @request; NULL means that its allocation failed. The kernel's errno is
 * preserved. A generic netlink request never loads the module, and fails with KDTLS_ERROR_MODULE
 * without it.
 */
int kdtls_nl_talk(const struct kdtls_nl_query *query, struct nl_msg *request,
		  struct kdtls_error *err);

/*
 * Copies an attribute of any length. What an older module omits is left unchanged, and what a
 * newer one adds is ignored.
 */
#define NLA_READ(field, attribute) nla_memcpy(&(field), attribute, sizeof(field))

#endif /* LIBKDTLS_KERNEL_NETLINK_H */
