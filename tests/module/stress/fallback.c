// SPDX-License-Identifier: MIT
/* Random calls on fallback peers. Their descriptors follow the slots, and are replaced as those. */
#include "chaos.h"

#define FALLBACKS 2

static _Atomic u64 newest_id;

static int fallback_for(int slot)
{
	return FIRST_SLOT + MAX_SLOTS + slot % FALLBACKS;
}

long renew_fallback(int slot)
{
	u64 id;
	int fd = try_open_fallback(this_round.device, any_prefixes(), &id);

	if (fd < 0)
		return -1;
	newest_id = id;
	OK(dup2(fd, fallback_for(slot)));
	return close(fd);
}

/* The ID may also be a socket's, or be gone. */
long change_fallback(int slot)
{
	struct peer_command command = { this_round.device.index, .id = newest_id - slot % 2 };
	u8 which = ONE_OF(KDTLS_DEVICE_CMD_PEER_SET, KDTLS_DEVICE_CMD_PEER_DEL,
			  KDTLS_DEVICE_CMD_PEER_GET, KDTLS_DEVICE_CMD_PATH_SET);

	if (which == KDTLS_DEVICE_CMD_PEER_SET)
		command.allowed = any_prefixes();
	if (which == KDTLS_DEVICE_CMD_PATH_SET) {
		command.confirmed = DTLS_LINK_MIN_PATH;
		command.limit = below(DTLS_MAX_RECORD + 100);
	}
	return try_command(which, command);
}

long read_fallback(int slot)
{
	struct pollfd wait = { .fd = fallback_for(slot), .events = POLLIN };
	size_t len = one_in(4) ? any_length() : DTLS_MAX_RECORD;

	if (one_in(10))
		poll(&wait, 1, 1);
	return read(wait.fd, any_buffer(len), len);
}

long write_fallback(int slot)
{
	/* From INNER_PEER */
	u8 packet[DTLS_MAX_RECORD + 1] = { 0x45, [3] = 20, [12] = 10, 8, 0, 2, 10, 8, 0, 1 };
	size_t len = any_length() % (sizeof(packet) + 1);

	maybe_damage(packet, 16);
	return write(fallback_for(slot), maybe_bad(packet, len), len);
}
