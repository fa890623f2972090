// SPDX-License-Identifier: MIT
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

#include "member.h"
#include "port.h"
#include "route.h"
#include "thread.h"

#define ALERT_UNRECOGNIZED_NAME 112
#define ALERT_NO_APPLICATION_PROTOCOL 120
/* All of a user's listeners have this many times the handshakes of one, and each a few more. */
#define LISTENERS_A_USER 8
#define RESERVED_HANDSHAKES 4
#define SHORTAGE_MS 100

/**
 * struct port - lives as long as its thread, which ends when it has no listener
 * @link: in @ports
 * @id: the kernel's
 * @uid: of all its listeners
 * @wake: an eventfd, written when @inbox or the policy has changed
 * @inbox: listeners that the thread has not seen
 * @handshakes: under way, as of the thread's last round
 * @members: the thread's own
 * @member_count: how many
 * @last_id: of a member
 * @polled: room for @wake, and two descriptors for each member
 *
 * @ports_lock covers @link and @inbox, and is never held across a call on a handle.
 */
struct port {
	LIST_ENTRY(port) link;
	uint64_t id;
	uid_t uid;
	int wake;
	struct request *inbox;
	atomic_int handshakes;
	struct member *members;
	size_t member_count;
	uint64_t last_id;
	struct pollfd *polled;
};

/* A member's claim to a hello. The fields count in this order. */
struct claim {
	unsigned int name;
	unsigned int alpn;
	bool serving;
	uint64_t lot;
};

static pthread_mutex_t ports_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, port) ports;

static bool is_stronger(const struct claim *a, const struct claim *b)
{
	if (a->name != b->name)
		return a->name > b->name;
	if (a->alpn != b->alpn)
		return a->alpn > b->alpn;
	return a->serving != b->serving ? a->serving : a->lot > b->lot;
}

/* Without a match, sets *@alert. */
static struct member *choose(struct port *port, const struct kdtls_offer *offer, int *alert)
{
	struct member *chosen = NULL;
	struct claim best = {};
	bool name_known = false;
	int64_t now = now_ms();

	for (struct member *each = port->members; each; each = each->next) {
		struct claim claim = {
			.name = route_name_rank(each->request->server_names, offer->server_name),
			.alpn = route_alpn_rank(each->request->alpn, offer),
			.serving = each->state == MEMBER_SERVING,
			.lot = route_lot(each->id, offer),
		};

		if (!claim.name || (each->state == MEMBER_STOPPED && now >= each->due))
			continue;
		name_known = true;
		if (claim.alpn && is_stronger(&claim, &best)) {
			best = claim;
			chosen = each;
		}
	}
	if (!chosen)
		*alert = name_known ? ALERT_NO_APPLICATION_PROTOCOL : ALERT_UNRECOGNIZED_NAME;
	return chosen;
}

/* The agent's memory and descriptors are everyone's. */
static bool is_over_quota(const struct port *port, const struct member *member)
{
	const struct port *each;
	long total = 0;

	if (member_handshakes(member) < RESERVED_HANDSHAKES)
		return false;
	pthread_mutex_lock(&ports_lock);
	LIST_FOREACH(each, &ports, link)
		total += each->uid == port->uid ? each->handshakes : 0;
	pthread_mutex_unlock(&ports_lock);
	return total >= LISTENERS_A_USER * member->policy->settings.handshakes.value;
}

/* A hello that gets neither a listener nor an alert is lost, and its sender tries again. */
static struct kdtls_listener *route(void *arg, const struct kdtls_offer *offer, int *alert)
{
	struct port *port = arg;
	struct member *member = choose(port, offer, alert);
	char peer[ADDRESS_TEXT_SIZE];

	if (!member) {
		log_for(port->uid, "on %s from %s: no listener serves %s%s%s",
			port->members->address, address_text(offer->peer, offer->peer_len, peer),
			*alert == ALERT_UNRECOGNIZED_NAME ? "" : "its ALPN protocols for ",
			offer->server_name ? "the name " : "a hello without a name",
			offer->server_name ?: "");
		return NULL;
	}
	if (!member_is_fit(member))
		return NULL;
	if (!is_over_quota(port, member))
		return member->listener;
	log_for(port->uid, "on %s: the user has too many handshakes; raise max-handshakes",
		member->address);
	return NULL;
}

static bool add_member(struct port *port, struct request *request)
{
	struct pollfd *polled = reallocarray(port->polled, 2 * port->member_count + 3,
					     sizeof(*polled));
	struct member *member = polled ? member_new(request, ++port->last_id) : NULL;

	port->polled = polled ?: port->polled;
	if (!member)
		return false;
	member->next = port->members;
	port->members = member;
	port->member_count++;
	return true;
}

static void take_news(struct port *port)
{
	struct request *request, *next;
	eventfd_t unused;

	eventfd_read(port->wake, &unused);
	pthread_mutex_lock(&ports_lock);
	request = port->inbox;
	port->inbox = NULL;
	pthread_mutex_unlock(&ports_lock);

	for (; request; request = next) {
		next = request->next;
		while (!add_member(port, request))
			poll(NULL, 0, SHORTAGE_MS);
	}
	for (struct member *each = port->members; each; each = each->next) {
		if (each->state != MEMBER_STOPPED)
			member_configure(each, route, port);
	}
}

/* Returns the milliseconds until it must be called again, or -1. */
static int tend_members(struct port *port)
{
	int64_t now = now_ms(), next = INT64_MAX;
	int handshakes = 0;

	for (struct member **link = &port->members, *member; (member = *link);) {
		if (member->state == MEMBER_WAITING && now >= member->due)
			member_configure(member, route, port);
		if (member->state == MEMBER_STOPPED && now >= member->due &&
		    !member_handshakes(member)) {
			*link = member->next;
			port->member_count--;
			member_free(member);
			continue;
		}
		if (member->state != MEMBER_SERVING && member->due > now)
			next = MIN(next, member->due);
		handshakes += member_handshakes(member);
		link = &member->next;
	}
	port->handshakes = handshakes;
	return next == INT64_MAX ? -1 : next - now;
}

static bool has_work(const struct member *member)
{
	return member->state == MEMBER_SERVING ||
	       (member->state == MEMBER_STOPPED && member_handshakes(member));
}

/* News comes first, and then cancellations, so that no hello is routed by an old list. */
static void run_round(struct port *port, int timeout_ms)
{
	struct pollfd *at = port->polled;
	struct member *each;

	*at++ = (struct pollfd){ .fd = port->wake, .events = POLLIN };
	for (each = port->members; each; each = each->next) {
		*at++ = (struct pollfd){ .fd = member_handle(each) };
		*at++ = (struct pollfd){
			.fd = has_work(each) ? kdtls_listener_fd(each->listener) : -1,
			.events = POLLIN,
		};
	}
	if (poll(port->polled, at - port->polled, timeout_ms) < 0) {
		poll(NULL, 0, SHORTAGE_MS);
		return;
	}
	if (port->polled->revents) {
		take_news(port);
		return;
	}
	for (each = port->members, at = port->polled + 1; each; each = each->next, at += 2) {
		if (at[0].revents & POLLHUP)
			member_stop(each);
	}
	for (each = port->members, at = port->polled + 1; each; each = each->next, at += 2) {
		if (at[1].revents)
			member_work(each);
	}
}

static bool leave_if_idle(struct port *port)
{
	bool idle;

	if (port->members)
		return false;
	pthread_mutex_lock(&ports_lock);
	idle = !port->inbox;
	if (idle)
		LIST_REMOVE(port, link);
	pthread_mutex_unlock(&ports_lock);
	return idle;
}

static void free_port(struct port *port)
{
	if (port->wake >= 0)
		close(port->wake);
	free(port->polled);
	free(port);
}

static void *run(void *arg)
{
	struct port *port = arg;

	take_news(port);
	for (;;) {
		int timeout_ms = tend_members(port);

		if (leave_if_idle(port))
			break;
		run_round(port, timeout_ms);
	}
	free_port(port);
	return NULL;
}

/* The caller holds @ports_lock, which keeps a new thread from its inbox until that is filled. */
static struct port *find_or_start(const struct request *request)
{
	struct port *port;
	int errnum;

	LIST_FOREACH(port, &ports, link) {
		if (port->id == request->port && port->uid == request->uid)
			return port;
	}
	port = calloc(1, sizeof(*port));
	if (!port)
		return NULL;
	port->id = request->port;
	port->uid = request->uid;
	port->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	errnum = port->wake < 0 ? errno : thread_start(run, port);
	if (errnum) {
		free_port(port);
		errno = errnum;
		return NULL;
	}
	LIST_INSERT_HEAD(&ports, port, link);
	return port;
}

int ports_add(struct request **requests)
{
	int errnum = 0;

	pthread_mutex_lock(&ports_lock);
	while (*requests) {
		struct request *request = *requests;
		struct port *port = find_or_start(request);

		if (!port) {
			errnum = errno;
			requests = &request->next;
			continue;
		}
		*requests = request->next;
		request->next = port->inbox;
		port->inbox = request;
		eventfd_write(port->wake, 1);
	}
	pthread_mutex_unlock(&ports_lock);
	return errnum;
}

void ports_reload(void)
{
	struct port *port;

	pthread_mutex_lock(&ports_lock);
	LIST_FOREACH(port, &ports, link)
		eventfd_write(port->wake, 1);
	pthread_mutex_unlock(&ports_lock);
}
