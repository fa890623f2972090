// SPDX-License-Identifier: MIT
#include <errno.h>

#include <linux/fib_rules.h>

#include "net/fib.h"
#include "net/prefix.h"

/*
 * By default networkd deletes all rules and routes but its own and the kernel's, and a full tunnel
 * would leak until they are back. So the rules and the tunnel's table pass as the kernel's, and
 * the table's number identifies them.
 */
#define SPARED_PROTOCOL RTPROT_KERNEL

static uint8_t protocol_for(uint32_t table)
{
	return table == RT_TABLE_MAIN ? OWN_PROTOCOL : SPARED_PROTOCOL;
}

static bool is_ip(int family)
{
	return family == AF_INET || family == AF_INET6;
}

static struct kdtls_prefix read_host(const struct nlattr *attribute, int family)
{
	return attribute ? rtnl_get_prefix(attribute, family, prefix_max_len(family)) :
			   (struct kdtls_prefix){};
}

static int read_route(struct nlmsghdr *reply, void *arg)
{
	const struct rtmsg *header = nlmsg_data(reply);
	struct nlattr *attributes[RTA_MAX + 1];
	int family = header->rtm_family;
	struct fib *fib = arg;
	struct route route;

	if (!is_ip(family) || header->rtm_flags & RTM_F_CLONED)
		return 0;
	if (nlmsg_parse(reply, sizeof(*header), attributes, RTA_MAX, NULL))
		return -EBADMSG;
	route = (struct route){
		.type = header->rtm_type,
		.table = rtnl_get_u32(attributes[RTA_TABLE]),
		.destination = rtnl_get_prefix(attributes[RTA_DST], family, header->rtm_dst_len),
		.metric = rtnl_get_u32(attributes[RTA_PRIORITY]),
		/* IPv6 reports the loopback device for the other types. */
		.ifindex = header->rtm_type == RTN_UNICAST ? rtnl_get_u32(attributes[RTA_OIF]) : 0,
		.gateway = read_host(attributes[RTA_GATEWAY], family),
		.source = read_host(attributes[RTA_PREFSRC], family),
	};
	if (header->rtm_protocol == protocol_for(route.table) &&
	    (route.table == fib->table ||
	     (route.table == RT_TABLE_MAIN && fib->ifindex && route.ifindex == fib->ifindex)))
		set_add(&fib->routes, &route);
	else if (route.table == RT_TABLE_MAIN)
		set_add(&fib->main_routes, &route);
	return 0;
}

static int read_rule(struct nlmsghdr *reply, void *arg)
{
	const struct fib_rule_hdr *header = nlmsg_data(reply);
	struct nlattr *attributes[FRA_MAX + 1];
	struct fib *fib = arg;
	struct fib_rule rule;

	if (nlmsg_parse(reply, sizeof(*header), attributes, FRA_MAX, NULL))
		return -EBADMSG;
	if (!is_ip(header->family) || rtnl_get_u8(attributes[FRA_PROTOCOL]) != SPARED_PROTOCOL ||
	    (rtnl_get_u32(attributes[FRA_TABLE]) & ~TABLE_MASK) != TABLE_BASE)
		return 0;
	rule = (struct fib_rule){
		.priority = rtnl_get_u32(attributes[FRA_PRIORITY]),
		.table = rtnl_get_u32(attributes[FRA_TABLE]),
		.target = rtnl_get_u32(attributes[FRA_GOTO]),
		.action = header->action,
		.ip_protocol = rtnl_get_u8(attributes[FRA_IP_PROTO]),
		.is_local = !!attributes[FRA_IIFNAME],
		.destination = rtnl_get_prefix(attributes[FRA_DST], header->family,
					       header->dst_len),
	};
	nla_memcpy(rule.source_ports, attributes[FRA_SPORT_RANGE], sizeof(rule.source_ports));
	nla_memcpy(rule.destination_ports, attributes[FRA_DPORT_RANGE],
		   sizeof(rule.destination_ports));
	set_add(rule.table == fib->table ? &fib->rules : &fib->other_rules, &rule);
	return 0;
}

int fib_read(struct fib *fib, struct nl_sock *rtnl, uint32_t table, int ifindex)
{
	int error;

	*fib = (struct fib){
		.table = table,
		.ifindex = ifindex,
		.routes = SET_OF(struct route),
		.rules = SET_OF(struct fib_rule),
		.main_routes = SET_OF(struct route),
		.other_rules = SET_OF(struct fib_rule),
	};
	error = rtnl_dump(rtnl, RTM_GETROUTE, sizeof(struct rtmsg), read_route, fib);
	error = error ?: rtnl_dump(rtnl, RTM_GETRULE, sizeof(struct fib_rule_hdr), read_rule, fib);
	error = error ?: set_sort(&fib->routes);
	error = error ?: set_sort(&fib->rules);
	error = error ?: set_sort(&fib->main_routes);
	return error ?: set_sort(&fib->other_rules);
}

void fib_free(struct fib *fib)
{
	set_clear(&fib->routes);
	set_clear(&fib->rules);
	set_clear(&fib->main_routes);
	set_clear(&fib->other_rules);
}

static int change_route(struct nl_sock *rtnl, int type, int flags, const struct route *route)
{
	struct rtmsg header = {
		.rtm_family = route->destination.family,
		.rtm_dst_len = route->destination.len,
		.rtm_protocol = protocol_for(route->table),
		/*
		 * To check another program's new route, the kernel looks for its gateway among the
		 * routes of link scope. It must not find our table's there.
		 */
		.rtm_scope = route->table == RT_TABLE_MAIN ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE,
		.rtm_type = route->type,
		.rtm_flags = route->gateway.family ? RTNH_F_ONLINK : 0,
	};
	struct nl_msg *request = rtnl_message(type, flags, &header, sizeof(header));

	if (!request)
		return -ENOMEM;
	nla_put_u32(request, RTA_TABLE, route->table);
	nla_put_u32(request, RTA_PRIORITY, route->metric);
	if (route->ifindex)
		nla_put_u32(request, RTA_OIF, route->ifindex);
	rtnl_put_address(request, RTA_DST, &route->destination);
	rtnl_put_address(request, RTA_GATEWAY, &route->gateway);
	rtnl_put_address(request, RTA_PREFSRC, &route->source);
	return rtnl_request(rtnl, request, NULL, NULL);
}

int fib_add_route(struct nl_sock *rtnl, const struct route *route)
{
	/* Appending lets an equal route of another device stay, and stay in use. */
	int error = change_route(rtnl, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_APPEND, route);

	return error == -EEXIST ? 0 : error;
}

int fib_delete_route(struct nl_sock *rtnl, const struct route *route)
{
	int error = change_route(rtnl, RTM_DELROUTE, 0, route);

	return error == -ESRCH ? 0 : error;
}

static int change_rule(struct nl_sock *rtnl, int type, int flags, const struct fib_rule *rule)
{
	struct fib_rule_hdr header = {
		.family = rule->destination.family,
		.dst_len = rule->destination.len,
		.action = rule->action,
	};
	struct nl_msg *request = rtnl_message(type, flags, &header, sizeof(header));

	if (!request)
		return -ENOMEM;
	nla_put_u8(request, FRA_PROTOCOL, SPARED_PROTOCOL);
	nla_put_u32(request, FRA_PRIORITY, rule->priority);
	nla_put_u32(request, FRA_TABLE, rule->table);
	if (rule->target)
		nla_put_u32(request, FRA_GOTO, rule->target);
	if (rule->ip_protocol)
		nla_put_u8(request, FRA_IP_PROTO, rule->ip_protocol);
	if (rule->is_local)
		nla_put_string(request, FRA_IIFNAME, "lo");
	if (rule->destination.len)
		rtnl_put_address(request, FRA_DST, &rule->destination);
	if (rule->source_ports[0])
		nla_put(request, FRA_SPORT_RANGE, sizeof(rule->source_ports), rule->source_ports);
	if (rule->destination_ports[0])
		nla_put(request, FRA_DPORT_RANGE, sizeof(rule->destination_ports),
			rule->destination_ports);
	return rtnl_request(rtnl, request, NULL, NULL);
}

int fib_add_rule(struct nl_sock *rtnl, const struct fib_rule *rule)
{
	int error = change_rule(rtnl, RTM_NEWRULE, NLM_F_CREATE | NLM_F_EXCL, rule);

	return error == -EEXIST ? 0 : error;
}

int fib_delete_rule(struct nl_sock *rtnl, const struct fib_rule *rule)
{
	int error = change_rule(rtnl, RTM_DELRULE, 0, rule);

	return error == -ENOENT ? 0 : error;
}
