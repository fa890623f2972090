// SPDX-License-Identifier: MIT
/*
 * Routes go into the main table, unless they cover the server. Those go into the tunnel's own
 * table, and rules send all packets there first, except the connection's own. The connection thus
 * follows the main table, whatever network the machine is on.
 *
 * For a full tunnel, that table has an answer for every address, so no route in the main table can
 * draw traffic away. Otherwise it hands back whatever the main table has a better route for.
 *
 * All of this outlives the process, and is the only record that the next run has.
 */
#include <netinet/in.h>
#include <string.h>

#include <linux/fib_rules.h>

#include "net/hash.h"
#include "net/routing.h"
#include "util/macros.h"

#define BLOCK_METRIC UINT32_MAX

#define DNS_PORT 53
#define DHCP_SERVER_PORT 67
#define DHCP_CLIENT_PORT 68
/* The kernel does not let a rule's range include 65535. */
#define HIGHEST_RULE_PORT 65534

/*
 * All tunnels share these, so that each one's connection skips the others' tables. They come just
 * before the main table's 32766, and so after the rules that `ip rule add` makes by default.
 */
enum priority {
	PRIORITY_SERVER = 32000,
	PRIORITY_OTHER_SERVER,
	PRIORITY_DHCP,
	PRIORITY_DNS,
	PRIORITY_PARTIAL_CATCH,
	PRIORITY_FULL_CATCH,
	PRIORITY_PORTLESS,
	PRIORITY_PARTIAL_LOOKUP,
	PRIORITY_FULL_LOOKUP,
	PRIORITY_END,
};

/**
 * struct plan - the arguments of routing_plan(), and what it has found out
 * @routing: what is wanted
 * @fib: what is there
 * @routes: the result
 * @rules: likewise
 * @servers: the struct endpoint that the connection may use
 * @covers: the prefixes among @routing's routes that hold one of @servers
 */
struct plan {
	const struct routing *routing;
	const struct fib *fib;
	struct set *routes;
	struct set *rules;
	struct endpoint servers[MAX_CANDIDATES + 2];
	struct set covers;
};

static const int families[] = { AF_INET, AF_INET6 };
static const struct kdtls_prefix this_network = { AF_INET, 8, 0, { 0 } };
static const struct kdtls_prefix link_local = { AF_INET6, 10, 0, { 0xfe, 0x80 } };

uint32_t routing_table(const char *name)
{
	return TABLE_BASE | (hash_text(name) & TABLE_MASK);
}

/* A note is the metric of a route to an address in 0.0.0.0/8, which no packet is sent to. */
static struct kdtls_prefix note_address(enum note note)
{
	return (struct kdtls_prefix){ AF_INET, 32, 0, { 0, 0, 0, 1 + note } };
}

static void recover_route(struct routing *routing, const struct route *route, int ifindex)
{
	if (route->ifindex == ifindex && route->metric == ROUTE_METRIC &&
	    route->type == RTN_UNICAST)
		set_add(&routing->routes, &route->destination);
	routing->is_full |= route->type == RTN_UNREACHABLE;
	for (enum note note = 0; note < NOTES && route->type == RTN_THROW; note++) {
		struct kdtls_prefix address = note_address(note);

		if (prefix_contains(&address, &route->destination))
			routing->notes[note] = route->metric;
	}
}

int routing_recover(struct routing *routing, const struct fib *fib)
{
	for (const struct route *route = set_first(&fib->routes); route;
	     route = set_next(&fib->routes, route))
		recover_route(routing, route, fib->ifindex);
	for (const struct fib_rule *rule = set_first(&fib->rules); rule;
	     rule = set_next(&fib->rules, rule)) {
		if (rule->priority != PRIORITY_SERVER)
			continue;
		routing->server = (struct endpoint){ rule->destination,
						     rule->destination_ports[0] };
		routing->uses_tcp = !rule->ip_protocol;
	}
	return set_sort(&routing->routes);
}

bool routing_has_other_full_tunnel(const struct fib *fib)
{
	for (const struct fib_rule *rule = set_first(&fib->other_rules); rule;
	     rule = set_next(&fib->other_rules, rule)) {
		if (rule->priority == PRIORITY_FULL_LOOKUP)
			return true;
	}
	return false;
}

/* A default route counts even while no server is known. */
static bool covers_server(const struct plan *plan, const struct kdtls_prefix *prefix)
{
	for (size_t i = 0; i < ARRAY_SIZE(plan->servers); i++) {
		if (prefix_contains(prefix, &plan->servers[i].address))
			return true;
	}
	return !prefix->len;
}

static void add_to_own_table(struct plan *plan, struct route route)
{
	route.table = plan->fib->table;
	set_add(plan->routes, &route);
}

/* Makes the lookup of @destination go on with the next rule. */
static void add_throw(struct plan *plan, struct kdtls_prefix destination, uint32_t metric)
{
	struct route route = { .type = RTN_THROW, .destination = destination, .metric = metric };

	add_to_own_table(plan, route);
}

static void plan_route(struct plan *plan, const struct kdtls_prefix *destination)
{
	struct route route = {
		.type = RTN_UNICAST,
		.table = RT_TABLE_MAIN,
		.destination = *destination,
		.metric = ROUTE_METRIC,
		.ifindex = plan->fib->ifindex,
	};
	bool covers = covers_server(plan, destination);

	if (covers)
		set_add(&plan->covers, destination);
	else
		set_add(plan->routes, &route);
	if (covers || plan->routing->is_full)
		add_to_own_table(plan, route);
}

static void plan_full_table(struct plan *plan, const struct set *tunnels)
{
	/* These need no device, so they hold when it is down or gone. */
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		add_to_own_table(plan, (struct route){ .type = RTN_UNREACHABLE,
						       .destination.family = families[i],
						       .metric = BLOCK_METRIC });
	}
	add_throw(plan, link_local, 1);
	for (const struct kdtls_prefix *hole = set_first(&plan->routing->exclusions); hole;
	     hole = set_next(&plan->routing->exclusions, hole)) {
		/* The notes are there. */
		if (!prefix_contains(&this_network, hole))
			add_throw(plan, *hole, 1);
	}

	/* What the main table sends into any tunnel must still get there. */
	for (const struct route *route = set_first(&plan->fib->main_routes); route;
	     route = set_next(&plan->fib->main_routes, route)) {
		if (route->destination.len && set_has(tunnels, &route->ifindex) &&
		    !prefix_contains(&link_local, &route->destination))
			add_to_own_table(plan, *route);
	}
}

static void plan_partial_table(struct plan *plan)
{
	for (const struct route *route = set_first(&plan->fib->main_routes); route;
	     route = set_next(&plan->fib->main_routes, route)) {
		for (const struct kdtls_prefix *cover = set_first(&plan->covers); cover;
		     cover = set_next(&plan->covers, cover)) {
			if (prefix_contains(cover, &route->destination))
				add_throw(plan, route->destination, 1);
		}
	}
}

static void add_rule(struct plan *plan, struct fib_rule rule)
{
	rule.table = plan->fib->table;
	set_add(plan->rules, &rule);
}

/* Lets the packets that this machine sends and @rule selects skip the tables of all tunnels. */
static void add_bypass(struct plan *plan, struct fib_rule rule)
{
	struct fib_rule end = {
		.priority = PRIORITY_END,
		.action = FR_ACT_NOP,
		.destination.family = rule.destination.family,
	};

	rule.action = FR_ACT_GOTO;
	rule.target = PRIORITY_END;
	rule.is_local = true;
	add_rule(plan, rule);
	add_rule(plan, end);
}

/*
 * The kernel also looks up routes without ports: for path MTU updates, and for rp_filter's check
 * of fragments and of ARP requests. For the server and the gateway to it, those must find the
 * main table. No rule can select a missing port, so plan_lookup() first catches what has one.
 */
static void add_portless_bypass(struct plan *plan, const struct kdtls_prefix *address)
{
	add_bypass(plan,
		   (struct fib_rule){ .priority = PRIORITY_PORTLESS, .destination = *address });
}

static void plan_way_to_server(struct plan *plan)
{
	uint16_t udp_port = plan->routing->udp_port;

	for (size_t i = 0; i < ARRAY_SIZE(plan->servers); i++) {
		const struct endpoint *server = &plan->servers[i];

		if (!server->address.family)
			continue;
		add_bypass(plan, (struct fib_rule){
					 .priority = i ? PRIORITY_OTHER_SERVER : PRIORITY_SERVER,
					 .ip_protocol = plan->routing->uses_tcp ? 0 : IPPROTO_UDP,
					 .destination = server->address,
					 .destination_ports = { server->port, server->port },
				 });
		if (udp_port && udp_port != server->port)
			add_bypass(plan, (struct fib_rule){
						 .priority = PRIORITY_OTHER_SERVER,
						 .ip_protocol = IPPROTO_UDP,
						 .destination = server->address,
						 .destination_ports = { udp_port, udp_port },
					 });
		add_portless_bypass(plan, &server->address);
	}
	for (const struct route *route = set_first(&plan->fib->main_routes); route;
	     route = set_next(&plan->fib->main_routes, route)) {
		if (route->gateway.family == AF_INET && covers_server(plan, &route->destination))
			add_portless_bypass(plan, &route->gateway);
	}
}

static void plan_lookup(struct plan *plan, int family)
{
	bool is_full = plan->routing->is_full;
	struct fib_rule all = {
		.priority = is_full ? PRIORITY_FULL_CATCH : PRIORITY_PARTIAL_CATCH,
		.action = FR_ACT_TO_TBL,
		.destination.family = family,
	};
	struct fib_rule from_port = all, to_port = all, icmp = all;

	from_port.source_ports[0] = 1;
	from_port.source_ports[1] = HIGHEST_RULE_PORT;
	to_port.destination_ports[0] = 1;
	to_port.destination_ports[1] = HIGHEST_RULE_PORT;
	icmp.ip_protocol = family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6;
	all.priority = is_full ? PRIORITY_FULL_LOOKUP : PRIORITY_PARTIAL_LOOKUP;
	add_rule(plan, from_port);
	add_rule(plan, to_port);
	add_rule(plan, icmp);
	add_rule(plan, all);
}

static void plan_full_rules(struct plan *plan)
{
	struct fib_rule dhcp = {
		.priority = PRIORITY_DHCP,
		.ip_protocol = IPPROTO_UDP,
		.destination.family = AF_INET,
		.source_ports = { DHCP_CLIENT_PORT, DHCP_CLIENT_PORT },
		.destination_ports = { DHCP_SERVER_PORT, DHCP_SERVER_PORT },
	};

	add_bypass(plan, dhcp);
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		struct fib_rule dns = {
			.priority = PRIORITY_DNS,
			.destination.family = families[i],
			.destination_ports = { DNS_PORT, DNS_PORT },
		};

		plan_lookup(plan, families[i]);
		if (plan->routing->lets_dns_out && !plan->routing->is_apart)
			add_bypass(plan, dns);
	}
}

void routing_plan(const struct routing *routing, const struct fib *fib, const struct set *tunnels,
		  struct set *routes, struct set *rules)
{
	struct plan plan = { .routing = routing, .fib = fib, .routes = routes, .rules = rules };

	plan.covers = SET_OF(struct kdtls_prefix);
	if (!routing->is_apart) {
		plan.servers[0] = routing->server;
		plan.servers[1] = routing->previous;
		memcpy(&plan.servers[2], routing->candidates, sizeof(routing->candidates));
	}
	for (const struct kdtls_prefix *destination = set_first(&routing->routes); destination;
	     destination = set_next(&routing->routes, destination))
		plan_route(&plan, destination);
	if (routing->is_full) {
		plan_full_table(&plan, tunnels);
		plan_full_rules(&plan);
	} else {
		plan_partial_table(&plan);
		for (const struct kdtls_prefix *cover = set_first(&plan.covers); cover;
		     cover = set_next(&plan.covers, cover))
			plan_lookup(&plan, cover->family);
	}
	if (!routing->is_apart && (rules->count || routing_has_other_full_tunnel(fib)))
		plan_way_to_server(&plan);
	for (enum note note = 0; note < NOTES; note++) {
		/* The host's name matters only beside the rule that holds its address. */
		if (routing->notes[note] && (note != NOTE_HOST || rules->count))
			add_throw(&plan, note_address(note), routing->notes[note]);
	}
	routes->incomplete |= plan.covers.incomplete;
	set_clear(&plan.covers);
}
