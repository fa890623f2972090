// SPDX-License-Identifier: MIT
/*
 * Rounds of random system calls, each in its own network namespace. A round is killed while it
 * is running and while the module is being unloaded. KDTLS_CALLS sets the number of calls, and
 * KDTLS_SEED the seed. KDTLS_SUBSYSTEMS=1 adds io_uring, sockmaps, sock_diag and conntrack.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "chaos.h"
#include "../../support/env.h"

#define THREADS 2
#define ROUND_CALLS 20000
#define EXTRA_ROUNDS 8
#define SIGNAL_EVERY_NS 15000000
#define MODULE_OPTIONS "/run/modprobe.d/kdtls.conf"

/*
 * Each workload but the first has few descriptors and few kinds of call, so that those calls
 * race.
 */
enum workload {
	ANYTHING,
	CLOSE_AND_RECEIVE,
	REKEY_AND_SEND,
	ACCEPT_AND_CLOSE,
	AGENT,
	DEVICE_AND_NAMESPACES,
	WORKLOADS,
};

#define CALL(name, ...)             \
	{                           \
#name, name,        \
		{                   \
			__VA_ARGS__ \
		}                   \
	}

/* clang-format off */
static const struct call {
	const char *name;
	call_fn *run;
	unsigned int weights[WORKLOADS];
} calls[] = {
	CALL(renew_anyhow,       15,   0,   0,   0,   0,   0),
	CALL(renew_established,  20,  60,   5,   0,   0,  20),
	CALL(renew_pair,          8,   5,  10,   0,   0,   5),
	CALL(renew_adopted,       8,  10,   0,   0,   0,   0),
	CALL(renew_listener,      8,   0,   0,  80,   0,   0),
	CALL(renew_for_agent,     8,   0,   0,   0,  80,   0),
	CALL(serve_as_agent,     15,   0,   0,   0, 200,   0),
	CALL(call_accept,        30,   0,   0, 350, 250,   0),
	CALL(attacker_hello,        40,   0,   0, 400, 250,   0),
	CALL(attacker_data,         70, 300,  20,  30,  20, 300),
	CALL(attacker_garbage,     90,  60,  50,  10,  10,  30),
	CALL(call_send,         100,  20, 350,  20,  30,  30),
	CALL(call_sendmmsg,      30,   0,  80,   0,   0,   0),
	CALL(call_sendfile,      20,   0,  40,   0,   0,   0),
	CALL(call_receive,      100, 300, 200,  30,  30,  50),
	CALL(call_recvmmsg,      30,  80,  50,   0,   0,   0),
	CALL(call_splice,        20,  40,  10,   0,   0,   0),
	CALL(call_rekey,         20,   5, 150,   0,   0,  20),
	CALL(call_setsockopt,   170,  20,  10,  20,  40,  30),
	CALL(call_getsockopt,    80,  10,  10,  10,  40,  10),
	CALL(call_address,       40,  10,   0,  30,  20,   5),
	CALL(call_poll,          40,  60,  10,  20,  30,  10),
	CALL(call_ioctl,         20,  30,   5,   0,   0,   5),
	CALL(attach_to_device,    6,   0,   0,   0,   0,  60),
	CALL(attach_in_other_netns,       0,   0,   0,   0,   0,   2),
	CALL(renew_fallback,      3,   0,   0,   0,   0,  20),
	CALL(change_fallback,     2,   0,   0,   0,   0,  15),
	CALL(read_fallback,       8,   0,   0,   0,   0, 100),
	CALL(write_fallback,      8,   0,   0,   0,   0, 100),
	CALL(send_to_device,     20,   0,   0,   0,   0, 400),
	CALL(reserve_prefixes,    3,   0,   0,   0,   0,  25),
	CALL(lock_device,         2,   0,   0,   0,   0,   8),
	CALL(set_path,            3,   0,   0,   0,   0,  40),
	/* SUBSYSTEM_CALLS */
	CALL(call_uring,         80, 150, 100, 100,  80,  30),
	CALL(join_sockmap,       15,  40,  15,   0,   0,  10),
	CALL(leave_sockmap,       5,  15,  10,   0,   0,   5),
	CALL(destroy_port,        3,   8,   0,  10,   5,   3),
};

#define SUBSYSTEM_CALLS 4

/* clang-format on */

/* Shared by all processes */
struct tally {
	atomic_ulong total, successes[ARRAY_SIZE(calls)];
	struct numbers numbers[MAX_SLOTS];
};

static struct tally *tally;
struct round this_round;
static enum workload workload;
static bool uses_subsystems, uses_crypto_api;

static size_t call_count(void)
{
	return ARRAY_SIZE(calls) - (uses_subsystems ? 0 : SUBSYSTEM_CALLS);
}

static const struct call *any_call(void)
{
	const struct call *call = calls;
	unsigned int lot = 0;

	for (size_t i = 0; i < call_count(); i++)
		lot += calls[i].weights[workload];
	for (lot = below(lot); lot >= call->weights[workload]; call++)
		lot -= call->weights[workload];
	return call;
}

static void interrupt(int signal_number)
{
	(void)signal_number;
}

/* The signals also interrupt any wait that a random option has made endless. */
static void *work(void *seed)
{
	struct itimerspec period = { { 0, SIGNAL_EVERY_NS }, { 0, SIGNAL_EVERY_NS } };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1 };
	timer_t timer;

	seed_thread((uintptr_t)seed);
	use_cpu((uintptr_t)seed);
	event._sigev_un._tid = gettid();
	OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	OK(timer_settime(timer, 0, &period, NULL));
	for (;; tally->total++) {
		const struct call *call = any_call();

		if (call->run(any_slot()) >= 0)
			tally->successes[call - calls]++;
		else
			_assert_true(errno < FIRST_PRIVATE_ERRNO, call->name, __FILE__, __LINE__);
	}
	return NULL;
}

static void set_up_round(void)
{
	size_t suite_count = 0;
	struct round *round = &this_round;

	while (suites[suite_count].name)
		suite_count++;
	/* Mostly the first two, which have DTLS 1.3's control records. */
	suite = &suites[one_in(2) || workload == REKEY_AND_SEND ? below(2) : below(suite_count)];
	family = &families[below(3)];
	round->slots = workload == ANYTHING ? MAX_SLOTS : workload == AGENT ? 8 : 4;
	round->numbers = tally->numbers;
	round->namespace = enter_new_namespace();
	round->device = device_here(DTLS_LINK_IP);
	set_mtu("lo", ONE_OF(1500, 65536));
	if (uses_crypto_api)
		run("grep -qx crypto-api /sys/module/kdtls/parameters/gcm_driver");
	if (uses_subsystems)
		round->maps = join(NO_SOCKET, NO_SOCKET);
	if (uses_subsystems && !one_in(3))
		track_connections();
	for (int i = 0; i < 2; i++)
		round->keys[i] = fresh_key(DTLS_ROLE_CLIENT);
	round->epochs[0] = first_epoch(&round->keys[1]);
	for (int i = 1; i < EPOCHS && is_1_3(); i++)
		round->epochs[i] = next_epoch(&round->epochs[i - 1]);
	for (int i = 0; i < ATTACKERS; i++)
		round->attackers[i] = loopback_udp_socket();
	round->file = OK(memfd_create("payload", 0));
	RETURNS(write(round->file, pattern, PATTERN_LEN), PATTERN_LEN);
	round->memory = mmap(NULL, 2 * MEMORY_LEN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	OK(mprotect(round->memory, MEMORY_LEN, PROT_READ | PROT_WRITE));
	join_new_keyring();
	add_text_key("identity", "payload");
	for (unsigned int i = 0; i < round->slots; i++)
		OK(renew_established(FIRST_SLOT + i));
}

static _Noreturn void run_round(uintptr_t seed)
{
	pthread_t thread;
	pid_t second;

	seed_thread(seed);
	set_up_round();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGIO, SIG_IGN);
	OK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = interrupt }, NULL));
	second = start_child();
	if (second)
		this_round.agent = agent_registered();
	seed = (2 * seed + !second) * THREADS;
	for (int i = 0; i < THREADS; i++)
		RETURNS(pthread_create(&thread, NULL, work, (void *)seed++), 0);
	if (second)
		expect_child_success(second);
	pthread_exit(NULL);
}

static bool has_unloaded(void)
{
	return !syscall(SYS_delete_module, "kdtls", O_NONBLOCK) || errno == ENOENT;
}

static void supervise_round(uintptr_t seed, unsigned long until)
{
	unsigned long start = tally->total, seen = start;
	pid_t child = start_child();

	if (!child)
		run_round(seed);
	while (seen < until) {
		usleep(50000);
		RETURNS(waitpid(child, NULL, WNOHANG), 0);
		if (tally->total > seen)
			restart_watchdog();
		seen = tally->total;
		assert_true(seen == start || !has_unloaded());
	}
	kill_children();
	WAIT_UNTIL(has_unloaded());
}

static enum workload workload_that_favours(const struct call *call)
{
	enum workload best = ANYTHING;

	for (enum workload each = ANYTHING; each < WORKLOADS; each++) {
		if (call->weights[each] > call->weights[best])
			best = each;
	}
	return best;
}

static void run_rounds(void)
{
	unsigned long total = from_environment("KDTLS_CALLS", 24000);
	unsigned long seed = from_environment("KDTLS_SEED", 1);
	unsigned long each = total / WORKLOADS < ROUND_CALLS ? total / WORKLOADS : ROUND_CALLS;
	unsigned int round;

	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	/*
	 * The first and the last socket with timestamps patch the kernel's packet path. QEMU can go
	 * on running the half-patched code, and the guest then dies of "Oops: int3". So keep one.
	 */
	set_int(loopback_udp_socket(), SOL_SOCKET, SO_TIMESTAMP, 1);
	uses_subsystems = from_environment("KDTLS_SUBSYSTEMS", 0);
	/* The first and the last netfilter hook do the same. */
	if (uses_subsystems)
		track_connections();
	for (round = 0; round < WORKLOADS || tally->total < total; round++) {
		workload = round < WORKLOADS ? round : round % 2 ? ANYTHING : round / 2 % WORKLOADS;
		supervise_round(seed << 16 | round, tally->total + each);
	}
	/* A rare call can be unlucky, but one that never succeeds tests nothing. */
	for (size_t i = 0; i < call_count(); i++) {
		workload = workload_that_favours(&calls[i]);
		for (int extra = 0; extra < EXTRA_ROUNDS && !tally->successes[i]; extra++)
			supervise_round(seed << 16 | round++, tally->total + each);
		_assert_true(tally->successes[i], calls[i].name, __FILE__, __LINE__);
	}
	print_message("# %lu calls with the seed %lu\n", tally->total, seed);
}

TEST(random_calls_leave_the_kernel_sound, ONCE)
{
	run_rounds();
	dtls_socket();
}

/* Each round loads the module again, with the options in that file. */
TEST(and_so_they_do_on_the_crypto_api, ONCE)
{
	WAIT_UNTIL(has_unloaded());
	run("echo options kdtls crypto_api=1 >" MODULE_OPTIONS);
	uses_crypto_api = true;
	run_rounds();
	uses_crypto_api = false;
	OK(unlink(MODULE_OPTIONS));
	dtls_socket();
}
