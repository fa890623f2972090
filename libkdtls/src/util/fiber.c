// SPDX-License-Identifier: MIT
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "util/fiber.h"

/* Only the pages that are touched take memory. The guard is a multiple of any page size. */
#define STACK_SIZE (256 * 1024)
#define GUARD_SIZE (64 * 1024)

struct kdtls_fiber {
	ucontext_t own;
	ucontext_t caller;
	char *mapping;
	void (*function)(void *arg);
	void *arg;
};

/* makecontext() can pass only ints. */
static __thread struct kdtls_fiber *starting;

struct kdtls_fiber *kdtls_fiber_new(void)
{
	struct kdtls_fiber *fiber = malloc(sizeof(*fiber));

	if (!fiber)
		return NULL;
	fiber->mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (fiber->mapping != MAP_FAILED &&
	    !mprotect(fiber->mapping + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE))
		return fiber;
	kdtls_fiber_free(fiber);
	return NULL;
}

void kdtls_fiber_free(struct kdtls_fiber *fiber)
{
	if (!fiber)
		return;
	if (fiber->mapping != MAP_FAILED)
		munmap(fiber->mapping, GUARD_SIZE + STACK_SIZE);
	free(fiber);
}

static void enter(void)
{
	starting->function(starting->arg);
}

void kdtls_fiber_start(struct kdtls_fiber *fiber, void (*function)(void *arg), void *arg)
{
	getcontext(&fiber->own);
	fiber->own.uc_stack = (stack_t){ .ss_sp = fiber->mapping + GUARD_SIZE,
					 .ss_size = STACK_SIZE };
	fiber->own.uc_link = &fiber->caller;
	makecontext(&fiber->own, enter, 0);
	fiber->function = function;
	fiber->arg = arg;
	starting = fiber;
	swapcontext(&fiber->caller, &fiber->own);
}

void kdtls_fiber_resume(struct kdtls_fiber *fiber)
{
	/* A context has a signal mask, and the thread's may have changed in the meantime. */
	pthread_sigmask(SIG_SETMASK, NULL, &fiber->own.uc_sigmask);
	swapcontext(&fiber->caller, &fiber->own);
}

void kdtls_fiber_yield(struct kdtls_fiber *fiber)
{
	swapcontext(&fiber->own, &fiber->caller);
}
