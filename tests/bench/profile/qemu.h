/* SPDX-License-Identifier: MIT */
/* Debian ships no header for QEMU's plugin interface. */
#ifndef BENCH_QEMU_H
#define BENCH_QEMU_H

#include <stddef.h>
#include <stdint.h>

#define PLUGIN_INTERFACE 4

typedef void translated_fn(uint64_t id, void *block);
typedef void executed_fn(unsigned int cpu, void *data);
void qemu_plugin_reset(uint64_t id, void (*done)(uint64_t id));
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, translated_fn *callback);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, executed_fn *callback, int flags,
					  void *data);
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const void *instruction);
size_t qemu_plugin_insn_data(const void *instruction, void *bytes, size_t room);
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);

#endif
