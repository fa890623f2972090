/* SPDX-License-Identifier: MIT */
/* Child processes, shell commands and CPU affinity. */
#ifndef SOCKET_PROCESS_H
#define SOCKET_PROCESS_H

#include "harness.h"

#define NOBODY 65534

/* As fork(). The child may use any check, and ends with _exit(0). */
pid_t start_child(void);
void expect_child_success(pid_t child);
void wait_until_asleep(pid_t process);
/* Returns once the child is asleep. It succeeds if the event comes. */
pid_t child_waiting_for(int fd, short event);
void kill_children(void);

/* For a child: gives up root and every capability. */
void switch_user(uid_t uid);

/* Returns a descriptor of a detached mount, or -1 if the kernel lacks that file system. */
int mount_privately(const char *type);

/* Opens a cgroup with a memory limit. It outlives the test, empty, and is reused. */
int open_group(int parent, const char *name, long limit);

bool has_bpf(void);

/* Sleeps, or skips the test unless the guest's clock jumps over idle time. */
void sleep_seconds(unsigned int seconds);

/* Runs a shell command, which must succeed. */
void run(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Local packets wait in a queue of the CPU that sent them, so a sender that
 * migrates reorders them. Tests start on CPU 0; @index wraps around.
 */
void use_cpu(unsigned int index);

#endif /* SOCKET_PROCESS_H */
