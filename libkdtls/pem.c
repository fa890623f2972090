// SPDX-License-Identifier: MIT
/*
 * OpenSSL's PEM reader silently skips a block whose first line is indented or
 * follows other text, which would lose a certificate. So blocks are found here.
 */
#include <openssl/pkcs12.h>

#include "pem.h"

#define DASHES "-----"
#define BEGIN DASHES "BEGIN "
#define END DASHES "END "
/* Enough for RSA with 8,192 bits, and for ML-DSA-87. */
#define MAX_KEY_DER 6144

/* A PEM block. @body is NULL if it has no end. */
struct block {
	char label[48];
	const char *body;
	size_t body_len;
};

/* Finds the first block from *@at on, and moves *@at past it. */
static bool next_block(const char **at, struct block *block)
{
	const char *label = strstr(*at, BEGIN), *end;
	size_t label_len;

	if (!label)
		return false;
	label += strlen(BEGIN);
	label_len = strcspn(label, "-\r\n");
	snprintf(block->label, sizeof(block->label), "%.*s", (int)label_len, label);
	*at = label + label_len + strspn(label + label_len, "-");
	end = strstr(*at, DASHES);
	block->body = end && !strncmp(end, END, strlen(END)) ? *at : NULL;
	block->body_len = block->body ? end - *at : 0;
	return true;
}

/* Returns the DER in a buffer of @block->body_len bytes, or NULL. */
static u8 *decode_block(const struct block *block, long *len)
{
	u8 *der = block->body_len ? OPENSSL_malloc(block->body_len) : NULL;
	EVP_ENCODE_CTX *base64 = EVP_ENCODE_CTX_new();
	bool decoded = false;
	int head, tail;

	if (der && base64) {
		EVP_DecodeInit(base64);
		decoded = EVP_DecodeUpdate(base64, der, &head, (const u8 *)block->body,
					   block->body_len) >= 0 &&
			  EVP_DecodeFinal(base64, der + head, &tail) > 0;
	}
	EVP_ENCODE_CTX_free(base64);
	if (!decoded) {
		OPENSSL_clear_free(der, block->body_len);
		return NULL;
	}
	*len = head + tail;
	return der;
}

static bool is_pem(const struct kdtls_file *file)
{
	return strstr(file->data, BEGIN);
}

static int fail_lacks(const struct kdtls_file *file, const char *thing, struct kdtls_error *err)
{
	const u8 *der = (const u8 *)file->data;
	PKCS12 *bundle = d2i_PKCS12(NULL, &der, file->len);

	if (!bundle)
		return kdtls_file_fail(file, err, "holds no %s in PEM or DER; name one that does",
				       thing);
	PKCS12_free(bundle);
	return kdtls_file_fail(file, err, "is PKCS #12; convert it with openssl pkcs12 -noenc");
}

static int fail_damaged(const struct kdtls_file *file, const char *thing, struct kdtls_error *err)
{
	return kdtls_file_fail(file, err, "has a %s that is damaged or cut short; copy it again",
			       thing);
}

static bool push_cert(struct stack_st_X509 *certs, const u8 **der, long len, bool trusted)
{
	X509 *cert = trusted ? d2i_X509_AUX(NULL, der, len) : d2i_X509(NULL, der, len);

	if (cert && sk_X509_push(certs, cert) > 0)
		return true;
	X509_free(cert);
	return false;
}

static bool push_pem_certs(struct stack_st_X509 *certs, const char *text)
{
	struct block block;

	while (next_block(&text, &block)) {
		bool trusted = !strcmp(block.label, "TRUSTED CERTIFICATE"), pushed;
		const u8 *at;
		long len;
		u8 *der;

		if (!trusted && strcmp(block.label, "CERTIFICATE") &&
		    strcmp(block.label, "X509 CERTIFICATE"))
			continue;
		der = decode_block(&block, &len);
		at = der;
		pushed = der && push_cert(certs, &at, len, trusted);
		OPENSSL_free(der);
		if (!pushed)
			return false;
	}
	return true;
}

static bool push_der_certs(struct stack_st_X509 *certs, const struct kdtls_file *file)
{
	const u8 *at = (const u8 *)file->data, *end = at + file->len;

	while (at < end) {
		/* If even the first does not parse, this is some other kind of file. */
		if (!push_cert(certs, &at, end - at, false))
			return !sk_X509_num(certs);
	}
	return true;
}

struct stack_st_X509 *kdtls_parse_certs(const struct kdtls_file *file, struct kdtls_error *err)
{
	struct stack_st_X509 *certs = sk_X509_new_null();

	if (!certs)
		kdtls_fail_memory(err);
	else if (!(is_pem(file) ? push_pem_certs(certs, file->data) : push_der_certs(certs, file)))
		fail_damaged(file, "certificate", err);
	else if (!sk_X509_num(certs))
		fail_lacks(file, "certificate", err);
	else
		return certs;
	kdtls_certs_free(certs);
	return NULL;
}

void kdtls_certs_free(struct stack_st_X509 *certs)
{
	sk_X509_pop_free(certs, X509_free);
}

static int fail_encrypted(const struct kdtls_file *file, struct kdtls_error *err)
{
	return kdtls_file_fail(file, err, "has an encrypted key; decrypt it with openssl pkey");
}

static int find_key_block(const struct kdtls_file *file, struct block *key, struct kdtls_error *err)
{
	const char *text = file->data;
	unsigned int count = 0;
	struct block block;

	while (next_block(&text, &block)) {
		if (strstr(block.label, "PRIVATE KEY") && !count++)
			*key = block;
	}
	if (!count)
		return fail_lacks(file, "private key", err);
	if (count > 1)
		return kdtls_file_fail(file, err, "holds %u private keys; keep only one", count);
	if (strstr(key->label, "OPENSSH"))
		return kdtls_file_fail(file, err, "has an SSH key; name the certificate's key");
	/* The traditional formats say it in a Proc-Type header. */
	if (strstr(key->label, "ENCRYPTED") ||
	    (key->body && memmem(key->body, key->body_len, ",ENCRYPTED", strlen(",ENCRYPTED"))))
		return fail_encrypted(file, err);
	return 0;
}

/* Merely loading a made-up key can take minutes, and the agent loads those of any user. */
static int check_key_cost(const struct kdtls_file *file, const u8 *der, long len,
			  struct kdtls_error *err)
{
	PKCS8_PRIV_KEY_INFO *info;
	const ASN1_OBJECT *algorithm;
	int nid = NID_undef;

	if (len > MAX_KEY_DER)
		return kdtls_file_fail(file, err, "is too large for a private key; %s",
				       "use one of at most 8,192 bits");
	info = d2i_PKCS8_PRIV_KEY_INFO(NULL, &der, len);
	if (info && PKCS8_pkey_get0(&algorithm, NULL, NULL, NULL, info))
		nid = EVP_PKEY_type(OBJ_obj2nid(algorithm));
	PKCS8_PRIV_KEY_INFO_free(info);
	if (nid == EVP_PKEY_DSA || nid == EVP_PKEY_DH || nid == EVP_PKEY_DHX)
		return kdtls_file_fail(file, err, "has a DSA or DH key; use ECDSA, EdDSA or RSA");
	return 0;
}

static EVP_PKEY *parse_pem_key(const struct kdtls_file *file, struct kdtls_error *err)
{
	struct block block = {};
	EVP_PKEY *key = NULL;
	const u8 *at;
	long len;
	u8 *der;

	if (find_key_block(file, &block, err))
		return NULL;
	der = decode_block(&block, &len);
	at = der;
	if (!der || !check_key_cost(file, der, len, err)) {
		key = der ? d2i_AutoPrivateKey(NULL, &at, len) : NULL;
		if (!key)
			fail_damaged(file, "private key", err);
	}
	OPENSSL_clear_free(der, block.body_len);
	return key;
}

static EVP_PKEY *parse_der_key(const struct kdtls_file *file, struct kdtls_error *err)
{
	const u8 *at = (const u8 *)file->data;
	X509_SIG *encrypted = d2i_X509_SIG(NULL, &at, file->len);
	EVP_PKEY *key;

	if (encrypted) {
		X509_SIG_free(encrypted);
		fail_encrypted(file, err);
		return NULL;
	}
	if (check_key_cost(file, at, file->len, err))
		return NULL;
	key = d2i_AutoPrivateKey(NULL, &at, file->len);
	if (!key)
		fail_lacks(file, "private key", err);
	return key;
}

EVP_PKEY *kdtls_parse_key(const struct kdtls_file *file, struct kdtls_error *err)
{
	return is_pem(file) ? parse_pem_key(file, err) : parse_der_key(file, err);
}
