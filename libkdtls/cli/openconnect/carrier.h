/* SPDX-License-Identifier: MIT */
/* The worker's TLS connections that carry a tunnel. Each has the key for its client's DTLS. */
#ifndef KDTLS_OPENCONNECT_CARRIER_H
#define KDTLS_OPENCONNECT_CARRIER_H

#include <stdint.h>
#include <sys/queue.h>

#include <kdtls.h>

#include "common/map.h"
#include "openconnect/call.h"
#include "openconnect/stream.h"
#include "openconnect/terms.h"

/**
 * struct carriers - all of them
 * @main: the socket to the main process
 * @list: of struct carrier
 * @by_app_id: maps that of each to it
 */
struct carriers {
	int main;

	LIST_HEAD(, carrier) list;
	struct map by_app_id;
};

void carriers_init(struct carriers *carriers, int main);
/*
 * Takes ownership of @stream and of the fallback peer's descriptor @packets, which is -1 if the
 * worker had no room for it.
 */
void carrier_add(struct carriers *carriers, struct stream *stream, int packets,
		 const uint8_t app_id[APP_ID_LEN], const struct worker_settings *settings);
void carriers_tick(struct carriers *carriers);

/* Its argument is the struct carriers. */
kdtls_psk_fn carriers_find_psk;

#endif /* KDTLS_OPENCONNECT_CARRIER_H */
