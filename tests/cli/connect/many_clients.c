// SPDX-License-Identifier: MIT
/*
 * many_clients PORT PSK_FILE COUNT: makes COUNT connections to ::1 and sends each one's number
 * on it. It then holds them open until it is killed. The kernel answers a DTLS 1.2
 * close_notify by itself.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <kdtls.h>

int main(int argc, char **argv)
{
	struct kdtls_config *config;
	struct kdtls_error error;

	if (argc != 4)
		errx(2, "usage: many_clients PORT PSK_FILE COUNT");
	config = kdtls_config_new(&error);
	if (!config || kdtls_config_add_psk_file(config, argv[2], &error) ||
	    kdtls_config_set_text(config, KDTLS_CIPHERS, "TLS_PSK_WITH_AES_128_CCM", &error))
		errx(1, "%s", error.text);
	for (int i = 1; i <= atoi(argv[3]); i++) {
		int fd = kdtls_dial(config, "::1", argv[1], &error);

		if (fd < 0)
			errx(1, "connection %d: %s", i, error.text);
		if (dprintf(fd, "%d\n", i) < 0)
			err(1, "connection %d", i);
	}
	warnx("all are connected");
	pause();
	return 0;
}
