/* SPDX-License-Identifier: MIT */
/*
 * A client's attempts to reach its server. Each looks the server up and connects in a thread, so
 * that the tunnel is served meanwhile.
 */
#ifndef KDTLS_VPN_DIALER_H
#define KDTLS_VPN_DIALER_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "net/bypass.h"
#include "vpn/settings.h"
#include "vpn/tunnel.h"

/* The time between the starts of two attempts */
#define MIN_BACKOFF (USEC_PER_SEC / 4)
#define MAX_BACKOFF (4 * USEC_PER_SEC)
#define MAX_BACKOFF_IF_REFUSED (30 * USEC_PER_SEC)

/* Runs in the thread. Returns a socket connected to @host, or fills @error and returns -1. */
typedef int dial_fn(void *arg, const struct tunnel_settings *settings, const char *host,
		    struct kdtls_error *error);

/**
 * struct dialer - has no lock: while @busy is set, only @thread touches the fields after @settings
 * @tunnel: the settings and the device
 * @dial: makes a connection
 * @arg: for @dial
 * @done: an eventfd that is readable when dialer_finish() will not block
 * @dialed_at: when the last attempt started, from kdtls_now_us()
 * @backoff: the time from @dialed_at to the next attempt
 * @last_error: the last failure printed, so that it is not repeated
 * @has_connected: an attempt has succeeded, so the options are valid
 * @needs_dns: the next attempt looks up more names than the server's
 * @thread: runs the current attempt
 * @busy: an attempt is under way
 * @settings: those of that attempt. If a reload has replaced them, they are the dialer's to free
 * @advice: how this attempt can find the server
 * @skips_lookup: this attempt goes straight to the last address that worked
 * @socket: the connected socket, or -1
 * @error: why @socket is -1
 */
struct dialer {
	struct tunnel *tunnel;
	dial_fn *dial;
	void *arg;
	int done;
	int64_t dialed_at;
	int64_t backoff;
	char *last_error;
	bool has_connected;
	bool needs_dns;
	pthread_t thread;
	bool busy;
	struct tunnel_settings *settings;
	struct bypass_advice advice;
	bool skips_lookup;
	int socket;
	struct kdtls_error error;
};

void dialer_init(struct dialer *dialer, struct tunnel *tunnel, dial_fn *dial, void *arg);
/* Starts an attempt if one is due. Returns when to call again, or INT64_MAX while one runs. */
int64_t dialer_run(struct dialer *dialer);
/*
 * Ends the attempt. Returns false if a reload has made its result worthless: the caller then only
 * frees what @dial has made.
 */
bool dialer_finish(struct dialer *dialer);
/* Counts and logs @dialer->error, and backs off. Exits if no retry can succeed. */
void dialer_handle_error(struct dialer *dialer);

/* Logs a failure unless it repeats the last one, and backs off up to @longest. */
void dialer_retry(struct dialer *dialer, const char *text, int64_t longest);
/* Call it once a connection is in use. */
void dialer_reset(struct dialer *dialer);
/* Makes @next the tunnel's settings, and frees the old ones once no attempt uses them. */
void dialer_replace_settings(struct dialer *dialer, struct tunnel_settings *next);

#endif /* KDTLS_VPN_DIALER_H */
