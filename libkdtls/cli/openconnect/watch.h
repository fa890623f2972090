/* SPDX-License-Identifier: MIT */
/* The descriptors that the worker's event loop waits for. */
#ifndef KDTLS_OPENCONNECT_WATCH_H
#define KDTLS_OPENCONNECT_WATCH_H

#include <stdbool.h>
#include <stdint.h>

/**
 * struct watch - set the first two fields, and zero the rest
 * @serve: handles the @events of poll(), and may end any watch
 * @owner: for @serve
 * @fd: the descriptor, or 0 while there is none
 * @events: those that are waited for
 */
struct watch {
	void (*serve)(void *owner, short events);
	void *owner;
	int fd;
	short events;
};

/* Exits on failure. */
void watches_open(void);
/* Serves one event, or returns at the time @until. */
void watches_serve(int64_t until);

/* Starts or changes a watch. Returns false if memory runs out. */
bool watch_set(struct watch *watch, int fd, short events);
/* Call it before closing the descriptor. */
void watch_end(struct watch *watch);

#endif /* KDTLS_OPENCONNECT_WATCH_H */
