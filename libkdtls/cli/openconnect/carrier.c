// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "openconnect/call.h"
#include "openconnect/carrier.h"
#include "openconnect/cstp.h"
#include "openconnect/error.h"
#include "openconnect/tls.h"
#include "openconnect/watch.h"

/* A client checks its connection more often, and should be the one to give it up. */
#define KEEPALIVE_FACTOR 3

/**
 * struct carrier - one connection
 * @carriers: the set that it is in
 * @link: entry in their list
 * @cstp: the connection
 * @app_id: names it to the main process, and in DTLS hellos
 * @stream_watch: of its socket
 * @packet_watch: of its fallback peer
 */
struct carrier {
	struct carriers *carriers;

	LIST_ENTRY(carrier) link;
	struct cstp cstp;
	uint8_t app_id[APP_ID_LEN];
	struct watch stream_watch;
	struct watch packet_watch;
};

void carriers_init(struct carriers *carriers, int main)
{
	*carriers = (struct carriers){ .main = main };
}

static void report_end(const struct carriers *carriers, enum call_type type,
		       const uint8_t app_id[APP_ID_LEN], const char *why)
{
	struct call *call = call_begin(type);

	memcpy(call->app_id, app_id, APP_ID_LEN);
	snprintf(call->text, sizeof(call->text), "%s", why);
	call_make(carriers->main, -1, NULL);
}

/* Waits for the next events, or frees a carrier that has ended. */
static void update(struct carrier *carrier)
{
	struct cstp *cstp = &carrier->cstp;
	struct stream *stream = cstp->stream;

	if (!stream_has_ended(stream) &&
	    (!watch_set(&carrier->stream_watch, stream->socket, stream_events(stream)) ||
	     !watch_set(&carrier->packet_watch, cstp->packets, cstp_packet_events(cstp))))
		set_out_of_memory(&stream->error);
	if (!stream_has_ended(stream))
		return;
	report_end(carrier->carriers, cstp->is_logout ? CALL_LOGOUT : CALL_DISCONNECT,
		   carrier->app_id, stream->error.text);
	watch_end(&carrier->stream_watch);
	watch_end(&carrier->packet_watch);
	cstp_close(cstp, false);
	map_remove(&carrier->carriers->by_app_id, MAP_KEY(carrier->app_id));
	LIST_REMOVE(carrier, link);
	free(carrier);
}

static void serve_stream(void *arg, short events)
{
	struct carrier *carrier = arg;

	cstp_serve_stream(&carrier->cstp);
	update(carrier);
}

static void serve_packets(void *arg, short events)
{
	struct carrier *carrier = arg;

	cstp_serve_packets(&carrier->cstp, events);
	update(carrier);
}

void carrier_add(struct carriers *carriers, struct stream *stream, int packets,
		 const uint8_t app_id[APP_ID_LEN], const struct worker_settings *settings)
{
	struct carrier *carrier = packets < 0 ? NULL : malloc(sizeof(*carrier));

	if (!carrier) {
		report_end(carriers, CALL_DISCONNECT, app_id, "the worker lacks files or memory");
		stream_free(stream);
		close(packets);
		return;
	}
	*carrier = (struct carrier){ .carriers = carriers,
				     .stream_watch = { .serve = serve_stream, .owner = carrier },
				     .packet_watch = { .serve = serve_packets, .owner = carrier } };
	memcpy(carrier->app_id, app_id, APP_ID_LEN);
	cstp_open(&carrier->cstp, stream, packets, KEEPALIVE_FACTOR * settings->keepalive,
		  settings->rekey_after);
	LIST_INSERT_HEAD(&carriers->list, carrier, link);
	if (!map_set(&carriers->by_app_id, MAP_KEY(carrier->app_id), carrier))
		set_out_of_memory(&stream->error);
	serve_stream(carrier, 0);
}

void carriers_tick(struct carriers *carriers)
{
	struct carrier *carrier, *next;

	for (carrier = LIST_FIRST(&carriers->list); carrier; carrier = next) {
		next = LIST_NEXT(carrier, link);
		cstp_tick(&carrier->cstp);
		update(carrier);
	}
}

size_t carriers_find_psk(void *arg, const struct kdtls_session *session, const char *identity,
			 unsigned char *key, size_t size)
{
	const struct carriers *carriers = arg;
	const struct carrier *carrier = NULL;
	struct map_key app_id;

	app_id.bytes = kdtls_session_hello_id(session, &app_id.len);
	if (app_id.bytes)
		carrier = map_get(&carriers->by_app_id, app_id);
	return carrier && size >= PSK_LEN && tls_export_psk(carrier->cstp.stream->ssl, key) ?
		       PSK_LEN :
		       0;
}
