// SPDX-License-Identifier: MIT
/* Random netlink commands on the round's device. */
#include <sched.h>

#include "chaos.h"

long attach_to_device(int slot)
{
	static _Atomic u64 newest_id;
	struct peer_command command = { this_round.device.index, .fd = slot };
	u8 which = ONE_OF(KDTLS_DEVICE_CMD_PEER_ADD, KDTLS_DEVICE_CMD_PEER_ADD,
			  KDTLS_DEVICE_CMD_PEER_SET, KDTLS_DEVICE_CMD_PEER_DEL,
			  KDTLS_DEVICE_CMD_PEER_GET);
	long id;

	if (which <= KDTLS_DEVICE_CMD_PEER_SET)
		command.allowed = any_prefixes();
	if (which == KDTLS_DEVICE_CMD_PEER_ADD && one_in(4))
		command.type = 1;
	if (which == KDTLS_DEVICE_CMD_PEER_ADD && one_in(3))
		command.replaces = newest_id;
	id = try_command(which, command);
	if (id > 0)
		newest_id = id;
	return id;
}

/* The namespace dies as soon as this thread has left it, and the socket's traffic goes on. */
long attach_in_other_netns(int slot)
{
	struct device device = {};
	long id;

	OK(unshare(CLONE_NEWNET));
	device.index = OK(try_create_link(below(2)));
	device_ioctl(DEVICE, SIOCSIFFLAGS, (struct ifreq){ .ifr_flags = IFF_UP });
	id = try_attach(device, slot, EVERYTHING, NO_TYPE);
	enter_namespace(this_round.namespace);
	return id;
}

/* The threads share two tags, so that they continue and discard each other's lists. */
long reserve_prefixes(int slot)
{
	struct peer_command command = { this_round.device.index, .more = below(3) };

	command.append = one_in(2) ? 1 + slot % 2 : 0;
	command.allowed = one_in(5) ? NULL : any_prefixes();
	return try_command(KDTLS_DEVICE_CMD_RESERVE, command);
}

/* A lock that is moved into a slot lasts until another call replaces it, or the round is killed. */
long lock_device(int slot)
{
	int fd = try_lock(this_round.device);

	if (fd < 0)
		return -1;
	if (one_in(4))
		OK(dup2(fd, slot));
	return close(fd);
}

long set_path(int slot)
{
	struct peer_command command = { this_round.device.index, .fd = slot };

	command.confirmed = one_in(4) ? any_number() : DTLS_LINK_MIN_PATH;
	command.limit = one_in(4) ? any_number() : DTLS_LINK_MIN_PATH + (int)below(1000);
	return try_command(KDTLS_DEVICE_CMD_PATH_SET, command);
}
