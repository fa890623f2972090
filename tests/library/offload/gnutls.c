// SPDX-License-Identifier: MIT
#include <stdio.h>

#include <kdtls-gnutls.h>

#include "end.h"

static const gnutls_datum_t key = { (unsigned char *)KEY, sizeof(KEY) - 1 };
static const gnutls_datum_t ticket_key = { (unsigned char *)KEY KEY KEY KEY, 64 };

static int find_key(gnutls_session_t session, const char *name, gnutls_datum_t *found)
{
	found->data = (unsigned char *)gnutls_strdup(KEY);
	found->size = key.size;
	return 0;
}

static void set_credentials(struct end *end, bool is_server)
{
	if (is_server) {
		gnutls_psk_allocate_server_credentials((void *)&end->credentials);
		gnutls_psk_set_server_credentials_function(end->credentials, find_key);
		gnutls_session_ticket_enable_server(end->session, &ticket_key);
	} else {
		gnutls_psk_allocate_client_credentials((void *)&end->credentials);
		gnutls_psk_set_client_credentials(end->credentials, "me", &key, GNUTLS_PSK_KEY_RAW);
	}
	gnutls_credentials_set(end->session, GNUTLS_CRD_PSK, end->credentials);
}

static void revive(struct end *end)
{
	gnutls_transport_set_int(end->session, end->udp);
}

static ssize_t push(gnutls_transport_ptr_t fd, const void *data, size_t len)
{
	return send((intptr_t)fd, data, len, 0);
}

static void revive_with_push(struct end *end)
{
	revive(end);
	gnutls_transport_set_push_function(end->session, push);
}

static void start(struct end *end, bool is_server, const struct settings *settings)
{
	unsigned int flags = GNUTLS_DATAGRAM | GNUTLS_NONBLOCK;
	gnutls_datum_t saved;
	char priority[200];

	flags |= is_server ? GNUTLS_SERVER : GNUTLS_CLIENT;
	flags |= settings->allows_replays ? GNUTLS_NO_REPLAY_PROTECTION : 0;
	assert_false(gnutls_init((gnutls_session_t *)&end->session, flags));
	snprintf(priority, sizeof(priority), "NORMAL:-KX-ALL:+PSK:+SHA256:-CIPHER-ALL:+%s",
		 settings->suite->gnutls);
	assert_false(gnutls_priority_set_direct(end->session, priority, NULL));
	set_credentials(end, is_server);
	gnutls_dtls_set_timeouts(end->session, settings->retransmit_ms, 600000);
	if (settings->record_limit && !is_server)
		assert_false(gnutls_record_set_max_size(end->session, settings->record_limit));
	if (settings->resumes && !is_server) {
		assert_false(gnutls_session_get_data2(settings->resumes->session, &saved));
		assert_false(gnutls_session_set_data(end->session, saved.data, saved.size));
		gnutls_free(saved.data);
	}
	revive(end);
}

static bool handshake(struct end *end)
{
	int result = gnutls_handshake(end->session);

	if (gnutls_error_is_fatal(result))
		fail_msg("%s", gnutls_strerror(result));
	return !result;
}

/* The next handshake is one. */
static void renegotiate(struct end *end)
{
}

static ssize_t read_record(struct end *end, void *data, size_t size)
{
	ssize_t len = gnutls_record_recv(end->session, data, size);

	return len < 0 ? -1 : len;
}

static bool write_record(struct end *end, const void *data, size_t len)
{
	return gnutls_record_send(end->session, data, len) > 0;
}

static void bye(struct end *end)
{
	gnutls_bye(end->session, GNUTLS_SHUT_WR);
}

void send_fatal_alert_by_gnutls(struct end *end)
{
	assert_false(gnutls_alert_send(end->session, GNUTLS_AL_FATAL, GNUTLS_A_ACCESS_DENIED));
}

static int offload(struct end *end, struct kdtls_error *err)
{
	return kdtls_offload_gnutls(end->session, end->udp, err);
}

static void free_end(struct end *end)
{
	bool is_server = kdtls_gnutls_is_server(end->session);

	gnutls_deinit(end->session);
	if (is_server)
		gnutls_psk_free_server_credentials(end->credentials);
	else
		gnutls_psk_free_client_credentials(end->credentials);
}

const struct library gnutls = {
	start, handshake,	 renegotiate, read_record, write_record,
	bye,   revive_with_push, offload,     free_end,
};
