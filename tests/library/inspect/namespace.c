// SPDX-License-Identifier: MIT
/* kdtls_inspect_sockets() and kdtls_inspect_counters(), each test in a new namespace. */
#include <errno.h>
#include <netinet/in.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include <kdtls.h>

/* Enough for many parts of a dump. */
#define CROWD 900

struct tally {
	int visits;
	int stop_at;
	uint64_t inode_sum;
};

static struct kdtls_error error;

static int enter_namespace(void **state)
{
	return unshare(CLONE_NEWNET);
}

static int close_sockets(void **state)
{
	closefrom(STDERR_FILENO + 1);
	return 0;
}

static uint64_t inode_of(int fd)
{
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	return status.st_ino;
}

static int count(void *arg, const struct kdtls_entry *entry)
{
	struct tally *tally = arg;

	tally->inode_sum += entry->inode;
	return ++tally->visits == tally->stop_at ? -7 : 0;
}

static void a_walk_visits_each_socket_once_or_stops(void **state)
{
	struct tally tally = {};
	uint64_t inode_sum = 0;
	int next_fd;

	assert_int_equal(kdtls_inspect_sockets(count, &tally, &error), 0);
	assert_int_equal(tally.visits, 0);
	for (int i = 0; i < CROWD; i++)
		inode_sum += inode_of(kdtls_socket(i % 2 ? AF_INET : AF_INET6, &error));
	next_fd = dup(STDERR_FILENO);
	close(next_fd);

	assert_int_equal(kdtls_inspect_sockets(count, &tally, &error), 0);
	assert_int_equal(tally.visits, CROWD);
	assert_int_equal(tally.inode_sum, inode_sum);
	tally = (struct tally){ .stop_at = CROWD / 2 };
	assert_int_equal(kdtls_inspect_sockets(count, &tally, NULL), 1);
	assert_int_equal(tally.visits, CROWD / 2);
	assert_int_equal(dup(STDERR_FILENO), next_fd);
}

static int check_listener(void *arg, const struct kdtls_entry *entry)
{
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);
	int fd = *(int *)arg;

	assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &len), 0);
	assert_int_equal(entry->size, sizeof(*entry));
	assert_int_equal(entry->address_len, len);
	assert_memory_equal(entry->local, &address, len);
	assert_null(entry->peer);
	assert_int_equal(entry->inode, inode_of(fd));
	assert_int_equal(entry->uid, 12345);
	assert_int_equal(entry->info->state, DTLS_STATE_LISTENING);
	assert_int_equal(entry->info_len, sizeof(*entry->info));
	assert_int_equal(entry->backlog, 9);
	assert_int_equal(entry->counter_count, __DTLS_STAT_COUNT);
	return 1;
}

static void an_entry_agrees_with_its_socket(void **state)
{
	static const int families[] = { AF_INET, AF_INET6 };

	for (int i = 0; i < 2; i++) {
		int fd = kdtls_socket(families[i], &error);

		assert_int_equal(listen(fd, 9), 0);
		assert_int_equal(fchown(fd, 12345, -1), 0);
		assert_int_equal(kdtls_inspect_sockets(check_listener, &fd, &error), 1);
		close(fd);
	}
}

static void an_array_of_any_length_takes_the_counters(void **state)
{
	__u64 counters[__DTLS_STAT_COUNT + 2];
	unsigned int sockets;

	assert_true(kdtls_socket(AF_INET, &error) >= 0);
	assert_int_equal(kdtls_inspect_counters(NULL, 0, &sockets, &error), __DTLS_STAT_COUNT);
	assert_int_equal(sockets, 1);
	for (size_t len = 1; len <= __DTLS_STAT_COUNT + 1; len += __DTLS_STAT_COUNT) {
		memset(counters, 0xff, sizeof(counters));
		assert_int_equal(kdtls_inspect_counters(counters, len, NULL, &error),
				 __DTLS_STAT_COUNT);
		assert_int_equal(counters[len - 1], 0);
		assert_int_equal(counters[len], UINT64_MAX);
	}
}

static void failures_are_explained(void **state)
{
	struct rlimit files;
	int result;

	assert_int_equal(kdtls_inspect_sockets(NULL, NULL, &error), -1);
	assert_int_equal(error.kind, KDTLS_ERROR_USAGE);
	assert_int_equal(kdtls_inspect_counters(NULL, 1, NULL, NULL), -1);
	assert_int_equal(errno, EINVAL);

	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, files.rlim_max });
	result = kdtls_inspect_counters(NULL, 0, NULL, &error);
	setrlimit(RLIMIT_NOFILE, &files);
	assert_int_equal(result, -1);
	assert_int_equal(error.errnum, EMFILE);
}

#define ISOLATED(test) cmocka_unit_test_setup_teardown(test, enter_namespace, close_sockets)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ISOLATED(a_walk_visits_each_socket_once_or_stops),
		ISOLATED(an_entry_agrees_with_its_socket),
		ISOLATED(an_array_of_any_length_takes_the_counters),
		ISOLATED(failures_are_explained),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
