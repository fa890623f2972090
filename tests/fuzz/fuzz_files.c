// SPDX-License-Identifier: MIT
/* Each input is read as kdtlsd's configuration, as a PSK file and as certificates with a key. */
#include "fuzz.h"
#include "pem.h"
#include "tools/kdtlsd/settings.h"

struct mistakes {
	unsigned int count, last_line;
};

static void note_mistake(void *arg, unsigned int line, const char *text)
{
	struct mistakes *mistakes = arg;

	assert_true(*text && line <= mistakes->last_line);
	mistakes->count++;
}

static void check_settings(const u8 *data, size_t size)
{
	struct mistakes mistakes = { .last_line = 1 };
	static struct settings settings;
	unsigned int count;

	for (size_t i = 0; i < size; i++)
		mistakes.last_line += data[i] == '\n' || data[i] == '\r';
	count = settings_parse(&settings, (const char *)data, size, note_mistake, &mistakes);
	assert_int_equal(count, mistakes.count);
	assert_true(settings.ca_count <= SETTINGS_MAX_CAS);
	assert_non_null(memchr(settings.ciphers.value, 0, sizeof(settings.ciphers.value)));
	assert_non_null(memchr(settings.groups.value, 0, sizeof(settings.groups.value)));
}

static void check_psks(const u8 *data, size_t size)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	struct kdtls_error error;
	bool failed = kdtls_config_add_psk_data(config, "input", data, size, &error);

	/* All of a file or none of it */
	assert_int_equal(kdtls_config_has_psk(config), !failed);
	if (failed)
		assert_error(&error, error.kind, " ");
	kdtls_config_free(config);
}

static void check_certificates(const u8 *data, size_t size)
{
	struct kdtls_error error;
	struct kdtls_file file;

	if (!kdtls_file_copy(&file, "input", "certificate", data, size, &error)) {
		struct stack_st_X509 *certs = kdtls_parse_certs(&file, &error);
		EVP_PKEY *key;

		if (certs)
			assert_true(sk_X509_num(certs) > 0);
		else
			assert_error(&error, error.kind, "input");
		key = kdtls_parse_key(&file, &error);
		if (!key)
			assert_error(&error, error.kind, "input");
		kdtls_certs_free(certs);
		EVP_PKEY_free(key);
	}
	kdtls_file_release(&file);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	check_settings(data, size);
	check_psks(data, size);
	check_certificates(data, size);
	return 0;
}
