/* SPDX-License-Identifier: MIT */
/* Moves a client's connection when the machine's address or its route to the server changes. */
#ifndef KDTLS_TUNNEL_ROAMING_H
#define KDTLS_TUNNEL_ROAMING_H

#include <stdbool.h>

#include "tunnel/connection.h"
#include "tunnel/control_msg.h"

enum roaming_result {
	ROAMING_DONE,
	ROAMING_RETRY,
	ROAMING_RECONNECT, /* the connection cannot move */
};

/*
 * @probe has the device's addresses. *@looping remembers that the warning about a route to the
 * server through the tunnel has been printed.
 */
enum roaming_result roaming_follow_route(struct connection *connection,
					 const struct control_msg *probe, bool *looping);

#endif /* KDTLS_TUNNEL_ROAMING_H */
