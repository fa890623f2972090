// SPDX-License-Identifier: MIT
/*
 * crowd HOST PORT COUNT: for each line of input, COUNT more clients join a tunnel server, one after
 * the other, and stay. Client N has the identity "cN".
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include <kdtls.h>

#include "tunnel/control_msg.h"

static const char key[] = "0123456789abcdef";

/* It acknowledges the server's offer and MTU probes, as a client does. */
static void join(const char *host, const char *port, unsigned int number)
{
	struct control_msg probe = { .type = TYPE_PROBE, .magic = CONTROL_MAGIC };
	struct kdtls_config *config = kdtls_config_new(NULL);
	struct kdtls_error error;
	char identity[16], record[2048];
	ssize_t len;
	int fd;

	sprintf(identity, "c%u", number);
	if (kdtls_config_add_psk(config, identity, key, sizeof(key) - 1, &error) ||
	    kdtls_config_set_text(config, KDTLS_CIPHERS, "TLS_PSK_WITH_AES_128_GCM_SHA256", &error))
		errx(1, "%s", error.text);
	fd = kdtls_dial(config, host, port, &error);
	kdtls_config_free(config);
	if (fd < 0)
		errx(1, "%s: %s", identity, error.text);
	send(fd, &probe, offsetof(struct control_msg, claims), 0);
	while ((len = recv(fd, record, sizeof(record), 0)) > 0 && *record == TYPE_PROBE) {
		*record = TYPE_REPLY;
		send(fd, record, len, 0);
	}
	if (len <= 0 || *record != TYPE_REPLY)
		errx(1, "%s was refused", identity);
}

int main(int argc, char **argv)
{
	unsigned int joined = 0;
	char line[16];

	while (argc == 4 && fgets(line, sizeof(line), stdin)) {
		for (int i = 0; i < atoi(argv[3]); i++)
			join(argv[1], argv[2], ++joined);
		warnx("%u have joined", joined);
	}
	return argc != 4;
}
