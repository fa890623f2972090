// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include <kdtls.h>

#include "common/socket.h"
#include "proxy/header.h"
#include "proxy/udp.h"

#define SIGNATURE "\r\n\r\n\0\r\nQUIT\n"
#define SIGNATURE_LEN (sizeof(SIGNATURE) - 1)
/* The signature, the command, the transport and the length of the rest */
#define FIXED_LEN (SIGNATURE_LEN + 4)
#define MAX_HEADER 4096

#define VERSION_2_PROXY 0x21
#define UDP_OVER_IPV4 0x12
#define UDP_OVER_IPV6 0x22

#define PP2_TYPE_ALPN 0x01
#define PP2_TYPE_AUTHORITY 0x02
#define PP2_TYPE_SSL 0x20
#define PP2_SUBTYPE_SSL_VERSION 0x21
#define PP2_SUBTYPE_SSL_CN 0x22
#define PP2_SUBTYPE_SSL_CIPHER 0x23
/* These two are from the range that is left to applications. */
#define TYPE_IDENTITY 0xe0
#define TYPE_SUBJECT 0xe1

#define PP2_CLIENT_SSL 0x01
#define PP2_CLIENT_CERT_CONN 0x02
#define PP2_CLIENT_CERT_SESS 0x04

/* @len goes on counting when @bytes is full. */
struct writer {
	uint8_t bytes[MAX_HEADER];
	size_t len;
};

static void put(struct writer *writer, const void *data, size_t len)
{
	if (writer->len + len <= MAX_HEADER)
		memcpy(writer->bytes + writer->len, data, len);
	writer->len += len;
}

/* Writes @type and room for a length. Returns where the value starts, for end_value(). */
static size_t begin_value(struct writer *writer, uint8_t type)
{
	put(writer, (uint8_t[]){ type, 0, 0 }, 3);
	return writer->len;
}

static void end_value(struct writer *writer, size_t start)
{
	uint16_t len = htons(writer->len - start);

	if (writer->len <= MAX_HEADER)
		memcpy(writer->bytes + start - sizeof(len), &len, sizeof(len));
}

static void put_text(struct writer *writer, uint8_t type, const char *text)
{
	size_t start;

	if (!text)
		return;
	start = begin_value(writer, type);
	put(writer, text, strlen(text));
	end_value(writer, start);
}

static void put_ssl(struct writer *writer, int fd, const struct kdtls_session *session,
		    const char *subject, bool verifies_keys)
{
	bool has_key = kdtls_session_fact(session, KDTLS_FACT_PEER_FINGERPRINT);
	bool is_1_3 = socket_info(fd).version == DTLS_PROTOCOL_1_3;
	uint32_t unverified = htonl(!has_key || !verifies_keys);
	size_t start = begin_value(writer, PP2_TYPE_SSL);
	uint8_t client = PP2_CLIENT_SSL;

	if (has_key)
		client |= PP2_CLIENT_CERT_SESS;
	if (has_key && !kdtls_session_resumed(session))
		client |= PP2_CLIENT_CERT_CONN;
	put(writer, &client, sizeof(client));
	put(writer, &unverified, sizeof(unverified));
	put_text(writer, PP2_SUBTYPE_SSL_VERSION, is_1_3 ? "DTLSv1.3" : "DTLSv1.2");
	put_text(writer, PP2_SUBTYPE_SSL_CIPHER, kdtls_session_fact(session, KDTLS_FACT_CIPHER));
	if (subject)
		put_text(writer, PP2_SUBTYPE_SSL_CN,
			 kdtls_session_fact(session, KDTLS_FACT_PEER_COMMON_NAME));
	end_value(writer, start);
}

/* Writes all that precedes the TLVs. Returns false with errno set. */
static bool put_addresses(struct writer *writer, int fd)
{
	union udp_address peer, local;
	socklen_t peer_len = sizeof(peer), local_len = sizeof(local);
	struct in6_addr source, destination;
	size_t skipped;

	if (getpeername(fd, &peer.any, &peer_len) || getsockname(fd, &local.any, &local_len))
		return false;
	source = udp_mapped(&peer);
	destination = udp_mapped(&local);
	skipped = IN6_IS_ADDR_V4MAPPED(&source) ? sizeof(source) - sizeof(struct in_addr) : 0;
	put(writer, SIGNATURE, SIGNATURE_LEN);
	put(writer, &(uint8_t){ VERSION_2_PROXY }, 1);
	begin_value(writer, skipped ? UDP_OVER_IPV4 : UDP_OVER_IPV6);
	put(writer, source.s6_addr + skipped, sizeof(source) - skipped);
	put(writer, destination.s6_addr + skipped, sizeof(destination) - skipped);
	/* The port has the same place in both families. */
	put(writer, &peer.v4.sin_port, sizeof(in_port_t));
	put(writer, &local.v4.sin_port, sizeof(in_port_t));
	return true;
}

static bool finish(struct writer *writer, struct iovec *header)
{
	void *bytes;

	if (writer->len > MAX_HEADER) {
		errno = EMSGSIZE;
		return false;
	}
	end_value(writer, FIXED_LEN);
	bytes = realloc(header->iov_base, writer->len);
	if (bytes)
		*header = (struct iovec){ memcpy(bytes, writer->bytes, writer->len), writer->len };
	return bytes;
}

bool header_make(struct iovec *header, int fd, const struct kdtls_session *session,
		 const char *identity, const struct proxy_settings *settings)
{
	/* Anyone can write any name into a certificate that no CA has signed. */
	const char *subject = settings->verifies_names ?
				      kdtls_session_fact(session, KDTLS_FACT_PEER_SUBJECT) :
				      NULL;
	struct writer writer = {};

	if (!put_addresses(&writer, fd))
		return false;
	put_text(&writer, PP2_TYPE_ALPN, kdtls_session_fact(session, KDTLS_FACT_ALPN));
	put_text(&writer, PP2_TYPE_AUTHORITY, kdtls_session_fact(session, KDTLS_FACT_SERVER_NAME));
	put_ssl(&writer, fd, session, subject, settings->verifies_keys);
	put_text(&writer, TYPE_IDENTITY, identity);
	put_text(&writer, TYPE_SUBJECT, subject);
	return finish(&writer, header);
}

bool header_update(struct iovec *header, int fd)
{
	const uint8_t *old = header->iov_base;
	size_t address_len = old[SIGNATURE_LEN + 1] == UDP_OVER_IPV4 ? sizeof(struct in_addr) :
								       sizeof(struct in6_addr);
	size_t tlvs = FIXED_LEN + 2 * (address_len + sizeof(in_port_t));
	struct writer writer = {};

	if (!put_addresses(&writer, fd))
		return false;
	put(&writer, old + tlvs, header->iov_len - tlvs);
	return finish(&writer, header);
}
