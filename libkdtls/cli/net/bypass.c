// SPDX-License-Identifier: MIT
#include <string.h>

#include "net/bypass.h"
#include "net/hash.h"
#include "net/link.h"
#include "net/state.h"

static struct endpoint endpoint_of(const struct sockaddr *address)
{
	struct in6_addr mapped = mapped_address(address);
	/* The port is at the same place in both families. */
	in_port_t port = ((const struct sockaddr_in *)address)->sin_port;

	return (struct endpoint){ prefix_from_mapped(&mapped), ntohs(port) };
}

static bool is_numeric(const char *host)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *addresses;

	if (getaddrinfo(host, NULL, &hints, &addresses))
		return false;
	freeaddrinfo(addresses);
	return true;
}

static bool is_dns_down(const struct net_state *state)
{
	const struct routing *routing = &state->routing;
	struct link_state link = { .has_carrier = true };
	struct nl_sock *rtnl;

	if (routing->is_apart || !(routing->is_full || routing->notes[NOTE_DNS]))
		return false;
	rtnl = rtnl_open();
	if (rtnl)
		link_read(rtnl, state->place.ifindex, &link);
	nl_socket_free(rtnl);
	return !link.has_carrier;
}

static void let_dns_out(struct net_state *state, bool lets_out)
{
	state->dns_is_current &= state->routing.lets_dns_out == lets_out;
	state->routing.lets_dns_out = lets_out;
}

void bypass_use_tcp(struct device *device, uint16_t udp_port)
{
	struct routing *routing = &device->state->routing;
	bool has_changed;

	pthread_mutex_lock(&device->state->lock);
	has_changed = !routing->uses_tcp || routing->udp_port != udp_port;
	routing->uses_tcp = true;
	routing->udp_port = udp_port;
	pthread_mutex_unlock(&device->state->lock);
	if (has_changed)
		state_apply(device, false);
}

struct bypass_advice bypass_begin(struct device *device, const char *host, bool needs_dns)
{
	struct net_state *state = device->state;
	struct routing *routing = &state->routing;
	struct bypass_advice advice = {};
	bool must_look_up = false;

	pthread_mutex_lock(&state->lock);
	state->host_hash = hash_text(host) ?: 1;
	advice.needs_addresses = state->is_active && !routing->is_apart;
	if (!is_numeric(host)) {
		if (routing->notes[NOTE_HOST] == state->host_hash)
			advice.last_address = routing->server.address;
		advice.dns_is_down = is_dns_down(state);
		must_look_up = advice.dns_is_down && !advice.last_address.family;
	}
	must_look_up |= needs_dns && is_dns_down(state);
	let_dns_out(state, must_look_up);
	pthread_mutex_unlock(&state->lock);
	if (must_look_up)
		state_apply(device, false);
	return advice;
}

void bypass_add(struct device *device, const struct addrinfo *addresses)
{
	struct net_state *state = device->state;
	struct endpoint *candidates = state->routing.candidates;
	struct install job = {};

	pthread_mutex_lock(&state->lock);
	memset(candidates, 0, sizeof(state->routing.candidates));
	for (int i = 0; addresses && i < MAX_CANDIDATES; addresses = addresses->ai_next)
		candidates[i++] = endpoint_of(addresses->ai_addr);
	/* If this fails, so does the attempt, and bypass_end() logs what is still wrong. */
	if (state->is_active && !state->routing.is_apart)
		state_install(state, &job);
	pthread_mutex_unlock(&state->lock);
}

void bypass_end(struct device *device, const struct sockaddr *server)
{
	struct net_state *state = device->state;
	struct routing *routing = &state->routing;

	pthread_mutex_lock(&state->lock);
	memset(routing->candidates, 0, sizeof(routing->candidates));
	let_dns_out(state, false);
	if (server) {
		struct endpoint endpoint = endpoint_of(server);

		if (state->has_connected && memcmp(&endpoint, &routing->server, sizeof(endpoint)))
			routing->previous = routing->server;
		routing->server = endpoint;
		routing->notes[NOTE_HOST] = state->host_hash;
		state->has_connected = true;
	}
	pthread_mutex_unlock(&state->lock);
	state_apply(device, false);
}
