// SPDX-License-Identifier: MIT
#include <sys/uio.h>

#include "handshake/explain.h"
#include "handshake/fail.h"
#include "handshake/keys.h"
#include "handshake/output.h"
#include "wire/key_block.h"

static const struct kdtls_cipher *negotiated_cipher(const struct kdtls_session *session)
{
	const struct kdtls_cipher_suite *suite =
		kdtls_suite_of(SSL_get_pending_cipher(session->ssl));

	return suite ? kdtls_suite_cipher(suite) : NULL;
}

/* One write, so that the lines of several threads do not mix. */
static void log_secret(struct kdtls_session *session, const char *line)
{
	struct iovec parts[] = { { (char *)line, strlen(line) }, { "\n", 1 } };

	if (session->config->keylog_fd >= 0 &&
	    writev(session->config->keylog_fd, parts, ARRAY_SIZE(parts)) < 0)
		kdtls_session_fail(session, KDTLS_ERROR_FILE, errno,
				   "cannot write the key log: %m; make room or turn it off");
}

static bool skip_prefix(const char **text, const char *prefix)
{
	if (strncmp(*text, prefix, strlen(prefix)))
		return false;
	*text += strlen(prefix);
	return true;
}

static bool decode_secret(const struct kdtls_cipher *cipher, const char *line, u8 *secret)
{
	size_t len;

	return cipher &&
	       OPENSSL_hexstr2buf_ex(secret, KDTLS_MAX_SECRET_LEN, &len, strrchr(line, ' ') + 1,
				     '\0') &&
	       len == cipher->hash_len;
}

/* The key log is OpenSSL's only public API for a DTLS 1.3 secret. */
void kdtls_secrets_keylog_cb(const SSL *ssl, const char *line)
{
	struct kdtls_session *session = kdtls_session_of(ssl);
	const struct kdtls_cipher *cipher = negotiated_cipher(session);
	struct kdtls_direction *direction;
	const char *label = line;
	bool saved = true;

	log_secret(session, line);
	if (skip_prefix(&label, "CLIENT_"))
		direction = kdtls_session_is_server(session) ? &session->rx : &session->tx;
	else if (skip_prefix(&label, "SERVER_"))
		direction = kdtls_session_is_server(session) ? &session->tx : &session->rx;
	else
		return;

	if (skip_prefix(&label, "HANDSHAKE_TRAFFIC_SECRET ")) {
		saved = decode_secret(cipher, line, direction->handshake_secret) &&
			kdtls_traffic_keys_init_1_3(&direction->handshake, cipher,
						    direction->handshake_secret);
	} else if (skip_prefix(&label, "TRAFFIC_SECRET_0 ")) {
		saved = decode_secret(cipher, line, direction->secret);
		direction->has_secret = saved;
	}
	if (!saved)
		kdtls_session_fail(session, KDTLS_ERROR_SYSTEM, ENOKEY,
				   "cannot derive keys from OpenSSL's secret");
}

/* The key log has the master secret too late for a server. */
static bool derive_secret_1_2(struct kdtls_session *session, struct kdtls_direction *direction,
			      const struct kdtls_cipher *cipher)
{
	bool is_servers = (direction == &session->tx) == kdtls_session_is_server(session), derived;
	const EVP_MD *hash = SSL_CIPHER_get_handshake_digest(SSL_get_pending_cipher(session->ssl));
	u8 master[KDTLS_MASTER_LEN], randoms[2][KDTLS_RANDOM_LEN];
	SSL *ssl = session->ssl;

	SSL_get_server_random(ssl, randoms[0], sizeof(randoms[0]));
	SSL_get_client_random(ssl, randoms[1], sizeof(randoms[1]));
	derived = SSL_SESSION_get_master_key(SSL_get_session(ssl), master, sizeof(master)) ==
			  sizeof(master) &&
		  kdtls_key_block_secret(cipher, EVP_MD_get0_name(hash), master, randoms,
					 is_servers, direction->secret);
	explicit_bzero(master, sizeof(master));
	return derived;
}

/* OpenSSL must read a DTLS 1.2 Finished, and a DTLS 1.3 client's tickets. */
static bool save_ssl_rx_keys(struct kdtls_session *session, const struct kdtls_cipher *cipher)
{
	if (session->version != DTLS_PROTOCOL_1_3)
		return kdtls_traffic_keys_init_1_2(&session->ssl_rx_keys, cipher,
						   session->rx.secret);
	if (!kdtls_session_is_server(session))
		memcpy(session->ssl_rx_secret, session->rx.secret, sizeof(session->ssl_rx_secret));
	return true;
}

bool kdtls_secrets_derive_ssl_rx_keys(struct kdtls_session *session)
{
	return kdtls_traffic_keys_init_1_3(&session->ssl_rx_keys, negotiated_cipher(session),
					   session->ssl_rx_secret);
}

/* Completes @key, installs it, and wipes both it and @secret. */
static int install(struct kdtls_session *session, int option, struct dtls_key *key, u8 *secret)
{
	const struct kdtls_cipher *cipher = negotiated_cipher(session);
	const SSL_CIPHER *suite = SSL_get_pending_cipher(session->ssl);
	int result;

	key->version = session->version;
	key->suite = SSL_CIPHER_get_protocol_id(suite);
	key->cipher = cipher->id;
	key->role = session->role;
	key->secret_len = kdtls_cipher_secret_len(cipher, session->version);
	memcpy(key->secret, secret, key->secret_len);
	result = kdtls_kernel_set(session->fd, option, key, sizeof(*key));
	explicit_bzero(key, sizeof(*key));
	explicit_bzero(secret, KDTLS_MAX_SECRET_LEN);
	if (result == -ENOENT)
		return kdtls_session_fail(
			session, KDTLS_ERROR_MODULE, ENOENT,
			"the kernel lacks the cipher of %s; load its crypto modules or choose other suites",
			SSL_CIPHER_standard_name(suite));
	return result ? kdtls_explain_errno(session, -result) : 0;
}

int kdtls_secrets_install(struct kdtls_session *session, struct kdtls_direction *direction)
{
	const struct kdtls_cipher *cipher = negotiated_cipher(session);
	bool is_1_3 = session->version == DTLS_PROTOCOL_1_3, is_tx = direction == &session->tx;
	struct dtls_key key = {
		.epoch = is_1_3 ? KDTLS_EPOCH_APPLICATION : KDTLS_EPOCH_1_2,
		.message_seq = is_1_3 ? direction->next_message : 0,
	};

	if (direction->installed)
		return 0;
	if (!cipher ||
	    !(is_1_3 ? direction->has_secret : derive_secret_1_2(session, direction, cipher)) ||
	    (!is_tx && !save_ssl_rx_keys(session, cipher)))
		return kdtls_session_fail(session, KDTLS_ERROR_SYSTEM, ENOKEY,
					  "cannot get the connection's keys from OpenSSL");
	if (is_tx && kdtls_record_limit(session) < DTLS_MAX_RECORD)
		key.record_limit = kdtls_record_limit(session);
	direction->installed = true;
	return install(session, is_tx ? DTLS_TX_KEY : DTLS_RX_KEY, &key, direction->secret);
}

int kdtls_secrets_install_epoch_2(struct kdtls_session *session)
{
	struct dtls_key key = { .epoch = KDTLS_EPOCH_HANDSHAKE };

	return install(session, DTLS_RX_KEY, &key, session->rx.handshake_secret);
}
