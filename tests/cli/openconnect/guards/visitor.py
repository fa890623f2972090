# SPDX-License-Identifier: MIT
"""A client that sends whatever it is told to the server of rig.py."""
import functools
import re
import select
import socket
import ssl
import struct

from rig import PATIENCE, PKI, PORT, equal

DATA, PROBE, REPLY, GOODBYE = 0, 3, 4, 5


@functools.cache
def context(certificate):
    result = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    result.load_verify_locations(f"{PKI}/ca.pem")
    if certificate:
        result.load_cert_chain(f"{PKI}/{certificate}.pem", f"{PKI}/{certificate}.key")
    return result


def tcp(source="127.0.0.1"):
    connection = socket.socket(socket.AF_INET6 if ":" in source else socket.AF_INET)
    connection.settimeout(PATIENCE)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.bind((source, 0))
    connection.connect(("::1" if ":" in source else "127.0.0.1", PORT))
    return connection


def closed_among(connections):
    """The indexes of those that the server has closed by now"""
    poller = select.poll()
    for connection in connections:
        poller.register(connection, select.POLLRDHUP)
    closed = dict(poller.poll(0))
    return [index for index, connection in enumerate(connections) if connection.fileno() in closed]


def form(user=None, password=None):
    fields = "".join(f"<{name}>{''.join(f'&#{ord(letter)};' for letter in value)}</{name}>"
                     for name, value in (("username", user), ("password", password)) if value is not None)
    return f"<config-auth><auth>{fields}</auth></config-auth>".encode()


def post(body):
    return b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def frame(kind, payload=b""):
    return struct.pack("!4sHBx", b"STF\1", len(payload), kind) + payload


def with_checksum(data, at):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data)) % 0xffff
    return data[:at] + struct.pack("!H", 0xffff - total) + data[at + 2:]


def echo_request(source):
    header = struct.pack("!BxH4xBB2x", 0x45, 28, 64, 1) + socket.inet_aton(source) + socket.inet_aton("10.8.0.1")
    return with_checksum(header, 10) + with_checksum(b"\x08\0\0\0\0\1\0\1", 2)


class Visitor:
    """It keeps the status, the head and the body of the last response."""

    def __init__(self, source="127.0.0.1", certificate=None):
        self.tls = context(certificate).wrap_socket(tcp(source), server_hostname="localhost")
        self.input = self.tls.makefile("rb")

    def close(self):
        self.input.close()
        self.tls.close()

    def header(self, name):
        found = re.search(f"\r\n{name}: (.*)\r\n", self.head)
        return found and found[1]

    def read_response(self):
        self.head = ""
        while not self.head.endswith("\r\n\r\n"):
            line = self.input.readline()
            assert line, "the server has closed the connection"
            self.head += line.decode()
        self.status = int(self.head.split()[1])
        self.body = self.input.read(int(self.header("Content-Length") or 0))
        return self.status

    def ask(self, request):
        self.tls.sendall(request)
        return self.read_response()

    def log_in(self, user=None, password=None):
        """Returns the cookie, or None."""
        self.ask(post(form(user, password)))
        return (cookie := self.header("Set-Cookie")) and re.match("webvpn=([^;]+)", cookie)[1]

    def connect(self, cookie, headers=""):
        self.ask(f"CONNECT /CSCOSSLC/tunnel HTTP/1.1\r\nCookie: webvpn={cookie}\r\n{headers}\r\n".encode())
        self.address = self.header("X-CSTP-Address")
        return self.status

    def await_frame(self, wanted):
        while True:
            _, size, kind = struct.unpack("!4sHBx", self.input.read(8))
            payload = self.input.read(size)
            if kind == wanted:
                return payload
            if kind == PROBE:
                self.tls.sendall(frame(REPLY))

    def pings(self, source=None):
        self.tls.sendall(frame(DATA, echo_request(source or self.address)))
        equal(socket.inet_ntoa(self.await_frame(DATA)[16:20]), source or self.address)

    def log_out(self):
        self.tls.sendall(frame(GOODBYE, b"\xb0"))
        self.is_dropped()

    def is_dropped(self):
        try:
            self.input.read()
        except (ConnectionError, ssl.SSLError):
            pass
        self.close()


def log_in(user=None, password="right", **how):
    cookie = Visitor(**how).log_in(user, user and password)
    assert cookie, "the login has failed"
    return cookie


def tunnel(cookie, **how):
    visitor = Visitor(**how)
    equal(visitor.connect(cookie), 200)
    return visitor


def is_void(cookie):
    equal(Visitor().connect(cookie), 401)
