// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "util/clock.h"
#include "model.h"

#define LATENCY_MS 5

struct model model;
int model_mtu = 1472;
struct dtls_ciphers model_ciphers[2] = { { ~0U, ~0U }, { ~0U, ~0U } };

void model_reset(void)
{
	for (int fd = CLIENT_FD; fd <= SERVER_FD; fd++) {
		struct model_socket *socket = &model.sockets[fd];

		kdtls_traffic_keys_clear(&socket->peer_epoch_2);
		/* All but the inbox, which is large. */
		memset(socket, 0, offsetof(struct model_socket, inbox));
		memset(&socket->inbox_count, 0,
		       sizeof(*socket) - offsetof(struct model_socket, inbox_count));
	}
	memset(&model, 0, offsetof(struct model, sockets));
	model.now = 1000;
}

int64_t kdtls_now_ms(void)
{
	return model.now;
}

static bool chance(int percent)
{
	return rand_r(&model.seed) % 100 < percent;
}

void model_inject_after(int fd, const u8 *datagram, size_t len, int delay)
{
	struct model_socket *socket = &model.sockets[fd];
	struct kdtls_header header;

	socket->bytes_received += len;
	while (!kdtls_header_parse(&header, datagram, len, socket->rx_cid.len)) {
		struct model_record *record = &socket->inbox[socket->inbox_count];

		assert_true(++socket->inbox_count < MODEL_MAX_RECORDS);
		record->arrival = model.now + delay;
		record->len = header.len + header.body_len;
		memcpy(record->bytes, datagram, record->len);
		datagram += record->len;
		len -= record->len;
	}
}

static void transmit(int fd, const u8 *datagram, size_t len)
{
	int copies = chance(model.duplication) ? 2 : 1;
	u8 changed[KDTLS_MAX_DATAGRAM];

	if (model.tamper) {
		len = model.tamper(fd, memcpy(changed, datagram, len), len);
		datagram = changed;
	}
	model.sockets[fd].bytes_sent += len;
	model.sockets[fd].datagrams_sent++;
	if (model.tap)
		model.tap(fd, datagram, len);
	if (++model.datagrams == model.drop || chance(model.loss) ||
	    (model.black_hole && len > model.black_hole))
		return;
	while (copies--)
		model_inject_after(!fd, datagram, len,
				   (model.latency_ms ?: LATENCY_MS) +
					   (chance(model.reordering) ? rand_r(&model.seed) % 500 :
								       0));
}

static bool decrypt_copy(const struct kdtls_traffic_keys *traffic, const u8 *record, size_t len,
			 u8 cid_len, u64 *seq, u8 *type)
{
	u8 copy[KDTLS_MAX_DATAGRAM];
	struct kdtls_header header;
	struct kdtls_plaintext plain;

	memcpy(copy, record, len);
	if (kdtls_header_parse(&header, copy, len, cid_len) ||
	    !kdtls_hs_decrypt(traffic, &header, copy, 0, &plain))
		return false;
	*seq = plain.seq;
	*type = plain.type;
	return true;
}

/* The bytes that the kernel adds when it encrypts a record given with a DTLS 1.2 header. */
static size_t encryption_overhead(const struct model_socket *socket)
{
	const struct kdtls_cipher *cipher = kdtls_cipher_find(socket->tx.cipher,
							      socket->tx.version);

	return cipher->explicit_len + cipher->tag_len + socket->tx_cid.len + !!socket->tx_cid.len;
}

/*
 * The only encrypted records are of epoch 2, each with its own number; the rest are plaintext.
 * Returns the datagram's length on the wire, at most.
 */
static size_t check_split_by_key(struct model_socket *socket, const u8 *record, size_t left)
{
	const struct dtls_cid *cid = &socket->tx_cid;
	struct kdtls_header header;
	size_t on_wire = left;
	u64 seq = 0;
	u8 type;

	for (size_t len; left; record += len, left -= len) {
		assert_int_equal(kdtls_header_parse(&header, record, left, cid->len), 0);
		len = header.len + header.body_len;
		if (header.unified) {
			assert_int_equal(header.epoch, KDTLS_EPOCH_HANDSHAKE);
			assert_int_equal(header.cid_len, cid->len);
			assert_memory_equal(record + 1, cid->id, cid->len);
			assert_true(decrypt_copy(&socket->session->tx.handshake, record, len,
						 cid->len, &seq, &type));
			assert_true(seq < MODEL_MAX_RECORDS && !socket->seq_used[seq]);
			socket->seq_used[seq] = true;
		} else if (header.type == KDTLS_CHANGE_CIPHER_SPEC) {
			assert_int_equal(socket->session->version, DTLS_PROTOCOL_1_2);
		} else if (header.epoch) {
			assert_int_equal(header.epoch, socket->tx.epoch);
			on_wire += encryption_overhead(socket);
			if (header.type == KDTLS_HANDSHAKE)
				assert_int_equal(record[header.len], KDTLS_FINISHED);
			else if (header.type == KDTLS_ACK)
				assert_true(kdtls_ack_parse(record + header.len, header.body_len) >
					    0);
			else
				assert_true(header.type == KDTLS_ALERT && header.body_len == 2);
		}
	}
	return on_wire;
}

/* Only a repeated ClientHello may be too large, and no handshake may depend on its passing. */
static int lose_whole_hello(struct model_socket *socket, const u8 *datagram, size_t len)
{
	const size_t left = len - KDTLS_CLASSIC_HEADER_LEN;
	struct kdtls_fragment hello;
	const u8 *random;

	assert_true(socket->session->flight.retransmissions);
	assert_true(kdtls_hello_sniff(datagram, len, &random));
	assert_int_equal(kdtls_fragment_parse(&hello, datagram + KDTLS_CLASSIC_HEADER_LEN, left),
			 left);
	assert_int_equal(hello.len, hello.message_len);
	socket->whole_hello_bytes += len;
	return 0;
}

int kdtls_kernel_send(int fd, u32 kind, const void *data, size_t len)
{
	struct model_socket *socket = &model.sockets[fd], *peer = &model.sockets[!fd];

	assert_false(socket->established);
	if (kind == DTLS_HANDSHAKE_TICKET) {
		memcpy(peer->ticket, data, len);
		peer->ticket_len = len;
		return 0;
	}
	if (chance(model.send_buffer_full))
		return -EAGAIN;
	if (fd == SERVER_FD && !socket->validated &&
	    socket->bytes_sent + len > 3 * socket->bytes_received)
		return -EDQUOT;
	if (len > socket->session->flight.datagram_size)
		return lose_whole_hello(socket, data, len);
	if (len > (size_t)model_mtu)
		return -EMSGSIZE;
	assert_true(len);
	assert_in_range(check_split_by_key(socket, data, len), len,
			socket->session->config->datagram_size ?: KDTLS_DEFAULT_DATAGRAM);
	if (kind == DTLS_HANDSHAKE_LAST_FLIGHT) {
		struct model_record *kept = &socket->last_flight[socket->last_flight_count];

		assert_true(++socket->last_flight_count <= ARRAY_SIZE(socket->last_flight));
		kept->len = len;
		memcpy(kept->bytes, data, len);
	}
	transmit(fd, data, len);
	return 0;
}

static bool has_kernel_epoch(const struct model_record *record)
{
	return !kdtls_is_unified(record->bytes[0]) && get_unaligned_be16(record->bytes + 3);
}

/* A record in a kernel epoch decrypts if the two ends installed the same secret. */
static bool can_receive(int fd, const struct model_record *record)
{
	const struct dtls_key *rx = &model.sockets[fd].rx, *tx = &model.sockets[!fd].tx;

	return !has_kernel_epoch(record) ||
	       (rx->version && !memcmp(rx->secret, tx->secret, sizeof(rx->secret)));
}

static unsigned int count_forgeries(int fd)
{
	const struct model_socket *socket = &model.sockets[fd];
	unsigned int count = 0;

	for (unsigned int i = 0; socket->rx.version && i < socket->inbox_count; i++)
		count += socket->inbox[i].len && !can_receive(fd, &socket->inbox[i]);
	return count;
}

static struct model_record *earliest(int fd)
{
	struct model_socket *socket = &model.sockets[fd];
	struct model_record *first = NULL;

	for (unsigned int i = 0; i < socket->inbox_count; i++) {
		struct model_record *each = &socket->inbox[i];

		if (each->len && can_receive(fd, each) &&
		    (!first || each->arrival < first->arrival))
			first = each;
	}
	return first;
}

ssize_t kdtls_kernel_receive(int fd, void *buffer, size_t size)
{
	struct model_record *record = earliest(fd);
	int error = model.sockets[fd].error;
	size_t len;

	model.sockets[fd].error = 0;
	if (error)
		return -error;
	if (!record || record->arrival > model.now)
		return -EAGAIN;
	len = record->len;
	memcpy(buffer, record->bytes, len);
	record->len = 0;
	return len;
}

ssize_t kdtls_kernel_peek(int fd, void *buffer, size_t size)
{
	struct model_record *record = earliest(fd);

	if (model.sockets[fd].error || !record || record->arrival > model.now)
		return kdtls_kernel_receive(fd, buffer, size);
	memcpy(buffer, record->bytes, MIN(size, record->len));
	return MIN(size, record->len);
}

static void answer_retransmission(int fd, const u8 *record, size_t len)
{
	struct model_socket *socket = &model.sockets[fd];
	u8 ack[KDTLS_CLASSIC_HEADER_LEN + KDTLS_ACK_LEN(1)], type;
	struct kdtls_ack_list list = { 1, { { KDTLS_EPOCH_HANDSHAKE, 0 } } };

	if (record[0] == KDTLS_HANDSHAKE && get_unaligned_be16(record + 3) == KDTLS_EPOCH_1_2) {
		for (unsigned int i = 0; i < socket->last_flight_count; i++)
			transmit(fd, socket->last_flight[i].bytes, socket->last_flight[i].len);
	} else if (kdtls_is_unified(record[0]) && socket->peer_epoch_2.cipher &&
		   decrypt_copy(&socket->peer_epoch_2, record, len, socket->rx_cid.len,
				&list.numbers[0].seq, &type)) {
		kdtls_classic_write(ack, KDTLS_ACK, KDTLS_EPOCH_APPLICATION, 0, KDTLS_ACK_LEN(1));
		kdtls_ack_write(ack + KDTLS_CLASSIC_HEADER_LEN, &list, 1);
		transmit(fd, ack, sizeof(ack));
	}
}

int64_t model_work(void)
{
	u8 record[KDTLS_MAX_DATAGRAM];
	int64_t next = INT64_MAX;
	ssize_t len;

	for (int fd = CLIENT_FD; fd <= SERVER_FD; fd++) {
		while (model.sockets[fd].established &&
		       (len = kdtls_kernel_receive(fd, record, sizeof(record))) > 0)
			answer_retransmission(fd, record, len);
	}
	for (int fd = CLIENT_FD; fd <= SERVER_FD; fd++) {
		if (earliest(fd) && model.sockets[fd].session->state != KDTLS_STATE_FAILED &&
		    !model.sockets[fd].session->call)
			next = MIN(next, earliest(fd)->arrival);
	}
	return next;
}

static void install(struct model_socket *socket, struct dtls_key *slot, const struct dtls_key *key)
{
	const struct kdtls_cipher *cipher = kdtls_cipher_find(key->cipher, key->version);
	const struct dtls_ciphers *ciphers = &model_ciphers[socket - model.sockets];

	assert_non_null(cipher);
	assert_true((key->version == DTLS_PROTOCOL_1_3 ? ciphers->dtls_1_3 : ciphers->dtls_1_2) &
		    1U << key->cipher);
	assert_int_equal(key->secret_len, kdtls_cipher_secret_len(cipher, key->version));
	if (key->epoch == KDTLS_EPOCH_HANDSHAKE) {
		assert_true(slot == &socket->rx && slot->version && !socket->peer_epoch_2.cipher);
		assert_true(
			kdtls_traffic_keys_init_1_3(&socket->peer_epoch_2, cipher, key->secret));
		return;
	}
	assert_int_equal(slot->version, 0);
	*slot = *key;
}

static int set_cid(struct model_socket *socket, int option, const struct dtls_cid *cid)
{
	size_t fixed_len = cid->len - cid->random_len;

	assert_false(socket->tx.version || socket->rx.version);
	for (size_t i = fixed_len; i < sizeof(cid->id); i++)
		assert_int_equal(cid->id[i], 0);
	if (option == DTLS_TX_CID) {
		socket->tx_cid = *cid;
		socket->has_cids = true;
		return 0;
	}
	if (socket->cid_refusals-- > 0)
		return -socket->cid_errno;
	socket->rx_cid = *cid;
	for (size_t i = fixed_len; i < cid->len; i++)
		socket->rx_cid.id[i] = rand();
	return 0;
}

int kdtls_kernel_set(int fd, int option, const void *value, socklen_t len)
{
	struct model_socket *socket = &model.sockets[fd];

	assert_false(socket->established);
	if (option == DTLS_TX_CID || option == DTLS_RX_CID)
		return set_cid(socket, option, value);
	if (option == DTLS_TX_KEY || option == DTLS_RX_KEY)
		install(socket, option == DTLS_TX_KEY ? &socket->tx : &socket->rx, value);
	else if (option == DTLS_PEER_VALIDATED)
		socket->validated = true;
	else if (option == DTLS_RETRANSMIT_MS)
		socket->retransmit_ms = *(const int *)value;
	else if (option == DTLS_FOLLOW)
		socket->follow = *(const int *)value;
	else if (option == DTLS_ESTABLISH && socket->tx.version && socket->rx.version)
		socket->established = true;
	else if (option >= DTLS_ALPN && option <= DTLS_PEER_PSK_IDENTITY)
		assert_true(socket->tx.version && socket->rx.version && len <= 16384);
	else
		fail_msg("option %d was not expected", option);
	return 0;
}

int kdtls_kernel_get(int fd, int option, void *value, socklen_t *len)
{
	struct model_socket *socket = &model.sockets[fd];

	if (option == DTLS_INFO) {
		*(struct dtls_info *)value = (struct dtls_info){
			.state = socket->established ? DTLS_STATE_ESTABLISHED :
						       DTLS_STATE_HANDSHAKE,
		};
	} else if (option == DTLS_CIPHERS) {
		*(struct dtls_ciphers *)value = model_ciphers[fd];
	} else if (option == DTLS_STATS) {
		((u64 *)value)[DTLS_STAT_RX_FORGERIES] = model.hides_forgeries ?
								 0 :
								 count_forgeries(fd);
	} else if (option == DTLS_RX_CID) {
		*(struct dtls_cid *)value = socket->rx_cid;
	} else if (option == DTLS_PEER_VALIDATED) {
		*(int *)value = socket->validated;
	} else if (option == DTLS_FOLLOW) {
		*(int *)value = socket->follow;
	} else if (option == DTLS_MAX_PAYLOAD) {
		*(int *)value = model_mtu;
	} else {
		assert_int_equal(option, DTLS_TICKET);
		if (!socket->ticket_len)
			return -EAGAIN;
		memcpy(value, socket->ticket, socket->ticket_len);
		*len = socket->ticket_len;
		socket->ticket_len = 0;
	}
	return 0;
}

int kdtls_kernel_check(int fd, struct kdtls_error *err)
{
	assert_in_range(fd, CLIENT_FD, SERVER_FD);
	return 0;
}
