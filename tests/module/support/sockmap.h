/* SPDX-License-Identifier: MIT */
/* BPF sockmaps with a verdict program. */
#ifndef SOCKET_SOCKMAP_H
#define SOCKET_SOCKMAP_H

#include "bpf.h"
#include "drops.h"

#define SLOTS 4
#define GROWN 9000

/**
 * struct maps - the sockets under test
 * @judged: has the verdict program
 * @targets: has none. Redirects lead to its first slot
 */
struct maps {
	int judged, targets;
};

int new_map(enum bpf_map_type type);
int try_insert(int map, u32 slot, int fd);
int try_remove(int map, u32 slot);
int try_attach_to(int map, const struct program *program, enum bpf_attach_type hook);
struct program *returning(int result);
void redirect(struct program *program, enum bpf_func_id helper, int map, int flags);
/* The first letter decides: drop, pass, ingress, trim, grow or empty. All else is sent on. */
struct maps maps_with(enum bpf_map_type type, enum bpf_attach_type hook);
/* Either may be NO_SOCKET. */
struct maps join(int source, int target);

#endif /* SOCKET_SOCKMAP_H */
