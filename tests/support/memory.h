/* SPDX-License-Identifier: MIT */
/* Measures the whole guest's memory, so that an allocation counts wherever it is charged. */
#ifndef SUPPORT_MEMORY_H
#define SUPPORT_MEMORY_H

#define MAX_USES 512

/**
 * struct memory - the bytes in use at one moment
 * @kernel: all pages that are not free and belong to no file or process
 * @user: this process's anonymous pages
 * @count: the number of entries in @uses
 * @uses: the objects of each slab cache, and the kernel's other allocators
 */
struct memory {
	long kernel;
	long user;
	int count;
	struct use {
		char name[32];
		long bytes;
	} uses[MAX_USES];
};

void read_memory(struct memory *memory);
long growth_of_use(const struct memory *before, const struct use *after);
long kernel_growth(const struct memory *before, const struct memory *after);

#endif
