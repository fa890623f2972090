// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "datagram.h"

static const char *const message_names[256] = {
	[1] = "ClientHello",	    [2] = "ServerHello",	 [3] = "HelloVerifyRequest",
	[4] = "NewSessionTicket",   [8] = "EncryptedExtensions", [11] = "Certificate",
	[12] = "ServerKeyExchange", [13] = "CertificateRequest", [14] = "ServerHelloDone",
	[15] = "CertificateVerify", [16] = "ClientKeyExchange",	 [20] = "Finished",
	[24] = "KeyUpdate",	    [9] = "RequestConnectionId", [10] = "NewConnectionId",
};

const struct record *datagram_record(const struct datagram *datagram, u8 type)
{
	for (int i = 0; i < datagram->count; i++) {
		if (datagram->records[i].type == type)
			return &datagram->records[i];
	}
	return NULL;
}

const struct record *datagram_message(const struct datagram *datagram, u8 message_type)
{
	for (int i = 0; i < datagram->count; i++) {
		const struct record *record = &datagram->records[i];

		if (record->type == KDTLS_HANDSHAKE && record->fragment.type == message_type)
			return record;
	}
	return NULL;
}

static void print_fragment(const struct kdtls_fragment *fragment, FILE *out)
{
	fprintf(out, "%s m%u", message_names[fragment->type] ?: "message", fragment->message_seq);
	if (fragment->len != fragment->message_len)
		fprintf(out, " %u+%u of %u", fragment->offset, fragment->len,
			fragment->message_len);
}

static void print_ack(const struct record *record, FILE *out)
{
	fputs("ACK", out);
	for (int i = 0; i < record->ack_count && i < (int)ARRAY_SIZE(record->acked); i++)
		fprintf(out, " %" PRIu64 "/%" PRIu64, record->acked[i].epoch, record->acked[i].seq);
	if (record->ack_count > (int)ARRAY_SIZE(record->acked))
		fputs(" and more", out);
}

void datagram_print(const struct datagram *datagram, FILE *out)
{
	if (datagram->path)
		fprintf(out, " on path %d", datagram->path);
	for (int i = 0; i < datagram->count; i++) {
		const struct record *record = &datagram->records[i];

		fprintf(out, " [%" PRIu64 "/%" PRIu64 " ", record->epoch, record->seq);
		if (record->type == KDTLS_HANDSHAKE)
			print_fragment(&record->fragment, out);
		else if (record->type == KDTLS_ACK)
			print_ack(record, out);
		else if (record->type == KDTLS_ALERT)
			fprintf(out, "alert %u", record->alert);
		else if (record->type == KDTLS_PATH_CHECK)
			fputs(record->path_check ? "path_response" : "path_challenge", out);
		else if (record->type == KDTLS_CHANGE_CIPHER_SPEC)
			fputs("ChangeCipherSpec", out);
		else
			fputs(record->type == KDTLS_APPLICATION_DATA ? "data" : "unknown", out);
		fputc(']', out);
	}
}
