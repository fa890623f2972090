// SPDX-License-Identifier: MIT
/* The kernel's TLS 1.3 over TCP. */
#include <linux/tls.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "bench.h"

#define FULL_RECORD 16384

static void install_key(int fd, int direction)
{
	static const struct tls12_crypto_info_aes_gcm_128 key = {
		.info = { TLS_1_3_VERSION, TLS_CIPHER_AES_GCM_128 },
		.key = "a benchmark key",
	};

	must(setsockopt(fd, SOL_TCP, TCP_ULP, "tls", sizeof("tls")), "TCP_ULP");
	must(setsockopt(fd, SOL_TLS, direction, &key, sizeof(key)), "installing a kTLS key");
}

static void open_ktls(struct flow *flow)
{
	connect_stream(flow);
	install_key(flow->sender, TLS_TX);
	install_key(flow->receiver, TLS_RX);
	/* Lets kTLS decrypt straight into the reader's buffer. */
	set_option(flow->receiver, SOL_TLS, TLS_RX_EXPECT_NO_PAD, 1);
}

static void bulk_round(struct flow *flow)
{
	send_stream(flow, FULL_RECORD);
	receive_stream(flow);
}

const struct bench_case ktls_case = { "ktls", false, open_ktls, single_round };
const struct bench_case ktls_bulk_case = { "ktls-bulk", true, open_ktls, bulk_round };
