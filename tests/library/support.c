// SPDX-License-Identifier: MIT
#include <sys/mman.h>
#include <sys/wait.h>

#include "support.h"

#define MAX_FILE (1 << 20)
#define MAX_TESTS 128

int protocol;

static int use_protocol(void **state)
{
	protocol = (intptr_t)*state;
	return 0;
}

int run_per_protocol_and_1_3(const struct CMUnitTest *tests, size_t count,
			     const struct CMUnitTest *only_1_3, size_t more)
{
	size_t total = strstr(kdtls_version(), "1.2 only") ? count : 2 * count + more;
	static struct CMUnitTest all[MAX_TESTS];
	static char names[MAX_TESTS][96];

	if (total > MAX_TESTS)
		abort();
	for (size_t i = 0; i < total; i++) {
		all[i] = i < 2 * count ? tests[i % count] : only_1_3[i - 2 * count];
		all[i].setup_func = use_protocol;
		all[i].initial_state = (void *)(intptr_t)(i < count ? DTLS_PROTOCOL_1_2 :
								      DTLS_PROTOCOL_1_3);
		snprintf(names[i], sizeof(names[i]), "%s_1_%d", all[i].name, i < count ? 2 : 3);
		all[i].name = names[i];
	}
	return _cmocka_run_group_tests(program_invocation_short_name, all, total, NULL, NULL);
}

int run_per_protocol(const struct CMUnitTest *tests, size_t count)
{
	return run_per_protocol_and_1_3(tests, count, NULL, 0);
}

const char *pki(const char *name, const char *suffix)
{
	static char paths[4][256];
	static unsigned int next;
	char *path = paths[next++ % 4];

	snprintf(path, sizeof(paths[0]), PKI "/%s%s", name, suffix);
	return path;
}

size_t add_session_id(unsigned char *hello, size_t len)
{
	/* The low bytes of the record's, the message's and the fragment's length */
	static const size_t lengths[] = { 11, 13 + 2, 13 + 10 };
	unsigned char *id = hello + SESSION_ID_AT + 1;

	memmove(id + 32, id, hello + len - id);
	id[-1] = 32;
	for (size_t i = 0; i < sizeof(lengths) / sizeof(lengths[0]); i++) {
		unsigned char *at = hello + lengths[i];
		int value = (at[0] << 8 | at[1]) + 32;

		at[0] = value >> 8;
		at[1] = value;
	}
	return len + 32;
}

char *slurp(const char *path, size_t *len)
{
	char *data = calloc(1, MAX_FILE + 1);
	FILE *file = fopen(path, "r");
	size_t got;

	assert_non_null(file);
	got = fread(data, 1, MAX_FILE, file);
	assert_true(feof(file));
	fclose(file);
	if (len)
		*len = got;
	return data;
}

const char *scratch_file(const void *data, size_t len)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("scratch", MFD_CLOEXEC);
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_int_equal(pwrite(fd, data, len, 0), len);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

const char *rewrite(const char *text, const char *start, const char *newline, bool utf16)
{
	static char out[1 << 16];
	size_t len = sprintf(out, "%s", start);

	for (; *text; text++)
		len += *text == '\n' ? sprintf(out + len, "%s", newline) :
				       sprintf(out + len, "%c", *text);
	if (!utf16)
		return scratch_file(out, len);
	for (size_t i = len; i--;) {
		out[2 * i + 2] = out[i];
		out[2 * i + 3] = 0;
	}
	memcpy(out, "\xff\xfe", 2);
	return scratch_file(out, 2 * len + 2);
}

const char *joined(const char *names)
{
	char *words = strdupa(names), *word;
	static char out[1 << 16];
	size_t len = 0;

	while ((word = strsep(&words, " "))) {
		size_t more = strlen(word + 1);
		char *data = *word == '+' ? strdup(word + 1) : slurp(pki(word, ""), &more);

		assert_true(len + more <= sizeof(out));
		memcpy(out + len, data, more);
		len += more;
		free(data);
	}
	return scratch_file(out, len);
}

void assert_done(int result, const struct kdtls_error *error)
{
	assert_string_equal(result < 0 ? error->text : "", "");
}

void assert_error(const struct kdtls_error *error, int kind, const char *words)
{
	assert_string_equal(strstr(error->text, words) ? words : error->text, words);
	assert_int_equal(error->kind, kind);
	assert_int_not_equal(error->errnum, 0);
	assert_null(strchr(error->text, '\n'));
}

void assert_fact(const struct kdtls_session *session, enum kdtls_fact fact, const char *value)
{
	assert_string_equal(kdtls_session_fact(session, fact) ?: "(none)", value ?: "(none)");
}

void assert_child_succeeds(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

void set_text(struct kdtls_config *config, enum kdtls_text_option option, const char *value)
{
	struct kdtls_error error;

	assert_done(kdtls_config_set_text(config, option, value, &error), &error);
}

void set_number(struct kdtls_config *config, enum kdtls_number_option option, long value)
{
	struct kdtls_error error;

	assert_done(kdtls_config_set_number(config, option, value, &error), &error);
}

void add_certificate(struct kdtls_config *config, const char *name)
{
	struct kdtls_error error;

	assert_done(kdtls_config_add_certificate(config, pki(name, ".pem"), pki(name, ".key"),
						 &error),
		    &error);
}

void add_fingerprint(struct kdtls_config *config, const char *name)
{
	char *digits = slurp(pki(name, ".sha256"), NULL);
	struct kdtls_error error;

	assert_done(kdtls_config_add_fingerprint(config, digits, &error), &error);
	free(digits);
}

void add_psk(struct kdtls_config *config, const char *identity)
{
	assert_int_equal(kdtls_config_add_psk(config, identity, KEY, strlen(KEY), NULL), 0);
}

struct kdtls_config *make_config(const char *self, const char *ca)
{
	struct kdtls_config *config = kdtls_config_new(NULL);
	struct kdtls_error error;

	assert_non_null(config);
	set_number(config, KDTLS_PROTOCOL, protocol);
	if (self)
		add_certificate(config, self);
	if (ca)
		assert_done(kdtls_config_add_ca(config, pki(ca, ".pem"), &error), &error);
	return config;
}

struct kdtls_config *trusting(const char *self, const char *files)
{
	struct kdtls_config *config = make_config(self, NULL);
	struct kdtls_error error;

	assert_done(kdtls_config_add_ca(config, joined(files), &error), &error);
	return config;
}
