/* SPDX-License-Identifier: MIT */
/* Packets of a TUN device that does TSO and takes GRO. Only TCP over IPv4 is offloaded. */
#ifndef BENCH_TUN_H
#define BENCH_TUN_H

#include <linux/virtio_net.h>

#include "bench.h"

/* @header and @data are as the device reads and writes them. */
struct frame {
	struct virtio_net_hdr header;
	uint8_t data[MAX_BATCH];
	size_t len;
};

/* Calls @emit with each packet that @frame stands for, checksums complete. Overwrites @frame. */
void split_frame(struct frame *frame, void (*emit)(const uint8_t *packet, size_t len));

/* Appends the packet if @frame is empty or can stand for it too, and otherwise returns false. */
bool join_frame(struct frame *frame, const uint8_t *packet, size_t len);
/* Before a joined frame is written */
void finish_frame(struct frame *frame);

#endif
