// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "memory.h"

static FILE *open_file(const char *path)
{
	FILE *file = fopen(path, "r");

	if (!file)
		err(1, "%s", path);
	return file;
}

/* Sums the numbers that follow @label, on the lines that begin with it. */
static long sum_of(const char *path, const char *label)
{
	FILE *file = open_file(path);
	char line[256];
	long sum = 0;

	while (fgets(line, sizeof(line), file)) {
		const char *text = line + strspn(line, " ");

		if (!strncmp(text, label, strlen(label)))
			sum += atol(text + strlen(label));
	}
	fclose(file);
	return sum;
}

static long bytes_of(const char *label)
{
	return sum_of("/proc/meminfo", label) * 1024;
}

static void add_use(struct memory *memory, const char *name, long bytes)
{
	struct use *use = &memory->uses[memory->count];

	if (memory->count++ == MAX_USES)
		errx(1, "there are over %d slab caches", MAX_USES);
	snprintf(use->name, sizeof(use->name), "%s", name);
	use->bytes = bytes;
}

/* Each object is charged its share of the slab's unused space. A kernel may lack /proc/slabinfo. */
static void add_slab_caches(struct memory *memory)
{
	FILE *file = fopen("/proc/slabinfo", "r");
	long long objects, a_slab, pages;
	char line[256], name[32];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%31s %lld %*d %*d %lld %lld", name, &objects, &a_slab, &pages) ==
		    4)
			add_use(memory, name, objects * pages * getpagesize() / a_slab);
	}
	fclose(file);
}

void read_memory(struct memory *memory)
{
	/* MemFree leaves out the free pages that each CPU keeps. */
	long free_bytes = bytes_of("MemFree:") + sum_of("/proc/zoneinfo", "count:") * getpagesize();

	memory->kernel = bytes_of("MemTotal:") - free_bytes - bytes_of("Active:") -
			 bytes_of("Inactive:") - bytes_of("Unevictable:");
	memory->user = sum_of("/proc/self/smaps_rollup", "Anonymous:") * 1024;
	memory->count = 0;
	add_slab_caches(memory);
	add_use(memory, "(per CPU)", bytes_of("Percpu:"));
	add_use(memory, "(vmalloc)", bytes_of("VmallocUsed:"));
	add_use(memory, "(page tables)", bytes_of("PageTables:"));
}

long growth_of_use(const struct memory *before, const struct use *after)
{
	for (int i = 0; i < before->count; i++) {
		if (!strcmp(before->uses[i].name, after->name))
			return after->bytes - before->uses[i].bytes;
	}
	return after->bytes;
}

/*
 * Takes the larger of two estimates: counting pages misses objects that fill gaps in old
 * slabs, and counting objects misses whole-page allocations.
 */
long kernel_growth(const struct memory *before, const struct memory *after)
{
	long pages = after->kernel - before->kernel, objects = 0;

	for (int i = 0; i < after->count; i++)
		objects += growth_of_use(before, &after->uses[i]);
	return pages > objects ? pages : objects;
}
