// SPDX-License-Identifier: MIT
/*
 * The library's BIO and all in front of it: a real handshake, whose datagrams the input
 * edits. Epoch 2 records are decrypted first, as a peer with valid keys could.
 *
 * The first byte chooses the settings. Each datagram then takes a count, and that many edits.
 */
#include "fuzz.h"

enum setting {
	VERSION_1_2 = 1,
	CERTIFICATES = 2,
	IDS = 4,
	NARROW_PATH = 8,
	SETTINGS = 16,
};

enum edit {
	OVERWRITE,
	FLIP,
	TRUNCATE,
	APPEND,
	EDITS,
};

static struct input script;

static size_t edit(u8 *bytes, size_t len, size_t room)
{
	unsigned int kind = take_number(&script, 1) % EDITS;
	size_t at = take_number(&script, 2) % (len + 1), count = take_number(&script, 1);

	if (kind == TRUNCATE)
		return at;
	if (kind == FLIP) {
		if (at < len)
			bytes[at] ^= count;
		return len;
	}
	if (kind == APPEND)
		at = len;
	for (; count && script.len && at < room; count--)
		bytes[at++] = take_number(&script, 1);
	return MAX(len, at);
}

/* Edits the content and type of the @nth record. Returns the datagram's length, or 0. */
static size_t edit_encrypted(int sender, u8 *datagram, size_t len, unsigned int nth)
{
	const struct model_socket *socket = &model.sockets[sender];
	const struct kdtls_traffic_keys *keys = &socket->session->tx.handshake;
	u8 copy[KDTLS_MAX_DATAGRAM], inner[KDTLS_MAX_DATAGRAM];
	size_t at = 0, end, added = KDTLS_RECORD_OVERHEAD + socket->tx_cid.len;
	struct kdtls_header header;
	struct kdtls_plaintext plain;

	for (;; at = end) {
		if (kdtls_header_parse(&header, datagram + at, len - at, socket->tx_cid.len))
			return 0;
		end = at + header.len + header.body_len;
		if (!nth--)
			break;
	}
	memcpy(copy, datagram, len);
	if (!header.unified || !keys->cipher ||
	    !kdtls_hs_decrypt(keys, &header, copy + at, 0, &plain) ||
	    len + added > KDTLS_MAX_DATAGRAM)
		return 0;
	inner[0] = plain.type;
	memcpy(inner + 1, plain.content, plain.len);
	plain.len = edit(inner, 1 + plain.len, 1 + plain.len + KDTLS_MAX_DATAGRAM - len - added);
	plain.len -= !!plain.len;
	plain.type = inner[0];
	plain.content = inner + 1;
	at += kdtls_hs_encrypt(keys, &plain, &socket->tx_cid, datagram + at);
	memcpy(datagram + at, copy + end, len - end);
	return at + len - end;
}

static size_t tamper(int sender, u8 *datagram, size_t len)
{
	for (unsigned int count = take_number(&script, 1) % 4; count; count--) {
		unsigned int nth = take_number(&script, 1);

		len = edit_encrypted(sender, datagram, len, nth) ?:
			      edit(datagram, len, KDTLS_MAX_DATAGRAM);
	}
	return len;
}

static struct kdtls_config *configure(unsigned int settings, const char *self)
{
	struct kdtls_config *config;

	protocol = settings & VERSION_1_2 ? DTLS_PROTOCOL_1_2 : 0;
	config = settings & CERTIFICATES ? make_config(self, "ca") : make_config(NULL, NULL);
	if (!(settings & CERTIFICATES))
		add_psk(config, "id");
	if (settings & IDS)
		set_number(config, KDTLS_CID_LENGTH, 5);
	set_text(config, KDTLS_ALPN, "coap");
	set_text(config, KDTLS_GROUPS, "X25519:P-256");
	set_number(config, KDTLS_TIMEOUT_MS, 3000);
	return config;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct kdtls_config *configs[NARROW_PATH][2];
	const struct model_socket *near = &model.sockets[CLIENT_FD],
				  *far = &model.sockets[SERVER_FD];
	struct kdtls_config **both;
	unsigned int settings;

	script = (struct input){ data, size };
	settings = take_number(&script, 1) % SETTINGS;
	both = configs[settings % NARROW_PATH];
	if (!*both) {
		both[0] = configure(settings, "client");
		both[1] = configure(settings, "server");
	}
	client.config = both[0];
	server.config = both[1];
	model_mtu = settings & NARROW_PATH ? 300 : 1400;
	pair_start("localhost");
	model.tamper = tamper;
	pair_run();

	if (size <= 1)
		assert_true(near->established && far->established);
	if (near->established && far->established) {
		assert_memory_equal(near->tx.secret, far->rx.secret, sizeof(near->tx.secret));
		assert_memory_equal(far->tx.secret, near->rx.secret, sizeof(near->tx.secret));
	}
	if (client.result < 0)
		assert_error(&client.error, client.error.kind, " ");
	if (server.result < 0)
		assert_error(&server.error, server.error.kind, " ");
	return 0;
}
