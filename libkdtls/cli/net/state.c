// SPDX-License-Identifier: MIT
#include <assert.h>
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/fail.h"
#include "net/dns.h"
#include "net/link.h"
#include "net/state.h"

void state_open(struct device *device)
{
	struct net_state *state = check_alloc(calloc(1, sizeof(*state)));
	struct routing *routing = &state->routing;
	int found;

	pthread_mutex_init(&state->lock, NULL);
	strcpy(state->place.name, device->name);
	state->place.ifindex = device->ifindex;
	state->addresses = SET_OF(struct kdtls_prefix);
	routing->routes = SET_OF(struct kdtls_prefix);
	routing->exclusions = SET_OF(struct kdtls_prefix);
	found = install_recover(device->name, device->ifindex, &state->addresses, routing);
	if (found < 0)
		errx(EXIT_FAILURE, "cannot list the routes: %s", strerror(-found));
	state->is_active = found;
	state->mtu = routing->notes[NOTE_MTU];
	/* A new device has no bound yet, whatever its predecessor had. */
	if (!device->keep_on_exit)
		routing->notes[NOTE_MTU] = 0;
	device->keep_on_exit |= routing->is_full;
	device->state = state;
}

bool state_install(struct net_state *state, struct install *job)
{
	bool succeeded;

	assert(pthread_mutex_trylock(&state->lock) == EBUSY);
	job->name = state->place.name;
	job->ifindex = state->place.ifindex;
	job->addresses = &state->addresses;
	job->routing = &state->routing;
	succeeded = install(job);
	state->uses_rules = job->uses_rules;
	return succeeded;
}

static bool install_and_log(struct net_state *state, bool is_verbose)
{
	struct install job = { .is_verbose = is_verbose };
	bool succeeded = state_install(state, &job);

	if (!succeeded && strcmp(job.problem, state->problem))
		warnx("%s: %s", job.name, job.problem);
	strcpy(state->problem, job.problem);
	return succeeded;
}

/* Removes the rules and the table at @place. The rest has gone with the device. */
static bool clear_place(struct device *device, const struct place *place)
{
	struct install job = { .name = place->name };
	bool succeeded;

	if (place->netns && !device_enter_netns(device, place->netns, place->netns_inode))
		return true;
	succeeded = install(&job);
	if (place->netns)
		device_leave_netns(device);
	if (!succeeded)
		warnx("%s: %s", job.name, job.problem);
	return succeeded;
}

static bool remove_dns(struct net_state *state, const char *name)
{
	uint32_t *note = &state->routing.notes[NOTE_DNS];

	if (*note && dns_apply(name, "", false))
		*note = 0;
	return !*note;
}

static bool apply_dns(struct net_state *state)
{
	struct routing *routing = &state->routing;
	const char *name = state->place.name;

	/* The tunnel's name servers cannot find the server while the tunnel is down. */
	if (routing->lets_dns_out || (state->dns && !*state->dns))
		return remove_dns(state, name);
	if (!state->dns)
		return true;
	if (routing->is_apart) {
		warnx("%s is in another namespace, so its DNS settings are not applied", name);
		return true;
	}
	if (!dns_apply(name, state->dns, routing->is_full))
		return false;
	routing->notes[NOTE_DNS] = 1;
	return true;
}

static bool apply_mtu(struct net_state *state)
{
	uint32_t *note = &state->routing.notes[NOTE_MTU];
	struct nl_sock *rtnl;
	int error;

	if (state->mtu == *note)
		return true;
	rtnl = rtnl_open();
	error = rtnl ? link_limit_mtu(rtnl, state->place.ifindex, state->mtu) : -errno;
	nl_socket_free(rtnl);
	if (error) {
		warnx("%s: cannot set the MTU to %u: %s", state->place.name, state->mtu,
		      strerror(-error));
		state->mtu = *note;
		return false;
	}
	*note = state->mtu;
	return true;
}

/* Updates the state's place, and sets @old to the one before. Returns false without memory. */
static bool follow_device(struct net_state *state, const struct device *device, struct place *old)
{
	struct place now = { .ifindex = device->ifindex };

	strcpy(now.name, device->name);
	if (device->target_netns) {
		now.netns = strdup(device->target_netns);
		now.netns_inode = device->target_netns_inode;
		if (!now.netns)
			return false;
	}
	*old = state->place;
	state->place = now;
	state->routing.is_apart = now.netns;
	return true;
}

static bool is_same_place(const struct place *one, const struct place *other)
{
	return one->netns_inode == other->netns_inode && !strcmp(one->name, other->name);
}

/* Call it in the device's namespace, which it leaves. resolvconf must run in the process's own. */
static bool apply_and_leave(struct device *device, const struct place *old, bool is_verbose)
{
	struct net_state *state = device->state;
	uint32_t had_dns = state->routing.notes[NOTE_DNS];
	bool succeeded = apply_mtu(state);

	device->needs_repair = !install_and_log(state, is_verbose);
	device_leave(device);
	if (!is_same_place(old, &state->place)) {
		clear_place(device, old);
		remove_dns(state, old->name);
		state->dns_is_current = false;
	}
	if (!state->dns_is_current) {
		state->dns_has_failed = !apply_dns(state);
		state->dns_is_current = true;
		succeeded &= !state->dns_has_failed;
	}
	if (state->routing.notes[NOTE_DNS] != had_dns && !state->routing.is_apart)
		device->needs_repair = !install_and_log(state, false);
	return succeeded && !device->needs_repair;
}

static bool is_empty(const struct net_state *state)
{
	const struct routing *routing = &state->routing;

	return !state->addresses.count && !routing->routes.count && !routing->is_full &&
	       !routing->notes[NOTE_MTU] && !routing->notes[NOTE_DNS] &&
	       !(state->dns && *state->dns) && !state->mtu;
}

bool state_apply(struct device *device, bool is_verbose)
{
	struct net_state *state = device->state;
	bool succeeded;
	struct place old = {};

	/* Only this thread changes what is read here. */
	device->needs_repair = state->is_active || !is_empty(state);
	succeeded = !device->needs_repair;
	if (device->needs_repair && device_enter(device)) {
		pthread_mutex_lock(&state->lock);
		if (follow_device(state, device, &old)) {
			succeeded = apply_and_leave(device, &old, is_verbose);
			state->is_active = !succeeded || state->uses_rules || !is_empty(state);
		} else {
			device_leave(device);
		}
		pthread_mutex_unlock(&state->lock);
	}
	/* Only the copy that follow_device() made sets the name. */
	if (!*old.name && device->needs_repair && is_verbose)
		warnx("cannot set up the device %s, for lack of files or memory", device->name);
	free(old.netns);
	device->needs_polling = device->target_netns || device->needs_repair;
	return succeeded;
}

bool state_is_affected(struct device *device, const struct nlmsghdr *message)
{
	const struct rtmsg *route = nlmsg_data(message);
	struct net_state *state = device->state;
	bool uses_rules;

	if (message->nlmsg_type != RTM_NEWROUTE && message->nlmsg_type != RTM_DELROUTE)
		return true;
	/* The header has no room for the number of a tunnel's table. */
	if (message->nlmsg_type == RTM_DELROUTE &&
	    (route->rtm_protocol == OWN_PROTOCOL || route->rtm_table == RT_TABLE_COMPAT))
		return true;
	/* A router's tables are large and change often, so they are not read without need. */
	pthread_mutex_lock(&state->lock);
	uses_rules = state->uses_rules;
	pthread_mutex_unlock(&state->lock);
	return uses_rules && route->rtm_table == RT_TABLE_MAIN;
}

bool state_close(struct device *device)
{
	struct net_state *state = device->state;
	bool succeeded = true;

	pthread_mutex_lock(&state->lock);
	if (state->is_active) {
		succeeded = remove_dns(state, state->place.name);
		succeeded &= clear_place(device, &state->place);
	}
	state->is_active = false;
	pthread_mutex_unlock(&state->lock);
	return succeeded;
}
