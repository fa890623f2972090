// SPDX-License-Identifier: MIT
/*
 * A GnuTLS client that hands its session to the kernel, and falls back to GnuTLS if that fails.
 * It sends one line, and prints the answer.
 *
 *   cc gnutls-client.c $(pkg-config --cflags --libs kdtls-gnutls)
 *   ./a.out HOST PORT CA-FILE
 */
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include <kdtls-gnutls.h>

static int connect_udp(const char *host, const char *port)
{
	struct addrinfo hints = { .ai_socktype = SOCK_DGRAM }, *found;
	int fd, result = getaddrinfo(host, port, &hints, &found);

	if (result)
		errx(1, "%s: %s", host, gai_strerror(result));
	fd = socket(found->ai_family, SOCK_DGRAM, 0);
	if (fd < 0 || connect(fd, found->ai_addr, found->ai_addrlen))
		err(1, "%s", host);
	freeaddrinfo(found);
	return fd;
}

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", gnutls_strerror(result));
}

int main(int argc, char **argv)
{
	gnutls_certificate_credentials_t trust;
	gnutls_session_t session;
	struct kdtls_error why;
	char answer[2048];
	int udp, fd;
	ssize_t len;

	if (argc != 4)
		errx(2, "usage: gnutls-client HOST PORT CA-FILE");
	udp = connect_udp(argv[1], argv[2]);
	check(gnutls_certificate_allocate_credentials(&trust));
	check(gnutls_certificate_set_x509_trust_file(trust, argv[3], GNUTLS_X509_FMT_PEM));
	check(gnutls_init(&session, GNUTLS_CLIENT | GNUTLS_DATAGRAM));
	check(gnutls_set_default_priority(session));
	check(gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, trust));
	gnutls_session_set_verify_cert(session, argv[1], 0);
	gnutls_transport_set_int(session, udp);
	do
		len = gnutls_handshake(session);
	while (len < 0 && !gnutls_error_is_fatal(len));
	check(len);

	fd = kdtls_offload_gnutls(session, udp, &why);
	if (fd >= 0) {
		len = write(fd, "hello\n", 6) < 0 ? -1 : read(fd, answer, sizeof(answer));
		if (len < 0)
			err(1, "%s", argv[1]);
		close(fd);
	} else {
		warnx("staying in user space: %s", why.text);
		check(gnutls_record_send(session, "hello\n", 6));
		len = gnutls_record_recv(session, answer, sizeof(answer));
		check(len);
		gnutls_bye(session, GNUTLS_SHUT_WR);
	}
	fwrite(answer, 1, len, stdout);

	gnutls_deinit(session);
	gnutls_certificate_free_credentials(trust);
	close(udp);
	return 0;
}
