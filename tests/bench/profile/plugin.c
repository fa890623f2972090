// SPDX-License-Identifier: MIT
/*
 * A QEMU plugin that counts an x86-64 guest's instructions by call chain, from a
 * MARK_ROUND to the next MARK_END. It serves one CPU. Its argument is out=FILE.
 *
 * Calls and returns make the chain. A system call or an interrupt is like a jump:
 * what it runs appears below the callers of the code that it left.
 */
#include <err.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../marks.h"
#include "qemu.h"

#define NODES (1 << 22)
#define ROOT 0
#define MAX_INSTRUCTION 15

enum ending {
	JUMPS,
	CALLS,
	RETURNS
};

/* Instructions that run in a row, from @start to before @end */
struct block {
	uint64_t start, end;
	unsigned int length;
	enum ending ending;
	uint32_t mark;
};

/* A block in one chain. Its parent is the node of the block that made the call. */
struct node {
	const struct block *block;
	uint32_t parent;
	uint64_t runs;
};

const int qemu_plugin_version = PLUGIN_INTERFACE;

static struct node nodes[NODES];
static uint32_t used, caller;
static bool counting, paused, returning;
static FILE *out;
static uint64_t plugin_id;

static void follow_translations(uint64_t id);

static uint32_t find_node(const struct block *block)
{
	uint32_t slot = (block->start * 0x9e3779b97f4a7c15 >> 32) + caller * 0x85ebca6b;

	for (slot %= NODES;; slot = (slot + 1) % NODES) {
		struct node *node = &nodes[slot];

		if (slot == ROOT)
			continue;
		if (node->block == block && node->parent == caller)
			return slot;
		if (node->block)
			continue;
		if (++used > NODES / 2)
			errx(1, "the profile has too many call chains");
		*node = (struct node){ block, caller, 0 };
		return slot;
	}
}

/*
 * A retpoline or a task switch returns to an address that no call left. Count that as the end
 * of one call.
 */
static void return_to(uint64_t address)
{
	uint32_t call = caller;

	while (call != ROOT && nodes[call].block->end != address)
		call = nodes[call].parent;
	caller = nodes[call == ROOT ? caller : call].parent;
}

static void write_section(void)
{
	for (uint32_t slot = 0; slot < NODES; slot++) {
		const struct node *node = &nodes[slot];

		if (node->block)
			fprintf(out, "%u %u %" PRIx64 " %u %" PRIu64 " %d\n", slot, node->parent,
				node->block->start, node->block->length, node->runs,
				node->block->ending == CALLS);
	}
	if (fputs("end\n", out) < 0 || fflush(out))
		err(1, "writing the profile");
	memset(nodes, 0, sizeof(nodes));
	used = 0;
}

static void on_execution(unsigned int cpu, void *data)
{
	const struct block *block = data;
	uint32_t slot;

	(void)cpu;
	if (block->mark == MARK_PAUSE || block->mark == MARK_RESUME) {
		paused = block->mark == MARK_PAUSE;
		returning = false;
	} else if (block->mark) {
		/* Old translations have the addresses of whichever process came first. */
		if (block->mark == MARK_BEGIN)
			qemu_plugin_reset(plugin_id, follow_translations);
		if (block->mark == MARK_END)
			write_section();
		counting = block->mark == MARK_ROUND;
		caller = ROOT;
	}
	if (!counting || paused)
		return;
	if (returning)
		return_to(block->start);
	slot = find_node(block);
	nodes[slot].runs++;
	returning = block->ending == RETURNS;
	if (block->ending == CALLS)
		caller = slot;
}

static enum ending ending_of(const uint8_t *code)
{
	/* The prefixes REX, CS, NOTRACK, operand size, address size, BND and REP */
	while ((*code & 0xf0) == 0x40 || memchr("\x2e\x3e\x66\x67\xf2\xf3", *code, 6))
		code++;
	if (code[0] == 0xe8 || (code[0] == 0xff && (code[1] >> 3 & 7) == 2))
		return CALLS;
	return code[0] == 0xc3 ? RETURNS : JUMPS;
}

static uint32_t mark_of(const uint8_t *code)
{
	uint32_t value;

	memcpy(&value, code + 3, sizeof(value));
	if (memcmp(code, "\x0f\x1f\x80", 3) || value < MARK_BEGIN || value > MARK_END)
		return 0;
	return value;
}

static void on_translation(uint64_t id, void *translated)
{
	struct block *block = calloc(1, sizeof(*block));

	(void)id;
	if (!block)
		err(1, "calloc");
	block->length = qemu_plugin_tb_n_insns(translated);
	block->start = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(translated, 0));
	block->end = block->start;
	for (unsigned int i = 0; i < block->length; i++) {
		uint8_t code[MAX_INSTRUCTION + 2] = {};

		block->end += qemu_plugin_insn_data(qemu_plugin_tb_get_insn(translated, i), code,
						    MAX_INSTRUCTION);
		block->mark = block->mark ?: mark_of(code);
		block->ending = ending_of(code);
	}
	qemu_plugin_register_vcpu_tb_exec_cb(translated, on_execution, 0, block);
}

static void follow_translations(uint64_t id)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	(void)info;
	if (argc != 1 || strncmp(argv[0], "out=", 4))
		errx(2, "the plugin's one argument is out=FILE");
	out = fopen(argv[0] + 4, "we");
	if (!out)
		err(1, "%s", argv[0] + 4);
	plugin_id = id;
	follow_translations(id);
	return 0;
}
