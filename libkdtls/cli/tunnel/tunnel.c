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
#include "tunnel/settings.h"
#include "tunnel/tunnel.h"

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
	hooks_start_up(&tunnel->settings->options.args,
		       (const char *[]){ device, check_alloc(list), NULL });
	free(list);
}

/* Returns the first setting that differs and that only a restart can change, or NULL. */
static const char *find_fixed_change(const struct tunnel_settings *old,
				     const struct tunnel_settings *next)
{
	if (old->is_server != next->is_server)
		return "the role";
	if (strcmp(old->device, next->device))
		return "dev";
	if (old->ethernet != next->ethernet)
		return "ethernet";
	if (old->is_server && (strcmp(old->host, next->host) || strcmp(old->port, next->port)))
		return "the server's address or port";
	return NULL;
}

struct tunnel_settings *tunnel_begin_reload(const struct tunnel *tunnel)
{
	struct tunnel_settings *settings;
	const char *fixed;

	notify_manager("RELOADING=1");
	settings = settings_load(tunnel->flags, true);
	fixed = settings ? find_fixed_change(tunnel->settings, settings) : NULL;
	if (!fixed)
		return settings;
	warnx("a reload cannot change %s; stop the tunnel and start it again", fixed);
	settings_free(settings);
	return NULL;
}

void tunnel_end_reload(const char *summary)
{
	warnx("%s", summary ?: "keeping the old settings");
	notify_manager("READY=1");
}

void tunnel_begin_exit(struct tunnel *tunnel, enum service_event event)
{
	notify_manager("STOPPING=1");
	tunnel->device->keep_on_exit = event == SERVICE_RESTART;
	hooks_run_down(event == SERVICE_RESTART);
}
