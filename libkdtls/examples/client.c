// SPDX-License-Identifier: MIT
/* Greets a server, verified against the system's roots, and prints its reply. */
#include <err.h>
#include <unistd.h>
#include <kdtls.h>

int main(int argc, char **argv)
{
	struct kdtls_error error = { .text = "usage: client HOST PORT" };
	int fd = argc == 3 ? kdtls_dial(NULL, argv[1], argv[2], &error) : -1;
	char reply[DTLS_MAX_RECORD];
	ssize_t len;

	if (fd < 0)
		errx(1, "%s", error.text);
	len = write(fd, "hello\n", 6) < 0 ? -1 : read(fd, reply, sizeof(reply));
	if (len < 0 || write(STDOUT_FILENO, reply, len) != len)
		err(1, "%s", argv[1]);
	return close(fd);
}
