// SPDX-License-Identifier: MIT
/* An endpoint of libkdtls. Once established, a thread sits in recv() on the bare socket. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>

#include "../support/loopback.h"
#include "endpoint.h"

/* Longer than any test waits, so that the test is what reports a stall. */
#define DEADLINE_MS 600000

struct endpoint {
	const struct job *job;
	struct kdtls_config *config;
	struct kdtls_listener *listener;
	struct kdtls_session *session;
	struct kdtls_error error;
	void *ticket;
	size_t ticket_len;
	pthread_t reader;
	bool established;
	int fd;
};

static void report_error(void *arg, const struct sockaddr *peer, socklen_t peer_len,
			 const struct kdtls_error *error)
{
	report(arg, "failed %s", error->text);
}

static void fail(struct endpoint *endpoint)
{
	report(endpoint->job, "failed %s", endpoint->error.text);
}

static int set_text(struct endpoint *endpoint, enum kdtls_text_option option, const char *value)
{
	return value ? kdtls_config_set_text(endpoint->config, option, value, &endpoint->error) : 0;
}

static int set_number(struct endpoint *endpoint, enum kdtls_number_option option, long value)
{
	return kdtls_config_set_number(endpoint->config, option, value, &endpoint->error);
}

static int configure(struct endpoint *endpoint, const struct job *job)
{
	int protocol = job_allows(job, "1.3") ? DTLS_PROTOCOL_1_3 : DTLS_PROTOCOL_1_2;
	struct kdtls_config *config = endpoint->config;
	struct kdtls_error *error = &endpoint->error;

	return set_number(endpoint, KDTLS_PROTOCOL, job->version ? protocol : 0) ||
	       set_number(endpoint, KDTLS_TIMEOUT_MS, DEADLINE_MS) ||
	       set_number(endpoint, KDTLS_RETRANSMIT_MS, job->timer_ms) ||
	       set_number(endpoint, KDTLS_TICKETS, job->tickets) ||
	       set_number(endpoint, KDTLS_CID_LENGTH, job->cid_len) ||
	       set_number(endpoint, KDTLS_INSECURE_SKIP_PATH_CHECKS, !job->path_checks) ||
	       set_text(endpoint, KDTLS_CIPHERS, job->suite) ||
	       set_text(endpoint, KDTLS_GROUPS, job->groups) ||
	       set_text(endpoint, KDTLS_ALPN, job->alpn) ||
	       set_text(endpoint, KDTLS_INSECURE_KEYLOG, job->keylog) ||
	       (job->ca && kdtls_config_add_ca(config, job->ca, error)) ||
	       (job->cert && kdtls_config_add_certificate(config, job->cert, NULL, error)) ||
	       (job->psk &&
		kdtls_config_add_psk(config, PEER_PSK_IDENTITY, job->psk, strlen(job->psk), error));
}

struct endpoint *endpoint_new(const struct job *job)
{
	struct endpoint *endpoint = calloc(1, sizeof(*endpoint));

	*endpoint = (struct endpoint){ .job = job, .fd = -1 };
	endpoint->config = kdtls_config_new(&endpoint->error);
	if (endpoint->config && !configure(endpoint, job))
		return endpoint;
	fail(endpoint);
	endpoint_free(endpoint);
	return NULL;
}

static void drop_session(struct endpoint *endpoint)
{
	kdtls_session_free(endpoint->session);
	endpoint->session = NULL;
}

static void forget_connection(struct endpoint *endpoint)
{
	if (endpoint->established) {
		pthread_cancel(endpoint->reader);
		pthread_join(endpoint->reader, NULL);
	}
	drop_session(endpoint);
	kdtls_listener_free(endpoint->listener);
	if (endpoint->fd >= 0)
		close(endpoint->fd);
	endpoint->established = false;
	endpoint->listener = NULL;
	endpoint->fd = -1;
}

void endpoint_free(struct endpoint *endpoint)
{
	forget_connection(endpoint);
	kdtls_config_free(endpoint->config);
	free(endpoint->ticket);
	free(endpoint);
}

static int start_server(struct endpoint *endpoint)
{
	endpoint->listener = kdtls_listen(endpoint->config, "127.0.0.1", "0", &endpoint->error);
	if (!endpoint->listener)
		return -1;
	kdtls_listener_on_failure(endpoint->listener, report_error, (void *)endpoint->job);
	return kdtls_listener_socket(endpoint->listener);
}

static int start_client(struct endpoint *endpoint, int port, bool resume)
{
	struct sockaddr_in remote = loopback_address(port);
	struct kdtls_error *error = &endpoint->error;

	endpoint->fd = kdtls_socket(AF_INET, error);
	if (endpoint->fd < 0 || connect(endpoint->fd, (struct sockaddr *)&remote, sizeof(remote)))
		return -1;
	endpoint->session = kdtls_session_new(endpoint->config, endpoint->fd, DTLS_ROLE_CLIENT,
					      PEER_SERVER_NAME, error);
	if (!endpoint->session ||
	    (resume && kdtls_session_resume(endpoint->session, endpoint->ticket,
					    endpoint->ticket_len, error)))
		return -1;
	return endpoint->fd;
}

int endpoint_start(struct endpoint *endpoint, int port, bool resume)
{
	int fd;

	forget_connection(endpoint);
	fd = endpoint->job->server ? start_server(endpoint) : start_client(endpoint, port, resume);
	if (fd < 0)
		fail(endpoint);
	return fd;
}

static void *read_records(void *arg)
{
	struct endpoint *endpoint = arg;
	char text[PEER_MESSAGE_SIZE];
	int len;

	while ((len = recv(endpoint->fd, text, sizeof(text), 0)) > 0)
		report(endpoint->job, "data %.*s", len, text);
	if (len)
		report(endpoint->job, "failed to receive: %m");
	else
		report(endpoint->job, "closed");
	return NULL;
}

static const char *conninfo_text(const struct endpoint *endpoint, enum kdtls_fact which)
{
	return kdtls_session_fact(endpoint->session, which) ?: "";
}

static void get(const struct endpoint *endpoint, int option, void *value, socklen_t len)
{
	memset(value, 0, len);
	getsockopt(endpoint->fd, SOL_DTLS, option, value, &len);
}

static void report_connection(struct endpoint *endpoint)
{
	const char *name = strchr(conninfo_text(endpoint, KDTLS_FACT_PEER_SUBJECT), '=');
	struct conninfo conninfo = {};
	struct dtls_info info;
	char ids[8] = "";

	get(endpoint, DTLS_INFO, &info, sizeof(info));
	if (info.flags & DTLS_INFO_CIDS)
		sprintf(ids, "%u/%u", info.rx_cid_len, info.tx_cid_len);
	conninfo.is_1_3 = info.version == DTLS_PROTOCOL_1_3;
	conninfo.suite = info.suite;
	snprintf(conninfo.peer, sizeof(conninfo.peer), "%s", name ? name + 1 : "");
	snprintf(conninfo.alpn, sizeof(conninfo.alpn), "%s",
		 conninfo_text(endpoint, KDTLS_FACT_ALPN));
	snprintf(conninfo.more, sizeof(conninfo.more),
		 "ids=%s checks=%d resumed=%d group=%s psk=%s", ids,
		 !!(info.flags & DTLS_INFO_PATH_CHECKS), kdtls_session_resumed(endpoint->session),
		 conninfo_text(endpoint, KDTLS_FACT_GROUP),
		 conninfo_text(endpoint, KDTLS_FACT_PSK_IDENTITY));
	if (kdtls_session_export(endpoint->session, PEER_EXPORTER_LABEL, NULL, 0, conninfo.exporter,
				 PEER_EXPORTER_LEN, &endpoint->error))
		fail(endpoint);
	if (endpoint->job->server || !endpoint->job->tickets)
		drop_session(endpoint);
	report_established(endpoint->job, &conninfo);
	endpoint->established = !pthread_create(&endpoint->reader, NULL, read_records, endpoint);
}

/* Keep running the listener after it has accepted, since a second connection would be a bug. */
static void run_server(struct endpoint *endpoint, struct pollfd *wait)
{
	int fd = kdtls_accept(endpoint->listener, 0, &endpoint->session, &endpoint->error);

	*wait = (struct pollfd){ .fd = kdtls_listener_fd(endpoint->listener), .events = POLLIN };
	if (fd >= 0 && endpoint->established) {
		report(endpoint->job, "failed by accepting one client twice");
		drop_session(endpoint);
		close(fd);
	} else if (fd >= 0) {
		endpoint->fd = fd;
		report_connection(endpoint);
	} else if (endpoint->error.kind != KDTLS_ERROR_AGAIN) {
		fail(endpoint);
		wait->fd = -1;
	}
}

static void collect_ticket(struct endpoint *endpoint, struct pollfd *wait)
{
	size_t len;
	const void *ticket = kdtls_session_ticket(endpoint->session, 0, &len, &endpoint->error);

	if (!ticket && endpoint->error.kind == KDTLS_ERROR_AGAIN) {
		*wait = (struct pollfd){ .fd = endpoint->fd, .events = POLLMSG };
		return;
	}
	if (ticket) {
		endpoint->ticket = memcpy(realloc(endpoint->ticket, len), ticket, len);
		endpoint->ticket_len = len;
		report(endpoint->job, "ticket");
	}
	drop_session(endpoint);
}

static int run_client(struct endpoint *endpoint, struct pollfd *wait)
{
	int timeout_ms, result;

	result = kdtls_session_step(endpoint->session, &wait->events, &timeout_ms,
				    &endpoint->error);
	if (!result) {
		wait->fd = endpoint->fd;
		return timeout_ms;
	}
	if (result < 0) {
		fail(endpoint);
		drop_session(endpoint);
	} else if (!endpoint->established) {
		report_connection(endpoint);
	}
	if (endpoint->session)
		collect_ticket(endpoint, wait);
	return -1;
}

int endpoint_run(struct endpoint *endpoint, struct pollfd *wait)
{
	wait->fd = -1;
	if (endpoint->listener)
		run_server(endpoint, wait);
	else if (endpoint->session)
		return run_client(endpoint, wait);
	return -1;
}

static bool check(struct endpoint *endpoint, int result, const char *action)
{
	if (result < 0)
		report(endpoint->job, "failed to %s: %m", action);
	return true;
}

bool endpoint_send(struct endpoint *endpoint, const char *text)
{
	return check(endpoint, write(endpoint->fd, text, strlen(text)), "send");
}

static bool set(struct endpoint *endpoint, int option, const void *value, socklen_t len,
		const char *action)
{
	return check(endpoint, setsockopt(endpoint->fd, SOL_DTLS, option, value, len), action);
}

bool endpoint_rekey(struct endpoint *endpoint)
{
	return set(endpoint, DTLS_REKEY, &(int){ DTLS_REKEY_PEER }, sizeof(int), "rekey");
}

bool endpoint_close(struct endpoint *endpoint)
{
	return check(endpoint, shutdown(endpoint->fd, SHUT_WR), "shut down");
}

static void report_status(struct endpoint *endpoint)
{
	unsigned long long stats[__DTLS_STAT_COUNT];
	struct sockaddr_in peer = {};
	socklen_t len = sizeof(peer);
	struct dtls_info info;
	struct dtls_path told;

	get(endpoint, DTLS_STATS, stats, sizeof(stats));
	get(endpoint, DTLS_INFO, &info, sizeof(info));
	get(endpoint, DTLS_MOVED, &told, sizeof(told));
	getpeername(endpoint->fd, (struct sockaddr *)&peer, &len);
	report(endpoint->job,
	       "status peer=%u told=%u spares=%u moves=%llu failed-checks=%llu replays=%llu forgeries=%llu",
	       ntohs(peer.sin_port), ntohs(told.peer_port), info.spare_cids, stats[DTLS_STAT_MOVES],
	       stats[DTLS_STAT_FAILED_PATH_CHECKS], stats[DTLS_STAT_RX_REPLAYS],
	       stats[DTLS_STAT_RX_FORGERIES]);
}

static void move(struct endpoint *endpoint)
{
	if (kdtls_move(endpoint->fd, NULL, NULL, &endpoint->error))
		fail(endpoint);
	else
		report(endpoint->job, "moved");
}

bool endpoint_command(struct endpoint *endpoint, const char *command)
{
	int len = endpoint->job->cid_len;
	struct dtls_cid cid = { .flags = DTLS_CID_IMMEDIATE, .len = len, .random_len = len };

	if (!strcmp(command, "new-id"))
		set(endpoint, DTLS_NEW_CID, &cid, sizeof(cid), "give a new ID");
	else if (!strcmp(command, "ask-ids"))
		set(endpoint, DTLS_REQUEST_CIDS, &(int){ 2 }, sizeof(int), "ask for IDs");
	else if (!strcmp(command, "move"))
		move(endpoint);
	else if (!strcmp(command, "status"))
		report_status(endpoint);
	else
		return false;
	return true;
}
