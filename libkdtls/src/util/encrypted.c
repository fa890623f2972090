// SPDX-License-Identifier: MIT
/* PKCS12_parse() silently drops a second key and all CRLs, so this file reads the bags itself. */
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/proverr.h>

#include "util/encrypted.h"

#define ENCRYPTED_KEY "an encrypted key"
#define PKCS12_DATA "PKCS #12 data"
#define MAX_CIPHER_NAME 64

/* @thing is what messages call the object at @place, and @password is the one to try. */
struct reader {
	struct kdtls_objects *objects;
	const struct kdtls_object *place;
	const char *thing;
	const char *password;
	struct kdtls_error *err;
};

static int fail_damaged(const struct reader *reader)
{
	char thing[64];

	snprintf(thing, sizeof(thing), "%s that is damaged or cut short", reader->thing);
	return kdtls_object_fail(reader->place, thing, "copy it again", reader->err);
}

static int fail_password(const struct reader *reader)
{
	bool is_given = reader->place->file->password;
	char thing[64];

	snprintf(thing, sizeof(thing), "%s that %s", reader->thing,
		 is_given ? "the password does not open" : "needs a password");
	return kdtls_object_fail(reader->place, thing,
				 is_given ? "check the password, in which blanks count" :
					    "give one, as with --password-file",
				 reader->err);
}

static int fail_cipher(const struct reader *reader, const char *cipher)
{
	char thing[64 + MAX_CIPHER_NAME];

	snprintf(thing, sizeof(thing), "%s under an obsolete or unknown cipher (%s)", reader->thing,
		 cipher);
	return kdtls_object_fail(
		reader->place, thing,
		"export it again with AES-256, or convert it with openssl's legacy provider",
		reader->err);
}

/* OpenSSL's queue tells why @algorithm has just failed to decrypt. */
static int fail_decryption(const struct reader *reader, const X509_ALGOR *algorithm)
{
	char cipher[MAX_CIPHER_NAME];
	unsigned long error;

	while ((error = ERR_get_error())) {
		int reason = ERR_GET_REASON(error);

		if (ERR_GET_LIB(error) == ERR_LIB_PROV && reason == PROV_R_WRONG_FINAL_BLOCK_LENGTH)
			return fail_damaged(reader);
		if (algorithm && ERR_GET_LIB(error) == ERR_LIB_EVP &&
		    (reason == ERR_R_UNSUPPORTED || reason == EVP_R_UNSUPPORTED_CIPHER ||
		     reason == EVP_R_UNKNOWN_CIPHER || reason == EVP_R_UNKNOWN_PBE_ALGORITHM)) {
			OBJ_obj2txt(cipher, sizeof(cipher), algorithm->algorithm, 0);
			return fail_cipher(reader, cipher);
		}
	}
	return fail_password(reader);
}

/*
 * The content chooses how long a key's derivation takes, and kdtlsd parses any user's data. So the
 * empty password is tried unasked only on a file.
 */
static int start(struct reader *reader, struct kdtls_objects *objects,
		 const struct kdtls_object *place, const char *thing, struct kdtls_error *err)
{
	const struct kdtls_file *file = place->file;

	*reader = (struct reader){ objects, place, thing, file->password ?: "", err };
	ERR_clear_error();
	return file->password || !strcmp(file->form, "file") ? 0 : fail_password(reader);
}

static int append_der(const struct reader *reader, enum kdtls_object_kind kind, const u8 *der,
		      long len)
{
	struct kdtls_object object = *reader->place;

	object.kind = kind;
	return kdtls_objects_append(reader->objects, &object, der, len, false, reader->err);
}

/* Encodes @value again, so that it gets the same checks as one that was never encrypted. */
static int append(const struct reader *reader, enum kdtls_object_kind kind, const ASN1_ITEM *type,
		  const void *value)
{
	u8 *der = NULL;
	int len = value ? ASN1_item_i2d(value, &der, type) : 0, failed;

	if (len <= 0)
		return fail_damaged(reader);
	failed = append_der(reader, kind, der, len);
	OPENSSL_clear_free(der, len);
	return failed;
}

static int append_key(const struct reader *reader, const PKCS8_PRIV_KEY_INFO *key)
{
	return append(reader, KDTLS_OBJECT_KEY, ASN1_ITEM_rptr(PKCS8_PRIV_KEY_INFO), key);
}

static int password_len(const struct reader *reader)
{
	return reader->password ? strlen(reader->password) : 0;
}

static int read_encrypted_key(const struct reader *reader, const X509_SIG *encrypted)
{
	PKCS8_PRIV_KEY_INFO *key = PKCS8_decrypt(encrypted, reader->password, password_len(reader));
	const X509_ALGOR *algorithm;
	int failed;

	X509_SIG_get0(encrypted, &algorithm, NULL);
	failed = key ? append_key(reader, key) : fail_decryption(reader, algorithm);
	PKCS8_PRIV_KEY_INFO_free(key);
	return failed;
}

int kdtls_decrypt_pkcs8(struct kdtls_objects *objects, const struct kdtls_object *place,
			const u8 *der, long len, struct kdtls_error *err)
{
	const u8 *end = der + len;
	struct reader reader;
	X509_SIG *encrypted;
	int failed;

	if (start(&reader, objects, place, ENCRYPTED_KEY, err))
		return -1;
	encrypted = d2i_X509_SIG(NULL, &der, len);
	failed = encrypted && der == end ? read_encrypted_key(&reader, encrypted) :
					   fail_damaged(&reader);
	X509_SIG_free(encrypted);
	return failed;
}

static int copy_password(char *buffer, int size, int is_writing, void *password)
{
	int len = strnlen(password, size);

	memcpy(buffer, password, len);
	return len;
}

/* One wrong password in 256 gives valid padding. A key is a sequence, with its version first. */
static bool looks_like_key(const u8 *der, long len)
{
	const u8 *body = der;
	int tag, class;
	long body_len;

	return ASN1_get_object(&body, &body_len, &tag, &class, len) == V_ASN1_CONSTRUCTED &&
	       tag == V_ASN1_SEQUENCE && body + body_len == der + len && body_len > 2 &&
	       body[0] == V_ASN1_INTEGER && body[1] == 1;
}

int kdtls_decrypt_traditional(struct kdtls_objects *objects, const struct kdtls_object *place,
			      const char *dek_info, u8 *der, long len, struct kdtls_error *err)
{
	char headers[256], name[MAX_CIPHER_NAME];
	struct reader reader;
	EVP_CIPHER_INFO info;
	EVP_CIPHER *cipher;

	if (start(&reader, objects, place, ENCRYPTED_KEY, err))
		return -1;
	snprintf(headers, sizeof(headers), "Proc-Type: 4,ENCRYPTED\nDEK-Info: %s\n", dek_info);
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(dek_info, ","), dek_info);
	cipher = EVP_CIPHER_fetch(NULL, name, NULL);
	if (!cipher)
		return fail_cipher(&reader, name);
	EVP_CIPHER_free(cipher);
	if (!PEM_get_EVP_CIPHER_INFO(headers, &info))
		return fail_damaged(&reader);
	if (!PEM_do_header(&info, der, &len, copy_password, (void *)reader.password) ||
	    !looks_like_key(der, len))
		return fail_decryption(&reader, NULL);
	return append_der(&reader, KDTLS_OBJECT_KEY, der, len);
}

static int fail_content(const struct reader *reader)
{
	return kdtls_object_fail(reader->place,
				 PKCS12_DATA " with a part that is no certificate, CRL or key",
				 "export it again without that", reader->err);
}

static int read_bag(const struct reader *reader, const PKCS12_SAFEBAG *bag)
{
	X509_CRL *crl;
	X509 *cert;
	int failed;

	switch (PKCS12_SAFEBAG_get_nid(bag)) {
	case NID_keyBag:
		return append_key(reader, PKCS12_SAFEBAG_get0_p8inf(bag));
	case NID_pkcs8ShroudedKeyBag:
		return read_encrypted_key(reader, PKCS12_SAFEBAG_get0_pkcs8(bag));
	case NID_certBag:
		cert = PKCS12_SAFEBAG_get1_cert(bag);
		failed = append(reader, KDTLS_OBJECT_CERTIFICATE, ASN1_ITEM_rptr(X509), cert);
		X509_free(cert);
		return failed;
	case NID_crlBag:
		crl = PKCS12_SAFEBAG_get1_crl(bag);
		failed = append(reader, KDTLS_OBJECT_CRL, ASN1_ITEM_rptr(X509_CRL), crl);
		X509_CRL_free(crl);
		return failed;
	default:
		return fail_content(reader);
	}
}

static int read_safe(const struct reader *reader, PKCS7 *safe)
{
	struct stack_st_PKCS12_SAFEBAG *bags;
	int failed = 0;

	if (!safe->d.ptr)
		return fail_damaged(reader);
	if (PKCS7_type_is_encrypted(safe)) {
		bags = PKCS12_unpack_p7encdata(safe, reader->password, password_len(reader));
		if (!bags)
			return fail_decryption(reader, safe->d.encrypted->enc_data->algorithm);
	} else {
		bags = PKCS12_unpack_p7data(safe);
		if (!bags)
			return (PKCS7_type_is_data(safe) ? fail_damaged : fail_content)(reader);
	}
	for (int i = 0; !failed && i < sk_PKCS12_SAFEBAG_num(bags); i++)
		failed = read_bag(reader, sk_PKCS12_SAFEBAG_value(bags, i));
	sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
	return failed;
}

/* Programs encode the empty password in two ways, which OpenSSL calls "" and NULL. */
static int choose_password(struct reader *reader, PKCS12 *container)
{
	const char *candidates[3] = { reader->password, "", NULL };
	const X509_ALGOR *algorithm;

	if (!PKCS12_mac_present(container))
		return 0;
	for (size_t i = !*reader->password; i < ARRAY_SIZE(candidates); i++) {
		reader->password = candidates[i];
		if (PKCS12_verify_mac(container, reader->password, password_len(reader)))
			return 0;
	}
	PKCS12_get0_mac(NULL, &algorithm, NULL, NULL, container);
	return fail_decryption(reader, algorithm);
}

int kdtls_decrypt_pkcs12(struct kdtls_objects *objects, const struct kdtls_object *place,
			 const u8 *der, long len, struct kdtls_error *err)
{
	struct stack_st_PKCS7 *safes = NULL;
	const u8 *end = der + len;
	struct reader reader;
	PKCS12 *container;
	int failed;

	if (start(&reader, objects, place, PKCS12_DATA, err))
		return -1;
	container = d2i_PKCS12(NULL, &der, len);
	if (container && der == end)
		safes = PKCS12_unpack_authsafes(container);
	failed = safes ? choose_password(&reader, container) : fail_damaged(&reader);
	for (int i = 0; !failed && i < sk_PKCS7_num(safes); i++)
		failed = read_safe(&reader, sk_PKCS7_value(safes, i));
	sk_PKCS7_pop_free(safes, PKCS7_free);
	PKCS12_free(container);
	return failed;
}
