/* SPDX-License-Identifier: MIT */
/* The whole guest's memory, so that nothing escapes by being charged elsewhere. */
#ifndef SCALE_MEMORY_H
#define SCALE_MEMORY_H

#define MAX_USES 512

/**
 * struct memory - bytes in use at one moment
 * @kernel: of all pages that are neither free nor a file's or a process's
 * @user: of this process's own pages
 * @count: of @uses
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
