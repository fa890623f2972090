// SPDX-License-Identifier: MIT
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

#include "match.h"
#include "reuseport_group.h"
#include "reuseport_member.h"
#include "common/alert.h"
#include "common/thread.h"
#include "util/clock.h"
#include "util/rendezvous.h"

/*
 * A user's listeners together may have USER_QUOTA_FACTOR times max-handshakes in progress. Each may
 * have RESERVED_HANDSHAKES regardless.
 */
#define USER_QUOTA_FACTOR 8
#define RESERVED_HANDSHAKES 4
#define RETRY_MS 100

/**
 * struct reuseport_group - freed by its thread, which exits when no listener is left
 * @link: in @groups
 * @id: the kernel's identifier of the port
 * @uid: the owner of all its listeners
 * @wake_fd: an eventfd, written when @pending or the policy has changed
 * @pending: requests of listeners that the thread has not added yet
 * @handshakes: in progress, as last counted by the thread; other groups read it for the quota
 * @members: the listeners
 * @member_count: the length of @members
 * @last_id: the id of the newest member
 * @fds: for poll(); has room for @wake_fd and two descriptors per member
 *
 * @groups_lock protects @link and @pending, and is never held across a call on a handle. The fields
 * from @members on are private to the thread.
 */
struct reuseport_group {
	LIST_ENTRY(reuseport_group) link;
	uint64_t id;
	uid_t uid;
	int wake_fd;
	struct request *pending;
	atomic_int handshakes;
	struct reuseport_member *members;
	size_t member_count;
	uint64_t last_id;
	struct pollfd *fds;
};

/*
 * How well a member matches a ClientHello. The fields are compared in this order. @weight is a
 * rendezvous hash, so a member that comes or goes moves no peer between the others.
 */
struct score {
	unsigned int name;
	unsigned int alpn;
	bool active;
	uint64_t weight;
};

static pthread_mutex_t groups_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, reuseport_group) groups;

static bool score_is_better(const struct score *a, const struct score *b)
{
	if (a->name != b->name)
		return a->name > b->name;
	if (a->alpn != b->alpn)
		return a->alpn > b->alpn;
	return a->active != b->active ? a->active : a->weight > b->weight;
}

static unsigned int address_rank(const struct reuseport_member *member,
				 const struct kdtls_offer *offer, int64_t now)
{
	if (member->state == MEMBER_DRAINING && now >= member->deadline_ms)
		return 0;
	return match_address(member->request->client_addresses, offer->peer);
}

/* Only listeners of this rank count, or else a client could choose a laxer one by its name. */
static unsigned int best_address_rank(const struct reuseport_group *group,
				      const struct kdtls_offer *offer, int64_t now)
{
	unsigned int best = 0;

	for (const struct reuseport_member *pos = group->members; pos; pos = pos->next) {
		unsigned int rank = address_rank(pos, offer, now);

		best = MAX(best, rank);
	}
	return best;
}

/* Returns the best match, or NULL with *@alert set. */
static struct reuseport_member *select_member(struct reuseport_group *group,
					      const struct kdtls_offer *offer, int *alert)
{
	struct reuseport_member *chosen = NULL;
	struct score best = {};
	int64_t now = kdtls_now_ms();
	unsigned int address = best_address_rank(group, offer, now);
	bool name_matched = false;

	if (!address) {
		*alert = ALERT_ACCESS_DENIED;
		return NULL;
	}
	for (struct reuseport_member *pos = group->members; pos; pos = pos->next) {
		struct score score = {
			.name = match_server_name(pos->request->server_names, offer->server_name),
			.alpn = match_alpn(pos->request->alpn, offer),
			.active = pos->state == MEMBER_ACTIVE,
			.weight = kdtls_rendezvous_score(pos->id, offer->peer, offer->peer_len),
		};

		if (!score.name || address_rank(pos, offer, now) != address)
			continue;
		name_matched = true;
		if (score.alpn && score_is_better(&score, &best)) {
			best = score;
			chosen = pos;
		}
	}
	if (!chosen)
		*alert = name_matched ? ALERT_NO_APPLICATION_PROTOCOL : ALERT_UNRECOGNIZED_NAME;
	return chosen;
}

/* All users share the agent's memory and descriptors, so none may take them all. */
static bool is_over_quota(const struct reuseport_group *group,
			  const struct reuseport_member *member)
{
	const struct reuseport_group *pos;
	long total = 0;

	if (reuseport_member_handshakes(member) < RESERVED_HANDSHAKES)
		return false;
	pthread_mutex_lock(&groups_lock);
	LIST_FOREACH(pos, &groups, link)
		total += pos->uid == group->uid ? pos->handshakes : 0;
	pthread_mutex_unlock(&groups_lock);
	return total >= USER_QUOTA_FACTOR * member->policy->settings.handshakes.value;
}

static void log_no_match(const struct reuseport_group *group, const struct kdtls_offer *offer,
			 int alert)
{
	const char *local = group->members->address, *name = offer->server_name;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];

	kdtls_sockaddr_format(offer->peer, offer->peer_len, peer);
	if (alert == ALERT_ACCESS_DENIED)
		log_ratelimited(group->uid, "on %s from %s: no listener serves this address", local,
				peer);
	else if (alert == ALERT_UNRECOGNIZED_NAME && name)
		log_ratelimited(group->uid, "on %s from %s: no listener serves the name %s", local,
				peer, name);
	else if (alert == ALERT_UNRECOGNIZED_NAME)
		log_ratelimited(group->uid,
				"on %s from %s: no listener serves a hello without a name", local,
				peer);
	else if (name)
		log_ratelimited(
			group->uid,
			"on %s from %s: no listener serves its ALPN protocols for the name %s",
			local, peer, name);
	else
		log_ratelimited(
			group->uid,
			"on %s from %s: no listener serves its ALPN protocols for a hello without a name",
			local, peer);
}

/* Returning NULL without an alert drops the ClientHello, and the client retransmits it. */
static struct kdtls_listener *route_hello(void *arg, const struct kdtls_offer *offer, int *alert)
{
	struct reuseport_group *group = arg;
	struct reuseport_member *member = select_member(group, offer, alert);

	if (!member) {
		log_no_match(group, offer, *alert);
		return NULL;
	}
	if (!reuseport_member_is_ready(member))
		return NULL;
	if (!is_over_quota(group, member))
		return member->listener;
	log_ratelimited(group->uid, "on %s: the user has too many handshakes; raise max-handshakes",
			member->address);
	return NULL;
}

static bool add_member(struct reuseport_group *group, struct request *request)
{
	struct pollfd *fds = reallocarray(group->fds, 2 * group->member_count + 3, sizeof(*fds));
	struct reuseport_member *member = fds ? reuseport_member_new(request, ++group->last_id) :
						NULL;

	group->fds = fds ?: group->fds;
	if (!member)
		return false;
	member->next = group->members;
	group->members = member;
	group->member_count++;
	return true;
}

static void apply_updates(struct reuseport_group *group)
{
	struct request *request, *next;
	eventfd_t unused;

	eventfd_read(group->wake_fd, &unused);
	pthread_mutex_lock(&groups_lock);
	request = group->pending;
	group->pending = NULL;
	pthread_mutex_unlock(&groups_lock);

	for (; request; request = next) {
		next = request->next;
		while (!add_member(group, request))
			poll(NULL, 0, RETRY_MS);
	}
	for (struct reuseport_member *pos = group->members; pos; pos = pos->next) {
		if (pos->state != MEMBER_DRAINING)
			reuseport_member_configure(pos, route_hello, group);
	}
}

/* Retries waiting members and frees drained ones. Returns the timeout for poll(). */
static int run_timers(struct reuseport_group *group)
{
	int64_t now = kdtls_now_ms(), next = INT64_MAX;
	int handshakes = 0;

	for (struct reuseport_member **link = &group->members, *member; (member = *link);) {
		if (member->state == MEMBER_WAITING && now >= member->deadline_ms)
			reuseport_member_configure(member, route_hello, group);
		if (member->state == MEMBER_DRAINING && now >= member->deadline_ms &&
		    !reuseport_member_handshakes(member)) {
			*link = member->next;
			group->member_count--;
			reuseport_member_free(member);
			continue;
		}
		if (member->state != MEMBER_ACTIVE && member->deadline_ms > now)
			next = MIN(next, member->deadline_ms);
		handshakes += reuseport_member_handshakes(member);
		link = &member->next;
	}
	group->handshakes = handshakes;
	return next == INT64_MAX ? -1 : next - now;
}

static bool has_work(const struct reuseport_member *member)
{
	return member->state == MEMBER_ACTIVE ||
	       (member->state == MEMBER_DRAINING && reuseport_member_handshakes(member));
}

/* Handles updates first, then cancellations, so that no ClientHello sees a stale member list. */
static void poll_once(struct reuseport_group *group, int timeout_ms)
{
	struct pollfd *pfd = group->fds;
	struct reuseport_member *pos;

	*pfd++ = (struct pollfd){ .fd = group->wake_fd, .events = POLLIN };
	for (pos = group->members; pos; pos = pos->next) {
		*pfd++ = (struct pollfd){ .fd = reuseport_member_handle(pos) };
		*pfd++ = (struct pollfd){
			.fd = has_work(pos) ? kdtls_listener_fd(pos->listener) : -1,
			.events = POLLIN,
		};
	}
	if (poll(group->fds, pfd - group->fds, timeout_ms) < 0) {
		poll(NULL, 0, RETRY_MS);
		return;
	}
	if (group->fds->revents) {
		apply_updates(group);
		return;
	}
	for (pos = group->members, pfd = group->fds + 1; pos; pos = pos->next, pfd += 2) {
		if (pfd[0].revents & POLLHUP)
			reuseport_member_stop(pos);
	}
	for (pos = group->members, pfd = group->fds + 1; pos; pos = pos->next, pfd += 2) {
		if (pfd[1].revents)
			reuseport_member_accept(pos);
	}
}

static bool unlink_if_empty(struct reuseport_group *group)
{
	bool empty;

	if (group->members)
		return false;
	pthread_mutex_lock(&groups_lock);
	empty = !group->pending;
	if (empty)
		LIST_REMOVE(group, link);
	pthread_mutex_unlock(&groups_lock);
	return empty;
}

static void free_group(struct reuseport_group *group)
{
	if (group->wake_fd >= 0)
		close(group->wake_fd);
	free(group->fds);
	free(group);
}

static void *group_thread(void *arg)
{
	struct reuseport_group *group = arg;

	apply_updates(group);
	for (;;) {
		int timeout_ms = run_timers(group);

		if (unlink_if_empty(group))
			break;
		poll_once(group, timeout_ms);
	}
	free_group(group);
	return NULL;
}

/* The caller holds @groups_lock, so a new thread cannot find @pending still empty and exit. */
static struct reuseport_group *find_or_start(const struct request *request)
{
	struct reuseport_group *group;
	int errnum;

	LIST_FOREACH(group, &groups, link) {
		if (group->id == request->port && group->uid == request->uid)
			return group;
	}
	group = calloc(1, sizeof(*group));
	if (!group)
		return NULL;
	group->id = request->port;
	group->uid = request->uid;
	group->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	errnum = group->wake_fd < 0 ? errno : thread_start(group_thread, group);
	if (errnum) {
		free_group(group);
		errno = errnum;
		return NULL;
	}
	LIST_INSERT_HEAD(&groups, group, link);
	return group;
}

int reuseport_groups_add(struct request **requests)
{
	int errnum = 0;

	pthread_mutex_lock(&groups_lock);
	while (*requests) {
		struct request *request = *requests;
		struct reuseport_group *group = find_or_start(request);

		if (!group) {
			errnum = errno;
			requests = &request->next;
			continue;
		}
		*requests = request->next;
		request->next = group->pending;
		group->pending = request;
		eventfd_write(group->wake_fd, 1);
	}
	pthread_mutex_unlock(&groups_lock);
	return errnum;
}

void reuseport_groups_reload(void)
{
	struct reuseport_group *group;

	pthread_mutex_lock(&groups_lock);
	LIST_FOREACH(group, &groups, link)
		eventfd_write(group->wake_fd, 1);
	pthread_mutex_unlock(&groups_lock);
}
