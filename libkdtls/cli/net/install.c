// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <linux/fib_rules.h>

#include "net/fib.h"
#include "net/install.h"
#include "net/link.h"
#include "util/macros.h"

/**
 * struct pass - one attempt at a job; it is repeated if a dump was disturbed
 * @job: the caller's
 * @rtnl: the socket
 * @lacks_ipv6: the device has refused IPv6, because that is turned off
 * @is_down: the device has refused a route, because it is down
 */
struct pass {
	struct install *job;
	struct nl_sock *rtnl;
	bool lacks_ipv6;
	bool is_down;
};

/* Keeps the first failure as the job's problem, and returns @error. */
static int check(struct pass *pass, int error, const char *action,
		 const struct kdtls_prefix *object)
{
	struct install *job = pass->job;
	char text[PREFIX_TEXT_SIZE];

	if (error && !*job->problem)
		snprintf(job->problem, sizeof(job->problem), "cannot %s%s%s: %s", action,
			 object ? " " : "", object ? prefix_format(object, text) : "",
			 strerror(-error));
	return error;
}

static bool means_no_ipv6(int error, const struct kdtls_prefix *object)
{
	return object->family == AF_INET6 &&
	       (error == -EACCES || error == -EOPNOTSUPP || error == -EAFNOSUPPORT);
}

static int add_addresses(struct pass *pass, const struct set *own, const struct set *others)
{
	struct install *job = pass->job;

	for (const struct kdtls_prefix *address = set_first(job->addresses); address;
	     address = set_next(job->addresses, address)) {
		int error;

		if (set_has(own, address) || set_has(others, address))
			continue;
		error = link_add_address(pass->rtnl, job->ifindex, address, ROUTE_METRIC - 1);
		if (means_no_ipv6(error, address))
			pass->lacks_ipv6 = true;
		else if (check(pass, error, "add the address", address))
			return error;
	}
	return 0;
}

/* An IPv6 address can have only one length, so the old one must go first. */
bool install_is_in_the_way(const struct kdtls_prefix *old, const struct set *wanted)
{
	for (const struct kdtls_prefix *address = set_first(wanted); address;
	     address = set_next(wanted, address)) {
		if (old->family == AF_INET6 && address->family == AF_INET6 &&
		    !memcmp(old->address, address->address, sizeof(old->address)))
			return true;
	}
	return false;
}

static int delete_addresses(struct pass *pass, const struct set *own, bool in_the_way)
{
	struct install *job = pass->job;

	for (const struct kdtls_prefix *address = set_first(own); address;
	     address = set_next(own, address)) {
		int error;

		if (set_has(job->addresses, address) ||
		    install_is_in_the_way(address, job->addresses) != in_the_way)
			continue;
		error = link_delete_address(pass->rtnl, job->ifindex, address);
		if (check(pass, error, "remove the address", address))
			return error;
	}
	return 0;
}

static int install_addresses(struct pass *pass)
{
	struct set own = SET_OF(struct kdtls_prefix), others = own;
	int error = link_read_addresses(pass->rtnl, pass->job->ifindex, &own, &others);

	check(pass, error, "list the addresses", NULL);
	error = error ?: delete_addresses(pass, &own, true);
	error = error ?: add_addresses(pass, &own, &others);
	error = error ?: delete_addresses(pass, &own, false);
	set_clear(&own);
	set_clear(&others);
	return error;
}

/* A route that the device cannot take now is left for the change that will allow it. */
static int add_route(struct pass *pass, const struct route *route)
{
	bool is_own = route->ifindex && route->ifindex == pass->job->ifindex;
	int error;

	if (is_own &&
	    (pass->is_down || (pass->lacks_ipv6 && route->destination.family == AF_INET6)))
		return 0;
	error = fib_add_route(pass->rtnl, route);
	if (means_no_ipv6(error, &route->destination))
		pass->lacks_ipv6 |= is_own;
	else if (error == -ENETDOWN)
		pass->is_down |= is_own;
	else
		return check(pass, error, "add the route to", &route->destination);
	return 0;
}

/* A route is added after the exceptions to it, and removed before them. */
static const unsigned int types_in_order[] = { RTN_THROW, RTN_UNICAST, RTN_UNREACHABLE };

/* One route's failure must not keep out the others, since some of them prevent leaks. */
static int add_routes(struct pass *pass, const struct set *wanted, const struct set *present)
{
	const struct route *routes = wanted->items;
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(types_in_order); i++) {
		/* Longer prefixes sort last. */
		for (size_t n = wanted->count; n--;) {
			if (routes[n].type == types_in_order[i] && !set_has(present, &routes[n]))
				error = add_route(pass, &routes[n]) ?: error;
		}
	}
	return error;
}

static int delete_routes(struct pass *pass, const struct set *wanted, const struct set *present)
{
	for (size_t i = ARRAY_SIZE(types_in_order); i--;) {
		for (const struct route *route = set_first(present); route;
		     route = set_next(present, route)) {
			int error;

			if (route->type != types_in_order[i] || set_has(wanted, route))
				continue;
			error = fib_delete_route(pass->rtnl, route);
			if (check(pass, error, "remove the route to", &route->destination))
				return error;
		}
	}
	return 0;
}

/* A bypass works only with the rule that it jumps to, and must be there before any lookup. */
static const int actions_in_order[] = { FR_ACT_NOP, FR_ACT_GOTO, FR_ACT_TO_TBL };

static int add_rules(struct pass *pass, const struct set *wanted, const struct set *present)
{
	for (size_t i = 0; i < ARRAY_SIZE(actions_in_order); i++) {
		for (const struct fib_rule *rule = set_first(wanted); rule;
		     rule = set_next(wanted, rule)) {
			int error;

			if (rule->action != actions_in_order[i] || set_has(present, rule))
				continue;
			error = fib_add_rule(pass->rtnl, rule);
			if (!means_no_ipv6(error, &rule->destination) &&
			    check(pass, error, "add a routing rule", NULL))
				return error;
		}
	}
	return 0;
}

static int delete_rules(struct pass *pass, const struct set *wanted, const struct set *present)
{
	for (size_t i = ARRAY_SIZE(actions_in_order); i--;) {
		for (const struct fib_rule *rule = set_first(present); rule;
		     rule = set_next(present, rule)) {
			int error;

			if (rule->action != actions_in_order[i] || set_has(wanted, rule))
				continue;
			error = fib_delete_rule(pass->rtnl, rule);
			if (check(pass, error, "remove a routing rule", NULL))
				return error;
		}
	}
	return 0;
}

static void warn_of_no_effect(const struct pass *pass, const struct fib *fib)
{
	const struct install *job = pass->job;
	char text[PREFIX_TEXT_SIZE];

	if (pass->lacks_ipv6)
		warnx("%s: IPv6 is turned off, so it gets no IPv6 address or route", job->name);
	if (job->routing->is_full && routing_has_other_full_tunnel(fib))
		warnx("%s: another tunnel has a default route too; the older one is used",
		      job->name);
	for (const struct route *route = set_first(&fib->main_routes); route;
	     route = set_next(&fib->main_routes, route)) {
		if (!job->routing->is_full && route->ifindex != job->ifindex &&
		    route->metric <= ROUTE_METRIC &&
		    set_has(&job->routing->routes, &route->destination)) {
			warnx("%s: %s has another route already, which stays in use", job->name,
			      prefix_format(&route->destination, text));
			return;
		}
	}
}

static int change_routing(struct pass *pass, const struct fib *fib, const struct set *routes,
			  const struct set *rules)
{
	int route_error = add_routes(pass, routes, &fib->routes);
	int error = add_rules(pass, rules, &fib->rules) ?: route_error;

	error = error ?: delete_rules(pass, rules, &fib->rules);
	return error ?: delete_routes(pass, routes, &fib->routes);
}

static int install_routing(struct pass *pass)
{
	struct set routes = SET_OF(struct route), rules = SET_OF(struct fib_rule);
	struct set tunnels = SET_OF(int);
	struct install *job = pass->job;
	struct fib fib;
	int error = fib_read(&fib, pass->rtnl, routing_table(job->name), job->ifindex);

	if (!error && job->ifindex && job->routing->is_full)
		error = link_list_tunnels(pass->rtnl, &tunnels);
	if (!error && job->ifindex) {
		routing_plan(job->routing, &fib, &tunnels, &routes, &rules);
		error = set_sort(&routes) ?: set_sort(&rules);
	}
	job->uses_rules = rules.count;
	if (!check(pass, error, "list the routes", NULL))
		error = change_routing(pass, &fib, &routes, &rules);
	if (!error && job->is_verbose)
		warn_of_no_effect(pass, &fib);
	fib_free(&fib);
	set_clear(&tunnels);
	set_clear(&routes);
	set_clear(&rules);
	return error;
}

bool install(struct install *job)
{
	struct pass pass = { .job = job, .rtnl = rtnl_open() };
	int address_error, routing_error;

	*job->problem = '\0';
	if (!pass.rtnl)
		return !check(&pass, -errno, "open a netlink socket", NULL);
	do {
		*job->problem = '\0';
		/* Addresses go first, since losing the last IPv4 one takes the routes with it. */
		address_error = job->ifindex ? install_addresses(&pass) : 0;
		routing_error = install_routing(&pass);
	} while (address_error == -EINTR || routing_error == -EINTR);
	nl_socket_free(pass.rtnl);
	return !address_error && !routing_error;
}

int install_recover(const char *name, int ifindex, struct set *addresses, struct routing *routing)
{
	struct set others = SET_OF(struct kdtls_prefix);
	struct nl_sock *rtnl = rtnl_open();
	struct fib fib;
	bool found;
	int error;

	if (!rtnl)
		return -errno;
	do {
		set_clear(addresses);
		error = fib_read(&fib, rtnl, routing_table(name), ifindex);
		error = error ?: link_read_addresses(rtnl, ifindex, addresses, &others);
		error = error ?: routing_recover(routing, &fib);
		found = fib.routes.count || fib.rules.count || addresses->count;
		fib_free(&fib);
	} while (error == -EINTR);
	set_clear(&others);
	nl_socket_free(rtnl);
	return error ?: found;
}
