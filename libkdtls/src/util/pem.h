/* SPDX-License-Identifier: MIT */
/* Parsing certificates, CRLs and keys from files in PEM, DER or both. */
#ifndef LIBKDTLS_UTIL_PEM_H
#define LIBKDTLS_UTIL_PEM_H

#include <openssl/x509.h>

#include "util/file.h"

enum kdtls_object_kind {
	KDTLS_OBJECT_CERTIFICATE,
	KDTLS_OBJECT_CRL,
	KDTLS_OBJECT_KEY,
	KDTLS_OBJECT_CURVE, /* what openssl ecparam writes before a key */
	KDTLS_OBJECT_PUBLIC_KEY, /* a SubjectPublicKeyInfo */
};

/**
 * struct kdtls_object - one PEM block or DER object
 * @next: the next in the file, or NULL
 * @file: the file that it came from
 * @offset: of its first byte in @file
 * @is_pem: messages locate it by line number, not by offset
 * @kind: which one of the following members is set
 * @cert: a certificate
 * @crl: a CRL
 * @key: a private key, a public key or a curve
 */
struct kdtls_object {
	struct kdtls_object *next;
	const struct kdtls_file *file;
	size_t offset;
	bool is_pem;
	enum kdtls_object_kind kind;
	X509 *cert;
	X509_CRL *crl;
	EVP_PKEY *key;
};

/* All that one file holds, in order. It has at most one private key. */
struct kdtls_objects {
	const struct kdtls_file *file;
	struct kdtls_object *first;
	struct kdtls_object *last;
};

/*
 * Fails unless all of @file is objects, or text around PEM blocks. The caller must use or reject
 * every object. Release @objects even if this fails, and before @file.
 */
int kdtls_objects_parse(struct kdtls_objects *objects, const struct kdtls_file *file,
			struct kdtls_error *err);
void kdtls_objects_release(struct kdtls_objects *objects);

/* Decodes an object of the kind and place of @found. With @is_trusted, trust settings follow. */
int kdtls_objects_append(struct kdtls_objects *objects, const struct kdtls_object *found,
			 const u8 *der, long len, bool is_trusted, struct kdtls_error *err);

/* The first of @kind, or NULL. */
const struct kdtls_object *kdtls_objects_find(const struct kdtls_objects *objects,
					      enum kdtls_object_kind kind);
/* The same, but also sets @err if there is none. */
const struct kdtls_object *kdtls_objects_require(const struct kdtls_objects *objects,
						 enum kdtls_object_kind kind,
						 struct kdtls_error *err);

/* Fails with "the WHAT FORM PATH has @thing on line N; @remedy". */
int kdtls_object_fail(const struct kdtls_object *object, const char *thing, const char *remedy,
		      struct kdtls_error *err);
/* Fails because the object has no effect in this kind of file. */
int kdtls_object_fail_misplaced(const struct kdtls_object *object, struct kdtls_error *err);

void kdtls_certs_free(struct stack_st_X509 *certs);
/* Appends the certificates whose DER lies between @der and @end. */
bool kdtls_certs_read(struct stack_st_X509 *certs, const u8 *der, const u8 *end);

#endif /* LIBKDTLS_UTIL_PEM_H */
