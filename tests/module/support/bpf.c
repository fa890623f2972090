// SPDX-License-Identifier: MIT
#include <sys/syscall.h>

#include "bpf.h"
#include "process.h"

int call_bpf(enum bpf_cmd command, union bpf_attr *attributes)
{
	if (!has_bpf())
		SKIP("this kernel has no bpf()");
	return OK(syscall(SYS_bpf, command, attributes, sizeof(*attributes)));
}

void emit(struct program *program, u8 code, u8 dst, u8 src, short offset, int value)
{
	assert_true(program->len < ARRAY_SIZE(program->code));
	program->code[program->len++] = (struct bpf_insn){ code, dst, src, offset, value };
}

void set(struct program *program, u8 dst, int value)
{
	emit(program, BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, value);
}

void copy(struct program *program, u8 dst, u8 src)
{
	emit(program, BPF_ALU64 | BPF_MOV | BPF_X, dst, src, 0, 0);
}

struct program *new_program(void)
{
	struct program *program = scratch(sizeof(*program));

	copy(program, BPF_REG_6, BPF_REG_1);
	return program;
}

void call(struct program *program, enum bpf_func_id helper)
{
	copy(program, BPF_REG_1, BPF_REG_6);
	emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void load_first_byte(struct program *program, enum bpf_func_id helper, int header)
{
	set(program, BPF_REG_2, 0);
	copy(program, BPF_REG_3, BPF_REG_10);
	emit(program, BPF_ALU64 | BPF_ADD, BPF_REG_3, 0, 0, -1);
	set(program, BPF_REG_4, 1);
	set(program, BPF_REG_5, header);
	call(program, helper);
}

void finish(struct program *program, int result)
{
	set(program, BPF_REG_0, result);
	emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

void finish_unless(struct program *program, u8 comparison, int value, int result)
{
	emit(program, BPF_JMP32 | comparison | BPF_K, BPF_REG_0, 0, 2, value);
	finish(program, result);
}

int load_program(const struct program *program, enum bpf_prog_type type)
{
	const char *license = "MIT";
	union bpf_attr load = { .prog_type = type,
				.insn_cnt = program->len,
				.insns = (uintptr_t)program->code,
				.license = (uintptr_t)license };

	return call_bpf(BPF_PROG_LOAD, &load);
}
