/* SPDX-License-Identifier: MIT */
/*
 * How the tests drive a peer program. It takes no arguments, and its standard input
 * is a listening SOCK_SEQPACKET socket. Each connection to that controls one endpoint,
 * and all run at once. A message is a line of text without the newline.
 *
 * The first message has the settings, as NAME=VALUE words. It is answered by
 * "ready", by "unsupported" or by "failed WHY".
 *
 *   role      client or server
 *   version   1.2 or 1.3; by default both
 *   suite     one IANA name
 *   groups    names with colons between them
 *   cert      a PEM file with this end's certificate and key
 *   ca        a PEM file to verify the other end by, which must then have a certificate
 *   psk       the key of PEER_PSK_IDENTITY, as text
 *   alpn      one protocol
 *   tickets   1 to allow resumption
 *   keylog    a file to append the secrets to, if the stack can tell them
 *   timer     the first retransmission timeout, in milliseconds
 *   cid       the length of this end's connection ID, if the stack has them. An end
 *             that has one follows the other to any port
 *   checks    0 to decline path checks
 *   identity  before "psk", in place of PEER_PSK_IDENTITY; pion only
 *
 * Commands:
 *
 *   start PORT   forgets any earlier connection, and runs a handshake with that port of
 *                127.0.0.1
 *   resume PORT  the same, and a client offers its last session
 *   send TEXT    sends one record
 *   rekey        sends a KeyUpdate that asks for one in return
 *   close        sends close_notify
 *   move         goes on from a new port; kdtls, and pion in DTLS 1.3
 *   new-id       has the other end use a new connection ID at once; kdtls only
 *   ask-ids      asks for two spare IDs; kdtls only
 *   status       kdtls only
 *
 * Events:
 *
 *   port PORT    the answer to "start" and "resume": the endpoint's own port
 *   established version=1.x suite=HEX peer=NAME alpn=NAME exporter=HEX
 *                kdtls adds resumed=0|1, group=NAME, psk=IDENTITY, checks=0|1, and
 *                ids=OWN/PEERS with their lengths if they were negotiated
 *   moved        the answer to "move"
 *   status peer=PORT told=PORT spares=N moves=N failed-checks=N replays=N forgeries=N
 *                "told" is what DTLS_MOVED gave, or 0
 *   ticket       a client has a session to resume
 *   data TEXT    a record came
 *   closed       close_notify came
 *   failed WHY
 */
#ifndef PEERS_PROTOCOL_H
#define PEERS_PROTOCOL_H

#define PEER_MESSAGE_SIZE 2048
#define PEER_MTU 1200
#define PEER_SERVER_NAME "server.test"
#define PEER_CLIENT_NAME "client.test"
#define PEER_PSK_IDENTITY "tester"
#define PEER_EXPORTER_LABEL "EXPERIMENTAL kdtls"
#define PEER_EXPORTER_LEN 32

#endif /* PEERS_PROTOCOL_H */
