// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "fixture.h"

#define POLL_INTERVAL_MS 10
#define LONGEST_TIMEOUT_MS 600000

pid_t agent;

static int log_fd, config_fd;
static off_t log_seen;
static char default_config[256];

static void assert_call(int result)
{
	assert_return_code(result, errno);
}

static void write_config(const char *lines)
{
	char text[512];
	int len = snprintf(text, sizeof(text), "protocol = %s\n%s",
			   protocol == DTLS_PROTOCOL_1_2 ? "1.2" : "any", lines);

	assert_int_equal(ftruncate(config_fd, 0), 0);
	assert_int_equal(pwrite(config_fd, text, len, 0), len);
}

void await_agent_log(const char *words)
{
	static char text[1 << 16];

	for (int waited = 0; waited < PATIENCE_MS; waited += POLL_INTERVAL_MS) {
		ssize_t len = pread(log_fd, text, sizeof(text) - 1, log_seen);
		const char *found;

		assert_true(len >= 0);
		text[len] = '\0';
		found = strstr(text, words);
		if (found) {
			log_seen += found - text + strlen(words);
			return;
		}
		poll(NULL, 0, POLL_INTERVAL_MS);
	}
	assert_string_equal(text, words);
}

void agent_start(void)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", config_fd);
	write_config(default_config);
	agent = fork();
	assert_true(agent >= 0);
	if (!agent) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		/* QEMU reuses translated code only at the same address. */
		personality(ADDR_NO_RANDOMIZE);
		dup2(log_fd, STDOUT_FILENO);
		dup2(log_fd, STDERR_FILENO);
		execl(KDTLSD, "kdtlsd", "--config", path, NULL);
		_exit(EXIT_FAILURE);
	}
	await_agent_log("kdtlsd: ready");
}

/* Also checks that the agent had not died by itself. */
void agent_kill(void)
{
	pid_t pid = agent;
	int status;

	agent = 0;
	assert_true(pid > 0);
	assert_int_equal(kill(pid, SIGKILL), 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, SIGKILL);
}

void agent_reload(const char *lines, const char *words)
{
	write_config(lines);
	assert_int_equal(kill(agent, SIGHUP), 0);
	await_agent_log(words);
}

void agent_reset(void)
{
	if (agent)
		agent_reload(default_config, "reloaded");
	else
		agent_start();
}

int agent_count(const char *folder)
{
	struct dirent *entry;
	char path[64];
	int count = 0;
	DIR *entries;

	snprintf(path, sizeof(path), "/proc/%d/%s", agent, folder);
	entries = opendir(path);
	assert_non_null(entries);
	while ((entry = readdir(entries)))
		count += *entry->d_name != '.';
	closedir(entries);
	return count;
}

void await_agent_count(const char *folder, int least, int most)
{
	int count = agent_count(folder);

	for (int waited = 0; waited < PATIENCE_MS && (count < least || count > most);
	     waited += 5 * POLL_INTERVAL_MS) {
		poll(NULL, 0, 5 * POLL_INTERVAL_MS);
		count = agent_count(folder);
	}
	assert_in_range(count, least, most);
}

int fixture_run(const struct CMUnitTest *tests, size_t count)
{
	static const char *const identities[] = { "server", "second", "client" };
	char *ca = realpath(pki("ca", ".pem"), NULL);
	int failures;

	/* Opening a socket loads the module, which registers the key type. */
	close(socket_with(0));
	for (size_t i = 0; i < sizeof(identities) / sizeof(*identities); i++)
		assert_true(key_from_files(identities[i], pki(identities[i], ".pem"),
					   pki(identities[i], ".key")) > 0);
	assert_true(key_from_files("ca", ca, NULL) > 0);
	assert_true(key_from_files("other-ca", pki("other-ca", ".pem"), NULL) > 0);
	assert_true(key_from_text("psk", "device:" KEY KEY) > 0);
	snprintf(default_config, sizeof(default_config), "ca = \"%s\"\n", ca);
	free(ca);
	config_fd = memfd_create("config", 0);
	log_fd = memfd_create("log", MFD_CLOEXEC);
	assert_int_equal(fcntl(log_fd, F_SETFL, O_APPEND), 0);

	failures = run_per_protocol(tests, count);
	if (agent)
		agent_kill();
	if (failures) {
		char path[32];

		snprintf(path, sizeof(path), "/proc/self/fd/%d", log_fd);
		fputs(slurp(path, NULL), stderr);
	}
	return !!failures;
}

void store_payload(const char *name, struct kdtls_config *config, int option)
{
	static char payload[DTLS_MAX_KEY_PAYLOAD + 1];
	int len = kdtls_config_key_payload(config, option, payload, DTLS_MAX_KEY_PAYLOAD, &error);

	assert_done(len, &error);
	payload[len] = '\0';
	assert_true(key_from_text(name, payload) > 0);
	kdtls_config_free(config);
}

int socket_with(int option, ...)
{
	struct timeval timeout = { .tv_sec = PATIENCE_MS / 1000 };
	int fd = kdtls_socket(AF_INET6, &error);
	va_list args;

	assert_done(fd, &error);
	assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)), 0);
	va_start(args, option);
	for (; option; option = va_arg(args, int)) {
		const char *value = va_arg(args, const char *);

		assert_call(setsockopt(fd, SOL_DTLS, option, value, strlen(value)));
	}
	va_end(args);
	return fd;
}

int long_timeout_socket(const char *identity, const char *peer_name)
{
	int fd = socket_with(DTLS_IDENTITY, identity, DTLS_PEER_NAME, peer_name, 0);
	int timeout_ms = LONGEST_TIMEOUT_MS;

	assert_int_equal(setsockopt(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, &timeout_ms,
				    sizeof(timeout_ms)),
			 0);
	return fd;
}

struct kdtls_config *long_timeout_config(struct kdtls_config *config)
{
	/* In DTLS 1.2 the groups must include the certificate's curve. */
	set_text(config, KDTLS_GROUPS, "X25519:P-256");
	set_number(config, KDTLS_TIMEOUT_MS, LONGEST_TIMEOUT_MS);
	set_number(config, KDTLS_RETRANSMIT_MS, PATIENCE_MS / 2);
	return config;
}

int start_listening(int fd, int sibling)
{
	struct sockaddr_in6 address = { AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	int on = 1;

	if (sibling >= 0)
		address = address_of(sibling);
	assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on)), 0);
	assert_call(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	assert_call(listen(fd, 256));
	return fd;
}

int silent_peer(void)
{
	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	bind_loopback(fd);
	return fd;
}

int connect_errno(int fd, int listener)
{
	struct sockaddr_in6 address = address_of(listener);

	return connect(fd, (struct sockaddr *)&address, sizeof(address)) ? errno : 0;
}

void begin_connect(int fd, int listener)
{
	assert_int_equal(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
	assert_int_equal(connect_errno(fd, listener), EINPROGRESS);
}

int end_connect(int fd)
{
	struct pollfd done = { .fd = fd, .events = POLLOUT };
	socklen_t len = sizeof(int);
	int errnum;

	assert_int_equal(poll(&done, 1, PATIENCE_MS), 1);
	assert_int_equal(getsockopt(fd, SOL_SOCKET, SO_ERROR, &errnum, &len), 0);
	assert_int_equal(fcntl(fd, F_SETFL, 0), 0);
	return errnum;
}

bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

int assert_accept(int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	assert_call(fd);
	return fd;
}

void assert_reaches(int fd, int listener)
{
	assert_int_equal(connect_errno(fd, listener), 0);
	talk_and_close(fd, assert_accept(listener));
}

void assert_connect_fails(int fd, int peer, int errnum)
{
	assert_int_equal(connect_errno(fd, peer), errnum);
	close(fd);
}

void assert_text_option(int fd, int option, const char *value)
{
	char text[256];
	socklen_t len = sizeof(text);

	assert_call(getsockopt(fd, SOL_DTLS, option, text, &len));
	assert_string_equal(text, value);
}

static void agent_pause(void)
{
	assert_int_equal(kill(agent, SIGSTOP), 0);
	assert_int_equal(waitpid(agent, NULL, WUNTRACED), agent);
}

static void agent_resume(void)
{
	assert_int_equal(kill(agent, SIGCONT), 0);
}

/* Stops the agent meanwhile, since a quick answer would let the handshake advance further. */
static void step(struct stepped_client client)
{
	int result, timeout_ms;
	short events;

	agent_pause();
	result = kdtls_session_step(client.session, &events, &timeout_ms, &error);
	agent_resume();
	assert_done(result, &error);
	assert_int_equal(result, 0);
}

struct stepped_client step_first(struct kdtls_config *config, int listener, const void *ticket,
				 size_t len)
{
	struct stepped_client client = { .fd = socket_with(0) };

	connect_to(client.fd, listener);
	client.session = kdtls_session_new(config, client.fd, DTLS_ROLE_CLIENT, "localhost",
					   &error);
	assert_done(client.session ? 0 : -1, &error);
	if (ticket)
		assert_done(kdtls_session_resume(client.session, ticket, len, &error), &error);
	step(client);
	return client;
}

void step_again(struct stepped_client client)
{
	assert_true(is_readable(client.fd, PATIENCE_MS));
	step(client);
}

void step_to_end(struct stepped_client client, int listener)
{
	assert_done(kdtls_session_run(client.session, &error), &error);
	kdtls_session_free(client.session);
	talk_and_close(client.fd, assert_accept(listener));
}

const void *step_to_ticket(struct stepped_client client, size_t *len)
{
	const void *ticket;

	assert_done(kdtls_session_run(client.session, &error), &error);
	ticket = kdtls_session_ticket(client.session, PATIENCE_MS, len, &error);
	assert_done(ticket ? 0 : -1, &error);
	return ticket;
}

bool resumes(struct kdtls_config *config, int listener, const void *ticket, size_t len)
{
	struct stepped_client client = step_first(config, listener, ticket, len);
	bool resumed;

	assert_done(kdtls_session_run(client.session, &error), &error);
	resumed = kdtls_session_resumed(client.session);
	step_to_end(client, listener);
	close(listener);
	return resumed;
}
