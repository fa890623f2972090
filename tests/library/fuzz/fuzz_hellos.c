// SPDX-License-Identifier: MIT
/*
 * What a listener gets from unvalidated addresses: pairs of a port and a datagram. Each goes
 * through the cookie exchange, and also straight to the parsers that need a valid cookie.
 */
#include <netinet/in.h>

#include "fuzz.h"
#include "endpoint/hello_retry.h"
#include "handshake/ssl_ctx.h"

#define PORTS 4

static struct kdtls_hello_retry retry;
static struct kdtls_hello_reasm *pool;
static size_t credit[PORTS];

static struct {
	u8 *bytes;
	size_t len;
	struct dtls_path path;
} offered;

ssize_t kdtls_kernel_receive_hello(int fd, void *datagram, size_t size,
				   struct kdtls_hello_source *origin)
{
	struct sockaddr_in6 peer = { .sin6_family = AF_INET6, .sin6_port = offered.path.peer_port };
	size_t len = MIN(offered.len, size);
	const u8 *random;

	offered.len = 0;
	if (!kdtls_hello_sniff(offered.bytes, len, &random))
		return -EAGAIN;
	credit[peer.sin6_port] += 3 * len;
	memcpy(datagram, offered.bytes, len);
	*origin = (struct kdtls_hello_source){ .path = offered.path, .peer_len = sizeof(peer) };
	memcpy(&origin->peer, &peer, sizeof(peer));
	return len;
}

int kdtls_kernel_send_on(int fd, const struct dtls_path *path, u32 kind, const void *data,
			 size_t len)
{
	/* No input can guess a valid cookie. */
	assert_int_not_equal(kind, DTLS_HANDSHAKE_ADMIT);
	if (kind != DTLS_HANDSHAKE_DATAGRAM)
		return 0;
	if (len > credit[path->peer_port])
		return -EDQUOT;
	credit[path->peer_port] -= len;
	return 0;
}

static bool may_admit(void *arg, const struct sockaddr *peer, const u8 *random)
{
	return !random || offered.path.peer_port % 2;
}

static void report(void *arg, const struct sockaddr *from, socklen_t len,
		   const struct kdtls_error *error)
{
	assert_error(error, error->kind, " ");
}

static void check_hello(struct kdtls_fragment hello)
{
	u8 *body = memcpy(malloc(hello.len), hello.body, hello.len), *first = malloc(hello.len);
	char name[KDTLS_MAX_SERVER_NAME + 1];
	struct kdtls_offer offer = {};
	const u8 *cookie;

	hello.body = body;
	cookie = kdtls_client_hello_cookie(&hello);
	assert_true(!cookie || (cookie > body && cookie + KDTLS_COOKIE_LEN <= body + hello.len));
	if (kdtls_client_hello_offer(&hello, &offer, name) && offer.alpn)
		assert_true((const u8 *)offer.alpn + offer.alpn_len <= body + hello.len);
	if (kdtls_client_hello_strip_cookie(&hello, first)) {
		assert_null(kdtls_client_hello_cookie(&hello));
		assert_memory_equal(kdtls_client_hello_random(&hello), body + 2, KDTLS_RANDOM_LEN);
	}
	free(first);
	free(body);
}

static void check_datagram(const u8 *datagram, size_t len)
{
	static u8 body[KDTLS_MAX_HELLO];
	struct kdtls_fragment piece, whole;

	if (len < KDTLS_CLASSIC_HEADER_LEN ||
	    kdtls_fragment_parse(&piece, datagram + KDTLS_CLASSIC_HEADER_LEN,
				 len - KDTLS_CLASSIC_HEADER_LEN) < 0 ||
	    piece.message_len > KDTLS_MAX_HELLO)
		return;
	whole = piece;
	if (!kdtls_hello_reasm_add(pool, &offered.path, &whole, body))
		return;
	assert_int_equal(whole.len, piece.message_len);
	assert_memory_equal(whole.body + piece.offset, piece.body, piece.len);
	check_hello(whole);
}

static void set_up(void)
{
	retry = (struct kdtls_hello_retry){ make_config("server", NULL), .may_admit = may_admit,
					    report };
	add_psk(retry.config, "device");
	set_text(retry.config, KDTLS_ALPN, "coap");
	set_number(retry.config, KDTLS_CID_LENGTH, 4);
	assert_non_null(kdtls_config_acquire(retry.config, DTLS_ROLE_SERVER, NULL));
	assert_int_equal(kdtls_hello_retry_init(&retry, NULL), 0);
	pool = kdtls_hello_reasm_new();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };

	if (!pool)
		set_up();
	for (int count = 0; input.len && count < 16; count++) {
		offered.path.peer_port = take_number(&input, 1) % PORTS;
		offered.bytes = take_piece(&input, &offered.len);
		check_datagram(offered.bytes, offered.len);
		kdtls_hello_retry_run(&retry);
		free(offered.bytes);
	}
	for (u16 port = 0; port < PORTS; port++) {
		struct dtls_path path = { .peer_port = port };

		kdtls_hello_reasm_drop(pool, &path);
		kdtls_hello_reasm_drop(retry.pool, &path);
		credit[port] = 0;
	}
	return 0;
}
