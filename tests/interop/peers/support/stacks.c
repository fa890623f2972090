// SPDX-License-Identifier: MIT
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "stacks.h"

static struct {
	const char *name;
	const char *program;
	struct sockaddr_un address;
	socklen_t address_len;
} stacks[STACKS] = {
	[OPENSSL_4_1] = { .name = "OpenSSL 4.1", .program = PEERS_BUILD "/peer-openssl-4.1" },
	[OPENSSL_3_0] = { .name = "OpenSSL 3.0", .program = PEERS_BUILD "/peer-openssl-3.0" },
	[PION] = { .name = "pion", .program = PEERS_BUILD "/peer-pion" },
	[WOLFSSL] = { .name = "wolfSSL", .program = PEERS_BUILD "/peer-wolfssl" },
	[KDTLS] = { .name = "kdtls", .program = PEERS_BUILD "/peer-kdtls" },
};

const char *stack_name(enum stack stack)
{
	return stacks[stack].name;
}

static void start(enum stack stack)
{
	struct sockaddr *address = (struct sockaddr *)&stacks[stack].address;
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	pid_t child;

	/* Given only the family, the kernel chooses an abstract name. */
	address->sa_family = AF_UNIX;
	stacks[stack].address_len = sizeof(stacks[stack].address);
	if (bind(fd, address, sizeof(address->sa_family)) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, address, &stacks[stack].address_len))
		err(1, "cannot make a control socket");
	child = fork();
	if (child < 0)
		err(1, "cannot fork");
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(fd, STDIN_FILENO);
		/*
		 * Returning memory to the kernel interrupts the other CPU, which is slow in an
		 * emulator.
		 */
		setenv("MALLOC_TRIM_THRESHOLD_", "100000000", 0);
		setenv("GOMAXPROCS", "1", 0);
		execl(stacks[stack].program, stacks[stack].program, NULL);
		err(1, "cannot run %s", stacks[stack].program);
	}
	close(fd);
}

void stacks_start(void)
{
	stacks[OPENSSL_4_1].program = getenv("PEERS_OPENSSL") ?: stacks[OPENSSL_4_1].program;
	for (enum stack stack = 0; stack < STACKS; stack++)
		start(stack);
}

int stack_connect(enum stack stack)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (connect(fd, (struct sockaddr *)&stacks[stack].address, stacks[stack].address_len))
		err(1, "the program for %s is gone", stacks[stack].name);
	return fd;
}
