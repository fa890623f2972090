// SPDX-License-Identifier: MIT
/* How kdtls-openconnect splits a peer's chain into its certificates. */
#include "fuzz.h"
#include "openconnect/tls.h"

static struct chain chain;
static bool is_split;

/* The linker puts this in the place of the library's check. */
struct kdtls_credential *__wrap_kdtls_chain_check(struct kdtls_config *config, enum dtls_role role,
						  const struct kdtls_der *certificates,
						  size_t count, __s64 *expiry,
						  struct kdtls_error *error);

struct kdtls_credential *__wrap_kdtls_chain_check(struct kdtls_config *config, enum dtls_role role,
						  const struct kdtls_der *certificates,
						  size_t count, __s64 *expiry,
						  struct kdtls_error *error)
{
	size_t at = 0;

	assert_true(count <= 16);
	for (size_t i = 0; i < count; i++) {
		assert_ptr_equal(certificates[i].data, chain.der + at);
		assert_in_range(certificates[i].len, 2, chain.len - at);
		at += certificates[i].len;
	}
	assert_int_equal(at, chain.len);
	is_split = true;
	return NULL;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct kdtls_error error;

	chain.len = MIN(size, sizeof(chain.der));
	memcpy(chain.der, data, chain.len);
	is_split = false;
	assert_null(chain_check(&chain, NULL, DTLS_ROLE_SERVER, NULL, &error));
	if (!is_split)
		assert_error(&error, KDTLS_ERROR_VERIFY, "malformed");
	return 0;
}
