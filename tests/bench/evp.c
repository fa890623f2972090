// SPDX-License-Identifier: MIT
/*
 * A limit, not a product: the cryptography of DTLS 1.3 records through EVP,
 * with GSO and GRO, and with no epochs, replay window or control messages.
 */
#include <endian.h>
#include <netinet/in.h>
#include <openssl/evp.h>
#include <string.h>

#include "crypto.h"

#define UNIFIED_HEADER_EPOCH_3 0x2f
#define APPLICATION_DATA 23
#define AES_BLOCK 16

static EVP_CIPHER_CTX *sealer, *opener, *masker;

static EVP_CIPHER_CTX *new_cipher(const EVP_CIPHER *cipher, const char *key, int encrypt)
{
	EVP_CIPHER_CTX *ctx = EVP_CIPHER_CTX_new();

	insist(ctx && EVP_CipherInit_ex(ctx, cipher, NULL, (const uint8_t *)key, NULL, encrypt),
	       "EVP_CipherInit_ex");
	return ctx;
}

static void open_evp(struct flow *flow)
{
	sealer = new_cipher(EVP_aes_128_gcm(), "a benchmark key", 1);
	opener = new_cipher(EVP_aes_128_gcm(), "a benchmark key", 0);
	masker = new_cipher(EVP_aes_128_ecb(), "a key for masks", 1);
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

/* Seals or opens the record's body in place, all but the tag. */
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

static void seal_record(uint8_t *record, uint64_t number, const uint8_t *message, size_t size)
{
	uint8_t *tag = record + RECORD_HEADER + size + 1;
	size_t length = size + 1 + RECORD_TAG;
	int done;

	record[0] = UNIFIED_HEADER_EPOCH_3;
	record[1] = number >> 8;
	record[2] = number;
	record[3] = length >> 8;
	record[4] = length;
	memcpy(record + RECORD_HEADER, message, size);
	record[RECORD_HEADER + size] = APPLICATION_DATA;
	crypt_body(sealer, number, record, size + 1);
	insist(EVP_CipherFinal_ex(sealer, tag, &done) &&
		       EVP_CIPHER_CTX_ctrl(sealer, EVP_CTRL_AEAD_GET_TAG, RECORD_TAG, tag),
	       "sealing");
	toggle_mask(record);
}

static void open_record(uint8_t *record, uint64_t number, size_t size)
{
	uint8_t *tag = record + RECORD_HEADER + size + 1;
	int done;

	toggle_mask(record);
	crypt_body(opener, number, record, size + 1);
	insist(EVP_CIPHER_CTX_ctrl(opener, EVP_CTRL_AEAD_SET_TAG, RECORD_TAG, tag) &&
		       EVP_CipherFinal_ex(opener, tag, &done),
	       "opening");
}

static void evp_round(struct flow *flow)
{
	static uint8_t records[MAX_BATCH];
	static struct batch incoming;
	size_t size = flow->size, record_size = size + RECORD_OVERHEAD;
	uint64_t first = flow->sent;
	const uint8_t *messages = next_messages(flow);

	for (int i = 0; i < ROUND_MESSAGES; i++)
		seal_record(records + i * record_size, first + i, messages + i * size, size);
	send_all(flow->sender, records, ROUND_MESSAGES * record_size);
	for (int i = 0; i < ROUND_MESSAGES; i++) {
		uint8_t *record;

		insist(next_datagram(flow->receiver, &incoming, &record) == record_size,
		       "receiving a whole record");
		open_record(record, first + i, size);
		check_message(flow, record + RECORD_HEADER, size);
	}
}

const struct bench_case evp_cases[] = {
	{ "evp-gso", ROUND_MESSAGES, open_evp, evp_round },
	{},
};
