// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>

#include <kdtls.h>

#include "common/fail.h"
#include "net/device.h"
#include "net/source.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/roaming.h"

static bool check_routing_loop(const struct device *device, const struct control_msg *probe,
			       const struct in6_addr *source, bool *was_looping)
{
	bool looping = false;

	for (int i = 0; i < probe->claim_count && !device->target_netns; i++)
		looping |= IN6_ARE_ADDR_EQUAL(source, &probe->claims[i]);
	if (looping && !*was_looping)
		warnx("the route to the server leads into %s; give it one outside the tunnel",
		      device->name);
	*was_looping = looping;
	return looping;
}

enum roaming_result roaming_follow_route(struct connection *connection,
					 const struct control_msg *probe, bool *looping)
{
	struct in6_addr local, source;
	struct kdtls_error error;

	if (!source_in_use(connection->channel.socket, &local))
		return ROAMING_DONE;
	if (!source_by_route(connection->channel.socket, &source))
		return is_resource_error(errno) ? ROAMING_RETRY : ROAMING_DONE;
	if (check_routing_loop(connection->channel.tunnel->device, probe, &source, looping) ||
	    IN6_ARE_ADDR_EQUAL(&local, &source))
		return ROAMING_DONE;
	if (kdtls_move(connection->channel.socket, NULL, NULL, &error))
		return error.kind == KDTLS_ERROR_AGAIN || is_resource_error(error.errnum) ?
			       ROAMING_RETRY :
			       ROAMING_RECONNECT;
	channel_log(&connection->channel, "moved the connection to this machine's new address");
	channel_handle_pollpri(&connection->channel);
	return ROAMING_DONE;
}
