// SPDX-License-Identifier: MIT
/* Each input is read as kdtlsd's configuration, and as a PSK, a CA and a certificate file. */
#include "config/psk.h"
#include "fuzz.h"
#include "kdtlsd/settings.h"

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

/* However an identity is written, it reads back the same. */
static void check_identity(void *arg, const char *identity, const u8 *key, size_t len)
{
	char shown[KDTLS_IDENTITY_SIZE], again[KDTLS_IDENTITY_SIZE];

	assert_null(kdtls_identity_parse(kdtls_identity_show(identity, shown), again));
	assert_string_equal(again, identity);
}

static void check_psks(const u8 *data, size_t size)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	struct kdtls_error error;
	bool failed = kdtls_config_add_psk_data(config, "input", data, size, &error);

	/* A file adds all of its keys or none. */
	assert_int_equal(kdtls_config_has_psk(config), !failed);
	if (failed)
		assert_error(&error, error.kind, " ");
	kdtls_psks_walk(config, check_identity, NULL);
	kdtls_config_free(config);
}

static void check_cas(const u8 *data, size_t size)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	struct kdtls_error error;
	bool failed = kdtls_config_add_ca_data(config, "input", data, size, &error);

	assert_int_equal(config->cas || config->crls, !failed);
	if (failed)
		assert_error(&error, KDTLS_ERROR_FILE, "input");
	kdtls_config_free(config);
}

static void check_certificates(const u8 *data, size_t size)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	struct kdtls_error error;
	bool failed = kdtls_config_add_certificate_data(config, "input", data, size, &error);

	assert_int_equal(config->keypair_count, !failed);
	if (failed)
		assert_error(&error, KDTLS_ERROR_FILE, "input");
	kdtls_config_free(config);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	check_settings(data, size);
	check_psks(data, size);
	check_cas(data, size);
	check_certificates(data, size);
	return 0;
}
