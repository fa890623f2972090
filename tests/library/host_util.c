// SPDX-License-Identifier: MIT
/* The text reader and the address formatter, which the command and kdtlsd also link. */
#include <arpa/inet.h>

#include "util/macros.h"
#include "util/sockaddr.h"
#include "util/text.h"
#include "support.h"

/* A string literal that may hold NULs. */
#define BYTES(literal) ((struct kdtls_text){ literal, sizeof(literal) - 1 })

static void assert_reads_as(struct kdtls_text in, struct kdtls_text wanted)
{
	struct kdtls_text texts[2];

	assert_int_equal(kdtls_text_read(&texts[0], scratch_file(in.data, in.len), 100), 0);
	assert_int_equal(kdtls_text_copy(&texts[1], in.data, in.len), 0);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_int_equal(texts[i].len, wanted.len);
		assert_memory_equal(texts[i].data, wanted.data, wanted.len + 1);
		kdtls_text_release(&texts[i]);
	}
}

static void only_utf16_with_a_bom_is_converted(void **state)
{
	assert_reads_as(BYTES(""), BYTES(""));
	assert_reads_as(BYTES("\xff"), BYTES("\xff"));
	assert_reads_as(BYTES("# caf\xe9\n"), BYTES("# caf\xe9\n"));
	assert_reads_as(BYTES("0\x82\0\1"), BYTES("0\x82\0\1"));
	assert_reads_as(BYTES("\xff\xfe"), BYTES(""));
	assert_reads_as(BYTES("\xff\xfex\0\xac\x20"), BYTES("x\xe2\x82\xac"));
	assert_reads_as(BYTES("\xfe\xff\0x\x20\xac"), BYTES("x\xe2\x82\xac"));
}

static void invalid_utf16_is_an_error(void **state)
{
	struct kdtls_text text;

	assert_int_equal(kdtls_text_copy(&text, "\xff\xfex\0y", 5), -EILSEQ);
	assert_int_equal(kdtls_text_copy(&text, "\xff\xfe\0\xd8x\0", 6), -EILSEQ);
	assert_null(text.data);
}

static void the_size_limit_is_exact(void **state)
{
	static const size_t sizes[] = { 1, 4095, 4096, 4097, 8192, 20000 };
	static char bytes[20000];
	struct kdtls_text text;

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = i % 251;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const char *path = scratch_file(bytes, sizes[i]);

		assert_int_equal(kdtls_text_read(&text, path, sizes[i] - 1), -EFBIG);
		assert_int_equal(kdtls_text_read(&text, path, sizes[i]), 0);
		assert_int_equal(text.len, sizes[i]);
		assert_memory_equal(text.data, bytes, sizes[i]);
		kdtls_text_release(&text);
	}
}

static void lines_end_in_three_ways_and_lose_their_bom(void **state)
{
	static const char text[] = "\xef\xbb\xbfone\r\ntwo\r\r\n\n\xef\xbb\xbfjoined\nlast";
	static const char *const wanted[] = { "one", "two", "", "", "joined", "last" };
	struct kdtls_line line = {};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		assert_true(kdtls_line_next(&line, text, strlen(text)));
		assert_int_equal(line.number, i + 1);
		assert_int_equal(line.len, strlen(wanted[i]));
		assert_memory_equal(text + line.start, wanted[i], line.len);
	}
	assert_false(kdtls_line_next(&line, text, strlen(text)));
}

static void assert_formats_as(const char *host, const char *wanted)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_port = htons(443) };
	char text[KDTLS_SOCKADDR_TEXT_SIZE];

	assert_int_equal(inet_pton(AF_INET6, host, &address.sin6_addr), 1);
	assert_string_equal(kdtls_sockaddr_format((void *)&address, sizeof(address), text), wanted);
}

static void a_mapped_address_is_shown_as_ipv4(void **state)
{
	char text[KDTLS_SOCKADDR_TEXT_SIZE];

	assert_formats_as("::ffff:192.0.2.1", "192.0.2.1:443");
	assert_formats_as("::ffff:1:2:3", "[::ffff:1:2:3]:443");
	assert_formats_as("2001:db8::1", "[2001:db8::1]:443");
	assert_null(kdtls_sockaddr_format_peer(-1, text));
	assert_string_equal(text, "?:?");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_utf16_with_a_bom_is_converted),
		cmocka_unit_test(invalid_utf16_is_an_error),
		cmocka_unit_test(the_size_limit_is_exact),
		cmocka_unit_test(lines_end_in_three_ways_and_lose_their_bom),
		cmocka_unit_test(a_mapped_address_is_shown_as_ipv4),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
