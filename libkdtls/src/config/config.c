// SPDX-License-Identifier: MIT
/* Creating and freeing a configuration, and its text and number options. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"
#include "config/crl.h"
#include "config/keypair.h"
#include "config/psk.h"
#include "util/limits.h"
#include "util/version.h"

#define MAX_TIMEOUT_MS 3600000
#define DEFAULT_CACHED_SESSIONS 1024
#define MAX_ALPN_LIST 4096

struct kdtls_config *kdtls_config_new(struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_config *config = calloc(1, sizeof(*config));

	if (!config) {
		kdtls_error_nomem(err);
		return NULL;
	}
	config->ctx = SSL_CTX_new(DTLS_method());
	if (!config->ctx) {
		free(config);
		kdtls_error_set(err, KDTLS_ERROR_SYSTEM, ENOMEM, "cannot start OpenSSL: %s",
				kdtls_openssl_reason());
		return NULL;
	}
	config->refs = 1;
	pthread_mutex_init(&config->lock, NULL);
	kdtls_suites_default(&config->suites);
	config->keylog_fd = -1;
	config->timeout_ms = KDTLS_DEFAULT_TIMEOUT_MS;
	config->tickets = KDTLS_DEFAULT_TICKETS;
	config->cached_sessions = DEFAULT_CACHED_SESSIONS;
	config->cid_len = -1;
	return config;
}

static void forget_password(struct kdtls_config *config)
{
	if (config->password)
		explicit_bzero(config->password, strlen(config->password));
	free(config->password);
	config->password = NULL;
}

void kdtls_config_free(struct kdtls_config *config)
{
	int errnum = errno;

	if (!config || atomic_fetch_sub(&config->refs, 1) > 1)
		return;
	SSL_CTX_free(config->ctx);
	X509_STORE_free(config->system_roots);
	X509_STORE_free(config->cas);
	kdtls_crls_free(config->crls);
	kdtls_keypairs_free(config);
	kdtls_psks_free(config);
	if (config->keylog_fd >= 0)
		close(config->keylog_fd);
	explicit_bzero(&config->seeds, sizeof(config->seeds));
	explicit_bzero(&config->given_keys, sizeof(config->given_keys));
	forget_password(config);
	pthread_mutex_destroy(&config->lock);
	free(config->pins);
	free(config->group_names);
	free(config->groups);
	free(config->peer_name);
	free(config->alpn);
	free(config);
	errno = errnum;
}

int kdtls_config_check_mutable(const struct kdtls_config *config, struct kdtls_error *err)
{
	if (!config)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"there is no configuration; make one with kdtls_config_new()");
	if (config->frozen)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EBUSY,
			"a configuration cannot change once it is used; make a new one");
	return 0;
}

int kdtls_config_set_password(struct kdtls_config *config, const char *password,
			      struct kdtls_error *err)
{
	if (kdtls_config_check_mutable(config, err))
		return -1;
	forget_password(config);
	config->password = password ? strdup(password) : NULL;
	return password && !config->password ? kdtls_error_nomem(err) : 0;
}

int kdtls_config_set_socket_hook(struct kdtls_config *config, kdtls_socket_fn *prepare, void *arg,
				 struct kdtls_error *err)
{
	if (kdtls_config_check_mutable(config, err))
		return -1;
	config->socket_hook = prepare;
	config->socket_hook_arg = arg;
	return 0;
}

int kdtls_config_set_verify_hook(struct kdtls_config *config, kdtls_verify_fn *verify, void *arg,
				 struct kdtls_error *err)
{
	if (kdtls_config_check_mutable(config, err))
		return -1;
	config->verify_hook = verify;
	config->verify_hook_arg = arg;
	return 0;
}

int kdtls_config_set_cid_hook(struct kdtls_config *config, kdtls_cid_fn *choose, void *arg,
			      struct kdtls_error *err)
{
	if (kdtls_config_check_mutable(config, err))
		return -1;
	config->cid_hook = choose;
	config->cid_hook_arg = arg;
	return 0;
}

static int set_peer_name(struct kdtls_config *config, const char *name, struct kdtls_error *err)
{
	char *copy = strdup(name);

	if (!copy)
		return kdtls_error_nomem(err);
	free(config->peer_name);
	config->peer_name = copy;
	return 0;
}

/* The wire format has a length where the list has a separator, and one more in front. */
static int set_alpn(struct kdtls_config *config, const char *list, struct kdtls_error *err)
{
	size_t size = strlen(list) + 1, len;
	u8 *wire = malloc(size);

	if (!wire)
		return kdtls_error_nomem(err);
	for (size_t at = 0; at < size; at += len + 1) {
		len = strcspn(list + at, KDTLS_LIST_SEPARATORS);
		if (!len || len > UINT8_MAX || size > MAX_ALPN_LIST) {
			free(wire);
			return kdtls_error_set(
				err, KDTLS_ERROR_USAGE, EINVAL,
				"an ALPN list takes names of 1 to 255 bytes, %d in all",
				MAX_ALPN_LIST);
		}
		wire[at] = len;
		memcpy(wire + at + 1, list + at, len);
	}
	free(config->alpn);
	config->alpn = wire;
	config->alpn_len = size;
	return 0;
}

/* On success, this and the next take over @list. */
static bool apply_groups(struct kdtls_config *config, char *list)
{
	/* OpenSSL would skip an unknown name that has a '?' in front. */
	if (strchr(list, '?') || !SSL_CTX_set1_groups_list(config->ctx, list))
		return false;
	free(config->group_names);
	config->group_names = list;
	return true;
}

static bool apply_srtp_profiles(struct kdtls_config *config, char *list)
{
	if (SSL_CTX_set_tlsext_use_srtp(config->ctx, list))
		return false;
	free(list);
	return true;
}

static int set_openssl_list(struct kdtls_config *config,
			    bool (*apply)(struct kdtls_config *, char *), const char *list,
			    const char *remedy, struct kdtls_error *err)
{
	char *colons = strdup(list);

	if (!colons)
		return kdtls_error_nomem(err);
	for (char *at = colons; (at = strchr(at, ',')); at++)
		*at = ':';
	if (apply(config, colons))
		return 0;
	free(colons);
	return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
			       "'%s' has a name that OpenSSL %s lacks; %s", list,
			       OPENSSL_VERSION_STR, remedy);
}

static int set_keylog(struct kdtls_config *config, const char *path, struct kdtls_error *err)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
		      0600);
	struct stat status;

	if (fd < 0)
		return kdtls_error_set(err, KDTLS_ERROR_FILE, errno,
				       "cannot write the key log %s: %m; check the path", path);
	/* Writing to a pipe could raise SIGPIPE. */
	if (fstat(fd, &status) || S_ISFIFO(status.st_mode)) {
		close(fd);
		return kdtls_error_set(err, KDTLS_ERROR_FILE, EINVAL,
				       "the key log %s is a pipe; name a file", path);
	}
	if (config->keylog_fd >= 0)
		close(config->keylog_fd);
	config->keylog_fd = fd;
	return 0;
}

static int fail_option(int option, struct kdtls_error *err)
{
	return kdtls_error_set(err, KDTLS_ERROR_USAGE, ENOPROTOOPT,
			       "this call has no option %d in libkdtls %s", option, KDTLS_VERSION);
}

int kdtls_config_set_text(struct kdtls_config *config, enum kdtls_text_option option,
			  const char *value, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();

	if (kdtls_config_check_mutable(config, err))
		return -1;
	if (!value || !*value)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a name, list or path is empty; give one or leave the option out");
	switch (option) {
	case KDTLS_PEER_NAME:
		return set_peer_name(config, value, err);
	case KDTLS_CIPHERS:
		return kdtls_suites_parse(&config->suites, value, err);
	case KDTLS_GROUPS:
		return set_openssl_list(config, apply_groups, value,
					"list groups such as X25519:P-256", err);
	case KDTLS_ALPN:
		return set_alpn(config, value, err);
	case KDTLS_SRTP_PROFILES:
		return set_openssl_list(config, apply_srtp_profiles, value,
					"list profiles such as SRTP_AEAD_AES_128_GCM", err);
	case KDTLS_INSECURE_KEYLOG:
		return set_keylog(config, value, err);
	}
	return fail_option(option, err);
}

static int set_protocol(struct kdtls_config *config, long protocol, struct kdtls_error *err)
{
	if (protocol && protocol != DTLS_PROTOCOL_1_2 && protocol != DTLS_PROTOCOL_1_3)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"the protocol must be DTLS_PROTOCOL_1_3, DTLS_PROTOCOL_1_2 or 0");
	if (protocol == DTLS_PROTOCOL_1_3 && !KDTLS_HAVE_1_3)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EPROTONOSUPPORT,
				       KDTLS_LACKS_1_3
				       "; build it with 4.1.1 or later for DTLS 1.3");
	config->protocol = protocol;
	return 0;
}

static int set_in_range(int *setting, long value, long min, long max, const char *what,
			struct kdtls_error *err)
{
	if (value < min || value > max)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "%s must be %ld to %ld, not %ld", what, min, max, value);
	*setting = value;
	return 0;
}

int kdtls_config_set_number(struct kdtls_config *config, enum kdtls_number_option option,
			    long value, struct kdtls_error *err)
{
	if (kdtls_config_check_mutable(config, err))
		return -1;
	switch (option) {
	case KDTLS_PROTOCOL:
		return set_protocol(config, value, err);
	case KDTLS_TIMEOUT_MS:
		return set_in_range(&config->timeout_ms, value, KDTLS_MIN_TIMEOUT_MS,
				    MAX_TIMEOUT_MS, "the handshake's milliseconds", err);
	case KDTLS_RETRANSMIT_MS:
		return set_in_range(&config->retransmit_ms, value, KDTLS_MIN_RETRANSMIT_MS,
				    KDTLS_MAX_RETRANSMIT_MS,
				    "the milliseconds before a retransmission", err);
	case KDTLS_HANDSHAKE_DATAGRAM:
		return set_in_range(&config->datagram_size, value, KDTLS_MIN_DATAGRAM,
				    KDTLS_MAX_DATAGRAM, "the bytes in a handshake's datagram", err);
	case KDTLS_MAX_HANDSHAKES:
		return set_in_range(&config->max_handshakes, value, 1, 65536,
				    "the number of handshakes", err);
	case KDTLS_TICKETS:
		config->tickets_given = true;
		return set_in_range(&config->tickets, value, 0, KDTLS_MAX_TICKETS,
				    "the number of tickets", err);
	case KDTLS_CACHED_SESSIONS:
		return set_in_range(&config->cached_sessions, value, 0, 1 << 20,
				    "the number of cached sessions", err);
	case KDTLS_INSECURE_SKIP_VERIFY:
		return set_in_range(&config->skip_verify, value, 0, 1, "a switch", err);
	case KDTLS_INSECURE_SKIP_COOKIE:
		return set_in_range(&config->skip_cookie, value, 0, 1, "a switch", err);
	case KDTLS_CID_LENGTH:
		return set_in_range(&config->cid_len, value, -1, DTLS_MAX_RX_CID,
				    "the length of a connection ID", err);
	case KDTLS_INSECURE_SKIP_PATH_CHECKS:
		return set_in_range(&config->skip_path_checks, value, 0, 1, "a switch", err);
	}
	return fail_option(option, err);
}
