// SPDX-License-Identifier: MIT
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "common/deadline.h"
#include "openconnect/dtls_dial.h"
#include "openconnect/error.h"
#include "openconnect/tls.h"
#include "util/clock.h"

/* The protocol fixes it, and the hello's session ID tells the server which key is meant. */
#define PSK_IDENTITY "psk"
/* The least time between the starts of two handshakes, if the first has succeeded or failed */
#define PAUSE (USEC_PER_SEC / 4)
#define PAUSE_AFTER_FAILURE (5 * USEC_PER_SEC)

bool dtls_dial_init(struct dtls_dial *dial, struct stream *stream, const struct terms *terms,
		    int64_t timeout, struct kdtls_error *error)
{
	uint8_t psk[PSK_LEN];
	bool is_ready;

	*dial = (struct dtls_dial){ .server_len = sizeof(dial->server),
				    .app_id_len = terms->app_id_len };
	memcpy(dial->app_id, terms->app_id, sizeof(dial->app_id));
	if (getpeername(stream->socket, (struct sockaddr *)&dial->server, &dial->server_len))
		return set_error(error, KDTLS_ERROR_NETWORK, errno,
				 "the TCP connection has failed: %m");
	/* The port is at the same place in both families. */
	((struct sockaddr_in *)&dial->server)->sin_port = htons(terms->dtls_port);
	if (!tls_export_psk(stream->ssl, psk))
		return set_out_of_memory(error);
	dial->config = dtls_config_new(error);
	is_ready = dial->config &&
		   !kdtls_config_add_psk(dial->config, PSK_IDENTITY, psk, sizeof(psk), error) &&
		   !kdtls_config_set_number(dial->config, KDTLS_TIMEOUT_MS, timeout / USEC_PER_MSEC,
					    error);
	explicit_bzero(psk, sizeof(psk));
	if (!is_ready)
		dtls_dial_free(dial);
	return is_ready;
}

void dtls_dial_free(struct dtls_dial *dial)
{
	if (dial->session)
		close(dial->event.fd);
	kdtls_session_free(dial->session);
	kdtls_config_free(dial->config);
	*dial = (struct dtls_dial){};
}

static bool start(struct dtls_dial *dial, struct kdtls_error *error)
{
	int fd = kdtls_socket(dial->server.ss_family, error);

	dial->started_at = kdtls_now_us();
	dial->event.fd = fd;
	if (fd < 0)
		return false;
	if (connect(fd, (struct sockaddr *)&dial->server, dial->server_len))
		return set_error(error, KDTLS_ERROR_NETWORK, errno, "cannot send over UDP: %m");
	dial->session = kdtls_session_new(dial->config, fd, DTLS_ROLE_CLIENT, NULL, error);
	return dial->session &&
	       !kdtls_session_set_hello_id(dial->session, dial->app_id, dial->app_id_len, error);
}

int dtls_dial_step(struct dtls_dial *dial, struct kdtls_error *error)
{
	int timeout_ms, result = -1;

	if (dial->session || start(dial, error))
		result = kdtls_session_step(dial->session, &dial->event.events, &timeout_ms, error);
	if (!result) {
		dial->due_at = kdtls_now_us() + (int64_t)timeout_ms * USEC_PER_MSEC;
		error->kind = KDTLS_ERROR_AGAIN;
		return -1;
	}
	kdtls_session_free(dial->session);
	dial->session = NULL;
	dial->due_at = dial->started_at + (result > 0 ? PAUSE : PAUSE_AFTER_FAILURE);
	if (result > 0)
		return dial->event.fd;
	if (dial->event.fd >= 0)
		close(dial->event.fd);
	return -1;
}
