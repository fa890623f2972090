# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT)
name: kdtls
protocol: genetlink-legacy
version: 1
uapi-header: linux/kdtls_netlink.h
doc: The DTLS sockets and counters of a network namespace. Needs no privilege.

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
        doc: Bytes of memory in the packets that wait to be opened.
      - name: rx-opened
        type: u32
        doc: Bytes of memory in the opened records that wait to be read.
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
