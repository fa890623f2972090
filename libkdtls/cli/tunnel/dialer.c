// SPDX-License-Identifier: MIT
#include <err.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "net/prefix.h"
#include "tunnel/dialer.h"
#include "util/sockaddr.h"

void dialer_init(struct dialer *dialer, struct device *device)
{
	*dialer = (struct dialer){ .device = device, .done = eventfd(0, EFD_CLOEXEC) };
	if (dialer->done < 0)
		err(EXIT_FAILURE, "eventfd");
}

static void dial(struct dialer *dialer, const char *host)
{
	dialer->socket = kdtls_dial_session(dialer->config, host, dialer->port, NULL, 0,
					    &dialer->session, &dialer->error);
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
	if (getaddrinfo(host, dialer->port, &hints, &addresses))
		return false;
	bypass_add(dialer->device, addresses);
	/* The library looks a name up again to race its addresses, and may get another answer. */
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
	char text[PREFIX_TEXT_SIZE];
	bool dialed = !dialer->skips_lookup && dial_outside(dialer, dialer->host);

	if (!dialed && last->family)
		dialed = dial_outside(dialer, prefix_format(last, text));
	/* The library words the error. */
	if (!dialed && dialer->advice.needs_addresses)
		dial(dialer, dialer->host);
	eventfd_write(dialer->done, 1);
	return NULL;
}

bool dialer_start(struct dialer *dialer, struct kdtls_config *config, const char *host,
		  const char *port)
{
	struct bypass_advice *advice = &dialer->advice;

	dialer->config = config;
	dialer->host = host;
	dialer->port = port;
	*advice = bypass_begin(dialer->device, host);
	/* A lookup would most likely time out, but every other attempt still makes one. */
	dialer->skips_lookup = !dialer->skips_lookup && advice->dns_is_down &&
			       advice->last_address.family;
	dialer->busy = !pthread_create(&dialer->thread, NULL, dial_thread, dialer);
	if (!dialer->busy)
		bypass_end(dialer->device, NULL);
	return dialer->busy;
}

void dialer_finish(struct dialer *dialer)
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
	bypass_end(dialer->device, connected ? (struct sockaddr *)&server : NULL);
}
