// SPDX-License-Identifier: MIT
/*
 * A lower bound on the cost in user space: only the cryptography of DTLS 1.3 records through
 * EVP, with GSO and GRO, and without epochs, replay window or control messages.
 */
#include <endian.h>
#include <netinet/in.h>
#include <openssl/evp.h>
#include <string.h>

#include "bench.h"
#include "peers/ssl.h"

#define AES_BLOCK 16

static EVP_CIPHER_CTX *encrypter, *decrypter, *masker;
static uint8_t records[MAX_BATCH];

static EVP_CIPHER_CTX *new_cipher(const EVP_CIPHER *cipher, const char *key, int encrypt)
{
	EVP_CIPHER_CTX *ctx = EVP_CIPHER_CTX_new();

	insist(ctx && EVP_CipherInit_ex(ctx, cipher, NULL, (const uint8_t *)key, NULL, encrypt),
	       "EVP_CipherInit_ex");
	return ctx;
}

static void make_ciphers(void)
{
	encrypter = new_cipher(EVP_aes_128_gcm(), "a benchmark key", 1);
	decrypter = new_cipher(EVP_aes_128_gcm(), "a benchmark key", 0);
	masker = new_cipher(EVP_aes_128_ecb(), "a key for masks", 1);
}

static void open_evp(struct flow *flow)
{
	make_ciphers();
	connect_datagrams(flow, IPPROTO_UDP);
	use_udp_batches(flow, flow->size + RECORD_OVERHEAD);
}

static void toggle_mask(uint8_t *record)
{
	uint8_t mask[2 * AES_BLOCK];
	int len;

	insist(EVP_EncryptUpdate(masker, mask, &len, record + RECORD_HEADER, AES_BLOCK), "masking");
	record[1] ^= mask[0];
	record[2] ^= mask[1];
}

/* Encrypts or decrypts the record's body in place. The caller handles the tag. */
static void crypt_body(EVP_CIPHER_CTX *ctx, uint64_t number, uint8_t *record, int len)
{
	uint8_t *body = record + RECORD_HEADER;
	uint8_t nonce[12] = { 0 };
	int done;

	number = htobe64(number);
	memcpy(nonce + 4, &number, sizeof(number));
	insist(EVP_CipherInit_ex(ctx, NULL, NULL, NULL, nonce, -1) &&
		       EVP_CipherUpdate(ctx, NULL, &done, record, RECORD_HEADER) &&
		       EVP_CipherUpdate(ctx, body, &done, body, len),
	       "AES-GCM");
}

/* The content must be in place. */
static void encrypt_record(uint8_t *record, uint64_t number, size_t size)
{
	uint8_t *tag = record + RECORD_HEADER + size + 1;
	int done;

	write_header(record, number, size);
	record[RECORD_HEADER + size] = APPLICATION_DATA;
	crypt_body(encrypter, number, record, size + 1);
	insist(EVP_CipherFinal_ex(encrypter, tag, &done) &&
		       EVP_CIPHER_CTX_ctrl(encrypter, EVP_CTRL_AEAD_GET_TAG, RECORD_TAG, tag),
	       "encrypting");
	toggle_mask(record);
}

static void decrypt_record(uint8_t *record, uint64_t number, size_t size)
{
	uint8_t *tag = record + RECORD_HEADER + size + 1;
	int done;

	toggle_mask(record);
	crypt_body(decrypter, number, record, size + 1);
	insist(EVP_CIPHER_CTX_ctrl(decrypter, EVP_CTRL_AEAD_SET_TAG, RECORD_TAG, tag) &&
		       EVP_CipherFinal_ex(decrypter, tag, &done),
	       "decrypting");
}

static void evp_round(struct flow *flow)
{
	static struct batch incoming;
	size_t size = flow->size, record_size = size + RECORD_OVERHEAD;
	uint64_t first = flow->sent;
	const uint8_t *messages = next_messages(flow);

	for (int i = 0; i < flow->count; i++) {
		memcpy(records + i * record_size + RECORD_HEADER, messages + i * size, size);
		encrypt_record(records + i * record_size, first + i, size);
	}
	send_all(flow->sender, records, flow->count * record_size);
	for (int i = 0; i < flow->count; i++) {
		uint8_t *record;

		insist(next_datagram(flow->receiver, &incoming, &record) == record_size,
		       "receiving a whole record");
		decrypt_record(record, first + i, size);
		check_message(flow, record + RECORD_HEADER, size);
	}
}

static void open_alone(struct flow *flow)
{
	make_ciphers();
	for (int i = 0; i < flow->count; i++)
		memcpy(records + i * (flow->size + RECORD_OVERHEAD) + RECORD_HEADER, payload,
		       flow->size);
}

/* In place, with no socket and no copy. Each tag is checked, and one record's content. */
static void alone_round(struct flow *flow)
{
	size_t size = flow->size, record_size = size + RECORD_OVERHEAD;

	for (int i = 0; i < flow->count; i++)
		encrypt_record(records + i * record_size, flow->sent++, size);
	for (int i = 0; i < flow->count; i++)
		decrypt_record(records + i * record_size, flow->received++, size);
	check_stream(0, records + RECORD_HEADER, size);
}

static const struct bench_case cases[] = {
	{ "evp-gso", CHOSEN_MESSAGES, open_evp, evp_round },
	{ "evp-cipher", CHOSEN_MESSAGES, open_alone, alone_round },
	{},
};

ADD_CASES(cases);
