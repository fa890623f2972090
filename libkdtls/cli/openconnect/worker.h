/* SPDX-License-Identifier: MIT */
/* The process of a server that faces the network. It has one thread, and no privilege. */
#ifndef KDTLS_OPENCONNECT_WORKER_H
#define KDTLS_OPENCONNECT_WORKER_H

#include "common/listen.h"
#include "openconnect/settings.h"

/*
 * Both processes have the same limit on open files, of which 1/CLIENT_SHARE may be clients. In the
 * main process each has up to three DTLS sockets, and in the worker two descriptors.
 */
#define CLIENT_SHARE 4

/**
 * struct worker_link - how the worker and the main process talk
 * @socket: for the worker's calls
 * @reloaded: an eventfd that has the worker fetch the settings
 * @failures: shared memory, in which the worker counts the handshakes that fail
 */
struct worker_link {
	int socket;
	int reloaded;
	struct handshake_failures *failures;
};

/* Opens the ports, enters the sandbox, and serves until the main process is gone. */
_Noreturn void run_worker(const struct worker_link *link, const struct oc_settings *settings);

#endif /* KDTLS_OPENCONNECT_WORKER_H */
