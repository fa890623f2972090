// SPDX-License-Identifier: MIT
/*
 * The system's roots come from OpenSSL's default file and directories. OpenSSL's loaders ignore
 * what they cannot parse, which could lose a CRL, so they are used only to find CAs in the
 * directories.
 */
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "config/crl.h"
#include "config/roots.h"

static const char *getenv_or(const char *variable, const char *fallback)
{
	return secure_getenv(variable) ?: fallback;
}

static bool is_missing(const char *path, int flags)
{
	return faccessat(AT_FDCWD, path, F_OK, flags) && (errno == ENOENT || errno == ENOTDIR);
}

/* If @roots is NULL, the file must hold a CRL, and its certificates are ignored. */
static int load(const char *path, X509_STORE *roots, struct stack_st_X509_CRL **crls,
		struct kdtls_error *err)
{
	struct kdtls_file file __cleanup(kdtls_file_release) = {};
	struct kdtls_objects objects __cleanup(kdtls_objects_release) = {};

	if (kdtls_file_read(&file, path, "system's CA", err) ||
	    kdtls_objects_parse(&objects, &file, err) ||
	    (!roots && !kdtls_objects_require(&objects, KDTLS_OBJECT_CRL, err)))
		return -1;
	for (const struct kdtls_object *object = objects.first; object; object = object->next) {
		if (object->key)
			return kdtls_object_fail_misplaced(object, err);
		/* 'openssl rehash' links a file with a certificate and a CRL under both names. */
		if (object->crl ? !kdtls_crls_add(crls, object->crl) :
				  roots && !X509_STORE_add_cert(roots, object->cert))
			return kdtls_error_nomem(err);
	}
	return 0;
}

static int fill_store(X509_STORE *roots, struct stack_st_X509_CRL **crls, struct kdtls_error *err)
{
	const char *path = getenv_or(X509_get_default_cert_file_env(),
				     X509_get_default_cert_file());
	X509_LOOKUP *dirs = roots ? X509_STORE_add_lookup(roots, X509_LOOKUP_hash_dir()) : NULL;

	if (!dirs)
		return kdtls_error_nomem(err);
	/* This fails if the variable is empty, which just means no directory. */
	X509_LOOKUP_add_dir(dirs, NULL, X509_FILETYPE_DEFAULT);
	/* On a system without CA certificates, this is a dangling symlink. */
	return is_missing(path, 0) ? 0 : load(path, roots, crls, err);
}

int kdtls_roots_load(struct kdtls_config *config, struct kdtls_error *err)
{
	struct stack_st_X509_CRL *crls = NULL;
	X509_STORE *roots = X509_STORE_new();

	if (fill_store(roots, &crls, err)) {
		X509_STORE_free(roots);
		kdtls_crls_free(crls);
		return -1;
	}
	config->system_roots = roots;
	config->crls = crls;
	return 0;
}

/* A hashed directory has an issuer's CRLs as HASH.r0, HASH.r1 and so on. */
static int load_dir(const char *dir, int len, unsigned long hash, struct stack_st_X509_CRL **crls,
		    struct kdtls_error *err)
{
	char path[PATH_MAX];

	for (unsigned int i = 0;; i++) {
		size_t needed = snprintf(path, sizeof(path), "%.*s/%08lx.r%u", len, dir, hash, i);

		/* A dangling symlink must be an error, and not the end of the list. */
		if (needed >= sizeof(path) || is_missing(path, AT_SYMLINK_NOFOLLOW))
			return 0;
		if (load(path, NULL, crls, err))
			return -1;
	}
}

int kdtls_roots_find_crls(const X509_NAME *issuer, struct stack_st_X509_CRL **crls,
			  struct kdtls_error *err)
{
	const char *list = getenv_or(X509_get_default_cert_dir_env(), X509_get_default_cert_dir());
	int hashed;
	unsigned long hash = X509_NAME_hash_ex(issuer, NULL, NULL, &hashed);

	if (!hashed)
		return kdtls_error_nomem(err);
	while (*(list += strspn(list, ":"))) {
		int len = strcspn(list, ":");

		if (load_dir(list, len, hash, crls, err))
			return -1;
		list += len;
	}
	return 0;
}
