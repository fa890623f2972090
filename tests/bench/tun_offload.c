// SPDX-License-Identifier: MIT
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>

#include "tun.h"

#define MAX_TCP_OPTIONS 40

/* Without IP options */
struct __attribute__((packed, may_alias)) headers {
	struct iphdr ip;
	struct tcphdr tcp;
	uint8_t options[MAX_TCP_OPTIONS];
};

/* Eight lanes of 32 bits, which a packet's 16-bit words cannot overflow */
typedef uint32_t __attribute__((vector_size(32), aligned(1), may_alias)) lanes_t;

#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
static uint16_t
add_words(uint64_t sum, const uint8_t *data, size_t len)
{
	lanes_t lanes = {};
	size_t at = 0;

#pragma GCC unroll 4
	for (; at + sizeof(lanes) <= len; at += sizeof(lanes)) {
		lanes_t words = *(const lanes_t *)(data + at);

		lanes += (words & UINT16_MAX) + (words >> 16);
	}
	for (int i = 0; i < 8; i++)
		sum += lanes[i];
	for (; at + 1 < len; at += 2)
		sum += htons(data[at] << 8 | data[at + 1]);
	if (at < len)
		sum += htons(data[at] << 8);
	while (sum >> 16)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return sum;
}

static size_t headers_len(const struct headers *headers)
{
	return sizeof(headers->ip) + 4 * headers->tcp.doff;
}

/* Leaves the sum of the pseudo-header in place of TCP's checksum. */
static void set_length(uint8_t *packet, size_t len)
{
	struct headers *headers = (struct headers *)packet;
	uint64_t sum = (uint64_t)headers->ip.saddr + headers->ip.daddr + htons(IPPROTO_TCP) +
		       htons(len - sizeof(headers->ip));

	headers->ip.tot_len = htons(len);
	headers->ip.check = 0;
	headers->ip.check = ~add_words(0, packet, sizeof(headers->ip));
	headers->tcp.check = add_words(sum, packet, 0);
}

static void complete_checksum(const struct virtio_net_hdr *header, uint8_t *packet, size_t len)
{
	uint8_t *start = packet + header->csum_start;
	uint16_t sum = ~add_words(0, start, len - header->csum_start);

	memcpy(start + header->csum_offset, &sum, sizeof(sum));
}

/* Each segment's headers go over the end of the one before, so no payload is copied. */
void split_frame(struct frame *frame, void (*emit)(const uint8_t *packet, size_t len))
{
	size_t segment = frame->header.gso_size, head;
	struct headers first;

	if (frame->header.gso_type == VIRTIO_NET_HDR_GSO_NONE) {
		if (frame->header.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM)
			complete_checksum(&frame->header, frame->data, frame->len);
		emit(frame->data, frame->len);
		return;
	}
	memcpy(&first, frame->data, sizeof(first));
	head = headers_len(&first);
	for (size_t at = 0; at + head < frame->len; at += segment) {
		uint8_t *packet = memcpy(frame->data + at, &first, head);
		struct headers *headers = (struct headers *)packet;
		size_t len = frame->len - at;

		if (len > head + segment) {
			len = head + segment;
			headers->tcp.th_flags &= ~(TH_PUSH | TH_FIN);
		}
		headers->ip.id = htons(ntohs(first.ip.id) + at / segment);
		headers->tcp.seq = htonl(ntohl(first.tcp.seq) + at);
		set_length(packet, len);
		complete_checksum(&frame->header, packet, len);
		emit(packet, len);
	}
}

static bool is_plain_data(const struct headers *headers, size_t len)
{
	return headers->ip.version == 4 && headers->ip.ihl == sizeof(headers->ip) / 4 &&
	       headers->ip.protocol == IPPROTO_TCP &&
	       (headers->tcp.th_flags & ~TH_PUSH) == TH_ACK && len > headers_len(headers);
}

static bool continues(const struct frame *frame, const struct headers *next, size_t len)
{
	const struct headers *first = (const struct headers *)frame->data;
	size_t head = headers_len(first), segment = frame->header.gso_size;

	return segment && is_plain_data(next, len) && !first->tcp.psh &&
	       next->ip.saddr == first->ip.saddr && next->ip.daddr == first->ip.daddr &&
	       next->tcp.source == first->tcp.source && next->tcp.dest == first->tcp.dest &&
	       next->tcp.ack_seq == first->tcp.ack_seq && next->tcp.doff == first->tcp.doff &&
	       ntohl(next->tcp.seq) - ntohl(first->tcp.seq) == frame->len - head &&
	       !memcmp(next->options, first->options, head - offsetof(struct headers, options)) &&
	       !((frame->len - head) % segment) && len - head <= segment &&
	       frame->len + len - head <= IP_MAXPACKET;
}

/* The record was authentic, so no checksum is verified. */
bool join_frame(struct frame *frame, const uint8_t *packet, size_t len)
{
	const struct headers *next = (const struct headers *)packet;
	size_t skipped = frame->len ? headers_len(next) : 0;

	if (!frame->len)
		frame->header = (struct virtio_net_hdr){
			.flags = VIRTIO_NET_HDR_F_DATA_VALID,
			.gso_size = is_plain_data(next, len) ? len - headers_len(next) : 0,
		};
	else if (continues(frame, next, len))
		((struct headers *)frame->data)->tcp.psh = next->tcp.psh;
	else
		return false;
	memcpy(frame->data + frame->len, packet + skipped, len - skipped);
	frame->len += len - skipped;
	return true;
}

void finish_frame(struct frame *frame)
{
	const struct headers *headers = (const struct headers *)frame->data;
	struct virtio_net_hdr *header = &frame->header;

	if (!header->gso_size || frame->len == headers_len(headers) + header->gso_size)
		return;
	header->flags = VIRTIO_NET_HDR_F_NEEDS_CSUM;
	header->gso_type = VIRTIO_NET_HDR_GSO_TCPV4;
	header->hdr_len = headers_len(headers);
	header->csum_start = offsetof(struct headers, tcp);
	header->csum_offset = offsetof(struct tcphdr, check);
	set_length(frame->data, frame->len);
}
