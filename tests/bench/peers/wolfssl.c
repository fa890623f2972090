// SPDX-License-Identifier: MIT
/* library.h for wolfSSL. */
#include <wolfssl/options.h>

#include <netinet/in.h>
#include <wolfssl/ssl.h>

#include "library.h"

const char *const library_name = "wolfssl";
const bool library_has_cookies = true;

static WOLFSSL_CTX *client_ctx, *server_ctx;
static WOLFSSL_SESSION *ticket;
static enum admission admitting;
static bool is_1_3;

static void succeed(int result, const char *what)
{
	if (result != WOLFSSL_SUCCESS)
		errx(1, "%s failed with %d", what, result);
}

/* After a call that returned @result and made no progress */
static void check_waiting(WOLFSSL *ssl, int result, const char *what)
{
	int error = wolfSSL_get_error(ssl, result);

	if (error != WOLFSSL_ERROR_WANT_READ)
		errx(1, "%s: %s", what, wolfSSL_ERR_reason_error_string(error));
}

static int write_datagram(WOLFSSL *ssl, char *datagram, int len, void *context)
{
	struct end *end = context;

	(void)ssl;
	end->put(end, datagram, len);
	return len;
}

static int read_datagram(WOLFSSL *ssl, char *datagram, int room, void *context)
{
	struct end *end = context;
	int len = end->get(end, datagram, room);

	(void)ssl;
	return len < 0 ? WOLFSSL_CBIO_ERR_WANT_READ : len;
}

/* A DTLS 1.2 server cannot go without a cookie, and the default one needs a socket. */
static int make_cookie(WOLFSSL *ssl, unsigned char *cookie, int len, void *context)
{
	(void)ssl;
	(void)context;
	memset(cookie, 1, len);
	return len;
}

static WOLFSSL_CTX *new_context(WOLFSSL_METHOD *method, const struct suite *suite,
				enum dtls_role role)
{
	const char *name = wolfSSL_get_cipher_name_from_suite(suite->number >> 8,
							      suite->number & 0xff);
	WOLFSSL_CTX *ctx = wolfSSL_CTX_new(method);

	succeed(!!ctx, "wolfSSL_CTX_new");
	succeed(wolfSSL_CTX_set_cipher_list(ctx, name), "choosing the suite");
	if (admitting && is_1_3)
		succeed(wolfSSL_CTX_UseSupportedCurve(ctx, WOLFSSL_X25519MLKEM768),
			"offering the hybrid group");
	/* Such a server would be content with the first hello's share. */
	if (!admitting || !is_1_3 || role == DTLS_ROLE_CLIENT) {
		succeed(wolfSSL_CTX_UseSupportedCurve(ctx, WOLFSSL_ECC_X25519), "offering X25519");
		succeed(wolfSSL_CTX_UseSupportedCurve(ctx, WOLFSSL_ECC_SECP256R1),
			"offering P-256");
	}
	if (admitting != BY_TICKET || role == DTLS_ROLE_SERVER)
		wolfSSL_CTX_set_session_cache_mode(ctx, WOLFSSL_SESS_CACHE_OFF);
	wolfSSL_CTX_SetIOSend(ctx, write_datagram);
	wolfSSL_CTX_SetIORecv(ctx, read_datagram);
	return ctx;
}

void library_init(const struct suite *suite)
{
	is_1_3 = suite->version == DTLS_PROTOCOL_1_3;
	succeed(wolfSSL_Init(), "wolfSSL_Init");
	client_ctx = new_context(is_1_3 ? wolfDTLSv1_3_client_method() :
					  wolfDTLSv1_2_client_method(),
				 suite, DTLS_ROLE_CLIENT);
	server_ctx = new_context(is_1_3 ? wolfDTLSv1_3_server_method() :
					  wolfDTLSv1_2_server_method(),
				 suite, DTLS_ROLE_SERVER);
	if (!is_1_3)
		wolfSSL_CTX_SetGenCookie(server_ctx, make_cookie);
	else if (!admitting)
		succeed(!wolfSSL_CTX_no_ticket_TLSv13(server_ctx), "turning tickets off");
	if (admitting == BY_PSK)
		return;
	succeed(wolfSSL_CTX_load_verify_locations(client_ctx, PKI "ca.pem", NULL),
		"loading the CA");
	succeed(wolfSSL_CTX_use_certificate_chain_file(server_ctx, PKI "server.pem"),
		"loading the certificate");
	succeed(wolfSSL_CTX_use_PrivateKey_file(server_ctx, PKI "server.key", WOLFSSL_FILETYPE_PEM),
		"loading the key");
}

static unsigned int find_psk(WOLFSSL *ssl, const char *identity, uint8_t *key, unsigned int room)
{
	(void)ssl;
	return strcmp(identity, PSK_IDENTITY) ? 0 : hand_over(key, room, PSK_KEY, strlen(PSK_KEY));
}

static unsigned int offer_psk(WOLFSSL *ssl, const char *hint, char *identity,
			      unsigned int identity_room, uint8_t *key, unsigned int room)
{
	(void)hint;
	hand_over(identity, identity_room, PSK_IDENTITY, sizeof(PSK_IDENTITY));
	return find_psk(ssl, identity, key, room);
}

void library_init_admitting(const struct suite *suite, enum admission admission)
{
	admitting = admission;
	library_init(suite);
	succeed(wolfSSL_CTX_UseSessionTicket(client_ctx), "asking for a ticket");
	if (is_1_3)
		succeed(!wolfSSL_CTX_only_dhe_psk(client_ctx), "asking for forward secrecy");
	if (admission != BY_PSK)
		return;
	wolfSSL_CTX_set_psk_client_callback(client_ctx, offer_psk);
	wolfSSL_CTX_set_psk_server_callback(server_ctx, find_psk);
}

/* The cookie of DTLS 1.3 covers the peer's address. */
static void use_cookies(WOLFSSL *ssl)
{
	static struct sockaddr_in peer = { .sin_family = AF_INET };

	succeed(wolfSSL_dtls_set_peer(ssl, &peer, sizeof(peer)), "naming the peer");
	succeed(wolfSSL_dtls13_allow_ch_frag(ssl, 1), "allowing a long hello");
}

void library_open(struct end *end, enum dtls_role role)
{
	WOLFSSL *ssl = wolfSSL_new(role == DTLS_ROLE_CLIENT ? client_ctx : server_ctx);

	succeed(!!ssl, "wolfSSL_new");
	wolfSSL_SetIOReadCtx(ssl, end);
	wolfSSL_SetIOWriteCtx(ssl, end);
	wolfSSL_dtls_set_using_nonblock(ssl, 1);
	succeed(wolfSSL_dtls_set_mtu(ssl, PATH_PAYLOAD), "setting the MTU");
	end->ssl = ssl;
	if (role == DTLS_ROLE_SERVER) {
		if (is_1_3 && admitting)
			use_cookies(ssl);
		else if (is_1_3)
			succeed(wolfSSL_disable_hrr_cookie(ssl), "turning cookies off");
		return;
	}
	if (is_1_3)
		succeed(wolfSSL_UseKeyShare(ssl, WOLFSSL_ECC_X25519), "making a key share");
	if (ticket)
		succeed(wolfSSL_set_session(ssl, ticket), "offering the ticket");
	succeed(wolfSSL_check_domain_name(ssl, SERVER_NAME), "naming the server");
	succeed(wolfSSL_UseSNI(ssl, WOLFSSL_SNI_HOST_NAME, SERVER_NAME, strlen(SERVER_NAME)),
		"setting SNI");
}

bool library_step(struct end *end)
{
	int result;

	if (wolfSSL_is_init_finished(end->ssl))
		return true;
	result = wolfSSL_negotiate(end->ssl);
	if (result != WOLFSSL_SUCCESS)
		check_waiting(end->ssl, result, "the handshake");
	return result == WOLFSSL_SUCCESS;
}

unsigned int library_suite(const struct end *end)
{
	return wolfSSL_get_current_cipher_suite(end->ssl);
}

void library_keep_ticket(struct end *client)
{
	wolfSSL_SESSION_free(ticket);
	ticket = wolfSSL_get1_session(client->ssl);
	succeed(!!ticket, "getting a ticket");
}

bool library_resumed(const struct end *client)
{
	return wolfSSL_session_reused(client->ssl);
}

void library_write(struct end *end, const void *data, size_t len)
{
	succeed(wolfSSL_write(end->ssl, data, len) == (int)len, "wolfSSL_write");
}

size_t library_read(struct end *end, void *data, size_t room)
{
	int len = wolfSSL_read(end->ssl, data, room);

	if (len > 0)
		return len;
	check_waiting(end->ssl, len, "wolfSSL_read");
	return 0;
}

void library_close(struct end *end)
{
	wolfSSL_shutdown(end->ssl);
	wolfSSL_free(end->ssl);
}
