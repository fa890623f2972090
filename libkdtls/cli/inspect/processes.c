// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/fail.h"
#include "inspect/processes.h"

#define SOCKET_LINK "socket:["

/* Sorted by inode and then by pid, without duplicates. */
static struct process *processes;
static size_t process_count;

static void add_process(struct process process)
{
	static size_t capacity;

	if (process_count == capacity) {
		capacity = 2 * capacity + 64;
		processes = check_alloc(reallocarray(processes, capacity, sizeof(*processes)));
	}
	processes[process_count++] = process;
}

/* Returns NULL if the process has exited. */
static char *process_name(pid_t pid)
{
	char path[32], name[64];
	ssize_t len;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	len = read(fd, name, sizeof(name));
	close(fd);
	/* Strip only the last newline, since the name itself may contain one. */
	return len > 0 ? check_alloc(strndup(name, len - 1)) : NULL;
}

static void scan_process(pid_t pid)
{
	const char *name = NULL;
	struct dirent *file;
	char path[32];
	DIR *files;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	files = opendir(path);
	if (!files)
		return;
	while ((file = readdir(files))) {
		char link[40] = "";

		if (readlinkat(dirfd(files), file->d_name, link, sizeof(link) - 1) < 0 ||
		    strncmp(link, SOCKET_LINK, strlen(SOCKET_LINK)))
			continue;
		name = name ?: process_name(pid);
		if (!name)
			break;
		add_process((struct process){ strtoull(link + strlen(SOCKET_LINK), NULL, 10), name,
					      pid });
	}
	closedir(files);
}

static int compare_processes(const void *left, const void *right)
{
	const struct process *a = left, *b = right;

	if (a->inode != b->inode)
		return a->inode < b->inode ? -1 : 1;
	return a->pid - b->pid;
}

static void scan_processes(void)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;
	size_t last = 0;

	if (!proc)
		return;
	while ((entry = readdir(proc))) {
		if (atoi(entry->d_name) > 0)
			scan_process(atoi(entry->d_name));
	}
	closedir(proc);
	if (!process_count)
		return;

	qsort(processes, process_count, sizeof(*processes), compare_processes);
	for (size_t i = 1; i < process_count; i++) {
		if (compare_processes(&processes[last], &processes[i]))
			processes[++last] = processes[i];
	}
	process_count = last + 1;
}

size_t find_processes(uint64_t inode, const struct process **first)
{
	static bool scanned;
	size_t low = 0, high;

	if (!scanned)
		scan_processes();
	scanned = true;

	for (high = process_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (processes[middle].inode < inode)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < process_count && processes[high].inode == inode)
		high++;
	*first = high > low ? &processes[low] : NULL;
	return high - low;
}
