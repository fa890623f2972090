// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/fail.h"
#include "net/bypass.h"
#include "net/setup.h"
#include "net/source.h"
#include "openconnect/client.h"
#include "openconnect/cstp.h"
#include "openconnect/dial.h"
#include "openconnect/dtls_dial.h"
#include "openconnect/settings.h"
#include "openconnect/tls.h"
#include "openconnect/transport.h"
#include "util/clock.h"
#include "vpn/client_setup.h"
#include "vpn/dialer.h"
#include "vpn/spoofing.h"

/* Each failed login may count against the account. */
#define MAX_BACKOFF_AFTER_LOGIN (600 * USEC_PER_SEC)

/**
 * struct client - the state of the event loop; times are from kdtls_now_us()
 * @tunnel: the settings and the device
 * @setup: what the device has been given
 * @dialer: makes new TLS connections in a thread
 * @dial: the cookie, and what that thread has made
 * @cstp: the current TLS connection; its stream is NULL if there is none
 * @identity: who the server is
 * @allowed: the sources that it may use
 * @transport: the device's peers
 * @dtls: makes DTLS connections
 * @dtls_has_failed: its failure has been logged, and none has succeeded since
 * @rekey_at: when to replace the TLS connection
 * @tick_at: when the timers run next
 */
struct client {
	struct tunnel *tunnel;
	struct client_setup setup;
	struct dialer dialer;
	struct dial dial;
	struct cstp cstp;
	struct identity identity;
	struct prefix_list allowed;
	struct transport transport;
	struct dtls_dial dtls;
	bool dtls_has_failed;
	int64_t rekey_at;
	int64_t tick_at;
};

static void close_connection(struct client *client, bool logs_out)
{
	dtls_dial_free(&client->dtls);
	if (client->cstp.stream)
		cstp_close(&client->cstp, logs_out);
	transport_disconnect(&client->transport);
}

static void disconnect(struct client *client, const char *why)
{
	channel_log(&client->transport.fallback.channel, "%s is down: %s",
		    client->tunnel->device->name, why);
	close_connection(client, false);
}

static void cut_off(struct client *client, const char *why)
{
	disconnect(client, why);
	transport_close(&client->transport);
}

static void log_no_dtls(struct client *client, const char *why)
{
	if (!client->dtls_has_failed && !client->transport.dtls[DTLS_CURRENT])
		channel_log(&client->transport.fallback.channel, "packets travel over TLS: %s",
			    why);
	client->dtls_has_failed = true;
}

static int64_t shorter_of(int64_t own, unsigned int servers_seconds)
{
	return servers_seconds ? MIN(own, (int64_t)servers_seconds * USEC_PER_SEC) : own;
}

/* Returns false, after logging why, if the device does not take the new connection. */
static bool use_connection(struct client *client, struct dial *dial)
{
	const struct oc_settings *settings = oc_settings_of(client->tunnel->settings);
	struct transport *transport = &client->transport;
	struct terms *terms = &dial->terms;
	struct kdtls_error error;
	struct tls_facts facts;
	int packets;

	close_connection(client, false);
	if (!terms->drains_dtls)
		transport_close(transport);
	identity_free(&client->identity);
	client->identity = dial->identity;
	dial->identity = (struct identity){};
	transport->trusted_until = dial->trusted_until;
	transport->keepalive = shorter_of(settings->vpn.keepalive, terms->keepalive);
	stream_describe(dial->stream, &facts);
	packets = transport_connect(transport, &facts, MAX(terms->net.mtu, MIN_MTU));
	if (packets < 0)
		return false;
	cstp_open(&client->cstp, dial->stream, packets, transport->keepalive,
		  settings->vpn.rekey_after);
	dial->stream = NULL;
	client->rekey_at = kdtls_now_us() + shorter_of(settings->rekey_time, terms->rekey_time);
	bypass_use_tcp(client->tunnel->device, terms->dtls_port);
	client_setup_accept(&client->setup, &transport->fallback.channel, &terms->net);
	if (terms->lacks_some_dns && settings->vpn.accept_routes)
		channel_log(&transport->fallback.channel,
			    "leaving out name servers or domains that are link-local or too many");
	transport_log_up(transport);
	client_setup_run_hooks(&client->setup, client->tunnel);
	client->dtls_has_failed = false;
	if (!terms->dtls_port)
		log_no_dtls(client, "the server offers no DTLS with PSK-NEGOTIATE");
	else if (!dtls_dial_init(&client->dtls, client->cstp.stream, terms, settings->timeout,
				 &error))
		log_no_dtls(client, error.text);
	return true;
}

/* Nobody has asked for the tunnel to end, so its traffic must not start to leave outside it. */
static _Noreturn void give_up(struct client *client, const struct kdtls_error *error)
{
	struct device *device = client->tunnel->device;

	device->keep_on_exit = device_is_full_tunnel(device) &&
			       (client->dialer.has_connected || device->keep_on_exit);
	if (device->keep_on_exit)
		errx(EXIT_FAILURE,
		     "%s; traffic stays blocked until then, or until 'kdtls-openconnect down --dev %s'",
		     error->text, device->name);
	fail(error);
}

static void handle_dial_error(struct client *client)
{
	const struct oc_settings *settings = oc_settings_of(client->tunnel->settings);
	struct dialer *dialer = &client->dialer;
	const struct kdtls_error *error = &dialer->error;

	/* Whoever has just logged in should learn at once that the server is not trusted. */
	if (!settings->login_command &&
	    (error->errnum == COOKIE_REFUSED ||
	     (error->kind == KDTLS_ERROR_VERIFY && !dialer->has_connected)))
		give_up(client, error);
	if (settings->login_command &&
	    (error->errnum == LOGIN_FAILED || error->errnum == COOKIE_REFUSED))
		dialer_retry(dialer, error->text, MAX_BACKOFF_AFTER_LOGIN);
	else
		dialer_handle_error(dialer);
}

static void finish_dialing(struct client *client)
{
	struct dialer *dialer = &client->dialer;
	bool is_valid = dialer_finish(dialer);

	if (is_valid && dialer->socket < 0)
		handle_dial_error(client);
	else if (is_valid && use_connection(client, &client->dial))
		dialer_reset(dialer);
	else if (is_valid)
		dialer_retry(dialer, "the device has not taken the connection", MAX_BACKOFF);
	dial_clear(&client->dial);
	dialer->needs_dns = !*client->dial.login.cookie;
}

static bool needs_dtls(const struct client *client)
{
	const struct transport *transport = &client->transport;
	const struct path *current = transport->dtls[DTLS_CURRENT];

	return client->dtls.session ||
	       (client->dtls.config && !transport->dtls[DTLS_WAITING] &&
		(!current || current->channel.key_expiring || current->channel.refused));
}

static void step_dtls(struct client *client)
{
	struct kdtls_error error;
	int fd = dtls_dial_step(&client->dtls, &error);

	if (fd >= 0) {
		client->dtls_has_failed = false;
		transport_add_dtls(&client->transport, fd);
	} else if (error.kind != KDTLS_ERROR_AGAIN) {
		count_failure(&client->tunnel->failures, &error);
		log_no_dtls(client, error.text);
	}
}

/* TCP cannot move to another address, and a new connection brings new DTLS too. */
static void handle_network_change(struct client *client)
{
	const struct stream *stream = client->cstp.stream;
	struct in6_addr local, source;

	device_check(client->tunnel->device);
	if (stream && source_in_use(stream->socket, &local) &&
	    source_by_route(stream->socket, &source) && !IN6_ARE_ADDR_EQUAL(&local, &source))
		cut_off(client, "this machine's address has changed");
}

static bool copy_allowed(struct client *client)
{
	struct prefix_list allowed = {};

	if (!prefix_list_add_all(&allowed, &client->tunnel->settings->rules.shared)) {
		prefix_list_free(&allowed);
		return false;
	}
	prefix_list_free(&client->allowed);
	client->allowed = allowed;
	return true;
}

/* Ends a connection whose server the current settings would not trust, or cannot check. */
static void recheck_server(struct client *client)
{
	const struct oc_settings *settings = oc_settings_of(client->tunnel->settings);
	const struct kdtls_credential *credential = client->identity.credential;
	struct kdtls_error error;
	__s64 expiry;

	if (!credential) {
		if (settings->checks_chain)
			cut_off(client,
				"only a new connection can be checked against these settings");
	} else if (kdtls_credential_check(credential, settings->vpn.base.config, &expiry, &error)) {
		cut_off(client, error.text);
	} else {
		client->transport.trusted_until = expiry;
	}
}

static void reload(struct client *client)
{
	struct tunnel_settings *next = client_setup_reload(&client->setup, client->tunnel);

	if (!next)
		return;
	dialer_replace_settings(&client->dialer, next);
	/* Only a new connection can present a new certificate. */
	client->rekey_at = 0;
	if (!copy_allowed(client))
		errx(EXIT_FAILURE, "out of memory");
	if (!transport_update_allowed(&client->transport))
		cut_off(client, "the device has not taken the new prefixes");
	else if (client->cstp.stream)
		recheck_server(client);
	settings_end_reload("reloaded");
}

static void tick(struct client *client)
{
	time_t trusted_until = client->transport.trusted_until;

	client->tick_at = kdtls_now_us() + tick_interval(client->tunnel->settings);
	if (client->tunnel->device->needs_polling)
		handle_network_change(client);
	client_setup_tick(&client->setup, client->tunnel);
	spoofing_check(client->tunnel, NULL);
	transport_tick(&client->transport);
	if (client->cstp.stream && trusted_until && time(NULL) >= trusted_until)
		cut_off(client, "the peer's certificate chain or its CRL has expired");
	if (client->cstp.stream)
		cstp_tick(&client->cstp);
}

/* Starts what is due, and returns the time until which the loop may sleep. */
static int64_t run_timers(struct client *client)
{
	int64_t until = INT64_MAX;

	if (kdtls_now_us() >= client->tick_at)
		tick(client);
	/* A server ends the old connection when it accepts a new one, which is no news. */
	if (client->cstp.stream && stream_has_ended(client->cstp.stream)) {
		if (client->dialer.busy)
			close_connection(client, false);
		else
			disconnect(client, client->cstp.stream->error.text);
	}
	if (!client->cstp.stream || kdtls_now_us() >= client->rekey_at ||
	    cstp_is_worn(&client->cstp))
		until = dialer_run(&client->dialer);
	if (needs_dtls(client) && kdtls_now_us() >= client->dtls.due_at)
		step_dtls(client);
	if (needs_dtls(client))
		until = MIN(until, client->dtls.due_at);
	return MIN(until, client->tick_at);
}

static enum service_event poll_once(struct client *client)
{
	enum {
		STREAM,
		PACKETS,
		HANDSHAKE,
		DTLS,
		MONITOR,
		DIALER,
		SERVICE
	};
	int64_t until = run_timers(client);
	struct cstp *cstp = &client->cstp;
	struct pollfd fds[] = {
		[STREAM] = { .fd = -1 },
		[PACKETS] = { .fd = -1 },
		[HANDSHAKE] = { .fd = -1 },
		[DTLS] = { client->transport.epoll, POLLIN, 0 },
		[MONITOR] = { client->tunnel->device->rtnl_monitor, POLLIN, 0 },
		[DIALER] = { client->dialer.done, POLLIN, 0 },
		[SERVICE] = { client->tunnel->service.fd, POLLIN, 0 },
	};

	if (cstp->stream) {
		fds[STREAM] = (struct pollfd){ cstp->stream->socket, stream_events(cstp->stream),
					       0 };
		fds[PACKETS] = (struct pollfd){ cstp->packets, cstp_packet_events(cstp), 0 };
	}
	if (client->dtls.session)
		fds[HANDSHAKE] = client->dtls.event;
	poll_until(fds, ARRAY_SIZE(fds), until);
	if (fds[STREAM].revents)
		cstp_serve_stream(cstp);
	if (fds[PACKETS].revents)
		cstp_serve_packets(cstp, fds[PACKETS].revents);
	if (fds[HANDSHAKE].revents)
		step_dtls(client);
	if (fds[DTLS].revents)
		transport_serve(client->transport.epoll);
	if (fds[MONITOR].revents)
		handle_network_change(client);
	if (fds[DIALER].revents)
		finish_dialing(client);
	return fds[SERVICE].revents ? service_next_event(&client->tunnel->service) :
				      SERVICE_NOTHING;
}

static struct client the_client;

void read_client_cookie(const struct arguments *args)
{
	const char *problem;

	if (!option_count(args, OPT_COOKIE_ON_STDIN))
		return;
	/* A buffer would keep the cookie. */
	setbuf(stdin, NULL);
	problem = login_result_read(&the_client.dial.login, stdin);
	if (problem)
		errx(EXIT_FAILURE, "standard input: %s", problem);
}

static void start_client(struct client *client)
{
	struct tunnel *tunnel = client->tunnel;

	client->transport = (struct transport){ .tunnel = tunnel,
						.epoll = epoll_create1(EPOLL_CLOEXEC),
						.identity = &client->identity,
						.allowed = &client->allowed };
	if (client->transport.epoll < 0 || !copy_allowed(client))
		err(EXIT_FAILURE, "cannot start");
	dialer_init(&client->dialer, tunnel, dial_server, &client->dial);
	client->dialer.needs_dns = !*client->dial.login.cookie;
	client_setup_start(&client->setup, tunnel);
	bypass_use_tcp(tunnel->device, 0);
}

int run_openconnect_client(struct tunnel *tunnel)
{
	struct client *client = &the_client;
	enum service_event event;
	pid_t login_process;

	client->tunnel = tunnel;
	start_client(client);
	do {
		event = poll_once(client);
		tunnel->device->keep_on_exit &= !client->dialer.has_connected;
		if (event == SERVICE_RELOAD)
			reload(client);
	} while (!service_is_exit(event));
	tunnel_begin_exit(tunnel, event);
	close_connection(client, event == SERVICE_STOP);
	transport_close(&client->transport);
	device_close();
	login_process = client->dial.login_process;
	if (login_process)
		kill(login_process, SIGTERM);
	/* The dialer's thread cannot be stopped, and OpenSSL must not be torn down under it. */
	_exit(EXIT_SUCCESS);
}
