// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>

#include "live.h"

struct kdtls_error error;

struct sockaddr_in6 address_of(int fd)
{
	struct sockaddr_in6 address;
	socklen_t len = sizeof(address);

	assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &len), 0);
	return address;
}

void port_of(int fd, char port[8])
{
	snprintf(port, 8, "%u", ntohs(address_of(fd).sin6_port));
}

void bind_loopback(int fd)
{
	struct sockaddr_in6 address = { AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };

	assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
}

void connect_to(int fd, int other)
{
	struct sockaddr_in6 address = address_of(other);

	assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
}

int count_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

struct kdtls_listener *listen_with(struct kdtls_config *config, const char *address)
{
	struct kdtls_listener *listener = kdtls_listen(config, address, "0", &error);

	assert_done(listener ? 0 : -1, &error);
	kdtls_config_free(config);
	return listener;
}

static void *call(void *arg)
{
	struct caller *caller = arg;

	caller->fd = kdtls_dial(caller->config, caller->host, caller->port, &caller->error);
	return NULL;
}

void start_call(struct caller *caller, struct kdtls_config *config, const char *host,
		const struct kdtls_listener *listener)
{
	*caller = (struct caller){ .config = config, .host = host };
	port_of(kdtls_listener_socket(listener), caller->port);
	assert_int_equal(pthread_create(&caller->thread, NULL, call, caller), 0);
}

int end_call(struct caller *caller)
{
	pthread_join(caller->thread, NULL);
	assert_done(caller->fd, &caller->error);
	return caller->fd;
}

int accept_one(struct kdtls_listener *listener)
{
	int fd = kdtls_accept(listener, PATIENCE_MS, NULL, &error);

	assert_done(fd, &error);
	return fd;
}

void talk_and_close(int near, int far)
{
	char text[8] = {};

	assert_false((fcntl(near, F_GETFL) | fcntl(far, F_GETFL)) & O_NONBLOCK);
	assert_true(fcntl(near, F_GETFD) & fcntl(far, F_GETFD) & FD_CLOEXEC);
	assert_int_equal(write(near, "ping", 4), 4);
	assert_int_equal(read(far, text, 4), 4);
	assert_int_equal(write(far, "pon", 3), 3);
	assert_int_equal(read(near, text + 4, 4), 3);
	assert_string_equal(text, "pingpon");
	close(near);
	assert_int_equal(read(far, text, 4), 0);
	close(far);
}

void serve_one_call(struct kdtls_listener *listener, const char *host)
{
	struct kdtls_config *config = make_config(NULL, "ca");
	struct caller caller;
	int fd;

	if (!strncmp(host, "::ffff:", 7))
		set_text(config, KDTLS_PEER_NAME, host + 7);
	start_call(&caller, config, host, listener);
	fd = accept_one(listener);
	talk_and_close(end_call(&caller), fd);
	kdtls_config_free(config);
}

struct kdtls_session *new_session(struct kdtls_config *config, int fd, enum dtls_role role)
{
	const char *name = role == DTLS_ROLE_CLIENT ? "localhost" : NULL;
	struct kdtls_session *session = kdtls_session_new(config, fd, role, name, &error);

	assert_done(session ? 0 : -1, &error);
	kdtls_config_free(config);
	return session;
}

static void ignore(int number)
{
}

void interrupt_every(int microseconds)
{
	struct itimerval timer = { { 0, microseconds }, { 0, microseconds } };

	signal(SIGALRM, ignore);
	setitimer(ITIMER_REAL, &timer, NULL);
}
