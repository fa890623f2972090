# SPDX-License-Identifier: MIT
"""Greets a server, and prints what it sends until it closes. kdtlsd runs the handshake."""

import socket
import sys

# From <linux/kdtls.h>
IPPROTO_DTLS = SOL_DTLS = 254
DTLS_PEER_NAME = 48
DTLS_MAX_RECORD = 16384


def greet(host: str, port: str) -> None:
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind, IPPROTO_DTLS) as connection:
        connection.setsockopt(SOL_DTLS, DTLS_PEER_NAME, host.encode())
        connection.connect(address)
        connection.send(b"hello\n")
        # No record is empty. Unlike in UDP, b"" means that the peer has closed.
        while record := connection.recv(DTLS_MAX_RECORD):
            sys.stdout.buffer.write(record)
            sys.stdout.flush()


if len(sys.argv) != 3:
    sys.exit("usage: python3 plain-client.py HOST PORT")
try:
    greet(sys.argv[1], sys.argv[2])
except OSError as error:
    sys.exit(f"{sys.argv[1]}: {error.strerror}")
