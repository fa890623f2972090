// SPDX-License-Identifier: MIT
/* DTLS 1.3 sockets. A handshake is not measured, so the keys go in directly. */
#include <linux/kdtls.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench.h"

#define TLS_AES_128_GCM_SHA256 0x1301

static void install_key(int fd, int direction, enum dtls_role role, enum dtls_role writer)
{
	struct dtls_key key = {
		.version = DTLS_PROTOCOL_1_3,
		.suite = TLS_AES_128_GCM_SHA256,
		.cipher = DTLS_CIPHER_AES_128_GCM,
		.role = role,
		.epoch = 3,
		.secret_len = 32,
		.message_seq = 2,
	};

	memset(key.secret, writer, key.secret_len);
	must(setsockopt(fd, SOL_DTLS, direction, &key, sizeof(key)), "installing a key");
}

static void establish(int fd, enum dtls_role role, enum dtls_role peer)
{
	install_key(fd, DTLS_TX_KEY, role, role);
	install_key(fd, DTLS_RX_KEY, role, peer);
	set_option(fd, SOL_DTLS, DTLS_ESTABLISH, 1);
}

static void open_kdtls(struct flow *flow)
{
	connect_datagrams(flow, IPPROTO_DTLS);
	establish(flow->sender, DTLS_ROLE_CLIENT, DTLS_ROLE_SERVER);
	establish(flow->receiver, DTLS_ROLE_SERVER, DTLS_ROLE_CLIENT);
}

static void open_joining(struct flow *flow)
{
	open_kdtls(flow);
	set_option(flow->receiver, SOL_DTLS, DTLS_GRO, 1);
}

static void open_gso(struct flow *flow)
{
	open_joining(flow);
	set_option(flow->sender, SOL_DTLS, DTLS_SEGMENT, flow->size);
}

static void open_bulk(struct flow *flow)
{
	socklen_t len = sizeof(int);
	int largest;

	open_joining(flow);
	must(getsockopt(flow->sender, SOL_DTLS, DTLS_MAX_PAYLOAD, &largest, &len),
	     "DTLS_MAX_PAYLOAD");
	set_option(flow->sender, SOL_DTLS, DTLS_SEGMENT, largest);
}

static void bulk_round(struct flow *flow)
{
	send_stream(flow, MAX_BATCH);
	receive_stream(flow);
}

static void open_sendfile(struct flow *flow)
{
	static int file;

	open_joining(flow);
	file = must(memfd_create("payload", 0), "memfd_create");
	if (write(file, payload, ROUND_BYTES) != ROUND_BYTES)
		err(1, "writing the file");
	flow->state = &file;
}

static void sendfile_round(struct flow *flow)
{
	const int *file = flow->state;

	for (off_t offset = 0; offset < ROUND_BYTES;)
		must(sendfile(flow->sender, *file, &offset, ROUND_BYTES - offset), "sendfile");
	receive_stream(flow);
}

const struct bench_case kdtls_case = { "kdtls", false, open_kdtls, single_round };
const struct bench_case kdtls_mmsg_case = { "kdtls-mmsg", false, open_kdtls, mmsg_round };
const struct bench_case kdtls_gso_case = { "kdtls-gso", false, open_gso, batch_round };
const struct bench_case kdtls_bulk_case = { "kdtls-bulk", true, open_bulk, bulk_round };
const struct bench_case kdtls_sendfile_case = { "kdtls-sendfile", true, open_sendfile,
						sendfile_round };
