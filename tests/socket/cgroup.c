// SPDX-License-Identifier: MIT
/* An accepted socket belongs to the cgroup of the task that accepted it. */
#include <sys/stat.h>
#include <sys/syscall.h>

#include <linux/bpf.h>

#include "support/peer.h"

#define GROUP "kdtls-test"

static int load_deny_all(void)
{
	const char *license = "MIT";
	const struct bpf_insn deny[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = 0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_CGROUP_SKB,
				.insn_cnt = ARRAY_SIZE(deny),
				.insns = (uintptr_t)deny,
				.license = (uintptr_t)license };

	return syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
}

TEST(egress_rules_of_the_accepting_task_apply, ONCE | EACH_FAMILY)
{
	union bpf_attr link = { .link_create.attach_type = BPF_CGROUP_INET_EGRESS };
	int program = load_deny_all(), listener, root, group;
	pid_t child;

	/* EINVAL is for a type of program that the kernel lacks. */
	if (program < 0 && (errno == ENOSYS || errno == EINVAL))
		SKIP("this kernel has no BPF for cgroups");
	root = OK(mount_privately("cgroup2"));
	assert_true(!mkdirat(root, GROUP, 0700) || errno == EEXIST);
	group = OK(openat(root, GROUP, O_DIRECTORY));
	link.link_create.prog_fd = OK(program);
	link.link_create.target_fd = group;
	OK(syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link)));

	listener = loopback_listener(1);
	child = start_child();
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
