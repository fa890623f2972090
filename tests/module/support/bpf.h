/* SPDX-License-Identifier: MIT */
/* A small assembler for BPF programs. */
#ifndef SOCKET_BPF_H
#define SOCKET_BPF_H

#include <linux/bpf.h>

#include "harness.h"

struct program {
	size_t len;
	struct bpf_insn code[64];
};

/* Must succeed, and skips the test on a kernel without bpf(). */
int call_bpf(enum bpf_cmd command, union bpf_attr *attributes);
void emit(struct program *program, u8 code, u8 dst, u8 src, short offset, int value);
void set(struct program *program, u8 dst, int value);
void copy(struct program *program, u8 dst, u8 src);
/* The program keeps its packet in register 6. */
struct program *new_program(void);
void call(struct program *program, enum bpf_func_id helper);
/* Has a helper copy the first byte to the top of the stack. */
void load_first_byte(struct program *program, enum bpf_func_id helper, int header);
void finish(struct program *program, int result);
/* Emits code that returns @result, unless @comparison holds between register 0 and @value. */
void finish_unless(struct program *program, u8 comparison, int value, int result);
int load_program(const struct program *program, enum bpf_prog_type type);

#endif /* SOCKET_BPF_H */
