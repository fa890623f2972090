// SPDX-License-Identifier: MIT
#include <err.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "tunnel/dialer.h"

void dialer_init(struct dialer *dialer, struct device *device)
{
	*dialer = (struct dialer){ .device = device, .done = eventfd(0, EFD_CLOEXEC) };
	if (dialer->done < 0)
		err(EXIT_FAILURE, "eventfd");
}

static void dial(struct dialer *dialer, const char *host)
{
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);

	dialer->socket = kdtls_dial_session(dialer->config, host, dialer->port, NULL, 0,
					    &dialer->session, &dialer->error);
	if (dialer->socket >= 0 && !getpeername(dialer->socket, (struct sockaddr *)&peer, &len))
		getnameinfo((struct sockaddr *)&peer, len, dialer->last_address,
			    sizeof(dialer->last_address), NULL, 0, NI_NUMERICHOST);
}

static void *dial_thread(void *arg)
{
	struct dialer *dialer = arg;

	dial(dialer, dialer->host);
	/* KDTLS_PEER_NAME is set, so the certificate must still name the host. */
	if (dialer->socket < 0 && dialer->error.kind == KDTLS_ERROR_RESOLVE &&
	    *dialer->last_address)
		dial(dialer, dialer->last_address);
	eventfd_write(dialer->done, 1);
	return NULL;
}

bool dialer_start(struct dialer *dialer, struct kdtls_config *config, const char *host,
		  const char *port)
{
	dialer->config = config;
	dialer->host = host;
	dialer->port = port;
	dialer->busy = !pthread_create(&dialer->thread, NULL, dial_thread, dialer);
	return dialer->busy;
}

void dialer_finish(struct dialer *dialer)
{
	eventfd_t count;

	eventfd_read(dialer->done, &count);
	pthread_join(dialer->thread, NULL);
	dialer->busy = false;
}
