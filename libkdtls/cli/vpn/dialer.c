// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/random.h>

#include "common/fail.h"
#include "net/prefix.h"
#include "util/clock.h"
#include "util/sockaddr.h"
#include "vpn/dialer.h"

void dialer_init(struct dialer *dialer, struct tunnel *tunnel, dial_fn *dial, void *arg)
{
	unsigned int seed;

	*dialer = (struct dialer){ .tunnel = tunnel,
				   .dial = dial,
				   .arg = arg,
				   .done = eventfd(0, EFD_CLOEXEC),
				   .backoff = MIN_BACKOFF };
	if (dialer->done < 0)
		err(EXIT_FAILURE, "eventfd");
	if (getrandom(&seed, sizeof(seed), 0) < 0)
		err(EXIT_FAILURE, "cannot get random numbers");
	srandom(seed);
}

static void dial(struct dialer *dialer, const char *host)
{
	dialer->socket = dialer->dial(dialer->arg, dialer->settings, host, &dialer->error);
}

/* Returns false if @host has no address. */
static bool dial_outside(struct dialer *dialer, const char *host)
{
	struct addrinfo hints = { .ai_socktype = SOCK_DGRAM }, *addresses;
	char only[KDTLS_SOCKADDR_TEXT_SIZE];

	if (!dialer->advice.needs_addresses) {
		dial(dialer, host);
		return dialer->socket >= 0 || dialer->error.kind != KDTLS_ERROR_RESOLVE;
	}
	if (getaddrinfo(host, dialer->settings->base.port, &hints, &addresses))
		return false;
	bypass_add(dialer->tunnel->device, addresses);
	/* A name is looked up again to try its addresses, and may get another answer. */
	if (!addresses->ai_next && !getnameinfo(addresses->ai_addr, addresses->ai_addrlen, only,
						sizeof(only), NULL, 0, NI_NUMERICHOST))
		host = only;
	dial(dialer, host);
	freeaddrinfo(addresses);
	return true;
}

/* KDTLS_PEER_NAME is set, so the certificate must name the host whichever address is dialed. */
static void *dial_thread(void *arg)
{
	struct dialer *dialer = arg;
	const struct kdtls_prefix *last = &dialer->advice.last_address;
	const char *host = dialer->settings->base.host;
	char text[PREFIX_TEXT_SIZE];
	bool dialed = !dialer->skips_lookup && dial_outside(dialer, host);

	if (!dialed && last->family)
		dialed = dial_outside(dialer, prefix_format(last, text));
	/* This attempt only words the error. */
	if (!dialed && dialer->advice.needs_addresses)
		dial(dialer, host);
	eventfd_write(dialer->done, 1);
	return NULL;
}

int64_t dialer_run(struct dialer *dialer)
{
	struct bypass_advice *advice = &dialer->advice;
	struct device *device = dialer->tunnel->device;

	if (dialer->busy)
		return INT64_MAX;
	if (kdtls_now_us() < dialer->dialed_at + dialer->backoff)
		return dialer->dialed_at + dialer->backoff;
	dialer->dialed_at = kdtls_now_us();
	dialer->settings = dialer->tunnel->settings;
	*advice = bypass_begin(device, dialer->settings->base.host, dialer->needs_dns);
	/* A lookup would most likely time out, but every other attempt still makes one. */
	dialer->skips_lookup = !dialer->skips_lookup && advice->dns_is_down &&
			       advice->last_address.family;
	dialer->busy = !pthread_create(&dialer->thread, NULL, dial_thread, dialer);
	if (dialer->busy)
		return INT64_MAX;
	bypass_end(device, NULL);
	dialer_retry(dialer, "cannot start a thread", MAX_BACKOFF);
	return dialer->dialed_at + dialer->backoff;
}

bool dialer_finish(struct dialer *dialer)
{
	struct sockaddr_storage server;
	socklen_t len = sizeof(server);
	eventfd_t count;
	bool connected;

	eventfd_read(dialer->done, &count);
	pthread_join(dialer->thread, NULL);
	dialer->busy = false;
	connected = dialer->socket >= 0 &&
		    !getpeername(dialer->socket, (struct sockaddr *)&server, &len);
	dialer->skips_lookup &= !connected;
	bypass_end(dialer->tunnel->device, connected ? (struct sockaddr *)&server : NULL);
	/* An attempt under replaced settings proves nothing about the new ones. */
	if (dialer->settings != dialer->tunnel->settings) {
		settings_free(dialer->settings);
		return false;
	}
	dialer->has_connected |= dialer->socket >= 0;
	return true;
}

void dialer_handle_error(struct dialer *dialer)
{
	const struct kdtls_error *error = &dialer->error;
	bool is_refusal = error->kind == KDTLS_ERROR_VERIFY || error->kind == KDTLS_ERROR_ALERT;

	if (!dialer->has_connected &&
	    (error->kind == KDTLS_ERROR_USAGE || error->kind == KDTLS_ERROR_MODULE ||
	     (error->kind == KDTLS_ERROR_RESOLVE && error->errnum == EINVAL)))
		fail(error);
	count_failure(&dialer->tunnel->failures, error);
	dialer_retry(dialer, error->text, is_refusal ? MAX_BACKOFF_IF_REFUSED : MAX_BACKOFF);
}

/* The jitter keeps a restarted server's clients from returning all at once. */
void dialer_retry(struct dialer *dialer, const char *text, int64_t longest)
{
	const struct settings *settings = &dialer->tunnel->settings->base;
	int64_t backoff = MIN(2 * dialer->backoff, longest);

	dialer->backoff = backoff - random() % (backoff / 4);
	if (dialer->last_error && !strcmp(dialer->last_error, text))
		return;
	warnx("%s port %s: %s; trying again", settings->host, settings->port, text);
	free(dialer->last_error);
	dialer->last_error = strdup(text);
}

void dialer_reset(struct dialer *dialer)
{
	dialer->backoff = MIN_BACKOFF;
	free(dialer->last_error);
	dialer->last_error = NULL;
}

void dialer_replace_settings(struct dialer *dialer, struct tunnel_settings *next)
{
	struct tunnel *tunnel = dialer->tunnel;

	if (!dialer->busy || dialer->settings != tunnel->settings)
		settings_free(tunnel->settings);
	tunnel->settings = next;
	dialer->backoff = MIN_BACKOFF;
}
