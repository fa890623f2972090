// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/map.h"
#include "net/device.h"
#include "net/prefix.h"
#include "vpn/channel.h"
#include "vpn/spoofing.h"
#include "vpn/tunnel.h"
#include "util/clock.h"

#define CHECK_INTERVAL USEC_PER_SEC
/* A client can cause a dump of all peers at every check, so those get 1% of the time at most. */
#define DUMP_PAUSE_FACTOR 100
#define REPORT_INTERVAL (10 * USEC_PER_SEC)
#define PREFIXES_SHOWN 4

struct check {
	struct tunnel *tunnel;
	dropped_source_fn *notify;
	bool must_repeat;
};

static void report(const struct channel *channel, const struct kdtls_peer *peer)
{
	char list[PREFIXES_SHOWN * (PREFIX_TEXT_SIZE + 2)] = "nothing", text[PREFIX_TEXT_SIZE],
						       *end = list;

	for (size_t i = 0; i < MIN(peer->allowed_count, PREFIXES_SHOWN); i++)
		end += sprintf(end, "%s%s", i ? ", " : "", prefix_format(&peer->allowed[i], text));
	channel_log(
		channel,
		"dropping packets from %s, which is not this peer's address; it is allowed %s%s",
		prefix_format(&peer->last_spoofed, text), list,
		peer->allowed_count > PREFIXES_SHOWN ? " and more" : "");
}

static int check_peer(void *arg, const struct kdtls_peer *peer)
{
	struct check *check = arg;
	struct channel *channel = map_get(&check->tunnel->attached, MAP_KEY(peer->id));
	const struct kdtls_prefix *source = &peer->last_spoofed;
	int64_t now = kdtls_now_us();

	/* Every IPv6 host sends from link-local addresses unasked. That is no mistake. */
	if (!channel || !channel_is_in_use(channel) || !source->family ||
	    (source->family != AF_PACKET && !prefix_is_unicast_host(source)) ||
	    !memcmp(source, &channel->dropped_source, sizeof(*source)))
		return 0;
	if (channel->dropped_source.family && now < channel->dropped_source_at + REPORT_INTERVAL) {
		check->must_repeat = true;
		return 0;
	}
	channel->dropped_source = *source;
	channel->dropped_source_at = now;
	report(channel, peer);
	if (check->notify)
		check->notify(channel);
	return 0;
}

void spoofing_check(struct tunnel *tunnel, dropped_source_fn *notify)
{
	struct check check = { tunnel, notify, false };
	struct device *device = tunnel->device;
	int64_t start = kdtls_now_us(), count;

	if (start < tunnel->spoof_check_at || !tunnel->attached.root)
		return;
	tunnel->spoof_check_at = start + CHECK_INTERVAL;
	count = device_spoofed_count(device);
	if (count < 0 || count == tunnel->spoofed || !device_enter(device))
		return;
	if (!kdtls_device_peers(device->ifindex, check_peer, &check, NULL) && !check.must_repeat)
		tunnel->spoofed = count;
	device_leave(device);
	tunnel->spoof_check_at += DUMP_PAUSE_FACTOR * (kdtls_now_us() - start);
}
