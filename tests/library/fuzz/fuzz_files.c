// SPDX-License-Identifier: MIT
/* Each input is read as kdtlsd's configuration, and as each kind of file or keyring payload. */
#include <openssl/err.h>

#include "config/psk.h"
#include "fuzz.h"
#include "kdtlsd/pins.h"
#include "kdtlsd/settings.h"

#define SCRYPT_OID "\x2b\x06\x01\x04\x01\xda\x47\x04\x0b"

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
	assert_true(settings.cas.count <= SETTINGS_MAX_PATHS);
	assert_true(settings.crls.count <= SETTINGS_MAX_PATHS);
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

/* Whether @data may ask for a long derivation: by a large integer or scrypt, or in base64. */
static bool may_take_long(const u8 *data, size_t size)
{
	for (size_t i = 0; i + 2 < size; i++) {
		if (data[i] == V_ASN1_INTEGER && data[i + 1] > 2 && data[i + 1] <= 8)
			return true;
	}
	return memmem(data, size, SCRYPT_OID, strlen(SCRYPT_OID)) ||
	       memmem(data, size, "BEGIN ENCRYPTED", strlen("BEGIN ENCRYPTED"));
}

static void check_encrypted(const u8 *data, size_t size)
{
	struct kdtls_file file __cleanup(kdtls_file_release) = {};
	struct kdtls_objects objects __cleanup(kdtls_objects_release) = {};
	struct kdtls_error error;

	if (kdtls_file_copy(&file, "input", "key", data, size, NULL) ||
	    may_take_long((u8 *)file.text.data, file.text.len))
		return;
	file.password = "secret";
	if (kdtls_objects_parse(&objects, &file, &error))
		assert_error(&error, KDTLS_ERROR_FILE, "input");
	ERR_clear_error();
}

static void check_ticket_keys(const u8 *data, size_t size)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	struct kdtls_error error;
	bool failed = kdtls_config_set_ticket_keys(config, scratch_file(data, size), &error);

	assert_int_equal(!config->given_keys.count, failed);
	if (failed)
		assert_error(&error, KDTLS_ERROR_FILE, "ticket key file");
	kdtls_config_free(config);
}

/* A listener whose trust key gave no fingerprint would admit everybody. */
static void check_pins(const u8 *data, size_t size)
{
	struct kdtls_config *config;

	if (!pins_are_in((const char *)data, size))
		return;
	config = make_config(NULL, NULL);
	if (pins_add(config, (const char *)data, size))
		assert_true(config->pin_count);
	kdtls_config_free(config);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	check_settings(data, size);
	check_psks(data, size);
	check_cas(data, size);
	check_certificates(data, size);
	check_encrypted(data, size);
	check_ticket_keys(data, size);
	check_pins(data, size);
	return 0;
}
