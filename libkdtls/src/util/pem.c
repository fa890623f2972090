// SPDX-License-Identifier: MIT
/*
 * OpenSSL's readers silently skip a block whose first line is indented, a block of another type,
 * and whatever follows an object. So this file finds the objects itself.
 */
#include <sys/param.h>

#include <openssl/pem.h>

#include "util/encrypted.h"
#include "util/pem.h"

#define DASHES "-----"
#define BEGIN DASHES "BEGIN "
#define END DASHES "END "
#define SPACES " \t\r\n"
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
#define BASE64_LINE 64
#define MAX_LABEL 40
#define DEK_INFO "DEK-Info:"
#define MAX_DEK_INFO 100
#define PKCS12_VERSION 3
/* Enough for RSA with 8,192 bits, and for ML-DSA-87. */
#define MAX_KEY_DER 6144
#define DER_SEQUENCE (V_ASN1_CONSTRUCTED | V_ASN1_SEQUENCE)

static const struct {
	const char *name;
	const char *proper_file;
} kinds[] = {
	[KDTLS_OBJECT_CERTIFICATE] = { "certificate", "the certificate file" },
	[KDTLS_OBJECT_CRL] = { "CRL", "a CRL file" },
	[KDTLS_OBJECT_KEY] = { "private key", "the key file" },
	[KDTLS_OBJECT_CURVE] = { "block of EC parameters", "the key file" },
	[KDTLS_OBJECT_PUBLIC_KEY] = { "public key", NULL },
};

int kdtls_object_fail(const struct kdtls_object *object, const char *thing, const char *remedy,
		      struct kdtls_error *err)
{
	if (object->is_pem)
		return kdtls_file_fail(object->file, err, "has %s on line %zu; %s", thing,
				       kdtls_file_line(object->file, object->offset), remedy);
	return kdtls_file_fail(object->file, err, "has %s at byte offset %zu; %s", thing,
			       object->offset, remedy);
}

int kdtls_object_fail_misplaced(const struct kdtls_object *object, struct kdtls_error *err)
{
	char thing[64], remedy[96];

	snprintf(thing, sizeof(thing), "a %s", kinds[object->kind].name);
	if (object->kind == KDTLS_OBJECT_PUBLIC_KEY)
		return kdtls_object_fail(
			object, thing,
			"it has no effect there, so remove it; a peer's key is trusted by its fingerprint",
			err);
	snprintf(remedy, sizeof(remedy), "it has no effect there, so remove it or move it to %s",
		 kinds[object->kind].proper_file);
	return kdtls_object_fail(object, thing, remedy, err);
}

static int fail_damaged(const struct kdtls_object *object, const char *name,
			struct kdtls_error *err)
{
	char thing[96];

	snprintf(thing, sizeof(thing), "a %s that is damaged or cut short", name);
	return kdtls_object_fail(object, thing, "copy it again", err);
}

const struct kdtls_object *kdtls_objects_find(const struct kdtls_objects *objects,
					      enum kdtls_object_kind kind)
{
	const struct kdtls_object *object;

	for (object = objects->first; object; object = object->next) {
		if (object->kind == kind)
			return object;
	}
	return NULL;
}

const struct kdtls_object *kdtls_objects_require(const struct kdtls_objects *objects,
						 enum kdtls_object_kind kind,
						 struct kdtls_error *err)
{
	const struct kdtls_object *object = kdtls_objects_find(objects, kind);

	if (!object)
		kdtls_file_fail(objects->file, err, "holds no %s in PEM or DER; name one that does",
				kinds[kind].name);
	return object;
}

void kdtls_objects_release(struct kdtls_objects *objects)
{
	while (objects->first) {
		struct kdtls_object *object = objects->first;

		objects->first = object->next;
		X509_free(object->cert);
		X509_CRL_free(object->crl);
		EVP_PKEY_free(object->key);
		free(object);
	}
}

void kdtls_certs_free(struct stack_st_X509 *certs)
{
	sk_X509_pop_free(certs, X509_free);
}

bool kdtls_certs_read(struct stack_st_X509 *certs, const u8 *der, const u8 *end)
{
	while (der < end) {
		X509 *cert = d2i_X509(NULL, &der, end - der);

		if (!cert || sk_X509_push(certs, cert) <= 0) {
			X509_free(cert);
			return false;
		}
	}
	return true;
}

/* Just decoding a crafted key can take minutes, and kdtlsd decodes any user's keys. */
static int check_key_cost(const struct kdtls_objects *objects, const struct kdtls_object *object,
			  const u8 *der, long len, struct kdtls_error *err)
{
	PKCS8_PRIV_KEY_INFO *info;
	const ASN1_OBJECT *algorithm;
	int nid = NID_undef;
	char thing[64];

	snprintf(thing, sizeof(thing), "a second %s", kinds[object->kind].name);
	if (kdtls_objects_find(objects, object->kind))
		return kdtls_object_fail(object, thing, "keep only one", err);
	if (len > MAX_KEY_DER)
		return kdtls_object_fail(object, "a key that is too large",
					 "use one of at most 8,192 bits", err);
	info = d2i_PKCS8_PRIV_KEY_INFO(NULL, &der, len);
	if (info && PKCS8_pkey_get0(&algorithm, NULL, NULL, NULL, info))
		nid = EVP_PKEY_type(OBJ_obj2nid(algorithm));
	PKCS8_PRIV_KEY_INFO_free(info);
	if (nid == EVP_PKEY_DSA || nid == EVP_PKEY_DH || nid == EVP_PKEY_DHX)
		return kdtls_object_fail(object, "a DSA or DH key", "use ECDSA, EdDSA or RSA", err);
	return 0;
}

/* The size of the DER object at @der, with its header, or 0 if @len bytes do not hold it. */
static long der_size(const u8 *der, long len)
{
	const u8 *content = der;
	int tag, class, flags;
	long content_len;

	flags = ASN1_get_object(&content, &content_len, &tag, &class, len);
	if (flags & 0x80)
		return 0;
	/* PKCS #12 is often BER with an indefinite length. */
	return flags & 1 ? len : content - der + content_len;
}

/* Decodes all @len bytes into @object. A trusted certificate ends with trust settings. */
static bool decode_object(struct kdtls_object *object, const u8 *der, long len, bool is_trusted)
{
	const u8 *end = der + len;

	if (!is_trusted && der_size(der, len) != len)
		return false;
	switch (object->kind) {
	case KDTLS_OBJECT_CERTIFICATE:
		object->cert = (is_trusted ? d2i_X509_AUX : d2i_X509)(NULL, &der, len);
		return object->cert && der == end;
	case KDTLS_OBJECT_CRL:
		object->crl = d2i_X509_CRL(NULL, &der, len);
		return object->crl && der == end;
	case KDTLS_OBJECT_KEY:
		object->key = d2i_AutoPrivateKey(NULL, &der, len);
		break;
	case KDTLS_OBJECT_CURVE:
		object->key = d2i_KeyParams(EVP_PKEY_EC, NULL, &der, len);
		break;
	case KDTLS_OBJECT_PUBLIC_KEY:
		object->key = d2i_PUBKEY(NULL, &der, len);
		break;
	}
	return object->key;
}

int kdtls_objects_append(struct kdtls_objects *objects, const struct kdtls_object *found,
			 const u8 *der, long len, bool is_trusted, struct kdtls_error *err)
{
	bool is_key = found->kind != KDTLS_OBJECT_CERTIFICATE && found->kind != KDTLS_OBJECT_CRL;
	struct kdtls_object *object;

	if (is_key && check_key_cost(objects, found, der, len, err))
		return -1;
	object = malloc(sizeof(*object));
	if (!object)
		return kdtls_error_nomem(err);
	*object = *found;
	*(objects->last ? &objects->last->next : &objects->first) = object;
	objects->last = object;
	if (!decode_object(object, der, len, is_trusted))
		return fail_damaged(object, kinds[object->kind].name, err);
	return 0;
}

static bool parses_as(const ASN1_ITEM *type, const u8 *der, long len)
{
	ASN1_VALUE *value = ASN1_item_d2i(NULL, &der, len, type);
	bool parses = value;

	ASN1_item_free(value, type);
	return parses;
}

/* PKCS #12 and every format of private key start with a one-byte version. Returns that, or -1. */
static int leading_version(const u8 *der, long len)
{
	long header = 2 + (der[1] & 0x80 ? der[1] & 0x7f : 0);

	if (len <= header + 2 || der[header] != V_ASN1_INTEGER || der[header + 1] != 1)
		return -1;
	return der[header + 2];
}

/* This, parse_pem() and skip_gap() return the number of bytes consumed, or -1. */
static long parse_der(struct kdtls_objects *objects, size_t offset, struct kdtls_error *err)
{
	struct kdtls_object object = { .file = objects->file, .offset = offset };
	const u8 *der = (const u8 *)objects->file->text.data + offset;
	long len = der_size(der, objects->file->text.len - offset);

	if (!len)
		return fail_damaged(&object, "DER object", err);
	if (parses_as(ASN1_ITEM_rptr(X509), der, len))
		object.kind = KDTLS_OBJECT_CERTIFICATE;
	else if (parses_as(ASN1_ITEM_rptr(X509_CRL), der, len))
		object.kind = KDTLS_OBJECT_CRL;
	else if (len <= MAX_KEY_DER && parses_as(ASN1_ITEM_rptr(X509_PUBKEY), der, len))
		object.kind = KDTLS_OBJECT_PUBLIC_KEY;
	else if (parses_as(ASN1_ITEM_rptr(X509_SIG), der, len))
		return kdtls_decrypt_pkcs8(objects, &object, der, len, err) ?: len;
	else if (leading_version(der, len) == PKCS12_VERSION)
		return kdtls_decrypt_pkcs12(objects, &object, der, len, err) ?: len;
	else if (leading_version(der, len) >= 0)
		object.kind = KDTLS_OBJECT_KEY;
	else
		return kdtls_object_fail(&object, "DER that is no certificate, CRL or key",
					 "remove it, or copy it again", err);
	return kdtls_objects_append(objects, &object, der, len, false, err) ?: len;
}

/* A PEM block. Without an END line that matches, @body is NULL and @label may hold anything. */
struct block {
	char label[MAX_LABEL + 1];
	const char *body;
	size_t body_len;
	size_t len;
};

static struct block read_block(const char *start)
{
	const char *label = start + strlen(BEGIN), *body, *end;
	size_t label_len = strcspn(label, "-\r\n");
	struct block block = {};

	memcpy(block.label, label, MIN(label_len, MAX_LABEL));
	body = label + label_len + strspn(label + label_len, "-");
	end = strstr(body, DASHES);
	if (label_len > MAX_LABEL || !end || strncmp(end, END, strlen(END)) ||
	    strncmp(end + strlen(END), label, label_len))
		return block;
	block.body = body;
	block.body_len = end - body;
	block.len = end + strlen(END) + label_len - start;
	return block;
}

/* Returns the DER in a buffer of @block->body_len bytes, or NULL. */
static u8 *decode_block(const struct block *block, long *len)
{
	u8 *der = block->body_len ? OPENSSL_malloc(block->body_len) : NULL;
	EVP_ENCODE_CTX *base64 = EVP_ENCODE_CTX_new();
	bool decoded = false;
	int head, tail;

	/* OpenSSL would stop at a dash, and ignore the rest. */
	if (der && base64 && !memchr(block->body, '-', block->body_len)) {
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

/* Removes the headers of a traditional encrypted key, and keeps the last one's value. */
static void take_dek_info(struct block *block, char value[MAX_DEK_INFO + 1])
{
	const char *end = block->body + block->body_len;
	const char *at = memmem(block->body, block->body_len, DEK_INFO, strlen(DEK_INFO));
	size_t len;

	if (!at)
		return;
	at += strlen(DEK_INFO);
	at += strspn(at, SPACES);
	len = strcspn(at, SPACES);
	if (len > MAX_DEK_INFO || at + len > end)
		return;
	memcpy(value, at, len);
	block->body = at + len;
	block->body_len = end - block->body;
}

static int fail_label(const struct kdtls_object *object, const struct block *block,
		      struct kdtls_error *err)
{
	char thing[MAX_LABEL + 32];

	if (!block->body)
		return fail_damaged(object, "PEM block", err);
	snprintf(thing, sizeof(thing), "a block of the kind '%s'", block->label);
	return kdtls_object_fail(object, thing,
				 strcmp(block->label, PEM_STRING_PKCS7) ?
					 "it has no effect, so remove it" :
					 "convert it with openssl pkcs7 -print_certs",
				 err);
}

static long parse_pem(struct kdtls_objects *objects, size_t offset, struct kdtls_error *err)
{
	struct kdtls_object object = { .file = objects->file, .offset = offset, .is_pem = true };
	struct block block = read_block(objects->file->text.data + offset);
	bool is_trusted = !strcmp(block.label, PEM_STRING_X509_TRUSTED);
	char dek_info[MAX_DEK_INFO + 1] = "";
	int failed;
	long len;
	u8 *der;

	if (is_trusted || !strcmp(block.label, PEM_STRING_X509) ||
	    !strcmp(block.label, PEM_STRING_X509_OLD))
		object.kind = KDTLS_OBJECT_CERTIFICATE;
	else if (!strcmp(block.label, PEM_STRING_X509_CRL))
		object.kind = KDTLS_OBJECT_CRL;
	else if (!strcmp(block.label, PEM_STRING_ECPARAMETERS))
		object.kind = KDTLS_OBJECT_CURVE;
	else if (!strcmp(block.label, PEM_STRING_PUBLIC))
		object.kind = KDTLS_OBJECT_PUBLIC_KEY;
	else if (strstr(block.label, PEM_STRING_PKCS8INF))
		object.kind = KDTLS_OBJECT_KEY;
	else
		return fail_label(&object, &block, err);
	if (strstr(block.label, "OPENSSH"))
		return kdtls_object_fail(&object, "an SSH key", "name the certificate's key", err);
	if (object.kind == KDTLS_OBJECT_KEY && block.body)
		take_dek_info(&block, dek_info);
	der = decode_block(&block, &len);
	if (!der)
		failed = fail_damaged(&object, kinds[object.kind].name, err);
	else if (*dek_info)
		failed = kdtls_decrypt_traditional(objects, &object, dek_info, der, len, err);
	else if (!strcmp(block.label, PEM_STRING_PKCS8))
		failed = kdtls_decrypt_pkcs8(objects, &object, der, len, err);
	else
		failed = kdtls_objects_append(objects, &object, der, len, is_trusted, err);
	OPENSSL_clear_free(der, block.body_len);
	return failed ?: (long)block.len;
}

/*
 * A SEQUENCE tag is also the character '0'. Text never follows that with a long-form length and
 * a tag, or with a short length and these control characters.
 */
static bool starts_der(const struct kdtls_file *file, size_t offset)
{
	const u8 *at = (const u8 *)file->text.data + offset;
	size_t left = file->text.len - offset, header;

	if (left < 2 || at[0] != DER_SEQUENCE)
		return false;
	header = at[1] > 0x80 && at[1] <= 0x84 ? 2 + (at[1] & 0x7f) : 2;
	if (header > 2)
		return left <= header || at[header] == DER_SEQUENCE || at[header] == V_ASN1_INTEGER;
	return at[2] == V_ASN1_INTEGER ||
	       (left > 4 && at[2] == DER_SEQUENCE && at[4] == V_ASN1_OBJECT);
}

static bool starts_pem(const struct kdtls_file *file, size_t offset)
{
	return !strncmp(file->text.data + offset, BEGIN, strlen(BEGIN));
}

/* Whether the text at @at is what remains of a block that has lost its BEGIN line. */
static bool starts_headless_block(const char *at, size_t left)
{
	if (*at == 'M')
		return !strncmp(at, "MI", 2) && strspn(at, BASE64) >= BASE64_LINE;
	return !strncmp(at, END, strlen(END)) ||
	       (left > strlen(DASHES) && left < strlen(BEGIN) && !memcmp(at, BEGIN, left));
}

/* Also accepts the DOS end-of-file character and ESC. */
static bool is_text(u8 byte)
{
	return byte >= ' ' || (byte >= '\t' && byte <= '\r') || byte == 0x1a || byte == 0x1b;
}

/* The length of @file without the zeros that may end a C string or pad a block. */
static size_t unpadded_len(const struct kdtls_file *file)
{
	size_t len = file->text.len;

	while (len && !file->text.data[len - 1])
		len--;
	return len;
}

/* Skips to the next object. Any text is allowed next to a PEM block. */
static long skip_gap(const struct kdtls_objects *objects, size_t start, struct kdtls_error *err)
{
	const struct kdtls_file *file = objects->file;
	struct kdtls_object place = { .file = file, .offset = start };
	size_t end, blank = start + strspn(file->text.data + start, SPACES);
	size_t unpadded = unpadded_len(file);

	for (end = blank; end < file->text.len && !starts_pem(file, end) && !starts_der(file, end);
	     end++) {
		place.offset = end;
		place.is_pem = starts_headless_block(file->text.data + end, file->text.len - end);
		if (place.is_pem)
			return fail_damaged(&place, "PEM block", err);
		if (end < unpadded && !is_text(file->text.data[end]))
			return kdtls_object_fail(&place, "binary data that is not DER",
						 "remove it, or copy the file again", err);
	}
	/* If the file has no object at all, the caller reports what is missing. */
	if (end == blank || starts_pem(file, end) ||
	    (objects->last ? objects->last->is_pem : end == file->text.len))
		return end - start;
	place.offset = blank;
	return kdtls_object_fail(&place, "stray bytes", "remove them", err);
}

int kdtls_objects_parse(struct kdtls_objects *objects, const struct kdtls_file *file,
			struct kdtls_error *err)
{
	size_t offset = kdtls_text_bom_len(file->text.data, file->text.len);
	long consumed;

	*objects = (struct kdtls_objects){ .file = file };
	for (; offset < file->text.len; offset += consumed) {
		if (starts_pem(file, offset))
			consumed = parse_pem(objects, offset, err);
		else if (starts_der(file, offset))
			consumed = parse_der(objects, offset, err);
		else
			consumed = skip_gap(objects, offset, err);
		if (consumed < 0)
			return -1;
	}
	return 0;
}
