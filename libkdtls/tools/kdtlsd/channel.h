/* SPDX-License-Identifier: MIT */
/* The netlink socket that makes this process the agent. Only the main thread uses it. */
#ifndef KDTLSD_CHANNEL_H
#define KDTLSD_CHANNEL_H

#include <stdbool.h>

#include "request.h"

/* @announced is set by the kernel's word that requests wait, which can come with any reply. */
struct channel {
	struct nl_sock *socket;
	int family;
	bool announced;
};

/* Logs why it fails. The socket stays open until the process ends. */
int channel_open(struct channel *channel);
/* Readable when channel_take() has work. */
int channel_fd(const struct channel *channel);
/* The oldest request, or NULL with errno set: EAGAIN if there is none. */
struct request *channel_take(struct channel *channel);

#endif /* KDTLSD_CHANNEL_H */
