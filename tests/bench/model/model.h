/* SPDX-License-Identifier: MIT */
/* A model of kdtls for a host that cannot load it. docs/performance.md describes it. */
#ifndef BENCH_MODEL_H
#define BENCH_MODEL_H

#include "../bench.h"

/* fpu.c: what the kernel does to a task's vector registers around a system call that uses them */
void fpu_save(void);
void fpu_restore(void);

/* cipher.c: AES-128-GCM with one key, as in crypto/run.h */
struct kdtls_run;
/* Returns the width of the vectors that it uses, in bits. */
unsigned int cipher_init(void);
void cipher_masks(const struct kdtls_run *run);
void cipher_encrypt(const struct kdtls_run *run);
/* Bit i of the result says that record i is authentic. */
uint32_t cipher_decrypt(const struct kdtls_run *run);

#endif
