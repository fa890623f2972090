// SPDX-License-Identifier: MIT
/*
 * A cgroup's BPF programs. An accepted socket is in the cgroup of the task that accepted it, but
 * never the agent's.
 */
#include <sys/stat.h>
#include <sys/syscall.h>

#include <linux/bpf.h>

#include "support/agent.h"

#define GROUP "kdtls-test"

#define SET(reg, value)                                       \
	{                                                     \
		BPF_ALU64 | BPF_MOV | BPF_K, reg, 0, 0, value \
	}
#define EXIT                               \
	{                                  \
		.code = BPF_JMP | BPF_EXIT \
	}
#define BY_FAMILY(v4, v6) (family->domain == AF_INET ? BPF_CGROUP_##v4 : BPF_CGROUP_##v6)

struct program {
	struct bpf_insn code[16];
	size_t count;
};

static const struct program deny_all = { { SET(BPF_REG_0, 0), EXIT }, 2 };

/* A program that writes @value at @offset of its struct bpf_sock_addr, and allows the call */
static struct program storing(short offset, int value)
{
	return (struct program){ { SET(BPF_REG_2, value),
				   { BPF_STX | BPF_MEM | BPF_W, BPF_REG_1, BPF_REG_2, offset, 0 },
				   SET(BPF_REG_0, 1),
				   EXIT },
				 4 };
}

static struct program setting_port(u16 port)
{
	return storing(offsetof(struct bpf_sock_addr, user_port), htons(port));
}

static int load_program(enum bpf_attach_type hook, size_t count, const struct bpf_insn *code)
{
	const char *license = "MIT";
	union bpf_attr load = { .prog_type = hook == BPF_CGROUP_INET_EGRESS ?
						     BPF_PROG_TYPE_CGROUP_SKB :
						     BPF_PROG_TYPE_CGROUP_SOCK_ADDR,
				.expected_attach_type = hook,
				.insn_cnt = count,
				.insns = (uintptr_t)code,
				.license = (uintptr_t)license };

	return syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
}

static int make_group_with(int *root, enum bpf_attach_type hook, size_t count,
			   const struct bpf_insn *code)
{
	union bpf_attr link = { .link_create.attach_type = hook };
	int program = load_program(hook, count, code), group;

	/* EINVAL is for a type of program that the kernel lacks. */
	if (program < 0 && (errno == EINVAL || !has_bpf()))
		SKIP("this kernel has no BPF for cgroups");
	*root = OK(mount_privately("cgroup2"));
	assert_true(!mkdirat(*root, GROUP, 0700) || errno == EEXIST);
	group = OK(openat(*root, GROUP, O_DIRECTORY));
	link.link_create.prog_fd = OK(program);
	link.link_create.target_fd = group;
	OK(syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link)));
	return group;
}

/* Returns a cgroup whose sockets are refused at @hook. @only_udp is for the bind hooks. */
static int make_group(int *root, enum bpf_attach_type hook, bool only_udp)
{
	const struct bpf_insn deny[] = {
		{ BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1,
		  offsetof(struct bpf_sock_addr, protocol), 0 },
		SET(BPF_REG_0, 1),
		{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, 1, IPPROTO_UDP },
		SET(BPF_REG_0, 0),
		EXIT,
	};
	int skipped = only_udp ? 0 : 3;

	return make_group_with(root, hook, ARRAY_SIZE(deny) - skipped, deny + skipped);
}

/* A socket keeps the programs of the cgroup that it was made in, even once that is removed. */
static int socket_under(enum bpf_attach_type hook, struct program program)
{
	int root, group = make_group_with(&root, hook, program.count, program.code), fd;

	write_file(group, "cgroup.procs", "0");
	fd = dtls_socket();
	write_file(root, "cgroup.procs", "0");
	WAIT_UNTIL(!unlinkat(root, GROUP, AT_REMOVEDIR));
	return fd;
}

static struct peer *peer_under(int udp, enum bpf_attach_type hook, struct program program)
{
	struct peer *peer = peer_on(udp, DTLS_ROLE_CLIENT);

	peer_connect(peer, socket_under(hook, program));
	peer_establish(peer);
	return peer;
}

TEST(egress_rules_of_the_accepting_task_apply, ONCE | EACH_FAMILY)
{
	int root, group = make_group(&root, BPF_CGROUP_INET_EGRESS, false),
		  listener = loopback_listener(1);
	pid_t child = start_child();

	if (!child) {
		struct peer *peer = peer_calling(local_address(listener));

		write_file(group, "cgroup.procs", "0");
		peer_accept(peer, listener);
		peer_establish(peer);
		FAILS(try_send(peer->dtls, 0), EPERM);
		expect_nothing_received(peer);
		_exit(0);
	}
	expect_child_success(child);
	expect_quiet_and_working(peer_established_through(listener));
	WAIT_UNTIL(!unlinkat(root, GROUP, AT_REMOVEDIR));
}

TEST(with_an_agent_those_of_the_listener_apply, ONCE)
{
	int root, group = make_group(&root, BPF_CGROUP_INET_EGRESS, false), mute, handle;
	struct agent *agent = agent_start();
	int listener = named_server("server");
	struct peer *peer;
	pid_t child;

	OK(listen(listener, 1));
	handle = agent_take(agent)->fd;
	write_file(group, "cgroup.procs", "0");
	mute = loopback_dtls_socket();
	write_file(root, "cgroup.procs", "0");
	set_text(mute, DTLS_IDENTITY, "server");

	peer = peer_calling(local_address(listener));
	child = start_child();
	if (!child) {
		write_file(group, "cgroup.procs", "0");
		agent_finish(agent_admit(handle, peer), peer);
		_exit(0);
	}
	expect_child_success(child);
	accept_established(peer, listener);
	expect_quiet_and_working(peer);

	OK(listen(mute, 1));
	peer = agent_serve(agent_take(agent)->fd);
	accept_established(peer, mute);
	FAILS(try_send(peer->dtls, 0), EPERM);
	WAIT_UNTIL(!unlinkat(root, GROUP, AT_REMOVEDIR));
}

TEST(a_rule_against_bind_lets_clients_connect, ONCE | EACH_FAMILY)
{
	enum bpf_attach_type hook = BY_FAMILY(INET4_BIND, INET6_BIND);
	int root, group = make_group(&root, hook, false), udp = loopback_udp_socket();
	pid_t child = start_child();

	if (!child) {
		struct peer *peer = peer_on(udp, DTLS_ROLE_CLIENT);

		write_file(group, "cgroup.procs", "0");
		FAILS(try_bind(dtls_socket(), wildcard_address(0)), EPERM);
		peer_connect(peer, dtls_socket());
		peer_establish(peer);
		expect_quiet_and_working(peer);
		_exit(0);
	}
	expect_child_success(child);
	WAIT_UNTIL(!unlinkat(root, GROUP, AT_REMOVEDIR));
}

TEST(a_rule_against_udp_ports_covers_those_that_it_binds, ONCE | EACH_FAMILY)
{
	enum bpf_attach_type hook = BY_FAMILY(INET4_BIND, INET6_BIND);
	int root, group = make_group(&root, hook, true);
	pid_t child = start_child();

	if (!child) {
		write_file(group, "cgroup.procs", "0");
		FAILS(try_bind(dtls_socket(), wildcard_address(4433)), EPERM);
		_exit(0);
	}
	expect_child_success(child);
	WAIT_UNTIL(!unlinkat(root, GROUP, AT_REMOVEDIR));
}

TEST(a_connect_program_refuses_or_redirects, ONCE | EACH_FAMILY)
{
	enum bpf_attach_type hook = BY_FAMILY(INET4_CONNECT, INET6_CONNECT);
	union address target = local_address(loopback_udp_socket()), name;
	int fd = socket_under(hook, deny_all);

	FAILS(try_connect(fd, target), EPERM);
	fd = socket_under(hook, setting_port(port_of(target)));
	connect_to(fd, address_of(family->loopback, 9));
	OK(getpeername(fd, &name.any, &(socklen_t){ sizeof(name) }));
	RETURNS(port_of(name), port_of(target));
}

/* Taking a port can sleep, and a program cannot. This one refuses the call if its bind fails. */
TEST(a_connect_program_cannot_bind_a_port, ONCE)
{
	const struct program program = {
		{
			{ BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, -16, 0 },
			{ BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, -8, 0 },
			{ BPF_ST | BPF_MEM | BPF_H, BPF_REG_10, 0, -16, AF_INET },
			{ BPF_ST | BPF_MEM | BPF_H, BPF_REG_10, 0, -14, htons(4433) },
			{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10, 0, 0 },
			{ BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_2, 0, 0, -16 },
			SET(BPF_REG_3, sizeof(struct sockaddr_in)),
			{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_bind },
			{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_0, 0, 2, 0 },
			SET(BPF_REG_0, 1),
			EXIT,
			SET(BPF_REG_0, 0),
			EXIT,
		},
		13
	};
	int fd = socket_under(BPF_CGROUP_INET4_CONNECT, program);

	FAILS(try_connect(fd, local_address(loopback_udp_socket())), EPERM);
	RETURNS(port_of(local_address(fd)), 0);
}

static ssize_t send_to_port(struct peer *peer, u16 port)
{
	union address to = address_of(family->loopback, port);

	return sendto(peer->dtls, "named", strlen("named"), 0, &to.any, sizeof(to));
}

TEST(a_sendmsg_program_refuses_or_redirects_a_named_destination, ONCE | EACH_FAMILY)
{
	enum bpf_attach_type hook = strchr(family->loopback, '.') ? BPF_CGROUP_UDP4_SENDMSG :
								    BPF_CGROUP_UDP6_SENDMSG;
	int udp = loopback_udp_socket();
	struct peer *peer = peer_under(udp, hook, deny_all);

	FAILS(send_to_port(peer, port_of(local_address(udp))), EPERM);
	expect_quiet_and_working(peer);

	udp = loopback_udp_socket();
	peer = peer_under(udp, hook, setting_port(port_of(local_address(udp))));
	OK(send_to_port(peer, 9));
	peer_expect_text(peer, "named");
}

TEST(a_sendmsg_program_cannot_set_the_source, ONCE)
{
	int udp = loopback_udp_socket();
	struct peer *peer = peer_under(udp, BPF_CGROUP_UDP4_SENDMSG,
				       storing(offsetof(struct bpf_sock_addr, msg_src_ip4),
					       htonl(INADDR_LOOPBACK + 1)));

	FAILS(send_to_port(peer, port_of(local_address(udp))), EOPNOTSUPP);
}

TEST(programs_translate_the_addresses_that_are_reported, ONCE | EACH_FAMILY)
{
	union address name;
	socklen_t len = sizeof(name);
	struct peer *peer;

	peer = peer_under(loopback_udp_socket(), BY_FAMILY(UDP4_RECVMSG, UDP6_RECVMSG),
			  setting_port(9));
	peer_send_text(peer, "from where?");
	OK(recvfrom(peer->dtls, NULL, 0, 0, &name.any, &len));
	RETURNS(port_of(name), 9);

	peer = peer_under(loopback_udp_socket(), BY_FAMILY(INET4_GETPEERNAME, INET6_GETPEERNAME),
			  setting_port(9));
	OK(getpeername(peer->dtls, &name.any, &len));
	RETURNS(port_of(name), 9);
}
