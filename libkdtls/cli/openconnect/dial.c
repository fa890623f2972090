// SPDX-License-Identifier: MIT
#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/process.h"
#include "net/prefix.h"
#include "net/source.h"
#include "openconnect/dial.h"
#include "openconnect/error.h"
#include "openconnect/settings.h"
#include "openconnect/tls.h"
#include "util/clock.h"

/* An address that does not answer leaves the next one its turn after this time. */
#define ADDRESS_TIMEOUT (3 * USEC_PER_SEC)
#define MAX_REASON 128
#define LOGIN_SECONDS "300"
/* The exit status of timeout(1) */
#define TIMED_OUT 124

/**
 * struct attempt - the state of dial_server()
 * @dial: its result
 * @settings: they stay until it ends
 * @deadline: of the current step
 * @error: why it has failed; the kind is 0 until then
 */
struct attempt {
	struct dial *dial;
	const struct oc_settings *settings;
	int64_t deadline;
	struct kdtls_error *error;
};

/* Returns the command's wait status, or -1 with errno set. */
static int run_login_command(struct dial *dial, const char *command, int output)
{
	/* In the foreground it can still ask a person at the terminal. */
	const char *const argv[] = { "timeout", "--foreground", "--kill-after=5", LOGIN_SECONDS,
				     "/bin/sh", "-c",		command,	  NULL };
	pid_t child = process_start(&(struct process){ argv, .output = output });
	int status;

	dial->login_process = child;
	if (!child || waitpid(child, &status, 0) < 0)
		status = -1;
	dial->login_process = 0;
	return status;
}

/* The output goes to a file, since a child of the command could keep a pipe open. */
static bool log_in(struct attempt *attempt)
{
	int status, fd = memfd_create("login", MFD_CLOEXEC);
	FILE *output = fd < 0 ? NULL : fdopen(fd, "r");
	const char *problem = NULL;

	status = output ? run_login_command(attempt->dial, attempt->settings->login_command, fd) :
			  -1;
	if (!status) {
		setbuf(output, NULL);
		lseek(fd, 0, SEEK_SET);
		problem = login_result_read(&attempt->dial->login, output);
	}
	if (status < 0)
		set_error(attempt->error, KDTLS_ERROR_SYSTEM, errno,
			  "cannot run --login-command: %m");
	else if (problem)
		set_error(attempt->error, KDTLS_ERROR_VERIFY, LOGIN_FAILED,
			  "--login-command has failed: %s", problem);
	else if (status)
		set_error(attempt->error, KDTLS_ERROR_VERIFY, LOGIN_FAILED,
			  "--login-command has failed%s",
			  WEXITSTATUS(status) == TIMED_OUT ? ": it has taken " LOGIN_SECONDS " s" :
							     "");
	if (output)
		fclose(output);
	else if (fd >= 0)
		close(fd);
	return !attempt->error->kind;
}

static int connect_address(const struct addrinfo *address, int64_t deadline)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), errnum;
	struct pollfd event = { fd, POLLOUT, 0 };

	if (fd < 0)
		return -1;
	errnum = connect(fd, address->ai_addr, address->ai_addrlen) ? errno : 0;
	if (errnum == EINPROGRESS) {
		poll_until(&event, 1, deadline);
		errnum = ETIMEDOUT;
	}
	if (event.revents)
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){ sizeof(errnum) });
	if (!errnum)
		return fd;
	close(fd);
	errno = errnum;
	return -1;
}

static bool connect_host(struct attempt *attempt, const char *host)
{
	const struct oc_settings *settings = attempt->settings;
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *addresses;
	int fd = -1, failure = getaddrinfo(host, settings->vpn.base.port, &hints, &addresses);

	if (failure)
		return set_error(attempt->error, KDTLS_ERROR_RESOLVE, EHOSTUNREACH,
				 "cannot find the server: %s", gai_strerror(failure));
	for (const struct addrinfo *each = addresses; each && fd < 0; each = each->ai_next) {
		int64_t timeout = each->ai_next ? MIN(settings->timeout, ADDRESS_TIMEOUT) :
						  settings->timeout;

		fd = connect_address(each, kdtls_now_us() + timeout);
	}
	if (fd < 0)
		set_error(attempt->error,
			  errno == ETIMEDOUT ? KDTLS_ERROR_TIMEOUT : KDTLS_ERROR_NETWORK, errno,
			  "cannot connect over TCP: %m");
	freeaddrinfo(addresses);
	if (fd < 0)
		return false;
	attempt->dial->stream = stream_new(settings->context, fd, false);
	return attempt->dial->stream || set_out_of_memory(attempt->error);
}

/* Sends what waits, and waits for more input. Returns false once the attempt has failed. */
static bool exchange(struct attempt *attempt)
{
	struct stream *stream = attempt->dial->stream;

	stream_flush(stream);
	if (attempt->error->kind)
		return false;
	if (stream_has_ended(stream)) {
		*attempt->error = stream->error;
		return false;
	}
	if (kdtls_now_us() >= attempt->deadline)
		return set_error(attempt->error, KDTLS_ERROR_TIMEOUT, ETIMEDOUT,
				 "the server has not answered in time");
	poll_until(&(struct pollfd){ stream->socket, stream_events(stream), 0 }, 1,
		   attempt->deadline);
	return true;
}

static bool check_pin(struct attempt *attempt, X509 *leaf)
{
	const char *expected = attempt->dial->login.pin;
	char pin[PIN_LEN + 1];

	if (!tls_pin(leaf, pin))
		return set_out_of_memory(attempt->error);
	if (!*expected || !strcmp(pin, expected))
		return true;
	/* The server may have a new key, which only a new login can vouch for. */
	if (attempt->settings->login_command)
		explicit_bzero(&attempt->dial->login, sizeof(attempt->dial->login));
	return set_error(attempt->error, KDTLS_ERROR_VERIFY, LOGIN_FAILED,
			 "the server's key, " PIN_LABEL
			 "%s, is not that of the login's FINGERPRINT",
			 pin);
}

static bool check_server(struct attempt *attempt, X509_STORE_CTX *store)
{
	const struct oc_settings *settings = attempt->settings;
	struct kdtls_credential *credential;
	struct dial *dial = attempt->dial;
	struct chain chain;

	if (!check_pin(attempt, X509_STORE_CTX_get0_cert(store)))
		return false;
	/* The login has checked this key already, perhaps against a CA that only it was given. */
	if (*dial->login.pin && !settings->checks_chain)
		return identity_of_key(&dial->identity, PIN_LABEL, dial->login.pin) ||
		       set_out_of_memory(attempt->error);
	if (!chain_encode(&chain, NULL, X509_STORE_CTX_get0_untrusted(store)))
		return set_out_of_memory(attempt->error);
	credential = chain_check(&chain, settings->vpn.base.config, DTLS_ROLE_CLIENT,
				 &dial->trusted_until, attempt->error);
	return credential && (identity_of_credential(&dial->identity, credential,
						     tunnel_settings_names_count(&settings->vpn)) ||
			      set_out_of_memory(attempt->error));
}

static int verify_server(X509_STORE_CTX *store, void *attempt)
{
	if (check_server(attempt, store))
		return 1;
	X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
	return 0;
}

/* Only this thread uses the context, so it can hold the attempt. */
static bool shake_hands(struct attempt *attempt)
{
	const struct settings *base = &attempt->settings->vpn.base;
	const char *name = option_find(&base->options.args, OPT_NAME)->value ?: base->host;
	struct stream *stream = attempt->dial->stream;
	struct kdtls_prefix address;

	SSL_CTX_set_cert_verify_callback(attempt->settings->context, verify_server, attempt);
	SSL_set_verify(stream->ssl, SSL_VERIFY_PEER, NULL);
	/* RFC 6066 allows only names. */
	if (!strchr(name, ':') && prefix_parse_address(&address, name))
		SSL_set_tlsext_host_name(stream->ssl, name);
	attempt->deadline = kdtls_now_us() + attempt->settings->timeout;
	while (!stream_handshake(stream)) {
		if (!exchange(attempt))
			return false;
	}
	return attempt->dial->identity.name ||
	       set_error(attempt->error, KDTLS_ERROR_VERIFY, EKEYREJECTED,
			 "the server has shown no certificate");
}

static bool send_request(struct attempt *attempt)
{
	const struct tunnel_settings *settings = &attempt->settings->vpn;
	struct stream *stream = attempt->dial->stream;
	struct wishes wishes = { .base_mtu = tcp_path_mtu(stream->socket) };
	char request[MAX_REQUEST_HEAD];
	FILE *file = fmemopen(request, sizeof(request), "w");

	if (!file)
		return set_out_of_memory(attempt->error);
	setbuf(file, NULL);
	wishes_write(file, &wishes, settings->base.host, settings->base.port,
		     attempt->dial->login.cookie);
	stream_write(stream, request, ftell(file));
	fclose(file);
	explicit_bzero(request, sizeof(request));
	return true;
}

static bool read_response(struct attempt *attempt, const struct http_message *response)
{
	const char *reason = http_header(response, "X-Reason") ?: "";
	unsigned int status = response->parser.status_code;
	struct dial *dial = attempt->dial;
	char shown[MAX_REASON];

	if (status == HTTP_STATUS_OK)
		return terms_read(&dial->terms, response, attempt->error);
	/* ocserv gives the second with "camouflage". */
	if (status == HTTP_STATUS_UNAUTHORIZED || status == HTTP_STATUS_METHOD_NOT_ALLOWED) {
		explicit_bzero(&dial->login, sizeof(dial->login));
		return set_error(attempt->error, KDTLS_ERROR_PROTOCOL, COOKIE_REFUSED,
				 "the server refuses the cookie, so a new login is needed");
	}
	kdtls_escape(shown, sizeof(shown), reason, strlen(reason), NULL);
	return set_error(attempt->error, KDTLS_ERROR_ALERT, ECONNREFUSED,
			 "the server answers with HTTP status %u%s%s", status, *shown ? ": " : "",
			 shown);
}

static bool ask_for_tunnel(struct attempt *attempt)
{
	struct http_message response;
	bool is_granted;
	int result;

	if (!send_request(attempt))
		return false;
	attempt->deadline = kdtls_now_us() + attempt->settings->timeout;
	http_init(&response, HTTP_RESPONSE);
	do
		result = stream_read_http(attempt->dial->stream, &response);
	while (!result && exchange(attempt));
	if (result < 0)
		set_error(attempt->error, KDTLS_ERROR_PROTOCOL, EPROTO,
			  "the server's answer is not HTTP, or is too long");
	is_granted = result > 0 && read_response(attempt, &response);
	http_free(&response);
	return is_granted;
}

int dial_server(void *arg, const struct tunnel_settings *settings, const char *host,
		struct kdtls_error *error)
{
	struct attempt attempt = { .dial = arg,
				   .settings = oc_settings_of(settings),
				   .error = error };
	struct dial *dial = arg;

	*error = (struct kdtls_error){};
	if ((*dial->login.cookie || log_in(&attempt)) && connect_host(&attempt, host) &&
	    shake_hands(&attempt) && ask_for_tunnel(&attempt))
		return dial->stream->socket;
	dial_clear(dial);
	return -1;
}

void dial_clear(struct dial *dial)
{
	stream_free(dial->stream);
	dial->stream = NULL;
	net_setup_free(&dial->terms.net);
	identity_free(&dial->identity);
	dial->identity = (struct identity){};
	dial->trusted_until = 0;
}
