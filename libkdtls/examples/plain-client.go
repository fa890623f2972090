// SPDX-License-Identifier: MIT

// Greets a server, and prints what it sends until it closes. kdtlsd runs the handshake.
package main

import (
	"log"
	"net"
	"os"
	"syscall"
)

// From <linux/kdtls.h>
const (
	ipprotoDTLS   = 254
	solDTLS       = 254
	dtlsPeerName  = 48
	dtlsMaxRecord = 16384
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// An IPv6 socket reaches IPv4 servers too.
func dial(host, port string) net.Conn {
	server, err := net.ResolveUDPAddr("udp", net.JoinHostPort(host, port))
	check(err)
	fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, ipprotoDTLS)
	check(err)
	file := os.NewFile(uintptr(fd), "dtls")
	defer file.Close()

	check(syscall.SetsockoptString(fd, solDTLS, dtlsPeerName, host))
	check(syscall.Connect(fd, &syscall.SockaddrInet6{Addr: server.AddrPort().Addr().As16(), Port: server.Port}))
	connection, err := net.FileConn(file)
	check(err)
	return connection
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: go run plain-client.go HOST PORT")
	}
	connection := dial(os.Args[1], os.Args[2])
	defer connection.Close()
	_, err := connection.Write([]byte("hello\n"))
	check(err)

	record := make([]byte, dtlsMaxRecord)
	for {
		n, err := connection.Read(record)
		check(err)
		// Go takes this for UDP and never gives io.EOF, so io.Copy would spin. No record
		// is empty: 0 means that the peer has closed.
		if n == 0 {
			return
		}
		_, err = os.Stdout.Write(record[:n])
		check(err)
	}
}
