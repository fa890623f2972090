// SPDX-License-Identifier: MIT
/* An endpoint of stock OpenSSL, 3.0 or 4.1, with none of libkdtls's workarounds. */
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "../support/loopback.h"
#include "endpoint.h"

#define COOKIE "one relay, one address"

struct endpoint {
	const struct job *job;
	SSL_CTX *ctx;
	SSL *ssl;
	SSL_SESSION *session;
	bool established;
	bool ended;
};

static struct endpoint *endpoint_of(const SSL *ssl)
{
	return SSL_get_app_data(ssl);
}

static void fail(struct endpoint *endpoint)
{
	const char *file = "", *function = "";
	unsigned long error;
	int line = 0;

	error = ERR_get_error_all(&file, &line, &function, NULL, NULL);
	report(endpoint->job, "failed %s in %s(), %s:%d", ERR_reason_error_string(error) ?: "I/O",
	       function, file, line);
	endpoint->ended = true;
}

static int make_cookie(SSL *ssl, unsigned char *cookie, unsigned int *len)
{
	*len = sizeof(COOKIE);
	memcpy(cookie, COOKIE, *len);
	return 1;
}

static int check_cookie(SSL *ssl, const unsigned char *cookie, unsigned int len)
{
	return len == sizeof(COOKIE) && !memcmp(cookie, COOKIE, len);
}

static unsigned int find_psk(SSL *ssl, const char *identity, unsigned char *key, unsigned int size)
{
	return job_psk(endpoint_of(ssl)->job, identity, key, size);
}

static unsigned int offer_psk(SSL *ssl, const char *hint, char *identity,
			      unsigned int identity_size, unsigned char *key, unsigned int size)
{
	snprintf(identity, identity_size, PEER_PSK_IDENTITY);
	return find_psk(ssl, identity, key, size);
}

static int choose_alpn(SSL *ssl, const unsigned char **chosen, unsigned char *len,
		       const unsigned char *offered, unsigned int offered_len, void *alpn)
{
	*len = strlen(alpn);
	*chosen = memmem(offered, offered_len, alpn, *len);
	return *chosen ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int keep_session(SSL *ssl, SSL_SESSION *session)
{
	struct endpoint *endpoint = endpoint_of(ssl);

	SSL_SESSION_free(endpoint->session);
	endpoint->session = SSL_SESSION_dup(session);
	report(endpoint->job, "ticket");
	return 0;
}

static void log_secret(const SSL *ssl, const char *line)
{
	FILE *log = fopen(endpoint_of(ssl)->job->keylog, "a");

	if (log) {
		fprintf(log, "%s\n", line);
		fclose(log);
	}
}

/* OpenSSL gives up after 12 timeouts, which must therefore outlast a busy machine. */
static unsigned int next_timeout(SSL *ssl, unsigned int last_us)
{
	return last_us ? last_us * 3 / 2 : endpoint_of(ssl)->job->timer_ms * 1000U;
}

static bool restrict_versions(SSL_CTX *ctx, const struct job *job)
{
	if (!job_allows(job, "1.3"))
		return SSL_CTX_set_max_proto_version(ctx, DTLS1_2_VERSION);
#ifdef DTLS1_3_VERSION
	return job_allows(job, "1.2") || SSL_CTX_set_min_proto_version(ctx, DTLS1_3_VERSION);
#else
	return job_allows(job, "1.2");
#endif
}

static bool restrict_suite(SSL_CTX *ctx, const char *suite)
{
	if (strstr(suite, "CCM_8"))
		SSL_CTX_set_security_level(ctx, 0);
	if (strstr(suite, "_WITH_"))
		return SSL_CTX_set_cipher_list(ctx, OPENSSL_cipher_name(suite));
	return SSL_CTX_set_ciphersuites(ctx, suite);
}

static void set_up_server(SSL_CTX *ctx, const struct job *job)
{
	SSL_CTX_set_options(ctx, SSL_OP_COOKIE_EXCHANGE);
	SSL_CTX_set_cookie_generate_cb(ctx, make_cookie);
	SSL_CTX_set_cookie_verify_cb(ctx, check_cookie);
	SSL_CTX_set_session_id_context(ctx, (const unsigned char *)"peer", 4);
	if (!job->tickets) {
		SSL_CTX_set_options(ctx, SSL_OP_NO_TICKET);
		SSL_CTX_set_num_tickets(ctx, 0);
	}
	if (job->psk)
		SSL_CTX_set_psk_server_callback(ctx, find_psk);
	if (job->alpn)
		SSL_CTX_set_alpn_select_cb(ctx, choose_alpn, (void *)job->alpn);
}

static void set_up_client(SSL_CTX *ctx, const struct job *job)
{
	X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(ctx), PEER_SERVER_NAME, 0);
	if (job->tickets) {
		SSL_CTX_set_session_cache_mode(ctx, SSL_SESS_CACHE_CLIENT);
		SSL_CTX_sess_set_new_cb(ctx, keep_session);
	}
	if (job->psk)
		SSL_CTX_set_psk_client_callback(ctx, offer_psk);
	if (job->alpn) {
		char list[64];

		snprintf(list, sizeof(list), "%c%s", (int)strlen(job->alpn), job->alpn);
		SSL_CTX_set_alpn_protos(ctx, (unsigned char *)list, strlen(list));
	}
}

static bool load_files(SSL_CTX *ctx, const struct job *job)
{
	if (job->ca)
		SSL_CTX_set_verify(ctx, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	if (job->ca && !SSL_CTX_load_verify_file(ctx, job->ca))
		return false;
	return !job->cert || (SSL_CTX_use_certificate_chain_file(ctx, job->cert) &&
			      SSL_CTX_use_PrivateKey_file(ctx, job->cert, SSL_FILETYPE_PEM));
}

struct endpoint *endpoint_new(const struct job *job)
{
	struct endpoint *endpoint = calloc(1, sizeof(*endpoint));
	SSL_CTX *ctx = SSL_CTX_new(DTLS_method());

	*endpoint = (struct endpoint){ .job = job, .ctx = ctx };
	SSL_CTX_set_options(ctx, SSL_OP_NO_QUERY_MTU);
	if (job->keylog)
		SSL_CTX_set_keylog_callback(ctx, log_secret);
	(job->server ? set_up_server : set_up_client)(ctx, job);

	if (!restrict_versions(ctx, job) || (job->suite && !restrict_suite(ctx, job->suite)) ||
	    (job->groups && !SSL_CTX_set1_groups_list(ctx, job->groups)))
		report(job, "unsupported");
	else if (!load_files(ctx, job))
		fail(endpoint);
	else
		return endpoint;
	endpoint_free(endpoint);
	return NULL;
}

void endpoint_free(struct endpoint *endpoint)
{
	SSL_free(endpoint->ssl);
	SSL_SESSION_free(endpoint->session);
	SSL_CTX_free(endpoint->ctx);
	free(endpoint);
}

int endpoint_start(struct endpoint *endpoint, int port, bool resume)
{
	struct sockaddr_in remote = loopback_address(port);
	int fd = loopback_socket(port);
	BIO *bio = BIO_new_dgram(fd, BIO_CLOSE);
	BIO_ADDR *address = BIO_ADDR_new();
	SSL *ssl = SSL_new(endpoint->ctx);

	BIO_ADDR_rawmake(address, AF_INET, &remote.sin_addr, sizeof(remote.sin_addr),
			 remote.sin_port);
	BIO_ctrl_set_connected(bio, address);
	BIO_ADDR_free(address);
	SSL_set_bio(ssl, bio, bio);
	SSL_set_app_data(ssl, endpoint);
	SSL_set_mtu(ssl, PEER_MTU);
	DTLS_set_timer_cb(ssl, next_timeout);
	if (endpoint->job->server) {
		SSL_set_accept_state(ssl);
	} else {
		SSL_set_connect_state(ssl);
		SSL_set_tlsext_host_name(ssl, PEER_SERVER_NAME);
		SSL_set_session(ssl, resume ? endpoint->session : NULL);
	}

	/* Otherwise its session would leave the cache. */
	if (endpoint->ssl)
		SSL_set_shutdown(endpoint->ssl, SSL_SENT_SHUTDOWN);
	SSL_free(endpoint->ssl);
	endpoint->ssl = ssl;
	endpoint->established = false;
	endpoint->ended = false;
	return fd;
}

static void report_connection(struct endpoint *endpoint)
{
	SSL *ssl = endpoint->ssl;
	X509 *peer = SSL_get0_peer_certificate(ssl);
	struct conninfo conninfo = {
		.is_1_3 = SSL_version(ssl) != DTLS1_2_VERSION,
		.suite = SSL_CIPHER_get_protocol_id(SSL_get_current_cipher(ssl)),
	};
	const unsigned char *alpn;
	unsigned int alpn_len;
	char subject[64];

	if (peer && X509_NAME_oneline(X509_get_subject_name(peer), subject, sizeof(subject)))
		strcpy(conninfo.peer, subject + strlen("/CN="));
	SSL_get0_alpn_selected(ssl, &alpn, &alpn_len);
	if (alpn)
		snprintf(conninfo.alpn, sizeof(conninfo.alpn), "%.*s", alpn_len, alpn);
	SSL_export_keying_material(ssl, conninfo.exporter, PEER_EXPORTER_LEN, PEER_EXPORTER_LABEL,
				   strlen(PEER_EXPORTER_LABEL), NULL, 0, 0);
	report_established(endpoint->job, &conninfo);
	endpoint->established = true;
}

/* Whether the call that returned @result has finished, with success or failure. */
static bool has_finished(struct endpoint *endpoint, int result)
{
	int error = SSL_get_error(endpoint->ssl, result);

	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
		return false;
	if (error == SSL_ERROR_ZERO_RETURN) {
		report(endpoint->job, "closed");
		endpoint->ended = true;
	} else if (error) {
		fail(endpoint);
	}
	return true;
}

static bool advance(struct endpoint *endpoint)
{
	char text[PEER_MESSAGE_SIZE];
	int result;

	if (endpoint->established) {
		result = SSL_read(endpoint->ssl, text, sizeof(text));
		if (result > 0)
			report(endpoint->job, "data %.*s", result, text);
	} else {
		result = SSL_do_handshake(endpoint->ssl);
		if (result > 0)
			report_connection(endpoint);
	}
	return has_finished(endpoint, result);
}

int endpoint_run(struct endpoint *endpoint, struct pollfd *wait)
{
	struct timeval left;

	*wait = (struct pollfd){ .fd = -1, .events = POLLIN };
	if (!endpoint->ssl)
		return -1;
	/* Each call that reads also retransmits, if the timer has expired. */
	while (!endpoint->ended && advance(endpoint))
		;
	if (endpoint->ended)
		return -1;
	wait->fd = SSL_get_fd(endpoint->ssl);
	return DTLSv1_get_timeout(endpoint->ssl, &left) ? left.tv_sec * 1000 + left.tv_usec / 1000 :
							  -1;
}

bool endpoint_send(struct endpoint *endpoint, const char *text)
{
	return endpoint->ended ||
	       has_finished(endpoint, SSL_write(endpoint->ssl, text, strlen(text)));
}

bool endpoint_rekey(struct endpoint *endpoint)
{
	if (!SSL_is_init_finished(endpoint->ssl))
		return endpoint->ended;
	if (SSL_key_update(endpoint->ssl, SSL_KEY_UPDATE_REQUESTED))
		has_finished(endpoint, SSL_do_handshake(endpoint->ssl));
	else
		fail(endpoint);
	return true;
}

bool endpoint_close(struct endpoint *endpoint)
{
	if (!SSL_is_init_finished(endpoint->ssl))
		return endpoint->ended;
	if (SSL_shutdown(endpoint->ssl) < 0)
		fail(endpoint);
	return true;
}
