// SPDX-License-Identifier: MIT
/* The version string, and the allocator of a private OpenSSL. */
#include <malloc.h>
#include <string.h>

#include "kdtls.h"
#include "util/version.h"

const char *kdtls_version(void)
{
	if (KDTLS_HAVE_1_3)
		return KDTLS_VERSION " (OpenSSL " OPENSSL_VERSION_STR ", DTLS 1.3 and 1.2)";
	return KDTLS_VERSION " (OpenSSL " OPENSSL_VERSION_STR ", DTLS 1.2 only)";
}

#ifdef KDTLS_PRIVATE_OPENSSL
/*
 * Twice the size of an SSL. The larger blocks are record buffers, half a megabyte of them for a
 * handshake, and never hold a key.
 */
#define LARGEST_WITH_SECRETS 12288

static void *allocate(size_t size, const char *file, int line)
{
	return malloc(size);
}

static void *reallocate(void *block, size_t size, const char *file, int line)
{
	return realloc(block, size);
}

static void wipe_and_free(void *block, const char *file, int line)
{
	size_t size;

	/* Half of OpenSSL's calls free nothing. */
	if (!block)
		return;
	size = malloc_usable_size(block);
	if (size <= LARGEST_WITH_SECRETS)
		explicit_bzero(block, size);
	free(block);
}

/*
 * SSL_free() leaves the DTLS 1.3 traffic secrets in freed memory. The allocator can be replaced
 * only in an OpenSSL that the application does not share.
 */
static __attribute__((constructor)) void wipe_what_openssl_frees(void)
{
	CRYPTO_set_mem_functions(allocate, reallocate, wipe_and_free);
}
#endif
