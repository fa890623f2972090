// SPDX-License-Identifier: MIT
/*
 * Single-steps the same calls twice, with different keys and texts. Every branch and address
 * comes from the general registers and flags, so if those are the same at every step, none
 * depends on a secret. What differs afterwards on the stack or in a vector register is a residue.
 */
#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

#define MAX_STEPS 40000
#define TEXT_LEN 4096
#define STACK_LEN 4096

#ifdef __x86_64__
#define STACK_POINTER rsp
#define PROGRAM_COUNTER rip
#define VECTOR_REGISTERS NT_X86_XSTATE
#else
#define STACK_POINTER sp
#define PROGRAM_COUNTER pc
#define VECTOR_REGISTERS NT_PRFPREG
#endif

/* All that the child uses. It performs @operation while that is not negative. */
struct shared {
	struct subject subject;
	struct kdtls_run run;
	struct kdtls_run_record records[KDTLS_RUN_RECORDS];
	u8 aad[64];
	u8 ciphertext[TEXT_LEN];
	u8 plaintext[TEXT_LEN];
	volatile int operation;
};

struct trace {
	size_t steps;
	struct user_regs_struct registers[MAX_STEPS];
	u8 stack[STACK_LEN];
	u8 vectors[16384];
};

static struct shared *shared;
static struct user_regs_struct start;
static pid_t child;

static void __attribute__((noreturn)) serve(void)
{
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
		_exit(1);
	raise(SIGSTOP);
	for (;;) {
		shared->operation = -1;
		while (shared->operation < 0)
			continue;
		call(&shared->subject, shared->operation, &shared->run);
	}
}

static void access_registers(int request, long set, void *bytes, size_t len)
{
	struct iovec vector = { bytes, len };

	assert_int_equal(ptrace(request, child, set, &vector), 0);
}

static void step(struct user_regs_struct *registers)
{
	int status;

	assert_int_equal(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL), 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
	access_registers(PTRACE_GETREGSET, NT_PRSTATUS, registers, sizeof(*registers));
}

static void record_trace(enum operation operation, struct trace *trace)
{
	struct iovec here = { trace->stack, STACK_LEN };
	struct iovec there = { (u8 *)start.STACK_POINTER - STACK_LEN, STACK_LEN };

	access_registers(PTRACE_SETREGSET, NT_PRSTATUS, &start, sizeof(start));
	shared->operation = operation;
	for (trace->steps = 0; shared->operation >= 0; trace->steps++) {
		assert_true(trace->steps < MAX_STEPS);
		step(&trace->registers[trace->steps]);
	}
	assert_int_equal(process_vm_readv(child, &here, 1, &there, 1, 0), STACK_LEN);
	access_registers(PTRACE_GETREGSET, VECTOR_REGISTERS, trace->vectors,
			 sizeof(trace->vectors));
}

/* The content type is the same each time, and so is which record is forged. */
static void choose_secrets(enum operation operation)
{
	struct subject *subject = &shared->subject;
	size_t tagged_len = shared->run.len + subject->cipher->tag_len;

	fill_randomly(&subject->keys, sizeof(subject->keys));
	fill_randomly(shared->ciphertext, TEXT_LEN);
	for (unsigned int i = 0; i < shared->run.count; i++) {
		u8 *text = shared->ciphertext + i * tagged_len;

		shared->records[i] = (struct kdtls_run_record){
			.src = text,
			.dst = text,
			.aad = shared->aad,
			.number = i,
		};
	}
	call(subject, EXPAND, NULL);
	if (operation != DECRYPT)
		return;
	call(subject, ENCRYPT, &shared->run);
	call(subject, EXPAND, NULL);
	shared->ciphertext[shared->run.len + random_below(subject->cipher->tag_len)] ^=
		1 + random_below(255);
	for (unsigned int i = 0; i < shared->run.count; i++)
		shared->records[i].dst = shared->plaintext + i * (shared->run.len - 1);
}

static void compare_traces(enum operation operation)
{
	static struct trace first, second;

	choose_secrets(operation);
	record_trace(operation, &first);
	choose_secrets(operation);
	record_trace(operation, &second);

	assert_true(first.steps > 40);
	for (size_t i = 0; i < first.steps; i++) {
		if (memcmp(&first.registers[i], &second.registers[i], sizeof(start)))
			fail_msg("a register depends on a secret before %#llx",
				 (unsigned long long)first.registers[i].PROGRAM_COUNTER);
	}
	assert_int_equal(first.steps, second.steps);
	assert_memory_equal(first.stack, second.stack, STACK_LEN);
	assert_memory_equal(first.vectors, second.vectors, sizeof(first.vectors));
}

static void check_cipher(struct subject *subject)
{
	unsigned int lanes = subject->bits / 128;
	bool is_gcm = subject->cipher->mode == KDTLS_MODE_GCM;
	/* Two strides and the longest tail; and enough records to fill all lanes, and one more */
	const unsigned int shapes[][3] = { { is_gcm ? 384 * lanes - 1 : 31, 20, 1 },
					   { 33, 5, 4 * lanes + 1 } };

	for (size_t n = 0; n < ARRAY_SIZE(shapes); n++) {
		shared->run = (struct kdtls_run){
			.records = shared->records,
			.len = shapes[n][0],
			.aad_len = shapes[n][1],
			.count = shapes[n][2],
			.split_last = true,
			.last = 23,
			.want_masks = true,
		};
		for (int operation = n ? MASKS : EXPAND; operation <= DECRYPT; operation++)
			compare_traces(operation);
	}
}

static void end_child(void)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

/* Leaves the child stopped in its loop, with those registers in @start. */
static void start_child(void)
{
	int status;

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	assert_ptr_not_equal(shared, MAP_FAILED);
	child = fork();
	assert_true(child >= 0);
	if (!child)
		serve();
	atexit(end_child);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSTOPPED(status));
	while (shared->operation >= 0)
		step(&start);
}

void no_secret_reaches_a_general_register_or_stays_behind(void **state)
{
	if (!child)
		start_child();
	with_each_cipher(state, &shared->subject, check_cipher);
}
