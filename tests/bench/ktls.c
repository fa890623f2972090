// SPDX-License-Identifier: MIT
/* The kernel's TLS 1.3 over TCP. */
#include <linux/tls.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "bench.h"

#define FULL_RECORD 16384

static void install_key(int fd, int direction, bool forward)
{
	struct tls12_crypto_info_aes_gcm_128 key = {
		.info = { TLS_1_3_VERSION, TLS_CIPHER_AES_GCM_128 },
		.key = { forward },
	};

	must(setsockopt(fd, SOL_TLS, direction, &key, sizeof(key)), "installing a kTLS key");
}

static void protect(int fd, bool is_sender)
{
	must(setsockopt(fd, SOL_TCP, TCP_ULP, "tls", sizeof("tls")), "TCP_ULP");
	install_key(fd, TLS_TX, is_sender);
	install_key(fd, TLS_RX, !is_sender);
	/* Lets kTLS decrypt straight into the reader's buffer. */
	set_option(fd, SOL_TLS, TLS_RX_EXPECT_NO_PAD, 1);
}

static void open_ktls(struct flow *flow)
{
	connect_stream(flow);
	protect(flow->sender, true);
	protect(flow->receiver, false);
}

static void open_sendfile(struct flow *flow)
{
	open_ktls(flow);
	make_file(flow);
}

static void bulk_round(struct flow *flow)
{
	send_stream(flow, write_size(flow, FULL_RECORD));
	receive_stream(flow);
}

static const struct bench_case cases[] = {
	{ "ktls", CHOSEN_MESSAGES, open_ktls, single_round },
	{ "ktls-echo", CHOSEN_MESSAGES, open_ktls, echo_round },
	{ "ktls-bulk", BULK_MESSAGES, open_ktls, bulk_round },
	{ "ktls-sendfile", BULK_MESSAGES, open_sendfile, sendfile_round },
	{},
};

ADD_CASES(cases);
