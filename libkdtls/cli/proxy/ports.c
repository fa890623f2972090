// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/map.h"
#include "proxy/ports.h"

/* The kernel chooses at random among the ports that have no socket, reserved or not. */
#define MAX_DRAWS 32

TAILQ_HEAD(port_list, port);

/**
 * struct owner - exists while it has a port
 * @reserved: its reserved ports, in the order in which it reuses them
 * @reserved_count: the length of @reserved
 * @ports: how many it has, reserved or in use
 * @name: its key among the owners
 */
struct owner {
	struct port_list reserved;
	size_t reserved_count;
	size_t ports;
	char name[];
};

/**
 * struct port - a port that is in use or reserved
 * @link: entry among all reserved ports
 * @owner_link: entry among those of @owner
 * @owner: who has or last had a flow on it
 * @released_at: when its reservation began
 * @number: in host byte order
 */
struct port {
	TAILQ_ENTRY(port) link;
	TAILQ_ENTRY(port) owner_link;
	struct owner *owner;
	int64_t released_at;
	uint16_t number;
};

static struct map owners;
/* All reserved ports, oldest first and by number */
static struct port_list reserved = TAILQ_HEAD_INITIALIZER(reserved);
static struct port *reservations[UINT16_MAX + 1];

static struct owner *get_owner(const char *name)
{
	struct owner *owner = map_get(&owners, map_text(name));

	if (!owner) {
		owner = calloc(1, sizeof(*owner) + strlen(name) + 1);
		if (!owner || !map_set(&owners, map_text(name), owner)) {
			free(owner);
			return NULL;
		}
		TAILQ_INIT(&owner->reserved);
		strcpy(owner->name, name);
	}
	owner->ports++;
	return owner;
}

static void free_port(struct port *port)
{
	struct owner *owner = port->owner;

	free(port);
	if (!owner || --owner->ports)
		return;
	map_remove(&owners, map_text(owner->name));
	free(owner);
}

static void end_reservation(struct port *port)
{
	reservations[port->number] = NULL;
	TAILQ_REMOVE(&reserved, port, link);
	TAILQ_REMOVE(&port->owner->reserved, port, owner_link);
	port->owner->reserved_count--;
	free_port(port);
}

void ports_release(struct port *port, int64_t now)
{
	port->released_at = now;
	reservations[port->number] = port;
	TAILQ_INSERT_TAIL(&reserved, port, link);
	TAILQ_INSERT_TAIL(&port->owner->reserved, port, owner_link);
	port->owner->reserved_count++;
}

/* Returns the oldest reserved port if it is at least @age old, or NULL. */
static struct port *oldest(int64_t age, int64_t now)
{
	struct port *port = TAILQ_FIRST(&reserved);

	return port && now - port->released_at >= age ? port : NULL;
}

/* Each draw has a new socket, since one that had a reserved port may hold a late reply. */
static int connect_unreserved(const union udp_address *service)
{
	for (int i = 0; i < MAX_DRAWS; i++) {
		int fd = udp_connect(service, 0);

		if (fd < 0 || !reservations[udp_local_port(fd)])
			return fd;
		close(fd);
	}
	errno = EAGAIN;
	return -1;
}

/* Another program may have taken a reserved port, so each of these tries several. */
static int connect_expendable(const union udp_address *service, int64_t now)
{
	struct port *port;

	errno = EAGAIN;
	for (int i = 0; i < MAX_DRAWS && (port = oldest(PORTS_MIN_RESERVE, now)); i++) {
		int fd = udp_connect(service, port->number);

		if (fd >= 0 || errno != EAGAIN)
			return fd;
		end_reservation(port);
		errno = EAGAIN;
	}
	return -1;
}

static int connect_own(const union udp_address *service, struct owner *owner)
{
	errno = EAGAIN;
	for (size_t i = 0; i < MAX_DRAWS && i < owner->reserved_count; i++) {
		struct port *port = TAILQ_FIRST(&owner->reserved);
		int fd = udp_connect(service, port->number);

		if (fd >= 0 || errno != EAGAIN)
			return fd;
		TAILQ_REMOVE(&owner->reserved, port, owner_link);
		TAILQ_INSERT_TAIL(&owner->reserved, port, owner_link);
	}
	return -1;
}

/* A peer's own ports come last, since one identity may stand for many UDP clients. */
static int connect_for(const union udp_address *service, struct owner *owner, int64_t now)
{
	int fd = owner->reserved_count >= PORTS_PER_OWNER ? connect_own(service, owner) : -1;

	if (fd < 0)
		fd = connect_unreserved(service);
	if (fd < 0 && errno == EAGAIN)
		fd = connect_expendable(service, now);
	if (fd < 0 && errno == EAGAIN)
		fd = connect_own(service, owner);
	return fd;
}

int ports_connect(const union udp_address *service, const char *owner, int64_t now,
		  struct port **taken)
{
	struct port *port;
	int fd, errnum;

	while ((port = oldest(PORTS_RESERVE, now)))
		end_reservation(port);

	/* The reservation is allocated here, so that ports_release() cannot fail. */
	port = calloc(1, sizeof(*port));
	if (!port)
		return -1;
	port->owner = get_owner(owner);
	fd = port->owner ? connect_for(service, port->owner, now) : -1;
	if (fd < 0) {
		errnum = errno;
		free_port(port);
		errno = errnum;
		return -1;
	}
	port->number = udp_local_port(fd);
	if (reservations[port->number])
		end_reservation(reservations[port->number]);
	*taken = port;
	return fd;
}
