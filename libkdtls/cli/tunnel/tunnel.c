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
	hooks_start_up(&tunnel->settings->base.options.args,
		       (const char *[]){ device, check_alloc(list), NULL });
	free(list);
}

void tunnel_begin_exit(struct tunnel *tunnel, enum service_event event)
{
	notify_manager("STOPPING=1");
	tunnel->device->keep_on_exit = event == SERVICE_RESTART;
	hooks_run_down(event == SERVICE_RESTART);
}
