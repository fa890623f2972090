// SPDX-License-Identifier: MIT
/*
 * The system's roots, from the file and folders where OpenSSL looks. Its own loaders
 * ignore what they cannot read, which would lose a CRL, so it only finds CAs in folders.
 */
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "config.h"

static const char *location(const char *variable, const char *usual)
{
	return secure_getenv(variable) ?: usual;
}

static bool is_missing(const char *path, int flags)
{
	return faccessat(AT_FDCWD, path, F_OK, flags) && (errno == ENOENT || errno == ENOTDIR);
}

/* Without @roots, the file is one for CRLs. */
static int load(const char *path, X509_STORE *roots, struct stack_st_X509_CRL **crls,
		struct kdtls_error *err)
{
	struct kdtls_file file __cleanup(kdtls_file_release) = {};
	struct kdtls_objects objects __cleanup(kdtls_objects_release) = {};

	if (kdtls_file_read(&file, path, "system's CA", err) ||
	    kdtls_objects_parse(&objects, &file, err) ||
	    (!roots && !kdtls_objects_need(&objects, KDTLS_OBJECT_CRL, err)))
		return -1;
	for (const struct kdtls_object *object = objects.first; object; object = object->next) {
		if (object->key)
			return kdtls_object_fail_misplaced(object, err);
		/* openssl rehash links a file that has both under either kind of name. */
		if (object->crl ? !kdtls_crls_add(crls, object->crl) :
				  roots && !X509_STORE_add_cert(roots, object->cert))
			return kdtls_fail_memory(err);
	}
	return 0;
}

static int fill(X509_STORE *roots, struct stack_st_X509_CRL **crls, struct kdtls_error *err)
{
	const char *path = location(X509_get_default_cert_file_env(), X509_get_default_cert_file());
	X509_LOOKUP *folders = roots ? X509_STORE_add_lookup(roots, X509_LOOKUP_hash_dir()) : NULL;

	if (!folders)
		return kdtls_fail_memory(err);
	/* This fails if the variable is empty, which means no folder. */
	X509_LOOKUP_add_dir(folders, NULL, X509_FILETYPE_DEFAULT);
	/* On a system without CA certificates, this is a link that leads nowhere. */
	return is_missing(path, 0) ? 0 : load(path, roots, crls, err);
}

int kdtls_roots_load(struct kdtls_config *config, struct kdtls_error *err)
{
	struct stack_st_X509_CRL *crls = NULL;
	X509_STORE *roots = X509_STORE_new();

	if (fill(roots, &crls, err)) {
		X509_STORE_free(roots);
		kdtls_crls_free(crls);
		return -1;
	}
	config->system_roots = roots;
	config->crls = crls;
	return 0;
}

/* A folder has an issuer's CRLs as HASH.r0, HASH.r1 and so on. */
static int load_folder(const char *folder, int len, unsigned long hash,
		       struct stack_st_X509_CRL **crls, struct kdtls_error *err)
{
	char path[PATH_MAX];

	for (unsigned int i = 0;; i++) {
		size_t needed = snprintf(path, sizeof(path), "%.*s/%08lx.r%u", len, folder, hash,
					 i);

		/* A link whose CRL is gone must fail, and not end the list. */
		if (needed >= sizeof(path) || is_missing(path, AT_SYMLINK_NOFOLLOW))
			return 0;
		if (load(path, NULL, crls, err))
			return -1;
	}
}

int kdtls_roots_find_crls(const X509_NAME *issuer, struct stack_st_X509_CRL **crls,
			  struct kdtls_error *err)
{
	const char *list = location(X509_get_default_cert_dir_env(), X509_get_default_cert_dir());
	int hashed;
	unsigned long hash = X509_NAME_hash_ex(issuer, NULL, NULL, &hashed);

	if (!hashed)
		return kdtls_fail_memory(err);
	while (*(list += strspn(list, ":"))) {
		int len = strcspn(list, ":");

		if (load_folder(list, len, hash, crls, err))
			return -1;
		list += len;
	}
	return 0;
}
