// SPDX-License-Identifier: MIT
/* An endpoint of wolfSSL. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <wolfssl/options.h>
#include <wolfssl/ssl.h>

#include "../support/loopback.h"
#include "endpoint.h"

#define MAX_BACKOFF 4

struct endpoint {
	const struct job *job;
	WOLFSSL_CTX *ctx;
	WOLFSSL *ssl;
	int fd;
	int backoff;
	int64_t timer_started;
	bool established;
	bool ended;
};

static const struct job *job_of(WOLFSSL *ssl)
{
	return wolfSSL_get_ex_data(ssl, 0);
}

static unsigned int find_psk(WOLFSSL *ssl, const char *identity, unsigned char *key,
			     unsigned int size)
{
	return job_psk(job_of(ssl), identity, key, size);
}

static unsigned int offer_psk(WOLFSSL *ssl, const char *hint, char *identity,
			      unsigned int identity_size, unsigned char *key, unsigned int size)
{
	snprintf(identity, identity_size, PEER_PSK_IDENTITY);
	return find_psk(ssl, identity, key, size);
}

static int note_session(WOLFSSL *ssl, WOLFSSL_SESSION *session)
{
	report(job_of(ssl), "ticket");
	return 0;
}

static WOLFSSL_METHOD *choose_method(const struct job *job)
{
	if (!job_allows(job, "1.3"))
		return job->server ? wolfDTLSv1_2_server_method() : wolfDTLSv1_2_client_method();
	if (!job_allows(job, "1.2"))
		return job->server ? wolfDTLSv1_3_server_method() : wolfDTLSv1_3_client_method();
	return job->server ? wolfDTLS_server_method() : wolfDTLS_client_method();
}

static bool load_files(WOLFSSL_CTX *ctx, const struct job *job)
{
	int demand = WOLFSSL_VERIFY_PEER | WOLFSSL_VERIFY_FAIL_IF_NO_PEER_CERT;

	if (job->ca)
		wolfSSL_CTX_set_verify(ctx, demand, NULL);
	if (job->ca && wolfSSL_CTX_load_verify_locations(ctx, job->ca, NULL) != WOLFSSL_SUCCESS)
		return false;
	return !job->cert ||
	       (wolfSSL_CTX_use_certificate_chain_file(ctx, job->cert) == WOLFSSL_SUCCESS &&
		wolfSSL_CTX_use_PrivateKey_file(ctx, job->cert, WOLFSSL_FILETYPE_PEM) ==
			WOLFSSL_SUCCESS);
}

static void allow_resumption(WOLFSSL_CTX *ctx, const struct job *job)
{
	if (job->server && !job->tickets) {
		wolfSSL_CTX_no_ticket_TLSv13(ctx);
		wolfSSL_CTX_NoTicketTLSv12(ctx);
	} else if (!job->server && job->tickets) {
		wolfSSL_CTX_UseSessionTicket(ctx);
		wolfSSL_CTX_sess_set_new_cb(ctx, note_session);
	}
}

static void start_library(void)
{
	wolfSSL_Init();
}

struct endpoint *endpoint_new(const struct job *job)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct endpoint *endpoint = calloc(1, sizeof(*endpoint));
	WOLFSSL_CTX *ctx;

	pthread_once(&once, start_library);
	ctx = wolfSSL_CTX_new(choose_method(job));
	*endpoint = (struct endpoint){ .job = job, .ctx = ctx };
	wolfSSL_CTX_dtls_set_mtu(ctx, PEER_MTU);
	allow_resumption(ctx, job);
	if (job->psk) {
		wolfSSL_CTX_set_psk_server_callback(ctx, find_psk);
		wolfSSL_CTX_set_psk_client_callback(ctx, offer_psk);
	}

	if ((job->suite && wolfSSL_CTX_set_cipher_list(ctx, job->suite) != WOLFSSL_SUCCESS) ||
	    (job->groups && wolfSSL_CTX_set1_groups_list(ctx, job->groups) != WOLFSSL_SUCCESS))
		report(job, "unsupported");
	else if (!load_files(ctx, job))
		report(job, "failed to load the files");
	else
		return endpoint;
	endpoint_free(endpoint);
	return NULL;
}

static void forget_connection(struct endpoint *endpoint)
{
	if (!endpoint->ssl)
		return;
	/* Otherwise its session would leave the cache. */
	wolfSSL_set_quiet_shutdown(endpoint->ssl, 1);
	wolfSSL_shutdown(endpoint->ssl);
	wolfSSL_free(endpoint->ssl);
	close(endpoint->fd);
}

void endpoint_free(struct endpoint *endpoint)
{
	forget_connection(endpoint);
	wolfSSL_CTX_free(endpoint->ctx);
	free(endpoint);
}

static void set_up_client(WOLFSSL *ssl, const struct job *job)
{
	wolfSSL_UseSNI(ssl, WOLFSSL_SNI_HOST_NAME, PEER_SERVER_NAME, strlen(PEER_SERVER_NAME));
	if (job->ca)
		wolfSSL_check_domain_name(ssl, PEER_SERVER_NAME);
}

/* wolfSSL adopts the source as its peer once the record has proved authentic and new. */
static int receive_from_anywhere(WOLFSSL *ssl, char *datagram, int size, void *context)
{
	struct sockaddr_in source;
	socklen_t source_len = sizeof(source);
	int len = recvfrom(wolfSSL_get_fd(ssl), datagram, size, 0, (struct sockaddr *)&source,
			   &source_len);

	if (len <= 0)
		return WOLFSSL_CBIO_ERR_WANT_READ;
	wolfSSL_dtls_set_pending_peer(ssl, &source, source_len);
	return len;
}

static void use_ids(WOLFSSL *ssl, const struct job *job, int port)
{
	struct sockaddr_in remote = loopback_address(port);
	unsigned char id[UINT8_MAX];

	if (wolfSSL_dtls_cid_use(ssl) != WOLFSSL_SUCCESS)
		report(job, "failed to turn connection IDs on");
	if (!job->cid_len)
		return;
	arc4random_buf(id, job->cid_len);
	if (wolfSSL_dtls_cid_set(ssl, id, job->cid_len) != WOLFSSL_SUCCESS)
		report(job, "failed to set a connection ID");
	wolfSSL_dtls_set_peer(ssl, &remote, sizeof(remote));
	wolfSSL_SSLSetIORecv(ssl, receive_from_anywhere);
}

int endpoint_start(struct endpoint *endpoint, int port, bool resume)
{
	const struct job *job = endpoint->job;
	WOLFSSL *ssl = wolfSSL_new(endpoint->ctx);
	int fd = loopback_socket(job->cid_len > 0 ? 0 : port);

	wolfSSL_set_ex_data(ssl, 0, (void *)job);
	wolfSSL_set_fd(ssl, fd);
	wolfSSL_dtls_set_using_nonblock(ssl, 1);
	if (job->cid_len >= 0)
		use_ids(ssl, job, port);
	/* The exporter needs the handshake's arrays. */
	wolfSSL_KeepArrays(ssl);
	if (job->alpn)
		wolfSSL_UseALPN(ssl, (char *)job->alpn, strlen(job->alpn),
				WOLFSSL_ALPN_FAILED_ON_MISMATCH);
	if (!job->server)
		set_up_client(ssl, job);
	if (!job->server && resume)
		wolfSSL_set_session(ssl, wolfSSL_get_session(endpoint->ssl));

	forget_connection(endpoint);
	*endpoint = (struct endpoint){ job, endpoint->ctx, ssl, fd, 1, now_ms(), false, false };
	return fd;
}

static void report_connection(struct endpoint *endpoint)
{
	WOLFSSL *ssl = endpoint->ssl;
	WOLFSSL_X509 *peer = wolfSSL_get_peer_certificate(ssl);
	struct conninfo conninfo = {
		.is_1_3 = !strcmp(wolfSSL_get_version(ssl), "DTLSv1.3"),
		.suite = wolfSSL_get_current_cipher_suite(ssl),
	};
	unsigned short alpn_len;
	char *alpn;

	if (peer)
		snprintf(conninfo.peer, sizeof(conninfo.peer), "%s",
			 wolfSSL_X509_get_subjectCN(peer));
	wolfSSL_X509_free(peer);
	if (wolfSSL_ALPN_GetProtocol(ssl, &alpn, &alpn_len) == WOLFSSL_SUCCESS)
		snprintf(conninfo.alpn, sizeof(conninfo.alpn), "%.*s", alpn_len, alpn);
	wolfSSL_export_keying_material(ssl, conninfo.exporter, PEER_EXPORTER_LEN,
				       PEER_EXPORTER_LABEL, strlen(PEER_EXPORTER_LABEL), NULL, 0,
				       0);
	report_established(endpoint->job, &conninfo);
	endpoint->established = true;
}

/* Whether the call that returned @result has finished, with success or failure. */
static bool has_finished(struct endpoint *endpoint, int result)
{
	int error = wolfSSL_get_error(endpoint->ssl, result);

	if (result > 0)
		return true;
	if (error == WOLFSSL_ERROR_WANT_READ || error == WOLFSSL_ERROR_WANT_WRITE)
		return false;
	if (error == WOLFSSL_ERROR_ZERO_RETURN)
		report(endpoint->job, "closed");
	else
		report(endpoint->job, "failed %s (%d)", wolfSSL_ERR_reason_error_string(error),
		       error);
	endpoint->ended = true;
	return true;
}

static bool advance(struct endpoint *endpoint)
{
	char text[PEER_MESSAGE_SIZE];
	int result;

	if (endpoint->established) {
		result = wolfSSL_read(endpoint->ssl, text, sizeof(text));
		if (result > 0)
			report(endpoint->job, "data %.*s", result, text);
	} else {
		result = wolfSSL_negotiate(endpoint->ssl);
		if (result > 0)
			report_connection(endpoint);
	}
	return has_finished(endpoint, result);
}

/* wolfSSL counts in whole seconds, and leaves the timer of a non-blocking socket to its user. */
static int run_timer(struct endpoint *endpoint)
{
	int64_t now = now_ms();

	if (endpoint->established && !wolfSSL_dtls13_has_pending_msg(endpoint->ssl)) {
		endpoint->backoff = 0;
		return -1;
	}
	if (!endpoint->backoff) {
		endpoint->backoff = 1;
		endpoint->timer_started = now;
	}
	if (now >= endpoint->timer_started + endpoint->backoff * endpoint->job->timer_ms) {
		/* Reset the timeout, or wolfSSL would give up after doubling it six times. */
		wolfSSL_dtls_set_timeout_init(endpoint->ssl, 1);
		has_finished(endpoint, wolfSSL_dtls_got_timeout(endpoint->ssl));
		endpoint->backoff += endpoint->backoff < MAX_BACKOFF;
		endpoint->timer_started = now;
	}
	return endpoint->timer_started + endpoint->backoff * endpoint->job->timer_ms - now;
}

int endpoint_run(struct endpoint *endpoint, struct pollfd *wait)
{
	*wait = (struct pollfd){ .fd = -1, .events = POLLIN };
	if (!endpoint->ssl)
		return -1;
	while (!endpoint->ended && advance(endpoint))
		;
	if (endpoint->ended)
		return -1;
	wait->fd = endpoint->fd;
	return run_timer(endpoint);
}

bool endpoint_send(struct endpoint *endpoint, const char *text)
{
	return endpoint->ended ||
	       has_finished(endpoint, wolfSSL_write(endpoint->ssl, text, strlen(text)));
}

bool endpoint_rekey(struct endpoint *endpoint)
{
	return endpoint->ended || has_finished(endpoint, wolfSSL_update_keys(endpoint->ssl));
}

bool endpoint_close(struct endpoint *endpoint)
{
	int result = wolfSSL_shutdown(endpoint->ssl);

	if (result < 0)
		has_finished(endpoint, result);
	return true;
}
