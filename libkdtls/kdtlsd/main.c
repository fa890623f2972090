// SPDX-License-Identifier: MIT
/*
 * kdtlsd(8). The main thread receives requests and signals. It never makes a call on a handle,
 * which could block. Each client has its own thread (client.c), and so has each group of listeners
 * that share a port (reuseport_group.c).
 */
#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "client.h"
#include "config_cache.h"
#include "netlink.h"
#include "reuseport_group.h"
#include "service/notify.h"

#define EXIT_USAGE 2
#define RETRY_MS 100
/* A namespace's whole quota of requests, so that one batch holds all the waiting listeners. */
#define REQUEST_BUDGET 4096

/* Requests that have been taken from the kernel, but have no thread yet. */
struct backlog {
	struct request *client;
	struct request *listeners;
};

static const char help[] =
	"Usage: kdtlsd [OPTION...]\n"
	"\n"
	"Run the handshakes of the DTLS sockets in this network namespace. The agent\n"
	"stays in the foreground, and reloads its files on SIGHUP.\n"
	"\n"
	"Options:\n"
	"  --ca FILE|FOLDER   trust these CAs instead of the system's roots or the CAs\n"
	"                     in the settings file (repeatable)\n"
	"  --crl FILE|FOLDER  also refuse the certificates that these CRLs revoke\n"
	"                     (repeatable)\n"
	"  --config FILE      read the settings from FILE\n"
	"                     (default: " DEFAULT_CONFIG_FILE ")\n"
	"  --check            check the settings and the files that they name, and exit\n"
	"  --help             print this help\n"
	"  --version          print the version\n"
	"\n"
	"See kdtlsd(8) and kdtlsd.conf(5) for details.\n";

static _Noreturn void fail_usage(void)
{
	fputs("Try 'kdtlsd --help'.\n", stderr);
	exit(EXIT_USAGE);
}

static void add_path(struct path_flags *flags, const char *path, const char *what)
{
	if (flags->count == SETTINGS_MAX_PATHS) {
		log_message("there are more than %d %s files; put them in a folder",
			    SETTINGS_MAX_PATHS, what);
		fail_usage();
	}
	flags->paths[flags->count++] = path;
}

/* Returns whether --check was given. */
static bool parse_options(int argc, char **argv, struct policy_sources *sources)
{
	static const struct option options[] = {
		{ "ca", required_argument, NULL, 'a' },
		{ "config", required_argument, NULL, 'c' },
		{ "check", no_argument, NULL, 'k' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ "crl", required_argument, NULL, 'r' },
		{},
	};
	bool check = false;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		switch (option) {
		case 'a':
			add_path(&sources->cas, optarg, "CA");
			break;
		case 'r':
			add_path(&sources->crls, optarg, "CRL");
			break;
		case 'c':
			if (sources->config) {
				log_message("--config is given twice; only one file is read");
				fail_usage();
			}
			sources->config = optarg;
			break;
		case 'k':
			check = true;
			break;
		case 'h':
			exit(fputs(help, stdout) < 0 || fflush(stdout));
		case 'V':
			exit(printf("kdtlsd %s\n", kdtls_version()) < 0 || fflush(stdout));
		default:
			fail_usage();
		}
	}
	if (optind < argc) {
		log_message("'%s' is not an option", argv[optind]);
		fail_usage();
	}
	return check;
}

/* Returns a signalfd, or -1. Threads started later inherit the blocked signals. */
static int prepare_process(void)
{
	struct rlimit files, no_core = {};
	sigset_t signals;

	/* The process holds every user's keys, so forbid core dumps and ptrace. */
	if (prctl(PR_SET_DUMPABLE, 0))
		return -1;
	/* The commands of the settings must not inherit CAP_NET_ADMIN from a service manager. */
	if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
		return -1;
	/* These may fail: a service manager that forbids them sets the limits itself. */
	setrlimit(RLIMIT_CORE, &no_core);
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void reload(const struct policy_sources *sources)
{
	struct policy *policy = policy_load(sources);

	if (!policy) {
		log_message("keeping the old settings");
		return;
	}
	policy_set_current(policy);
	reuseport_groups_reload();
	log_message("reloaded");
}

/* Returns 0 or an errno. Sets *@more if the budget ran out before the requests did. */
static int take_batch(struct agent_socket *agent, struct backlog *backlog, bool *more)
{
	for (int count = 0; count < REQUEST_BUDGET; count++) {
		struct request *request = backlog->client ?: agent_socket_take_request(agent);
		int errnum;

		if (!request)
			return errno == EAGAIN ? 0 : errno;
		if (request->role == DTLS_ROLE_SERVER) {
			request->next = backlog->listeners;
			backlog->listeners = request;
			continue;
		}
		errnum = client_start(request);
		backlog->client = errnum ? request : NULL;
		if (errnum)
			return errnum;
	}
	*more = true;
	return 0;
}

/* Returns the timeout for the next poll(), in milliseconds. */
static int take_requests(struct agent_socket *agent, struct backlog *backlog)
{
	bool more = false;
	int errnum = take_batch(agent, backlog, &more);

	errnum = reuseport_groups_add(&backlog->listeners) ?: errnum;
	if (!errnum)
		return more ? 0 : CONFIG_CACHE_IDLE_MS;
	log_ratelimited(geteuid(),
			"requests must wait: %s; check the limits on files, tasks and memory",
			strerror(errnum));
	return RETRY_MS;
}

static void event_loop(struct agent_socket *agent, int signals,
		       const struct policy_sources *sources)
{
	struct backlog backlog = {};

	for (;;) {
		int wait_ms = take_requests(agent, &backlog);
		struct pollfd fds[] = {
			{ .fd = signals, .events = POLLIN },
			{ .fd = wait_ms == RETRY_MS ? -1 : agent_socket_fd(agent),
			  .events = POLLIN },
		};
		struct signalfd_siginfo signal;

		poll(fds, 2, wait_ms);
		config_cache_expire();
		if (!fds->revents || read(signals, &signal, sizeof(signal)) != sizeof(signal))
			continue;
		if (signal.ssi_signo != SIGHUP)
			return;
		reload(sources);
	}
}

int main(int argc, char **argv)
{
	struct policy_sources sources = {};
	bool check = parse_options(argc, argv, &sources);
	struct agent_socket agent;
	struct policy *policy;
	int signals = -1;

	if (!check) {
		signals = prepare_process();
		if (signals < 0) {
			log_message("cannot prepare the process: %m");
			return EXIT_FAILURE;
		}
	}
	policy = policy_load(&sources);
	if (!policy)
		return EXIT_FAILURE;
	policy_set_current(policy);
	if (check)
		return EXIT_SUCCESS;
	if (agent_socket_open(&agent))
		return EXIT_FAILURE;

	puts("kdtlsd: ready");
	fflush(stdout);
	notify_manager("READY=1");
	event_loop(&agent, signals, &sources);
	/* Not exit(): a thread may be blocked on a handle, and others may still use OpenSSL. */
	_exit(EXIT_SUCCESS);
}
