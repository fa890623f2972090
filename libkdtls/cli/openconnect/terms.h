/* SPDX-License-Identifier: MIT */
/*
 * The headers of CONNECT and of its response, in which the ends agree on a tunnel's terms
 * (draft-mavrogiannopoulos-openconnect). This does no I/O.
 */
#ifndef KDTLS_OPENCONNECT_TERMS_H
#define KDTLS_OPENCONNECT_TERMS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include <kdtls.h>

#include "net/setup.h"
#include "openconnect/http.h"

#define APP_ID_LEN 32

/**
 * struct wishes - what a client asks for
 * @base_mtu: the MTU of its path to the server, or 0 if it does not say
 * @takes_ipv4: it can use an IPv4 address
 * @takes_ipv6: it can use an IPv6 address
 * @takes_dtls: it knows PSK-NEGOTIATE
 */
struct wishes {
	uint32_t base_mtu;
	uint8_t takes_ipv4;
	uint8_t takes_ipv6;
	uint8_t takes_dtls;
};

/**
 * struct terms - what a server grants
 * @net: the client's addresses, routes and DNS, and the MTU inside the tunnel
 * @keepalive: the seconds of silence after which to probe the peer, or 0
 * @rekey_time: the seconds after which the client connects anew, or 0
 * @session_time: the seconds for which the cookie is still good, or 0; only a server sets it
 * @lacks_some_dns: @net is without name servers or domains that are too many, or not unicast
 * @drains_dtls: the server still hears the DTLS of the connection that this one replaces
 * @dtls_port: or 0 if there is no DTLS
 * @app_id: what the client puts in its DTLS hello as the session ID
 * @app_id_len: of @app_id
 */
struct terms {
	struct net_setup net;
	unsigned int keepalive;
	unsigned int rekey_time;
	unsigned int session_time;
	bool lacks_some_dns;
	bool drains_dtls;
	uint16_t dtls_port;
	uint8_t app_id[APP_ID_LEN];
	size_t app_id_len;
};

/* Writes a whole request. @wishes gives only the MTU, since we take all that there is. */
void wishes_write(FILE *file, const struct wishes *wishes, const char *host, const char *port,
		  const char *cookie);
void wishes_read(struct wishes *wishes, const struct http_message *request);

/* Writes a whole response. */
void terms_write(FILE *file, const struct terms *terms);
/* Returns false and fills @error if they are not valid. After a success, free @terms->net. */
bool terms_read(struct terms *terms, const struct http_message *response,
		struct kdtls_error *error);

/* The MTU inside a tunnel whose DTLS records travel over @family, on a path with @base_mtu. */
unsigned int inner_mtu(int family, unsigned int base_mtu);

#endif /* KDTLS_OPENCONNECT_TERMS_H */
