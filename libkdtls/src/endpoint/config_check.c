// SPDX-License-Identifier: MIT
/* kdtls_config_check(): finds a configuration's errors without a socket. */
#include "handshake/session.h"
#include "handshake/ssl_ctx.h"

int kdtls_config_check(struct kdtls_config *config, enum dtls_role role, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	int result = 0;

	config = kdtls_config_acquire(config, role, err);
	if (!config)
		return -1;
	/* Only a session checks the name. A client that has none here gives one when it dials. */
	if (config->peer_name) {
		struct kdtls_session *session = kdtls_session_alloc(config, role, NULL, err);

		result = session ? 0 : -1;
		kdtls_session_free(session);
	}
	kdtls_config_free(config);
	return result;
}
