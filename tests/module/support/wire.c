// SPDX-License-Identifier: MIT
#include <openssl/evp.h>
#include <openssl/kdf.h>

#include "wire.h"

#define NONCE_LEN 12
#define SAMPLE_LEN 16

/* The first byte of a unified header is 001CSLEE. */
#define UNIFIED 0x20
#define UNIFIED_C 0x10
#define UNIFIED_S 0x08
#define UNIFIED_L 0x04

u64 read_number(const u8 *bytes, size_t len)
{
	u64 number = 0;

	for (size_t i = 0; i < len; i++)
		number = number * 256 + bytes[i];
	return number;
}

static void write_number(u8 *bytes, u64 number, size_t len)
{
	for (size_t i = 0; i < len; i++)
		bytes[i] = number >> 8 * (len - 1 - i);
}

static u8 *extend(struct buffer *buffer, size_t len)
{
	assert_true(len <= sizeof(buffer->bytes) - buffer->len);
	buffer->len += len;
	return memset(buffer->bytes + buffer->len - len, 0, len);
}

void append_number(struct buffer *buffer, u64 number, size_t len)
{
	write_number(extend(buffer, len), number, len);
}

void append_bytes(struct buffer *buffer, const void *bytes, size_t len)
{
	if (len)
		memcpy(extend(buffer, len), bytes, len);
}

struct fragment fragment_of(struct fragment message, size_t offset, size_t len)
{
	message.body += offset;
	message.offset = offset;
	message.len = len;
	return message;
}

void append_fragment(struct buffer *buffer, struct fragment fragment)
{
	append_number(buffer, fragment.type, 1);
	append_number(buffer, fragment.message_len, 3);
	append_number(buffer, fragment.message_seq, 2);
	append_number(buffer, fragment.offset, 3);
	append_number(buffer, fragment.len, 3);
	append_bytes(buffer, fragment.body, fragment.len);
}

struct fragment parse_fragment(struct record record)
{
	const u8 *bytes = record.content;

	RETURNS(record.type, HANDSHAKE);
	assert_int_equal(record.len, FRAGMENT_HEADER_LEN + read_number(bytes + 9, 3));
	return (struct fragment){ .type = bytes[0],
				  .message_len = read_number(bytes + 1, 3),
				  .message_seq = read_number(bytes + 4, 2),
				  .offset = read_number(bytes + 6, 3),
				  .len = record.len - FRAGMENT_HEADER_LEN,
				  .body = bytes + FRAGMENT_HEADER_LEN };
}

struct algorithms {
	const EVP_CIPHER *aead, *mask;
	const EVP_MD *hash;
};

/* Finding an algorithm by name costs an emulated guest far more than using it. */
static const struct algorithms *algorithms(void)
{
	static const struct suite *fetched;
	static struct algorithms all;

	if (fetched != suite) {
		all.aead = EVP_CIPHER_fetch(NULL, suite->aead, NULL);
		all.mask = is_1_3() ? EVP_CIPHER_fetch(NULL, suite->mask, NULL) : NULL;
		all.hash = is_1_3() ? EVP_MD_fetch(NULL, suite->hash, NULL) : NULL;
		assert_non_null(all.aead);
		fetched = suite;
	}
	return &all;
}

static size_t key_len(void)
{
	return EVP_CIPHER_get_key_length(algorithms()->aead);
}

static size_t explicit_len(void)
{
	return is_1_3() || suite->cipher == DTLS_CIPHER_CHACHA20_POLY1305 ? 0 : 8;
}

size_t secret_len(void)
{
	if (is_1_3())
		return EVP_MD_get_size(algorithms()->hash);
	return key_len() + NONCE_LEN - explicit_len();
}

size_t record_overhead(void)
{
	return (is_1_3() ? 5 + 1 : CLASSIC_HEADER_LEN + explicit_len()) + suite->tag_len;
}

size_t cid_overhead(size_t len)
{
	return len + (len && !is_1_3());
}

static void expand_label(const u8 *secret, const char *label, u8 *out, size_t len)
{
	EVP_KDF *kdf = EVP_KDF_fetch(NULL, "TLS13-KDF", NULL);
	EVP_KDF_CTX *ctx = EVP_KDF_CTX_new(kdf);
	int mode = EVP_KDF_HKDF_MODE_EXPAND_ONLY;
	OSSL_PARAM params[] = {
		OSSL_PARAM_construct_int("mode", &mode),
		OSSL_PARAM_construct_utf8_string("digest", (char *)suite->hash, 0),
		OSSL_PARAM_construct_octet_string("key", (void *)secret, secret_len()),
		OSSL_PARAM_construct_octet_string("prefix", "dtls13", strlen("dtls13")),
		OSSL_PARAM_construct_octet_string("label", (void *)label, strlen(label)),
		OSSL_PARAM_construct_end(),
	};

	assert_int_equal(EVP_KDF_derive(ctx, out, len, params), 1);
	EVP_KDF_CTX_free(ctx);
	EVP_KDF_free(kdf);
}

static struct epoch epoch_from(u64 number, const u8 *secret)
{
	struct epoch epoch = { .number = number };

	memcpy(epoch.secret, secret, secret_len());
	if (is_1_3()) {
		expand_label(secret, "key", epoch.key, key_len());
		expand_label(secret, "iv", epoch.iv, NONCE_LEN);
		expand_label(secret, "sn", epoch.mask_key, key_len());
	} else {
		memcpy(epoch.key, secret, key_len());
		memcpy(epoch.iv, secret + key_len(), NONCE_LEN - explicit_len());
	}
	return epoch;
}

struct epoch first_epoch(const struct dtls_key *key)
{
	return epoch_from(key->epoch, key->secret);
}

struct epoch next_epoch(const struct epoch *epoch)
{
	u8 secret[sizeof(epoch->secret)];
	struct epoch next;

	expand_label(epoch->secret, "traffic upd", secret, secret_len());
	next = epoch_from(epoch->number + 1, secret);
	next.cid = epoch->cid;
	return next;
}

/* Encrypts or decrypts @len bytes at @text in place; the tag follows them. */
static void run_aead(bool encrypting, const struct epoch *epoch, u64 counter, const u8 *aad,
		     size_t aad_len, u8 *text, size_t len)
{
	bool ccm = EVP_CIPHER_get_mode(algorithms()->aead) == EVP_CIPH_CCM_MODE;
	EVP_CIPHER_CTX *ctx = EVP_CIPHER_CTX_new();
	u8 nonce[NONCE_LEN] = {}, *tag = text + len;
	bool authentic;
	int done;

	write_number(nonce + 4, counter, 8);
	for (size_t i = 0; i < NONCE_LEN; i++)
		nonce[i] ^= epoch->iv[i];

	assert_true(EVP_CipherInit_ex(ctx, algorithms()->aead, NULL, NULL, NULL, encrypting));
	assert_true(EVP_CIPHER_CTX_ctrl(ctx, EVP_CTRL_AEAD_SET_IVLEN, NONCE_LEN, NULL));
	if (ccm || !encrypting)
		assert_true(EVP_CIPHER_CTX_ctrl(ctx, EVP_CTRL_AEAD_SET_TAG, suite->tag_len,
						encrypting ? NULL : tag));
	assert_true(EVP_CipherInit_ex(ctx, NULL, NULL, epoch->key, nonce, encrypting));
	if (ccm)
		assert_true(EVP_CipherUpdate(ctx, NULL, &done, NULL, len));
	assert_true(EVP_CipherUpdate(ctx, NULL, &done, aad, aad_len));
	authentic = EVP_CipherUpdate(ctx, text, &done, text, len) &&
		    EVP_CipherFinal_ex(ctx, tag, &done);
	assert_true(authentic);
	if (encrypting)
		assert_true(EVP_CIPHER_CTX_ctrl(ctx, EVP_CTRL_AEAD_GET_TAG, suite->tag_len, tag));
	EVP_CIPHER_CTX_free(ctx);
}

/* RFC 9147 4.2.3. libcrypto's ChaCha20 IV is the counter and then the nonce, as the sample is. */
static void toggle_mask(const struct epoch *epoch, const u8 *sample, u8 *bits, size_t len)
{
	bool chacha = suite->cipher == DTLS_CIPHER_CHACHA20_POLY1305;
	EVP_CIPHER_CTX *ctx = EVP_CIPHER_CTX_new();
	u8 mask[SAMPLE_LEN] = {};
	int done;

	assert_true(EVP_EncryptInit_ex(ctx, algorithms()->mask, NULL, epoch->mask_key, sample));
	assert_true(EVP_EncryptUpdate(ctx, mask, &done, chacha ? mask : sample, SAMPLE_LEN));
	EVP_CIPHER_CTX_free(ctx);
	for (size_t i = 0; i < len; i++)
		bits[i] ^= mask[i];
}

void append_plain(struct buffer *datagram, struct record record)
{
	append_number(datagram, record.type, 1);
	append_number(datagram, DTLS_PROTOCOL_1_2, 2);
	append_number(datagram, record.epoch, 2);
	append_number(datagram, record.seq, 6);
	append_number(datagram, record.len, 2);
	append_bytes(datagram, record.content, record.len);
}

struct record parse_plain(const u8 *bytes, size_t left)
{
	struct record record = { .type = bytes[0],
				 .content = bytes + CLASSIC_HEADER_LEN,
				 .len = read_number(bytes + 11, 2),
				 .epoch = read_number(bytes + 3, 2),
				 .seq = read_number(bytes + 5, 6) };

	record.wire_len = CLASSIC_HEADER_LEN + record.len;
	assert_true(record.wire_len <= left);
	assert_int_equal(read_number(bytes + 1, 2), DTLS_PROTOCOL_1_2);
	return record;
}

static void run_aead_1_2(bool encrypting, const struct epoch *epoch, u8 *header, size_t len)
{
	u8 *body = header + CLASSIC_HEADER_LEN + epoch->cid.len;
	u8 aad[23 + sizeof(epoch->cid.bytes)];
	size_t aad_len = CLASSIC_HEADER_LEN;

	if (epoch->cid.len) {
		/* RFC 9146 5.3: a fixed start, then the header as far as its length. */
		aad_len = 23 + epoch->cid.len;
		memset(aad, 0xff, 8);
		aad[8] = WITH_CID;
		aad[9] = epoch->cid.len;
		memcpy(aad + 10, header, 11 + epoch->cid.len);
	} else {
		memcpy(aad, header + 3, 8);
		memcpy(aad + 8, header, 3);
	}
	write_number(aad + aad_len - 2, len, 2);
	run_aead(encrypting, epoch, read_number(explicit_len() ? body : header + 3, 8), aad,
		 aad_len, body + explicit_len(), len);
}

/* Appends the content and, if @hide_type is set, the inner type and padding. Returns the length. */
static size_t append_inner(struct buffer *datagram, struct record record, bool hide_type)
{
	append_bytes(datagram, record.content, record.len);
	if (!hide_type)
		return record.len;
	append_number(datagram, record.type, 1);
	extend(datagram, record.padding);
	return record.len + 1 + record.padding;
}

static void parse_inner(struct record *record, const u8 *inner, size_t inner_len)
{
	record->content = inner;
	record->len = inner_len - 1;
	for (record->padding = 0; record->len && !inner[record->len]; record->len--)
		record->padding++;
	record->type = inner[record->len];
}

static void append_encrypted_1_2(struct buffer *datagram, const struct epoch *epoch,
				 struct record record)
{
	u8 *header = datagram->bytes + datagram->len, *length;
	size_t inner_len;

	append_number(datagram, epoch->cid.len ? WITH_CID : record.type, 1);
	append_number(datagram, DTLS_PROTOCOL_1_2, 2);
	append_number(datagram, epoch->number, 2);
	append_number(datagram, record.seq, 6);
	append_bytes(datagram, epoch->cid.bytes, epoch->cid.len);
	length = extend(datagram, 2);
	append_number(datagram, record.explicit_nonce ?: read_number(header + 3, 8),
		      explicit_len());
	inner_len = append_inner(datagram, record, epoch->cid.len);
	extend(datagram, suite->tag_len);
	write_number(length, explicit_len() + inner_len + suite->tag_len, 2);
	run_aead_1_2(true, epoch, header, inner_len);
}

static u8 unified_start(const struct epoch *epoch, bool short_seq, bool no_length)
{
	return UNIFIED | (epoch->cid.len ? UNIFIED_C : 0) | (short_seq ? 0 : UNIFIED_S) |
	       (no_length ? 0 : UNIFIED_L) | epoch->number % 4;
}

static void append_encrypted_1_3(struct buffer *datagram, const struct epoch *epoch,
				 struct record record)
{
	size_t seq_len = record.short_seq ? 1 : 2, inner_len = record.len + 1 + record.padding;
	u8 *header = extend(datagram, 1), *inner;

	*header = unified_start(epoch, record.short_seq, record.no_length);
	append_bytes(datagram, epoch->cid.bytes, epoch->cid.len);
	append_number(datagram, record.seq, seq_len);
	if (!record.no_length)
		append_number(datagram, inner_len + suite->tag_len, 2);
	inner = datagram->bytes + datagram->len;
	append_inner(datagram, record, true);
	extend(datagram, suite->tag_len);
	run_aead(true, epoch, record.seq, header, inner - header, inner, inner_len);
	toggle_mask(epoch, inner, header + 1 + epoch->cid.len, seq_len);
}

void append_encrypted(struct buffer *datagram, const struct epoch *epoch, struct record record)
{
	(is_1_3() ? append_encrypted_1_3 : append_encrypted_1_2)(datagram, epoch, record);
}

static struct record decrypt_1_2(const struct epoch *epoch, u8 *bytes, size_t left)
{
	size_t header_len = CLASSIC_HEADER_LEN + epoch->cid.len;
	size_t overhead = record_overhead() + epoch->cid.len;
	u8 *body = bytes + header_len;
	struct record record = { .type = bytes[0],
				 .content = body + explicit_len(),
				 .epoch = read_number(bytes + 3, 2),
				 .seq = read_number(bytes + 5, 6),
				 .wire_len = header_len + read_number(body - 2, 2) };

	assert_int_equal(record.type == WITH_CID, epoch->cid.len > 0);
	assert_int_equal(read_number(bytes + 1, 2), DTLS_PROTOCOL_1_2);
	assert_int_equal(record.epoch, epoch->number);
	assert_memory_equal(bytes + 11, epoch->cid.bytes, epoch->cid.len);
	assert_in_range(record.wire_len, record_overhead() + cid_overhead(epoch->cid.len), left);
	/*
	 * The explicit nonce must be the record number, so that unique numbers imply unique
	 * nonces.
	 */
	assert_memory_equal(body, bytes + 3, explicit_len());
	record.len = record.wire_len - overhead;
	assert_true(record.len <= DTLS_MAX_RECORD);
	run_aead_1_2(false, epoch, bytes, record.len);
	if (epoch->cid.len)
		parse_inner(&record, record.content, record.len);
	return record;
}

static struct record decrypt_1_3(const struct epoch *epoch, u8 *bytes, size_t left)
{
	u8 *seq = bytes + 1 + epoch->cid.len, *inner = seq + 4;
	struct record record = { .epoch = epoch->number,
				 .wire_len = inner - bytes + read_number(seq + 2, 2) };
	size_t overhead = record_overhead() + epoch->cid.len, len;

	/* OpenSSL 4.1.0 needs the length. */
	assert_int_equal(bytes[0], unified_start(epoch, false, false));
	assert_memory_equal(bytes + 1, epoch->cid.bytes, epoch->cid.len);
	assert_in_range(record.wire_len, overhead, left);
	toggle_mask(epoch, inner, seq, 2);
	record.seq = epoch->next_seq + (int16_t)(read_number(seq, 2) - epoch->next_seq);
	len = record.wire_len - overhead;
	assert_true(len <= DTLS_MAX_RECORD);
	run_aead(false, epoch, record.seq, bytes, inner - bytes, inner, len + 1);
	parse_inner(&record, inner, len + 1);
	return record;
}

struct record decrypt_record(const struct epoch *epoch, u8 *bytes, size_t left)
{
	return (is_1_3() ? decrypt_1_3 : decrypt_1_2)(epoch, bytes, left);
}
