// SPDX-License-Identifier: MIT
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/prefix.h"
#include "openconnect/dialog.h"
#include "openconnect/error.h"
#include "openconnect/guessing.h"
#include "openconnect/visitor.h"
#include "openconnect/watch.h"
#include "util/clock.h"

#define MAX_PER_ORIGIN 32
/* Many clients behind one NAT must not evict each other before any has finished. */
#define MIN_AGE (5 * USEC_PER_SEC)

/* A network that visitors come from, and how many those are */
struct origin {
	struct kdtls_prefix network;
	size_t count;
};

/**
 * struct visitor - one connection
 * @visitors: the set that it is in
 * @link: entry in their list
 * @origin: where it comes from
 * @peer: its address, for messages
 * @accepted_at: when it came, from kdtls_now_us()
 * @dialog: its stream, and how far it has got
 * @request: the one that is being read
 * @stream_watch: of its socket
 * @check_watch: of the socket to its login's process
 */
struct visitor {
	struct visitors *visitors;

	TAILQ_ENTRY(visitor) link;
	struct origin *origin;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	int64_t accepted_at;
	struct dialog dialog;
	struct http_message request;
	struct watch stream_watch;
	struct watch check_watch;
};

void visitors_init(struct visitors *visitors, const struct worker_link *link,
		   struct carriers *carriers, size_t max_count)
{
	*visitors =
		(struct visitors){ .link = *link, .carriers = carriers, .max_count = max_count };
	TAILQ_INIT(&visitors->list);
}

static struct origin *join_origin(struct visitors *visitors, const struct kdtls_prefix *network)
{
	struct origin *origin = map_get(&visitors->origins, MAP_KEY(*network));

	if (!origin) {
		origin = calloc(1, sizeof(*origin));
		if (!origin || !map_set(&visitors->origins, MAP_KEY(*network), origin)) {
			free(origin);
			return NULL;
		}
		origin->network = *network;
	}
	origin->count++;
	return origin;
}

static void leave_origin(struct visitors *visitors, struct origin *origin)
{
	if (--origin->count)
		return;
	map_remove(&visitors->origins, MAP_KEY(origin->network));
	free(origin);
}

static void remove_visitor(struct visitor *visitor)
{
	struct visitors *visitors = visitor->visitors;
	struct dialog *dialog = &visitor->dialog;

	watch_end(&visitor->stream_watch);
	watch_end(&visitor->check_watch);
	dialog_end(dialog);
	visitors->has_free_check |= dialog->has_freed_check;
	if (dialog->state == DIALOG_CONNECTED)
		carrier_add(visitors->carriers, dialog->stream, dialog->packets, dialog->app_id,
			    &visitors->settings);
	else
		stream_free(dialog->stream);
	http_free(&visitor->request);
	leave_origin(visitors, visitor->origin);
	TAILQ_REMOVE(&visitors->list, visitor, link);
	visitors->count--;
	free(visitor);
}

/* To leave between requests, or without a word as a health check does, is no failure. */
static void drop(struct visitor *visitor, const struct kdtls_error *error)
{
	const struct dialog *dialog = &visitor->dialog;
	bool is_idle = dialog->state == DIALOG_READING && !visitor->request.taken &&
		       (dialog->requests || error->kind == KDTLS_ERROR_NETWORK);

	if (!is_idle && dialog->state != DIALOG_CLOSING)
		log_failure(visitor->visitors->link.failures, visitor->peer, error);
	remove_visitor(visitor);
}

/* Input waits in the socket while a login runs, but a hang-up still ends that. */
static short events_of(const struct dialog *dialog)
{
	if (dialog->state == DIALOG_READING)
		return stream_events(dialog->stream);
	return (dialog->state == DIALOG_CLOSING ? POLLIN : POLLRDHUP) |
	       (stream_backlog(dialog->stream) ? POLLOUT : 0);
}

/* Waits for the next events, or frees a visitor that has ended or has its tunnel. */
static void update(struct visitor *visitor)
{
	struct dialog *dialog = &visitor->dialog;
	struct stream *stream = dialog->stream;

	visitor->visitors->has_free_check |= dialog->has_freed_check;
	dialog->has_freed_check = false;
	if (dialog->state == DIALOG_CONNECTED) {
		remove_visitor(visitor);
		return;
	}
	if (dialog->state == DIALOG_CLOSING)
		stream_finish(stream);
	else
		stream_flush(stream);
	if (!stream_has_ended(stream) &&
	    (!watch_set(&visitor->stream_watch, stream->socket, events_of(dialog)) ||
	     (dialog->state == DIALOG_CHECKING &&
	      !watch_set(&visitor->check_watch, dialog->check, POLLIN))))
		set_out_of_memory(&stream->error);
	if (stream_has_ended(stream))
		drop(visitor, &stream->error);
}

static void read_request(struct visitor *visitor)
{
	struct http_message *request = &visitor->request;
	struct dialog *dialog = &visitor->dialog;
	int result = stream_read_http(dialog->stream, request);
	struct kdtls_error error;

	if (!result)
		return;
	if (result > 0) {
		dialog_handle_request(dialog, request);
	} else {
		set_error(&error, KDTLS_ERROR_PROTOCOL, EPROTO, "the request is %s",
			  request->refusal == HTTP_STATUS_BAD_REQUEST ? "not HTTP" : "too long");
		log_failure(visitor->visitors->link.failures, visitor->peer, &error);
		dialog_refuse(dialog, request->refusal, error.text);
	}
	http_free(request);
	http_init(request, HTTP_REQUEST);
}

static void serve_stream(void *arg, short events)
{
	struct visitor *visitor = arg;
	struct dialog *dialog = &visitor->dialog;

	if (dialog->state == DIALOG_READING) {
		if (stream_handshake(dialog->stream))
			read_request(visitor);
	} else if (dialog->state != DIALOG_CLOSING && events & ~POLLOUT) {
		tls_explain(SSL_ERROR_ZERO_RETURN, &dialog->stream->error);
	}
	update(visitor);
}

static void serve_check(void *arg, short events)
{
	struct visitor *visitor = arg;

	watch_end(&visitor->check_watch);
	dialog_handle_check(&visitor->dialog);
	update(visitor);
}

/* Returns the oldest visitor of @origin, or if that is NULL, of the origin that has the most. */
static struct visitor *find_oldest(const struct visitors *visitors, const struct origin *origin)
{
	struct visitor *visitor, *found = NULL;

	TAILQ_FOREACH(visitor, &visitors->list, link) {
		if (visitor->origin == origin)
			return visitor;
		if (!found || visitor->origin->count > found->origin->count)
			found = visitor;
	}
	return found;
}

/* Returns false if the newcomer from @network is the one to go. */
static bool make_room(struct visitors *visitors, const struct kdtls_prefix *network,
		      const char *peer)
{
	const struct origin *origin = map_get(&visitors->origins, MAP_KEY(*network));
	bool is_crowd = origin && origin->count >= MAX_PER_ORIGIN;
	struct kdtls_error error;
	struct visitor *oldest;

	if (!is_crowd && visitors->count < visitors->max_count)
		return true;
	oldest = find_oldest(visitors, is_crowd ? origin : NULL);
	set_error(&error, KDTLS_ERROR_SYSTEM, EBUSY,
		  "closed, as too many connections%s have no tunnel yet",
		  is_crowd ? " from its address" : "");
	if (is_crowd && kdtls_now_us() < oldest->accepted_at + MIN_AGE) {
		log_failure(visitors->link.failures, peer, &error);
		return false;
	}
	drop(oldest, &error);
	return true;
}

void visitor_add(struct visitors *visitors, SSL_CTX *context, int fd, const struct sockaddr *peer,
		 socklen_t len)
{
	struct kdtls_prefix source = prefix_from_sockaddr(peer), network = source_site(&source);
	char text[KDTLS_SOCKADDR_TEXT_SIZE];
	struct visitor *visitor;
	struct origin *origin;
	struct stream *stream;

	kdtls_sockaddr_format(peer, len, text);
	if (!make_room(visitors, &network, text)) {
		close(fd);
		return;
	}
	stream = stream_new(context, fd, true);
	visitor = stream ? malloc(sizeof(*visitor)) : NULL;
	origin = visitor ? join_origin(visitors, &network) : NULL;
	if (!origin) {
		stream_free(stream);
		free(visitor);
		return;
	}
	*visitor = (struct visitor){
		.visitors = visitors,
		.origin = origin,
		.accepted_at = kdtls_now_us(),
		.dialog = { .link = &visitors->link,
			    .settings = &visitors->settings,
			    .stream = stream,
			    .source = source,
			    .check = -1,
			    .deadline = kdtls_now_us() + visitors->settings.timeout },
		.stream_watch = { .serve = serve_stream, .owner = visitor },
		.check_watch = { .serve = serve_check, .owner = visitor },
	};
	strcpy(visitor->peer, text);
	http_init(&visitor->request, HTTP_REQUEST);
	TAILQ_INSERT_TAIL(&visitors->list, visitor, link);
	visitors->count++;
	update(visitor);
}

void visitors_serve_queue(struct visitors *visitors)
{
	struct visitor *visitor, *next;

	if (!visitors->has_free_check)
		return;
	visitors->has_free_check = false;
	for (visitor = TAILQ_FIRST(&visitors->list); visitor; visitor = next) {
		next = TAILQ_NEXT(visitor, link);
		if (visitor->dialog.state != DIALOG_QUEUED)
			continue;
		dialog_start_login(&visitor->dialog);
		update(visitor);
	}
}

void visitors_tick(struct visitors *visitors)
{
	struct visitor *visitor, *next;
	struct kdtls_error error;

	for (visitor = TAILQ_FIRST(&visitors->list); visitor; visitor = next) {
		struct dialog *dialog = &visitor->dialog;

		next = TAILQ_NEXT(visitor, link);
		if (kdtls_now_us() >= dialog->deadline) {
			set_error(&error, KDTLS_ERROR_TIMEOUT, ETIMEDOUT, "%s",
				  dialog->state == DIALOG_READING ?
					  "no whole request has come in time" :
					  "its login was not checked in time");
			drop(visitor, &error);
		}
	}
	visitors->has_free_check = true;
}
