/* SPDX-License-Identifier: MIT */
/* Holding a thread inside a system call, at its copy from or to user space. */
#ifndef SOCKET_STALL_H
#define SOCKET_STALL_H

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <linux/userfaultfd.h>

#include "sockets.h"

struct stall {
	int fd, faults;
	void *page;
	void (*call)(int fd, void *page);
	pthread_t thread;
};

static inline void *run_stall(void *context)
{
	struct stall *stall = context;

	stall->call(stall->fd, stall->page);
	return NULL;
}

/* Returns once @call, in another thread, has touched its page. It waits there until end_stall(). */
static inline struct stall *start_stall(int fd, void (*call)(int fd, void *page))
{
	struct uffdio_register range = { .range.len = getpagesize(),
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct stall *stall = scratch(sizeof(*stall));

	stall->fd = fd;
	stall->call = call;
	stall->faults = syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK);
	if (stall->faults < 0)
		SKIP("this kernel has no userfaultfd");
	OK(ioctl(stall->faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	stall->page = mmap(NULL, range.range.len, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	range.range.start = (uintptr_t)stall->page;
	OK(ioctl(stall->faults, UFFDIO_REGISTER, &range));
	RETURNS(pthread_create(&stall->thread, NULL, run_stall, stall), 0);
	wait_for_event(stall->faults, POLLIN);
	return stall;
}

static inline void end_stall(struct stall *stall)
{
	struct uffdio_range range = { (uintptr_t)stall->page, getpagesize() };

	OK(ioctl(stall->faults, UFFDIO_UNREGISTER, &range));
	RETURNS(pthread_join(stall->thread, NULL), 0);
	OK(munmap(stall->page, getpagesize()));
}

#endif /* SOCKET_STALL_H */
