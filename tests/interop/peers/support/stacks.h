/* SPDX-License-Identifier: MIT */
/* The peer programs. Each is started once, and serves all endpoints of its stack. */
#ifndef PEERS_STACKS_H
#define PEERS_STACKS_H

enum stack {
	OPENSSL_4_1,
	OPENSSL_3_0,
	PION,
	WOLFSSL,
	KDTLS,
	STACKS
};

const char *stack_name(enum stack stack);
/* Returns the control socket of a new endpoint: see programs/protocol.h. */
int stack_connect(enum stack stack);
/* Call this from the main thread, since the programs are killed when their parent thread exits. */
void stacks_start(void);

#endif /* PEERS_STACKS_H */
