/* SPDX-License-Identifier: MIT */
/*
 * Random calls on a few descriptors, which all threads and processes of a round share.
 * A descriptor is only ever replaced, so closing races with every other call.
 */
#ifndef STRESS_CHAOS_H
#define STRESS_CHAOS_H

#include <stdatomic.h>

#include "../socket/support/agent.h"
#include "../socket/support/moves.h"
#include "../socket/support/packets.h"

#define FIRST_SLOT 200
#define MOST_SLOTS 16
#define EPOCHS 12
#define ENEMIES 4
#define ID_LEN 4
#define INNER_PEER "10.8.0.2"

struct numbers {
	atomic_uint record, message;
};

/**
 * struct round - constant once the threads run
 * @slots: how many descriptors there are
 * @keys: what clients send with, and what servers do
 * @epochs: those of the latter, with which the enemy seals
 * @enemies: UDP sockets. Connections are made to the first
 * @namespace: where all this is
 * @device: in it
 * @file: for sendfile()
 * @memory: valid for MEMORY_LEN bytes, and then not
 * @agent: only for the first process, under its own lock
 * @numbers: for each slot, the enemy's next record and message; shared by the processes
 */
struct round {
	unsigned int slots;
	struct dtls_key keys[2];
	struct epoch epochs[EPOCHS];
	int enemies[ENEMIES];
	int namespace;
	struct device device;
	int file;
	u8 *memory;
	struct agent *agent;
	struct numbers *numbers;
};

#define MEMORY_LEN (1 << 17)

extern struct round this_round;

/* values.c: each thread has its own sequence */
void seed_thread(u64 seed);
unsigned int below(unsigned int limit);
#define one_in(count) (!below(count))
#define ONE_OF(...)                                      \
	({                                               \
		const long choices_[] = { __VA_ARGS__ }; \
		choices_[below(ARRAY_SIZE(choices_))];   \
	})
int any_slot(void);
int any_number(void);
size_t any_length(void);
/* Mostly with room for @len bytes */
void *any_buffer(size_t len);
/* Mostly @good, or an address from which @len bytes cannot be read */
void *maybe_bad(void *good, size_t len);
size_t maybe_wrong(size_t len);
void maybe_damage(void *bytes, size_t len);
/* Always of the loopback device */
union address any_address(void);

/* Each takes a slot's descriptor, and returns as a system call does. */
typedef long call_fn(int fd);

/* states.c */
call_fn renew_anyhow, renew_established, renew_pair, renew_listener, renew_for_agent;
call_fn call_accept, serve_as_agent, attach_to_device, attach_abroad;
/* calls.c */
call_fn call_send, call_sendmmsg, call_sendfile, call_receive, call_recvmmsg, call_splice;
call_fn call_rekey, call_setsockopt, call_getsockopt, call_address, call_poll, call_ioctl;
/* enemy.c */
call_fn enemy_data, enemy_nonsense, enemy_hello, send_to_device;

#endif /* STRESS_CHAOS_H */
