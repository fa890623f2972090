// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/fail.h"
#include "net/prefix.h"
#include "service/hooks.h"
#include "service/notify.h"
#include "service/service.h"
#include "vpn/settings.h"
#include "vpn/tunnel.h"

/* This runs even with no prefixes, to clear those of earlier settings or of an earlier run. */
bool tunnel_reserve(const struct tunnel *tunnel, const struct tunnel_settings *settings)
{
	const struct prefix_list *reserved = &settings->rules.reserved;
	struct kdtls_error error = {
		.text = "cannot reach the device, for lack of files or memory"
	};
	struct device *device = tunnel->device;
	int failed = -1;

	if (device_enter(device)) {
		failed = kdtls_device_reserve(device->ifindex, reserved->items, reserved->count,
					      &error);
		device_leave(device);
	}
	if (failed)
		warnx("%s", error.text);
	return !failed;
}

void tunnel_start_hooks(const struct tunnel *tunnel, const struct prefix_list *addresses)
{
	char device[sizeof("KDTLS_DEVICE=") + IFNAMSIZ], text[PREFIX_TEXT_SIZE], *list;
	size_t len;
	FILE *file = check_alloc(open_memstream(&list, &len));

	snprintf(device, sizeof(device), "KDTLS_DEVICE=%s", tunnel->device->name);
	fputs("KDTLS_ADDRESSES=", file);
	for (size_t i = 0; i < addresses->count; i++)
		fprintf(file, "%s%s", i ? " " : "", prefix_format(&addresses->items[i], text));
	fclose(file);
	hooks_start_up(&tunnel->settings->base.options.args,
		       (const char *[]){ device, check_alloc(list), NULL });
	free(list);
}

static bool apply_server_settings(struct tunnel *tunnel, const struct tunnel_settings *settings)
{
	return tunnel_reserve(tunnel, settings) && device_configure(tunnel->device, &settings->net);
}

enum service_event tunnel_start_server(struct tunnel *tunnel)
{
	enum service_event event;

	if (!pool_prepare(&tunnel->settings->pool) ||
	    !apply_server_settings(tunnel, tunnel->settings))
		exit(EXIT_FAILURE);
	tunnel_start_hooks(tunnel, &tunnel->settings->net.addresses);
	event = service_wait_for_hooks(&tunnel->service);
	if (!service_is_exit(event)) {
		tunnel->device->keep_on_exit = false;
		warnx("listening on %s", tunnel->listening);
		notify_manager("READY=1");
	}
	return event;
}

static bool inherit_leases(const struct tunnel *tunnel, struct tunnel_settings *next,
			   const struct map *keys_in_use)
{
	if (pool_inherit(&next->pool, &tunnel->settings->pool, keys_in_use))
		return true;
	warnx("out of memory");
	return false;
}

struct tunnel_settings *tunnel_reload_server(struct tunnel *tunnel, const struct map *keys_in_use,
					     bool (*prepare)(void *arg,
							     struct tunnel_settings *next),
					     void *arg)
{
	struct tunnel_settings *next = settings_begin_reload(&tunnel->settings->base,
							     tunnel->flags);

	/* All that can fail without changing anything comes first. */
	if (!next || (prepare && !prepare(arg, next)) ||
	    !inherit_leases(tunnel, next, keys_in_use) || !settings_freeze(&next->base) ||
	    !pool_prepare(&next->pool)) {
		settings_free(next);
		settings_end_reload(NULL);
		return NULL;
	}
	if (apply_server_settings(tunnel, next))
		return next;
	tunnel_cancel_reload(tunnel, next);
	return NULL;
}

void tunnel_cancel_reload(struct tunnel *tunnel, struct tunnel_settings *next)
{
	apply_server_settings(tunnel, tunnel->settings);
	settings_free(next);
	settings_end_reload(NULL);
}

void tunnel_end_reload(size_t kept, size_t dropped)
{
	char summary[96];

	snprintf(summary, sizeof(summary), "reloaded; clients kept: %zu, dropped: %zu", kept,
		 dropped);
	settings_end_reload(summary);
}

void tunnel_begin_exit(struct tunnel *tunnel, enum service_event event)
{
	notify_manager("STOPPING=1");
	tunnel->device->keep_on_exit = event == SERVICE_RESTART;
	hooks_run_down(event == SERVICE_RESTART);
}
