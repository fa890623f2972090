// SPDX-License-Identifier: MIT

package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pion/dtls/v4"
	"github.com/pion/dtls/v4/pkg/crypto/ciphersuite"
	"github.com/pion/dtls/v4/pkg/crypto/elliptic"
	"github.com/pion/dtls/v4/pkg/protocol"
)

var errUnsupported = errors.New("unsupported")

// pion has no list of its suites, but it names each one that it has.
var suites = sync.OnceValue(func() map[string]ciphersuite.ID {
	byName := map[string]ciphersuite.ID{}
	for _, first := range []ciphersuite.ID{0x0000, 0x1300, 0xc000, 0xcc00} {
		for id := first; id <= first+0xff; id++ {
			byName[id.String()] = id
		}
	}
	return byName
})

// options holds the settings of an endpoint in pion's terms.
type options struct {
	isServer bool
	client   []dtls.ClientOption
	server   []dtls.ServerOption
	keylog   *os.File
	sessions store
	identity string
	cidLen   int
	policy   dtls.CIDPathMigrationPolicy
}

func (o *options) add(option dtls.Option) {
	o.client = append(o.client, option)
	o.server = append(o.server, option)
}

func (o *options) addGroups(names string) error {
	var groups []elliptic.Curve
	for index, name := range strings.Split(names, ":") {
		for group := range elliptic.Curves() {
			if group.String() == name {
				groups = append(groups, group)
			}
		}
		if len(groups) == index {
			return errUnsupported
		}
	}
	o.add(dtls.WithEllipticCurves(groups...))
	return nil
}

func (o *options) addCA(file string) error {
	text, err := os.ReadFile(file)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	o.client = append(o.client, dtls.WithRootCAs(roots))
	o.server = append(o.server, dtls.WithClientCAs(roots),
		dtls.WithClientAuth(dtls.RequireAndVerifyClientCert))
	return err
}

func (o *options) addPSK(key string) {
	psk := dtls.PSK{Identity: []byte(o.identity), Key: []byte(key)}
	offer := func() ([]dtls.PSK, error) { return []dtls.PSK{psk}, nil }
	find := func(identities [][]byte) (*dtls.PSK, error) {
		if string(identities[0]) != o.identity {
			return nil, nil
		}
		return &psk, nil
	}
	o.add(dtls.WithPSK(offer, find))
}

func (o *options) set(name, value string) (err error) {
	switch name {
	case "role":
		o.isServer = value == "server"
	case "version":
		if value == "1.3" {
			o.add(dtls.WithMinVersion(protocol.Version1_3))
		} else {
			o.add(dtls.WithMaxVersion(protocol.Version1_2))
		}
	case "suite":
		id, known := suites()[value]
		if !known {
			return errUnsupported
		}
		o.add(dtls.WithCipherSuites(id))
	case "groups":
		err = o.addGroups(value)
	case "cert":
		var identity tls.Certificate
		identity, err = tls.LoadX509KeyPair(value, value)
		o.add(dtls.WithCertificates(identity))
	case "ca":
		err = o.addCA(value)
	case "psk":
		o.addPSK(value)
	case "identity":
		o.identity = value
	case "cid":
		o.cidLen, err = strconv.Atoi(value)
	case "checks":
		if value == "0" {
			o.policy = dtls.CIDPathMigrationUnsafe
		}
	case "alpn":
		o.add(dtls.WithSupportedProtocols(value))
	case "tickets":
		if value == "1" {
			o.add(dtls.WithSessionStore(&o.sessions))
		}
	case "keylog":
		o.keylog, err = os.OpenFile(value, os.O_WRONLY|os.O_APPEND, 0)
		o.add(dtls.WithKeyLogWriter(o.keylog))
	case "timer":
		var interval time.Duration
		interval, err = time.ParseDuration(value + "ms")
		// pion's backoff grows to a minute, so use a longer, constant interval instead.
		o.add(dtls.WithFlightInterval(2 * interval))
		o.add(dtls.WithDisableRetransmitBackoff(true))
	}
	return err
}

func (o *options) parse(settings string) error {
	o.identity, o.cidLen, o.policy = pskIdentity, -1, dtls.CIDPathMigrationRRC
	o.add(dtls.WithMTU(mtu))
	o.add(dtls.WithMaxVersion(protocol.Version1_3))
	o.client = append(o.client, dtls.WithServerName(serverName))
	for _, word := range strings.Fields(settings) {
		name, value, _ := strings.Cut(word, "=")
		if err := o.set(name, value); err != nil {
			return err
		}
	}
	if o.cidLen >= 0 {
		o.add(dtls.WithConnectionID(dtls.RandomCIDGenerator(o.cidLen), o.policy))
	}
	return nil
}

func (o *options) open(socket net.PacketConn, remote net.Addr) (*dtls.Conn, error) {
	if o.isServer {
		return dtls.Server(socket, remote, o.server...)
	}
	return dtls.Client(socket, remote, o.client...)
}

func (o *options) close() {
	o.keylog.Close()
}
