// SPDX-License-Identifier: MIT
/*
 * kdtlsd(8). The main thread takes requests and signals, and never calls on a handle. Each
 * client has a thread (client.c), and so has each port (port.c).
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
#include <sys/un.h>
#include <unistd.h>

#include "cache.h"
#include "channel.h"
#include "client.h"
#include "port.h"

#define EXIT_USAGE 2
#define SHORTAGE_MS 100
/* As many as a namespace's quota, so that one round takes all the listeners that wait. */
#define REQUESTS_A_ROUND 4096

/* Requests that were taken, and have no thread yet. */
struct backlog {
	struct request *client;
	struct request *listeners;
};

static const char help[] =
	"Usage: kdtlsd [OPTION...]\n"
	"Runs the handshakes of this network namespace's DTLS sockets, in the foreground.\n"
	"\n"
	"  --ca FILE      use these CAs and CRLs, not the roots or those configured\n"
	"  --config FILE  read this in place of " DEFAULT_CONFIG_FILE "\n"
	"  --check        only test the configuration\n"
	"  --help         print this\n"
	"  --version      print the version\n"
	"\n"
	"SIGHUP reloads the files. See kdtlsd(8) and kdtlsd.conf(5).\n";

static _Noreturn void fail_usage(void)
{
	fputs("Try 'kdtlsd --help'.\n", stderr);
	exit(EXIT_USAGE);
}

/* Returns whether only a check is wanted. */
static bool parse_options(int argc, char **argv, struct policy_sources *sources)
{
	static const struct option options[] = {
		{ "ca", required_argument, NULL, 'a' }, { "config", required_argument, NULL, 'c' },
		{ "check", no_argument, NULL, 'k' },	{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },	{},
	};
	bool check = false;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		switch (option) {
		case 'a':
			if (sources->ca_count == SETTINGS_MAX_CAS) {
				log_always("there are more than %d CA files; join some into one",
					   SETTINGS_MAX_CAS);
				fail_usage();
			}
			sources->cas[sources->ca_count++] = optarg;
			break;
		case 'c':
			if (sources->config) {
				log_always("--config is given twice; only one file is read");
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
		log_always("'%s' is not an option", argv[optind]);
		fail_usage();
	}
	return check;
}

/* Returns a descriptor for the signals, which every thread will have blocked; or -1. */
static int prepare_process(void)
{
	struct rlimit files, no_core = {};
	sigset_t signals;

	/* It will hold every user's keys, so it must leave no dump and let no debugger in. */
	if (prctl(PR_SET_DUMPABLE, 0))
		return -1;
	/* A service manager that forbids these calls sets the limits itself. */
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

/* The protocol of sd_notify(3). */
static void notify_manager(const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un manager = { .sun_family = AF_UNIX };
	size_t len = path ? strlen(path) : 0;
	int fd;

	if (!len || len > sizeof(manager.sun_path))
		return;
	memcpy(manager.sun_path, path, len);
	if (*path == '@')
		*manager.sun_path = '\0';
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || sendto(fd, state, strlen(state), 0, (struct sockaddr *)&manager,
			     offsetof(struct sockaddr_un, sun_path) + len) < 0)
		log_always("cannot notify the service manager at %s: %m", path);
	if (fd >= 0)
		close(fd);
}

static void reload(const struct policy_sources *sources)
{
	struct policy *policy = policy_load(sources);

	if (!policy) {
		log_always("keeping the old settings");
		return;
	}
	policy_make_current(policy);
	ports_reload();
	log_always("reloaded");
}

/* Returns the errno of what ran short, or 0 with *@more set if the kernel may have more. */
static int take_some(struct channel *channel, struct backlog *backlog, bool *more)
{
	for (int count = 0; count < REQUESTS_A_ROUND; count++) {
		struct request *request = backlog->client ?: channel_take(channel);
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

/* Returns how long the next round may wait for the kernel. */
static int take_requests(struct channel *channel, struct backlog *backlog)
{
	bool more = false;
	int errnum = take_some(channel, backlog, &more);

	errnum = ports_add(&backlog->listeners) ?: errnum;
	if (!errnum)
		return more ? 0 : CACHE_SWEEP_MS;
	log_for(geteuid(), "requests must wait: %s; check the limits on files, tasks and memory",
		strerror(errnum));
	return SHORTAGE_MS;
}

static void serve(struct channel *channel, int signals, const struct policy_sources *sources)
{
	struct backlog backlog = {};

	for (;;) {
		int wait_ms = take_requests(channel, &backlog);
		struct pollfd polled[] = {
			{ .fd = signals, .events = POLLIN },
			{ .fd = wait_ms == SHORTAGE_MS ? -1 : channel_fd(channel),
			  .events = POLLIN },
		};
		struct signalfd_siginfo signal;

		poll(polled, 2, wait_ms);
		cache_sweep();
		if (!polled->revents || read(signals, &signal, sizeof(signal)) != sizeof(signal))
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
	struct channel channel;
	struct policy *policy;
	int signals = -1;

	if (!check) {
		signals = prepare_process();
		if (signals < 0) {
			log_always("cannot prepare the process: %m");
			return EXIT_FAILURE;
		}
	}
	policy = policy_load(&sources);
	if (!policy)
		return EXIT_FAILURE;
	policy_make_current(policy);
	if (check)
		return EXIT_SUCCESS;
	if (channel_open(&channel))
		return EXIT_FAILURE;

	puts("kdtlsd: ready");
	fflush(stdout);
	notify_manager("READY=1");
	serve(&channel, signals, &sources);
	/* A thread may be stuck on a handle, and exit() would free OpenSSL under the others. */
	_exit(EXIT_SUCCESS);
}
