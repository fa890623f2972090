/* SPDX-License-Identifier: MIT */
/* Ports of 127.0.0.1. */
#ifndef PEERS_LOOPBACK_H
#define PEERS_LOOPBACK_H

#include <netinet/in.h>
#include <stdint.h>

#include "../../../support/clock.h"

struct sockaddr_in loopback_address(int port);
/* A non-blocking UDP socket on a free port, connected unless @remote_port is 0. */
int loopback_socket(int remote_port);
int loopback_port(int fd);

#endif /* PEERS_LOOPBACK_H */
