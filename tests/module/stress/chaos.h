/* SPDX-License-Identifier: MIT */
/*
 * Random calls on a few descriptors, which all threads and processes of a round share.
 * A descriptor is only ever replaced, so closing races with every other call.
 */
#ifndef STRESS_CHAOS_H
#define STRESS_CHAOS_H

#include <stdatomic.h>

#include "../support/adopt.h"
#include "../support/agent.h"
#include "../support/migration.h"
#include "../support/packets.h"
#include "../support/sockmap.h"

#define FIRST_SLOT 200
#define MAX_SLOTS 16
#define EPOCHS 12
#define ATTACKERS 4
#define ID_LEN 4
#define INNER_PEER "10.8.0.2"
/* The errnos from here on are internal to the kernel, and must never reach user space. */
#define FIRST_PRIVATE_ERRNO 512

struct numbers {
	atomic_uint record, message;
};

/**
 * struct round - the state of a round, which is constant once its threads run
 * @slots: how many descriptors there are
 * @keys: the clients' transmit key, and the servers'
 * @epochs: the epochs of the servers' key, with which the attacker encrypts
 * @attackers: UDP sockets. Connections are made to the first
 * @namespace: the round's network namespace
 * @device: a dtls device in that namespace
 * @maps: sockmaps that the sockets join and leave
 * @file: the source for sendfile()
 * @memory: MEMORY_LEN valid bytes, followed by an invalid page
 * @agent: used only by the first process, under its own lock
 * @numbers: for each slot, the attacker's next record and message numbers; shared by the
 *	processes
 */
struct round {
	unsigned int slots;
	struct dtls_key keys[2];
	struct epoch epochs[EPOCHS];
	int attackers[ATTACKERS];
	int namespace;
	struct device device;
	struct maps maps;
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
/* Usually returns a buffer with room for @len bytes. */
void *any_buffer(size_t len);
/* Usually returns @good, and otherwise an address from which @len bytes cannot be read. */
void *maybe_bad(void *good, size_t len);
size_t maybe_wrong(size_t len);
void maybe_damage(void *bytes, size_t len);
/* Always an address of the loopback device */
union address any_address(void);
const char *any_prefixes(void);
int any_timestamps(void);
struct dtls_adopt any_adopt_step(enum dtls_adopt_step which);

/* Each takes a slot's descriptor, and returns as a system call does. */
typedef long call_fn(int fd);

/* states.c */
call_fn renew_anyhow, renew_established, renew_pair, renew_listener, renew_for_agent;
call_fn renew_adopted, call_accept, serve_as_agent;
/* fallback.c: these have descriptors of their own */
call_fn renew_fallback, change_fallback, read_fallback, write_fallback;
/* device.c */
call_fn attach_to_device, attach_in_other_netns, reserve_prefixes, lock_device, set_path;
/* uring.c */
call_fn call_uring;
/* subsystems.c */
call_fn join_sockmap, leave_sockmap, destroy_port;
/* Turns conntrack on in the caller's network namespace. */
void track_connections(void);
/* calls.c */
call_fn call_send, call_sendmmsg, call_sendfile, call_receive, call_recvmmsg, call_splice;
call_fn call_rekey, call_setsockopt, call_getsockopt, call_address, call_poll, call_ioctl;
/* attacker.c */
call_fn attacker_data, attacker_garbage, attacker_hello, send_to_device;

#endif /* STRESS_CHAOS_H */
