// SPDX-License-Identifier: MIT
#include <err.h>
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include <openssl/crypto.h>

#include "wiretap.h"

#define SERVER_HELLO 2
/* In a hello's body, after the version */
#define RANDOM_OFFSET 2
#define SESSION_ID_OFFSET (RANDOM_OFFSET + KDTLS_RANDOM_LEN)

struct nonce_use {
	u8 key[KDTLS_MAX_KEY_LEN];
	u8 nonce[KDTLS_NONCE_LEN];
};

static int compare_uses(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct nonce_use));
}

static bool nonce_is_fresh(struct wiretap *tap, const struct epoch_keys *keys, const u8 *nonce)
{
	struct nonce_use *use = calloc(1, sizeof(*use));

	memcpy(use->key, keys->keys.key, keys->cipher->key_len);
	memcpy(use->nonce, nonce, sizeof(use->nonce));
	if (*(struct nonce_use **)tsearch(use, &tap->nonces, compare_uses) != use) {
		free(use);
		return false;
	}
	tap->nonce_count++;
	return true;
}

static bool from_hex(u8 *bytes, size_t size, const char *hex)
{
	return OPENSSL_hexstr2buf_ex(bytes, size, NULL, hex, '\0');
}

static bool find_secret(const struct wiretap *tap, const char *label, u8 *secret)
{
	char found_label[64], random_hex[65], secret_hex[97], line[256];
	FILE *log = fopen(tap->keylog, "re");
	u8 random[KDTLS_RANDOM_LEN];
	bool found = false;

	while (log && !found && fgets(line, sizeof(line), log)) {
		found = strchr(line, '\n') &&
			sscanf(line, "%63s %64s %96s", found_label, random_hex, secret_hex) == 3 &&
			!strcmp(found_label, label) &&
			from_hex(random, sizeof(random), random_hex) &&
			!memcmp(random, tap->connection.randoms[CLIENT], sizeof(random)) &&
			from_hex(secret, KDTLS_MAX_SECRET_LEN, secret_hex);
	}
	if (log)
		fclose(log);
	return found;
}

/* Looks for the keys that @side lacks. An end may log a secret only when it first needs it. */
static void learn_keys(struct wiretap *tap, enum side side)
{
	static const char *const handshake[] = { "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
						 "SERVER_HANDSHAKE_TRAFFIC_SECRET" };
	static const char *const traffic[] = { "CLIENT_TRAFFIC_SECRET_0",
					       "SERVER_TRAFFIC_SECRET_0" };
	struct tapped_connection *connection = &tap->connection;
	struct tapped_side *known = &connection->sides[side];
	const struct suite *suite = connection->suite;
	u8 secret[KDTLS_MAX_SECRET_LEN];

	if (!suite || (known->epoch && (known->handshake.cipher || !suite_is_1_3(suite))))
		return;
	if (!suite_is_1_3(suite)) {
		if (!find_secret(tap, "CLIENT_RANDOM", secret))
			return;
		known->epoch = KDTLS_EPOCH_1_2;
		keys_from_master(&known->traffic[known->epoch], suite, secret, connection->randoms,
				 side);
		return;
	}
	if (!known->handshake.cipher && find_secret(tap, handshake[side], secret))
		keys_from_secret(&known->handshake, suite, secret, KDTLS_EPOCH_HANDSHAKE);
	if (!known->epoch && find_secret(tap, traffic[side], secret)) {
		known->epoch = KDTLS_EPOCH_APPLICATION;
		keys_from_secret(&known->traffic[known->epoch], suite, secret, known->epoch);
	}
}

/* Returns the keys that decrypted the record, or NULL. */
static const struct epoch_keys *try_keys(struct tapped_side *side,
					 const struct kdtls_header *header, const u8 *record,
					 struct plaintext *plaintext)
{
	struct epoch_keys *slot = &side->traffic[header->epoch % WIRETAP_EPOCHS], next;

	if (!header->unified)
		return decrypt_record(slot, header, record, plaintext) ? slot : NULL;
	if (header->epoch == KDTLS_EPOCH_HANDSHAKE &&
	    decrypt_record(&side->handshake, header, record, plaintext))
		return &side->handshake;
	if (decrypt_record(slot, header, record, plaintext))
		return slot;
	if (side->epoch < KDTLS_EPOCH_APPLICATION ||
	    (side->epoch + 1) % WIRETAP_EPOCHS != header->epoch)
		return NULL;

	keys_after_update(&next, &side->traffic[side->epoch % WIRETAP_EPOCHS]);
	if (!decrypt_record(&next, header, record, plaintext))
		return NULL;
	*slot = next;
	side->epoch++;
	return slot;
}

/* A later ServerHello replaces what a HelloRetryRequest said. */
static void note_hello(struct tapped_connection *connection, const struct kdtls_fragment *hello)
{
	size_t suite_offset;

	if (hello->offset || hello->len <= SESSION_ID_OFFSET)
		return;
	if (hello->type == KDTLS_CLIENT_HELLO) {
		memcpy(connection->randoms[CLIENT], hello->body + RANDOM_OFFSET, KDTLS_RANDOM_LEN);
		connection->fragmented_hello |= hello->len < hello->message_len;
	}
	suite_offset = SESSION_ID_OFFSET + 1 + hello->body[SESSION_ID_OFFSET];
	if (hello->type == SERVER_HELLO && suite_offset + 2 <= hello->len) {
		memcpy(connection->randoms[SERVER], hello->body + RANDOM_OFFSET, KDTLS_RANDOM_LEN);
		connection->suite = suite_find(get_unaligned_be16(hello->body + suite_offset));
	}
}

static void read_content(struct wiretap *tap, struct record *record, const u8 *content, size_t len)
{
	if (record->type == KDTLS_HANDSHAKE &&
	    kdtls_fragment_parse(&record->fragment, content, len) > 0 && !record->epoch)
		note_hello(&tap->connection, &record->fragment);
	record->fragment.body = NULL;
	if (record->type == KDTLS_ALERT && len == KDTLS_ALERT_LEN)
		record->alert = content[1];
	if (record->type == KDTLS_PATH_CHECK && len)
		record->path_check = content[0];
	if (record->type == KDTLS_ACK)
		record->ack_count = kdtls_ack_parse(content, len);
	for (int i = 0; i < record->ack_count && i < (int)ARRAY_SIZE(record->acked); i++)
		record->acked[i] = kdtls_ack_number(content, i);
}

static const char *read_record(struct wiretap *tap, enum side from,
			       const struct kdtls_header *header, const u8 *bytes,
			       struct record *record)
{
	struct tapped_side *side = &tap->connection.sides[from];
	const struct epoch_keys *keys;
	struct plaintext plaintext;

	*record =
		(struct record){ .type = header->type, .epoch = header->epoch, .seq = header->seq };
	if (!header->unified && !header->epoch) {
		read_content(tap, record, bytes + header->len, header->body_len);
		return record->type == KDTLS_APPLICATION_DATA ? "data in the clear" : NULL;
	}

	learn_keys(tap, from);
	keys = try_keys(side, header, bytes, &plaintext);
	if (!keys) {
		/* Finished is the only handshake message that DTLS 1.2 encrypts. */
		if (record->type == KDTLS_HANDSHAKE)
			record->fragment.type = KDTLS_FINISHED;
		return "a record that does not decrypt";
	}
	*record = (struct record){ .type = plaintext.type,
				   .epoch = keys->epoch,
				   .seq = plaintext.seq };
	read_content(tap, record, plaintext.content, plaintext.len);
	memcpy(&record->cid, bytes + kdtls_cid_offset(bytes[0]),
	       MIN(header->cid_len, sizeof(record->cid)));
	if (record->type == KDTLS_APPLICATION_DATA) {
		side->data_epoch = record->epoch;
		side->data_cid = record->cid;
	}
	side->challenges += record->type == KDTLS_PATH_CHECK && !record->path_check;
	if (header->cid_len != tap->cid_lens[from])
		return "a record without its connection ID";
	if (tap->audited[from] && !nonce_is_fresh(tap, keys, plaintext.nonce))
		return "a repeated nonce";
	return NULL;
}

const char *wiretap_read(struct wiretap *tap, struct datagram *datagram)
{
	const char *fault = NULL;
	struct kdtls_header header;

	datagram->count = 0;
	for (size_t at = 0; at < datagram->len && !fault; at += header.len + header.body_len) {
		if (datagram->count == DATAGRAM_RECORDS ||
		    kdtls_header_parse(&header, datagram->bytes + at, datagram->len - at,
				       tap->cid_lens[datagram->from]))
			return tap->audited[datagram->from] ? "a malformed datagram" : NULL;
		fault = read_record(tap, datagram->from, &header, datagram->bytes + at,
				    &datagram->records[datagram->count++]);
		if (!tap->audited[datagram->from])
			fault = NULL;
	}
	return fault;
}

void wiretap_restart(struct wiretap *tap)
{
	memset(&tap->connection, 0, sizeof(tap->connection));
	if (truncate(tap->keylog, 0))
		err(1, "cannot empty %s", tap->keylog);
}

void wiretap_end(struct wiretap *tap)
{
	tdestroy(tap->nonces, free);
}
