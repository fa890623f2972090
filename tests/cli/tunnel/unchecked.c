// SPDX-License-Identifier: MIT
/*
 * unchecked server|client ADDRESS PORT PSK_FILE
 *
 * A tunnel's peer that leaves path checks out of its handshake. At each line of its
 * input it moves to a new port, and sends a keepalive from there.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <kdtls.h>

#include "tunnel/control_msg.h"

static struct kdtls_error error;

static int connect_as(const char *role, const char *address, const char *port, const char *keys)
{
	struct kdtls_config *config = kdtls_config_new(&error);
	struct kdtls_listener *listener;

	if (!config || kdtls_config_add_psk_file(config, keys, &error) ||
	    kdtls_config_set_number(config, KDTLS_CID_LENGTH, 8, &error) ||
	    kdtls_config_set_number(config, KDTLS_INSECURE_SKIP_PATH_CHECKS, 1, &error))
		return -1;
	if (!strcmp(role, "client"))
		return kdtls_dial(config, address, port, &error);
	listener = kdtls_listen(config, address, port, &error);
	return listener ? kdtls_accept(listener, -1, NULL, &error) : -1;
}

int main(int argc, char **argv)
{
	const char keepalive = TYPE_KEEPALIVE;
	int fd;

	if (argc != 5)
		errx(2, "usage: unchecked server|client ADDRESS PORT PSK_FILE");
	fd = connect_as(argv[1], argv[2], argv[3], argv[4]);
	while (fd >= 0) {
		if (send(fd, &keepalive, sizeof(keepalive), 0) < 0)
			err(1, "send");
		if (getchar() == EOF)
			return 0;
		if (kdtls_move(fd, NULL, NULL, &error))
			break;
	}
	errx(1, "%s", error.text);
}
