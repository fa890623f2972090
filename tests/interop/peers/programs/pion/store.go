// SPDX-License-Identifier: MIT

package main

import (
	"strings"
	"sync"

	"github.com/pion/dtls/v4"
)

// store keeps the sessions of one endpoint.
type store struct {
	sessions sync.Map
	onTicket func()
}

// A client's key starts with the server's address, but each connection has a new relay.
func withoutAddress(key []byte) string {
	if strings.HasSuffix(string(key), serverName) {
		return serverName
	}
	return string(key)
}

func (s *store) Set(key []byte, session dtls.Session) error {
	s.sessions.Store(withoutAddress(key), session)
	if session.IsClient {
		s.onTicket()
	}
	return nil
}

func (s *store) Get(key []byte) (dtls.Session, error) {
	found, _ := s.sessions.Load(withoutAddress(key))
	session, _ := found.(dtls.Session)
	return session, nil
}

func (s *store) Del(key []byte) error {
	s.sessions.Delete(withoutAddress(key))
	return nil
}
