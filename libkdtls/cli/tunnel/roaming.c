// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/fail.h"
#include "net/device.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/roaming.h"

static bool read_local_address(int fd, struct in6_addr *local)
{
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);

	if (getsockname(fd, (struct sockaddr *)&address, &len))
		return false;
	*local = mapped_address((struct sockaddr *)&address);
	return true;
}

/* Finds the source address that routing now picks for the peer of @fd. This sends nothing. */
static bool find_source(int fd, struct in6_addr *source)
{
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);
	bool found;
	int udp;

	if (getpeername(fd, (struct sockaddr *)&peer, &len))
		return false;
	udp = socket(peer.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (udp < 0)
		return false;
	found = !connect(udp, (struct sockaddr *)&peer, len) && read_local_address(udp, source);
	close(udp);
	return found;
}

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

	if (!read_local_address(connection->socket, &local))
		return ROAMING_DONE;
	if (!find_source(connection->socket, &source))
		return is_resource_error(errno) ? ROAMING_RETRY : ROAMING_DONE;
	if (check_routing_loop(connection->tunnel->device, probe, &source, looping) ||
	    IN6_ARE_ADDR_EQUAL(&local, &source))
		return ROAMING_DONE;
	if (kdtls_move(connection->socket, NULL, NULL, &error))
		return error.kind == KDTLS_ERROR_AGAIN || is_resource_error(error.errnum) ?
			       ROAMING_RETRY :
			       ROAMING_RECONNECT;
	connection_log(connection, "moved the connection to this machine's new address");
	connection_handle_pollpri(connection);
	return ROAMING_DONE;
}
