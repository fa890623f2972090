// SPDX-License-Identifier: MIT
/* The library's calls for devices, in a network namespace of this program's own. */
#include <errno.h>
#include <fcntl.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>
#include <kdtls.h>

#include "../../support/conn_pool.h"
#include "../../support/must.h"

#define LOOPBACK_INDEX 1
#define DISCARD_PORT 9
#define NOBODY 65534

#define assert_fails(call, expected)                      \
	do {                                              \
		assert_true((call) == -1);                \
		assert_int_equal(error.errnum, expected); \
		assert_int_equal(errno, error.errnum);    \
	} while (0)

/* What the last listing showed */
static struct kdtls_prefix seen_allowed[DTLS_LINK_MAX_ALLOWED];
static struct kdtls_peer seen;
static int seen_count;

static struct kdtls_error error;
static struct kdtls_prefix one = { .family = AF_INET, .len = 8, .address = { 10 } };
static int device;

static int note_peer(void *stop, const struct kdtls_peer *peer)
{
	seen = *peer;
	memcpy(seen_allowed, peer->allowed, peer->allowed_count * sizeof(seen_allowed[0]));
	seen_count++;
	return !!stop;
}

static int count_peers(void)
{
	seen_count = 0;
	assert_int_equal(kdtls_device_peers(device, note_peer, NULL, &error), 0);
	return seen_count;
}

static int established_socket(void)
{
	struct sockaddr_in peer = { .sin_family = AF_INET, .sin_port = htons(DISCARD_PORT) };
	int fd = must(kdtls_socket(AF_INET, NULL), "socket");

	peer.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	must(connect(fd, (struct sockaddr *)&peer, sizeof(peer)), "connect");
	establish(fd, suites, DTLS_ROLE_CLIENT, 0);
	return fd;
}

static int make_device(void **state)
{
	enter_private_loopback();
	device = kdtls_device_create("test", DTLS_LINK_ETHERNET, &error);
	return device > 0 ? 0 : -1;
}

static void check_prefix(const char *text, struct kdtls_prefix expected)
{
	struct kdtls_prefix prefix;

	memset(&prefix, 0xff, sizeof(prefix));
	assert_int_equal(kdtls_prefix_parse(&prefix, text, &error), 0);
	assert_memory_equal(&prefix, &expected, sizeof(prefix));
}

static void prefixes_are_parsed(void **state)
{
	static const char *const wrong[] = {
		"",
		"10.1.2",
		"10.1.2.3/33",
		"::/",
		"::/-1",
		"02-00-00-00-00-01",
		"02:00:00:00:00:01/24",
		"02:00:00:00:00:01/0",
		"10.1.224.0/18",
		"::1/127",
	};
	struct kdtls_prefix prefix;

	check_prefix("10.1.2.3", (struct kdtls_prefix){ AF_INET, 32, 0, { 10, 1, 2, 3 } });
	check_prefix("10.1.192.0/18", (struct kdtls_prefix){ AF_INET, 18, 0, { 10, 1, 192 } });
	check_prefix("FD00::1", (struct kdtls_prefix){ AF_INET6, 128, 0, { 0xfd, [15] = 1 } });
	check_prefix("::/0", (struct kdtls_prefix){ AF_INET6, 0, 0, {} });
	check_prefix("02:00:00:00:0A:ff",
		     (struct kdtls_prefix){ AF_PACKET, 48, 0, { 2, 0, 0, 0, 10, 255 } });
	assert_fails(kdtls_prefix_parse(NULL, "::", &error), EINVAL);
	for (size_t i = 0; i < sizeof(wrong) / sizeof(wrong[0]); i++)
		assert_fails(kdtls_prefix_parse(&prefix, wrong[i], &error), EINVAL);
}

static void only_a_dtls_device_is_deleted(void **state)
{
	assert_int_equal(if_nametoindex("test"), device);
	assert_fails(kdtls_device_create("test", DTLS_LINK_IP, &error), EEXIST);
	assert_fails(kdtls_device_create("test%d", DTLS_LINK_IP, &error), EINVAL);
	assert_fails(kdtls_device_create(NULL, DTLS_LINK_IP, &error), EINVAL);
	assert_fails(kdtls_device_create("other", 256, &error), EINVAL);
	assert_fails(kdtls_device_delete(LOOPBACK_INDEX, &error), ENODEV);
	assert_fails(kdtls_device_delete(0, &error), ENODEV);
	assert_int_equal(kdtls_device_delete(device, &error), 0);
	assert_int_equal(if_nametoindex("test"), 0);
	assert_fails(kdtls_device_delete(device, &error), ENODEV);
	assert_fails(kdtls_device_peers(device, note_peer, NULL, &error), ENODEV);
}

static void a_peer_is_attached_changed_and_detached(void **state)
{
	int fd = established_socket();
	__s64 id = kdtls_device_attach(device, fd, &one, 1, 7, &error);
	struct kdtls_prefix mac;
	struct stat status;

	must(fstat(fd, &status), "fstat");
	assert_int_equal(count_peers(), 1);
	assert_int_equal(seen.id, id);
	assert_int_equal(seen.inode, status.st_ino);
	assert_int_equal(seen.data_type, 7);
	assert_int_equal(seen.fallback, 0);
	assert_true(seen.mtu >= 1280);
	assert_memory_equal(seen_allowed, &one, sizeof(one));
	assert_fails(kdtls_device_attach(device, fd, &one, 1, 7, &error), EBUSY);

	kdtls_prefix_parse(&mac, "02:00:00:00:00:01", NULL);
	assert_int_equal(kdtls_device_allow(device, id, &mac, 1, &error), 0);
	assert_int_equal(count_peers(), 1);
	assert_int_equal(seen.allowed_count, 1);
	assert_memory_equal(seen_allowed, &mac, sizeof(mac));

	assert_int_equal(kdtls_device_detach(device, id, &error), 0);
	assert_int_equal(count_peers(), 0);
	assert_fails(kdtls_device_detach(device, id, &error), ENOENT);
	assert_fails(kdtls_device_allow(device, id, &one, 1, &error), ENOENT);
	close(fd);
}

static void the_longest_lists_fit(void **state)
{
	struct kdtls_prefix many[DTLS_LINK_MAX_ALLOWED];
	int fds[3];

	for (int i = 0; i < DTLS_LINK_MAX_ALLOWED; i++)
		many[i] = (struct kdtls_prefix){ AF_INET6, 128, 0, { 0xfd, i >> 8, i } };
	for (int i = 0; i < 3; i++) {
		fds[i] = established_socket();
		assert_true(kdtls_device_attach(device, fds[i], many, DTLS_LINK_MAX_ALLOWED, -1,
						&error) > 0);
	}
	assert_int_equal(count_peers(), 3);
	assert_int_equal(seen.allowed_count, DTLS_LINK_MAX_ALLOWED);
	assert_int_equal(seen.data_type, -1);
	assert_int_equal(kdtls_device_peers(device, note_peer, &seen, &error), 1);
	assert_int_equal(seen_count, 4);
	for (int i = 0; i < 3; i++)
		close(fds[i]);
	assert_int_equal(count_peers(), 0);
}

static void a_peer_is_replaced_and_keeps_its_path(void **state)
{
	int fds[] = { established_socket(), established_socket() };
	__s64 id = kdtls_device_attach(device, fds[0], &one, 1, -1, &error);

	assert_fails(kdtls_device_set_path(device, id, 1400, 1399, &error), EINVAL);
	assert_int_equal(kdtls_device_set_path(device, id, 1300, 1400, &error), 0);
	assert_fails(kdtls_device_replace(device, id + 1, fds[1], &one, 1, -1, &error), ENOENT);
	assert_int_equal(kdtls_device_replace(device, id, fds[1], &one, 1, -1, &error), id + 1);
	assert_int_equal(count_peers(), 2);
	assert_int_equal(seen.mtu, 1400 - ETH_HLEN);
	close(fds[0]);
	close(fds[1]);
}

/* The wrong one is found only if the last of several messages is sent. */
static void many_prefixes_are_reserved(void **state)
{
	struct kdtls_prefix many[3 * DTLS_LINK_MAX_ALLOWED + 1];
	size_t count = sizeof(many) / sizeof(many[0]);

	for (size_t i = 0; i < count; i++)
		many[i] = (struct kdtls_prefix){ AF_INET6, 128, 0, { 0xfd, i >> 8, i } };
	assert_int_equal(kdtls_device_reserve(device, many, count, &error), 0);
	many[count - 1].len = 8;
	assert_fails(kdtls_device_reserve(device, many, count, &error), EINVAL);
	assert_non_null(strstr(error.text, "past the prefix"));
	assert_fails(kdtls_device_reserve(device, NULL, 1, &error), EINVAL);
	assert_fails(kdtls_device_reserve(device, many, DTLS_LINK_MAX_RESERVED + 1, &error), E2BIG);
	assert_int_equal(kdtls_device_reserve(device, NULL, 0, &error), 0);
}

static void the_lock_has_one_holder(void **state)
{
	int lock = must(kdtls_device_lock(device, &error), "lock");

	assert_int_equal(fcntl(lock, F_GETFD), FD_CLOEXEC);
	assert_fails(kdtls_device_lock(device, &error), EBUSY);
	close(lock);
	must(seteuid(NOBODY), "seteuid");
	lock = kdtls_device_lock(device, &error);
	must(seteuid(0), "seteuid");
	assert_fails(lock, EPERM);

	lock = must(kdtls_device_lock(device, &error), "lock");
	assert_int_equal(kdtls_device_delete(device, &error), 0);
	assert_fails(kdtls_device_lock(device, &error), ENODEV);
	close(lock);
}

static void a_fallback_peer_is_opened_and_listed(void **state)
{
	const __u8 spoofed[20] = { 0x45, [3] = 20, [12] = 11 };
	__s64 id = 0;
	int fd;

	assert_fails(kdtls_device_open_fallback(device, &one, 1, &id, &error), EOPNOTSUPP);
	assert_non_null(strstr(error.text, "IP mode"));
	device = must(kdtls_device_create("other", DTLS_LINK_IP, &error), "create");
	assert_fails(kdtls_device_open_fallback(device, &one, 0, &id, &error), EINVAL);

	fd = must(kdtls_device_open_fallback(device, &one, 1, &id, &error), "open");
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
	assert_int_equal(fcntl(fd, F_GETFL) & (O_ACCMODE | O_NONBLOCK), O_RDWR | O_NONBLOCK);
	assert_int_equal(write(fd, spoofed, sizeof(spoofed)), sizeof(spoofed));
	assert_int_equal(kdtls_device_set_path(device, id, 1435, 1435, &error), 0);
	assert_int_equal(count_peers(), 1);
	assert_int_equal(seen.id, id);
	assert_int_equal(seen.fallback, 1);
	assert_int_equal(seen.inode, 0);
	assert_int_equal(seen.data_type, -1);
	assert_int_equal(seen.mtu, 1434);
	assert_int_equal(seen.rx_spoofed, 1);
	assert_int_equal(seen.last_spoofed.address[0], 11);
	close(fd);
	assert_int_equal(count_peers(), 0);
}

static void refusals_keep_their_cause(void **state)
{
	int fd = established_socket(), fresh = kdtls_socket(AF_INET, NULL);
	struct kdtls_prefix odd = { .family = AF_UNIX }, wide = { .family = AF_INET, .len = 33 };

	assert_fails(kdtls_device_attach(device, fresh, &one, 1, -1, &error), ENOTCONN);
	assert_non_null(strstr(error.text, "established"));
	assert_fails(kdtls_device_attach(device, -1, &one, 1, -1, &error), EBADF);
	assert_fails(kdtls_device_attach(LOOPBACK_INDEX, fd, &one, 1, -1, &error), ENODEV);
	assert_fails(kdtls_device_attach(device, fd, &one, 0, -1, &error), EINVAL);
	assert_fails(kdtls_device_attach(device, fd, &one, 513, -1, &error), E2BIG);
	assert_fails(kdtls_device_attach(device, fd, &one, 1, 256, &error), EINVAL);
	assert_fails(kdtls_device_attach(device, fd, &odd, 1, -1, &error), EINVAL);
	assert_fails(kdtls_device_attach(device, fd, &wide, 1, -1, &error), EINVAL);
	assert_fails(kdtls_device_peers(device, NULL, NULL, &error), EINVAL);
	close(fresh);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(prefixes_are_parsed),
		cmocka_unit_test_setup(only_a_dtls_device_is_deleted, make_device),
		cmocka_unit_test_setup(a_peer_is_attached_changed_and_detached, make_device),
		cmocka_unit_test_setup(the_longest_lists_fit, make_device),
		cmocka_unit_test_setup(a_peer_is_replaced_and_keeps_its_path, make_device),
		cmocka_unit_test_setup(many_prefixes_are_reserved, make_device),
		cmocka_unit_test_setup(the_lock_has_one_holder, make_device),
		cmocka_unit_test_setup(a_fallback_peer_is_opened_and_listed, make_device),
		cmocka_unit_test_setup(refusals_keep_their_cause, make_device),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
