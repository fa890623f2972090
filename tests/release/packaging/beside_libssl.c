// SPDX-License-Identifier: MIT
/* libkdtls in one process with the system's libssl. It is linked once in each order. */
#include <arpa/inet.h>
#include <pthread.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "../../library/support.h"

#define RECORD "hello"

struct server {
	SSL *ssl;
	struct kdtls_listener *listener;
	int fd;
	bool echoed;
};

static void *echo_with_libssl(void *argument)
{
	struct server *server = argument;
	char record[64];
	int len;

	if (SSL_accept(server->ssl) != 1)
		return NULL;
	len = SSL_read(server->ssl, record, sizeof(record));
	server->echoed = len > 0 && SSL_write(server->ssl, record, len) == len;
	return NULL;
}

static void *echo_with_kdtls(void *argument)
{
	struct server *server = argument;
	int fd = kdtls_accept(server->listener, 60000, NULL, NULL);
	char record[64];
	ssize_t len = read(fd, record, sizeof(record));

	server->echoed = len > 0 && write(fd, record, len) == len;
	close(fd);
	return NULL;
}

static void get_echo(struct server *server, void *(*echo)(void *))
{
	struct kdtls_config *config = make_config(NULL, "ca");
	struct sockaddr_in address;
	socklen_t len = sizeof(address);
	struct kdtls_error error;
	char port[8], reply[64] = "";
	pthread_t thread;
	int fd;

	assert_return_code(getsockname(server->fd, (struct sockaddr *)&address, &len), errno);
	snprintf(port, sizeof(port), "%u", ntohs(address.sin_port));
	assert_int_equal(pthread_create(&thread, NULL, echo, server), 0);
	fd = kdtls_dial(config, "127.0.0.1", port, &error);
	assert_done(fd, &error);
	assert_int_equal(write(fd, RECORD, strlen(RECORD)), strlen(RECORD));
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_true(server->echoed);
	assert_int_equal(read(fd, reply, sizeof(reply) - 1), strlen(RECORD));
	assert_string_equal(reply, RECORD);
	close(fd);
	kdtls_config_free(config);
}

static void the_program_gets_the_systems_openssl(void **state)
{
	assert_int_equal(OPENSSL_version_major(), OPENSSL_VERSION_MAJOR);
	assert_int_equal(OPENSSL_version_minor(), OPENSSL_VERSION_MINOR);
}

static void kdtls_talks_to_the_programs_libssl(void **state)
{
	struct sockaddr_in loopback = {
		.sin_family = AF_INET,
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	SSL_CTX *context = SSL_CTX_new(DTLS_server_method());
	struct server server = { .fd = socket(AF_INET, SOCK_DGRAM, 0) };
	BIO *bio;

	assert_true(SSL_CTX_use_certificate_chain_file(context, pki("server", ".pem")));
	assert_true(SSL_CTX_use_PrivateKey_file(context, pki("server", ".key"), SSL_FILETYPE_PEM));
	assert_return_code(bind(server.fd, (struct sockaddr *)&loopback, sizeof(loopback)), errno);
	server.ssl = SSL_new(context);
	bio = BIO_new_dgram(server.fd, BIO_NOCLOSE);
	SSL_set_bio(server.ssl, bio, bio);
	get_echo(&server, echo_with_libssl);
	SSL_free(server.ssl);
	SSL_CTX_free(context);
	close(server.fd);
}

/* DTLS 1.3 fails if any of the library's calls reaches an older libssl. */
static void kdtls_keeps_its_own_openssl(void **state)
{
	struct server server = {};
	struct kdtls_config *config;
	struct kdtls_error error;

	if (!strstr(kdtls_version(), "1.2 only"))
		protocol = DTLS_PROTOCOL_1_3;
	config = make_config("server", NULL);
	server.listener = kdtls_listen(config, "127.0.0.1", "0", &error);
	assert_done(server.listener ? 0 : -1, &error);
	server.fd = kdtls_listener_socket(server.listener);
	ERR_raise(ERR_LIB_USER, 1);
	get_echo(&server, echo_with_kdtls);
	assert_int_equal(ERR_get_error(), ERR_PACK(ERR_LIB_USER, 0, 1));
	assert_int_equal(ERR_get_error(), 0);
	kdtls_listener_free(server.listener);
	kdtls_config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_program_gets_the_systems_openssl),
		cmocka_unit_test(kdtls_talks_to_the_programs_libssl),
		cmocka_unit_test(kdtls_keeps_its_own_openssl),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
