/* SPDX-License-Identifier: MIT */
/*
 * How "status" reaches the running processes of its network namespace. Each listens on an abstract
 * UNIX socket. Anyone can bind any such name, so the name is random, and each side checks that the
 * other is root or its own user. The report travels as a memfd, so no slow reader stalls it.
 */
#ifndef KDTLS_SERVICE_STATUS_SOCKET_H
#define KDTLS_SERVICE_STATUS_SOCKET_H

#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>

#include "util/identity.h"

/**
 * struct status_request - what a process is asked
 * @json: for the report in JSON
 * @device: only if it has this device, unless that is empty
 * @logout: if not empty, to end this identity's sessions instead, and to report only if it has any
 */
struct status_request {
	bool json;
	char device[IFNAMSIZ];
	char logout[KDTLS_IDENTITY_SIZE];
};

/* Writes the report, or nothing if @request is for another device. Returns false on failure. */
typedef bool status_fn(void *arg, const struct status_request *request, FILE *report);

/* Returns a listening socket for processes of this @kind, or exits. */
int status_listen(const char *kind);
/* Answers waiting requests. Poll @listener edge-triggered: accepting may lack a descriptor. */
void status_serve(int listener, status_fn *write_report, void *arg);

/* Prints the reports of all processes of this @kind, and returns the exit status. */
int status_print(const char *kind, const struct status_request *request);

#endif /* KDTLS_SERVICE_STATUS_SOCKET_H */
