// SPDX-License-Identifier: MIT

// An endpoint of pion/dtls, driven as ../protocol.h describes.
package main

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/pion/dtls/v4"
	"github.com/pion/dtls/v4/pkg/protocol"
)

const (
	messageSize   = 2048
	mtu           = 1200
	serverName    = "server.test"
	pskIdentity   = "tester"
	exporterLabel = "EXPERIMENTAL kdtls"
	exporterLen   = 32
	probeTries    = 30
)

type endpoint struct {
	control net.Conn
	options options
	socket  *net.UDPConn
	conn    *dtls.Conn
	// Cancelled when the connection ends, so that its last errors are ignored.
	current context.Context
	cancel  context.CancelFunc
}

func (e *endpoint) report(format string, arguments ...any) {
	fmt.Fprintf(e.control, format, arguments...)
}

func (e *endpoint) receive() (string, bool) {
	message := make([]byte, messageSize)
	length, err := e.control.Read(message)
	return string(message[:length]), err == nil
}

func (e *endpoint) announce(conn *dtls.Conn) error {
	state, _ := conn.ConnectionState()
	version, peer := "1.2", ""
	if state.NegotiatedVersion() == protocol.Version1_3 {
		version = "1.3"
	}
	if len(state.PeerCertificates) > 0 {
		certificate, err := x509.ParseCertificate(state.PeerCertificates[0])
		if err != nil {
			return err
		}
		peer = certificate.Subject.CommonName
	}
	exporter, err := state.ExportKeyingMaterial(exporterLabel, nil, exporterLen)
	if err != nil {
		return err
	}
	e.report("established version=%s suite=%04x peer=%s alpn=%s exporter=%x", version,
		uint16(state.CipherSuiteID), peer, state.NegotiatedProtocol, exporter)
	return nil
}

func (e *endpoint) converse(conn *dtls.Conn) error {
	if err := conn.Handshake(); err != nil {
		return err
	}
	if err := e.announce(conn); err != nil {
		return err
	}
	record := make([]byte, messageSize)
	for {
		length, err := conn.Read(record)
		if err != nil {
			return err
		}
		e.report("data %s", record[:length])
	}
}

// The socket is closed first, so that no close_notify is sent.
func (e *endpoint) forgetConnection() {
	if e.conn != nil {
		e.cancel()
		e.socket.Close()
		e.conn.Close()
	}
}

func (e *endpoint) start(port string) (err error) {
	e.forgetConnection()
	remote := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}
	if remote.Port, err = strconv.Atoi(port); err != nil {
		return err
	}
	if e.socket, err = net.ListenUDP("udp4", &net.UDPAddr{IP: remote.IP}); err != nil {
		return err
	}
	var socket net.PacketConn = onlyFrom{e.socket, remote}
	if e.options.cidLen > 0 {
		socket = e.socket
	}
	if e.conn, err = e.options.open(socket, remote); err != nil {
		return err
	}
	e.report("port %d", e.socket.LocalAddr().(*net.UDPAddr).Port)
	e.current, e.cancel = context.WithCancel(context.Background())
	go func(current context.Context, conn *dtls.Conn) {
		switch err := e.converse(conn); {
		case current.Err() != nil:
		case errors.Is(err, io.EOF):
			e.report("closed")
		default:
			e.report("failed %v", err)
		}
	}(e.current, e.conn)
	return nil
}

// UpdateKeys waits for the ACK, and the next command should not.
func (e *endpoint) rekey(current context.Context, conn *dtls.Conn) {
	err := conn.UpdateKeys(current, dtls.KeyUpdateOptions{RequestPeerUpdate: true})
	if err != nil && current.Err() == nil {
		e.report("failed to rekey: %v", err)
	}
}

// pion asks for a spare ID, and checks the new path with it, before it switches.
func (e *endpoint) move() error {
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	path, err := e.conn.AddPath(socket)
	if err != nil {
		return err
	}
	// A probe lasts a second, which a slow guest may need more than.
	for try := 0; try < probeTries; try++ {
		if err = path.Probe(e.current); err == nil {
			return path.Switch()
		}
	}
	return err
}

func (e *endpoint) obey(command string) (err error) {
	switch verb, argument, _ := strings.Cut(command, " "); verb {
	case "start":
		e.options.sessions.Del([]byte(serverName))
		fallthrough
	case "resume":
		err = e.start(argument)
	case "send":
		_, err = e.conn.Write([]byte(argument))
	case "rekey":
		go e.rekey(e.current, e.conn)
	case "move":
		if err = e.move(); err == nil {
			e.report("moved")
		}
	case "close":
		err = e.conn.Close()
	default:
		err = fmt.Errorf("to understand '%s'", command)
	}
	return err
}

func (e *endpoint) serve() {
	defer e.control.Close()
	defer e.options.close()
	defer e.forgetConnection()

	e.options.sessions.onTicket = func() { e.report("ticket") }
	settings, _ := e.receive()
	if err := e.options.parse(settings); err == errUnsupported {
		e.report("unsupported")
		return
	} else if err != nil {
		e.report("failed %v", err)
		return
	}
	e.report("ready")
	for command, ok := e.receive(); ok; command, ok = e.receive() {
		if err := e.obey(command); err != nil {
			e.report("failed %v", err)
		}
	}
}

// onlyFrom filters as a connected socket does. pion needs one that is not connected.
type onlyFrom struct {
	net.PacketConn
	remote *net.UDPAddr
}

func (socket onlyFrom) ReadFrom(datagram []byte) (int, net.Addr, error) {
	for {
		length, source, err := socket.PacketConn.ReadFrom(datagram)
		if err != nil || source.(*net.UDPAddr).Port == socket.remote.Port {
			return length, source, err
		}
	}
}

func main() {
	listener, err := net.FileListener(os.Stdin)
	for err == nil {
		var control net.Conn
		if control, err = listener.Accept(); err == nil {
			go (&endpoint{control: control}).serve()
		}
	}
	log.Fatal(err)
}
