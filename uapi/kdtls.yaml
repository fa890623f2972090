# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT)
name: kdtls
protocol: genetlink-legacy
version: 1
uapi-header: linux/kdtls_netlink.h
doc: The DTLS sockets, the counters and the handshake agent of a network namespace.

attribute-sets:
  - name: socket
    attributes:
      - name: pad
        type: pad
      - name: inode
        type: u64
        doc: As in /proc/PID/fd.
      - name: uid
        type: u32
      - name: family
        type: u16
        doc: AF_INET or AF_INET6.
      - name: local-address
        type: binary
        doc: 4 bytes for AF_INET and 16 for AF_INET6.
      - name: local-port
        type: u16
        byte-order: big-endian
      - name: peer-address
        type: binary
        doc: Absent, as is the peer's port, unless the socket is connected.
      - name: peer-port
        type: u16
        byte-order: big-endian
      - name: ifindex
        type: u32
        doc: Absent unless the socket is bound to a device.
      - name: info
        type: binary
        doc: struct dtls_info, which may grow.
      - name: counters
        type: binary
        sub-type: u64
        doc: Indexed by enum dtls_stat, which may grow. Aligned to 4 bytes only.
      - name: rx-sealed
        type: u32
        doc: Bytes of memory in the received packets that are still encrypted.
      - name: rx-opened
        type: u32
        doc: Bytes of memory in the decrypted records that wait to be read.
      - name: tx-queued
        type: u32
        doc: Bytes of memory in the packets that have not yet left, as SIOCOUTQ gives.
      - name: waiting
        type: u32
        doc: Peers that wait for accept. Absent, as is backlog, unless the socket listens.
      - name: backlog
        type: u32
        doc: How many may wait.
  - name: stats
    attributes:
      - name: sockets
        type: u32
        doc: How many are open.
      - name: counters
        type: binary
        sub-type: u64
        doc: As a socket's, summed since the module or the namespace came up.
  - name: key
    attributes:
      - name: pad
        type: pad
      - name: serial
        type: s32
        doc: For DTLS_AGENT_KEY, which gives the payload.
      - name: name
        type: string
      - name: version
        type: u64
        doc: No two payloads have the same one while the module is loaded.
      - name: uid
        type: u32
        doc: Its owner.
  - name: request
    attributes:
      - name: pad
        type: pad
      - name: fd
        type: s32
        doc: The agent's new descriptor for the socket, close-on-exec.
      - name: role
        type: u8
        doc: enum dtls_role. A client's socket is connected, and a server's listens.
      - name: uid
        type: u32
        doc: The socket's owner.
      - name: port
        type: u64
        doc: The same for listeners that share a port, and for no others. Absent for a client.
      - name: timeout-ms
        type: u32
        doc: What is left of a client's time, or what each of a listener's handshakes has.
      - name: peer-name
        type: string
        doc: DTLS_PEER_NAME. This and the rest are absent unless they were set.
      - name: alpn
        type: string
        doc: DTLS_ALPN.
      - name: server-names
        type: string
        doc: DTLS_SERVER_NAME.
      - name: identity
        type: nest
        nested-attributes: key
        multi-attr: true
        doc: The keys of DTLS_IDENTITY that are still valid, in the order named.
      - name: trust
        type: nest
        nested-attributes: key
        multi-attr: true
        doc: Those of DTLS_TRUST.
      - name: client-addresses
        type: string
        doc: DTLS_CLIENT_ADDRESSES.

operations:
  list:
    - name: socket-get
      doc: List the sockets.
      attribute-set: socket
      dump:
        reply:
          attributes: [inode, uid, family, local-address, local-port, peer-address,
                       peer-port, ifindex, info, counters, rx-sealed, rx-opened,
                       tx-queued, waiting, backlog]
    - name: stats-get
      doc: Read the counters.
      attribute-set: stats
      do:
        reply:
          attributes: [sockets, counters]
    - name: agent-register
      doc: Make this netlink socket the agent until it is closed, or give EBUSY.
      attribute-set: request
      flags: [uns-admin-perm]
      do:
        request:
          attributes: []
    - name: request-ready
      doc: Sent to the agent when requests wait. The next comes only after an EAGAIN.
      attribute-set: request
      event:
        attributes: []
    - name: request-take
      doc: Take the oldest request, or give EAGAIN. Only the agent may.
      attribute-set: request
      flags: [uns-admin-perm]
      do:
        reply:
          attributes: [fd, role, uid, port, timeout-ms, peer-name, alpn, server-names,
                       identity, trust, client-addresses]
