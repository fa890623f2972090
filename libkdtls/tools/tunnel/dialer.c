// SPDX-License-Identifier: MIT
#include <netdb.h>
#include <sys/eventfd.h>

#include "dialer.h"

void dialer_init(struct dialer *dialer, const struct options *options)
{
	*dialer = (struct dialer){ .options = options, .done = eventfd(0, EFD_CLOEXEC) };
	if (dialer->done < 0)
		err(EXIT_FAILURE, "eventfd");
}

static void dial(struct dialer *dialer, const char *host)
{
	const struct options *options = dialer->options;
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);

	dialer->socket = kdtls_dial_session(options->config, host, options->port, NULL, 0,
					    &dialer->session, &dialer->error);
	if (dialer->socket >= 0 && !getpeername(dialer->socket, (struct sockaddr *)&peer, &len))
		getnameinfo((struct sockaddr *)&peer, len, dialer->last_address,
			    sizeof(dialer->last_address), NULL, 0, NI_NUMERICHOST);
}

static void *attempt(void *arg)
{
	struct dialer *dialer = arg;

	dial(dialer, dialer->options->host);
	/* KDTLS_PEER_NAME is set, so the certificate must still name the host. */
	if (dialer->socket < 0 && dialer->error.kind == KDTLS_ERROR_RESOLVE &&
	    *dialer->last_address)
		dial(dialer, dialer->last_address);
	eventfd_write(dialer->done, 1);
	return NULL;
}

bool dialer_start(struct dialer *dialer)
{
	dialer->busy = !pthread_create(&dialer->thread, NULL, attempt, dialer);
	return dialer->busy;
}

void dialer_finish(struct dialer *dialer)
{
	eventfd_t count;

	eventfd_read(dialer->done, &count);
	pthread_join(dialer->thread, NULL);
	dialer->busy = false;
}
