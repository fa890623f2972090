// SPDX-License-Identifier: MIT
#include <sys/syscall.h>

#include "peer.h"
#include "sockmap.h"

int new_map(enum bpf_map_type type)
{
	union bpf_attr create = {
		.map_type = type, .key_size = 4, .value_size = 4, .max_entries = SLOTS
	};

	return call_bpf(BPF_MAP_CREATE, &create);
}

int try_insert(int map, u32 slot, int fd)
{
	union bpf_attr update = { .map_fd = map, .key = (uintptr_t)&slot, .value = (uintptr_t)&fd };

	return syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update));
}

int try_remove(int map, u32 slot)
{
	union bpf_attr delete = { .map_fd = map, .key = (uintptr_t)&slot };

	return syscall(SYS_bpf, BPF_MAP_DELETE_ELEM, &delete, sizeof(delete));
}

int try_attach_to(int map, const struct program *program, enum bpf_attach_type hook)
{
	int loaded = load_program(program, hook == BPF_SK_MSG_VERDICT ? BPF_PROG_TYPE_SK_MSG :
									BPF_PROG_TYPE_SK_SKB);
	union bpf_attr attach = { .target_fd = map, .attach_bpf_fd = loaded, .attach_type = hook };

	return syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, sizeof(attach));
}

struct program *returning(int result)
{
	struct program *program = new_program();

	finish(program, result);
	return program;
}

void redirect(struct program *program, enum bpf_func_id helper, int map, int flags)
{
	emit(program, BPF_LD | BPF_DW | BPF_IMM, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, map);
	emit(program, 0, 0, 0, 0, 0);
	set(program, BPF_REG_3, 0);
	set(program, BPF_REG_4, flags);
	call(program, helper);
	emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static struct program *resizing(int len)
{
	struct program *program = scratch(sizeof(*program));

	set(program, BPF_REG_2, len);
	set(program, BPF_REG_3, 0);
	call(program, BPF_FUNC_skb_change_tail);
	finish(program, SK_PASS);
	return program;
}

/* Appends @branch, which must exit, for a message whose first byte is in register 0. */
static void on_letter(struct program *program, char letter, const struct program *branch)
{
	emit(program, BPF_JMP32 | BPF_JNE | BPF_K, BPF_REG_0, 0, branch->len, letter);
	assert_true(program->len + branch->len <= ARRAY_SIZE(program->code));
	memcpy(program->code + program->len, branch->code, branch->len * sizeof(*branch->code));
	program->len += branch->len;
}

struct maps maps_with(enum bpf_map_type type, enum bpf_attach_type hook)
{
	struct maps maps = { new_map(type), new_map(BPF_MAP_TYPE_SOCKMAP) };
	struct program *program = new_program(), *ingress = scratch(sizeof(*ingress));

	emit(program, BPF_ST | BPF_MEM | BPF_B, BPF_REG_10, 0, -1, 0);
	load_first_byte(program, BPF_FUNC_skb_load_bytes, 0);
	emit(program, BPF_LDX | BPF_MEM | BPF_B, BPF_REG_0, BPF_REG_10, -1, 0);
	finish_unless(program, BPF_JNE, 'd', SK_DROP);
	finish_unless(program, BPF_JNE, 'p', SK_PASS);
	redirect(ingress, BPF_FUNC_sk_redirect_map, maps.targets, BPF_F_INGRESS);
	on_letter(program, 'i', ingress);
	on_letter(program, 't', resizing(4));
	on_letter(program, 'g', resizing(GROWN));
	on_letter(program, 'e', resizing(0));
	redirect(program, BPF_FUNC_sk_redirect_map, maps.targets, 0);
	OK(try_attach_to(maps.judged, program, hook));
	return maps;
}

struct maps join(int source, int target)
{
	struct maps maps = maps_with(BPF_MAP_TYPE_SOCKMAP, BPF_SK_SKB_VERDICT);

	if (source != NO_SOCKET)
		OK(try_insert(maps.judged, 0, source));
	if (target != NO_SOCKET)
		OK(try_insert(maps.targets, 0, target));
	return maps;
}
