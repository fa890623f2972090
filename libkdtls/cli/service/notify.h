/* SPDX-License-Identifier: MIT */
/* Tells a service manager the process's state, as sd_notify(3) does. kdtlsd uses it too. */
#ifndef KDTLS_SERVICE_NOTIFY_H
#define KDTLS_SERVICE_NOTIFY_H

/* Does nothing without a service manager, and logs a failure. */
void notify_manager(const char *state);

#endif /* KDTLS_SERVICE_NOTIFY_H */
