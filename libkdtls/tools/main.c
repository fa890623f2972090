// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/signalfd.h>

#include "arguments.h"

#define SAME_SIGNAL_TIME (200 * MICROSECONDS_A_MS)

static int run_perf(const struct options *options)
{
	return options->listen ? run_perf_server(options) : run_perf_client(options);
}

static int run_tunnel(const struct options *options)
{
	return options->tunnel.is_server ? run_tunnel_server(options) : run_tunnel_client(options);
}

static const struct {
	const char *name;
	enum command command;
	int (*run)(const struct options *options);
} commands[] = {
	{ "client", CLIENT, run_client }, { "server", SERVER, run_server },
	{ "list", LIST, run_list },	  { "stats", STATS, run_stats },
	{ "perf", PERF, run_perf },	  { "doctor", DOCTOR, run_doctor },
	{ "key", KEY, run_key },	  { "tunnel", TUNNEL, run_tunnel },
};

void usage_error(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vwarnx(fmt, args);
	va_end(args);
	fputs("Try 'kdtls --help'.\n", stderr);
	exit(EXIT_USAGE);
}

void fail(const struct kdtls_error *error)
{
	/* The library gives EINVAL only for what is wrong on any machine. */
	if (error->errnum == EINVAL &&
	    (error->kind == KDTLS_ERROR_USAGE || error->kind == KDTLS_ERROR_RESOLVE))
		usage_error("%s", error->text);
	errx(EXIT_FAILURE, "%s", error->text);
}

void *allocated(void *memory)
{
	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

int catch_signals(void)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "signalfd");
	return fd;
}

/* timeout(1) signals its child and then the process group, which is meant as one signal. */
unsigned int take_signal(int signals)
{
	struct signalfd_siginfo pending[2];
	static unsigned int count;
	static int64_t counted_at;

	if (read(signals, pending, sizeof(pending)) < 0)
		err(EXIT_FAILURE, "cannot read a signal");
	if (!count || now_us() - counted_at > SAME_SIGNAL_TIME) {
		counted_at = now_us();
		count++;
	}
	return count;
}

/*
 * A socket must never get the number of a closed standard stream. Reading from the
 * stand-in gives the end of input, and writing to it fails.
 */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
			err(EXIT_FAILURE, "cannot open /dev/null");
	}
}

static void check_standard_output(void)
{
	if (fflush(stdout) || ferror(stdout)) {
		warn("cannot write to standard output");
		_exit(EXIT_FAILURE);
	}
}

int main(int argc, char **argv)
{
	struct options options;

	fill_closed_streams();
	signal(SIGPIPE, SIG_IGN);
	/* One write a message, so that several programs can share a log. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	atexit(check_standard_output);

	if (argc < 2)
		usage_error(
			"name a command: client, server, perf, tunnel, key, list, stats or doctor");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_help(CLIENT | SERVER | PERF | TUNNEL | KEY | LIST | STATS | DOCTOR);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version")) {
		printf("kdtls %s\n", kdtls_version());
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(argv[1], commands[i].name))
			continue;
		options_parse(&options, commands[i].command, argc - 1, argv + 1);
		return commands[i].run(&options);
	}
	usage_error(
		"'%s' is not a command; use client, server, perf, tunnel, key, list, stats or doctor",
		argv[1]);
}
