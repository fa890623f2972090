// SPDX-License-Identifier: MIT
/* An accepted socket is in the cgroup of the task that accepted it, but never the agent's. */
#include <sys/stat.h>
#include <sys/syscall.h>

#include <linux/bpf.h>

#include "support/agent.h"

#define GROUP "kdtls-test"

/* With @only_udp, it allows the other protocols; that is for the bind hooks. */
static int load_deny(enum bpf_attach_type hook, bool only_udp)
{
	const char *license = "MIT";
	const struct bpf_insn deny[] = {
		{ BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1,
		  offsetof(struct bpf_sock_addr, protocol), 0 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = 1 },
		{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, 1, IPPROTO_UDP },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = 0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int skipped = only_udp ? 0 : 3;
	union bpf_attr load = { .prog_type = hook == BPF_CGROUP_INET_EGRESS ?
						     BPF_PROG_TYPE_CGROUP_SKB :
						     BPF_PROG_TYPE_CGROUP_SOCK_ADDR,
				.expected_attach_type = hook,
				.insn_cnt = ARRAY_SIZE(deny) - skipped,
				.insns = (uintptr_t)(deny + skipped),
				.license = (uintptr_t)license };

	return syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
}

/* Returns a cgroup whose sockets are refused at @hook. */
static int make_group(int *root, enum bpf_attach_type hook, bool only_udp)
{
	union bpf_attr link = { .link_create.attach_type = hook };
	int program = load_deny(hook, only_udp), group;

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
	enum bpf_attach_type hook = family->domain == AF_INET ? BPF_CGROUP_INET4_BIND :
								BPF_CGROUP_INET6_BIND;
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
	enum bpf_attach_type hook = family->domain == AF_INET ? BPF_CGROUP_INET4_BIND :
								BPF_CGROUP_INET6_BIND;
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
