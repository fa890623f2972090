# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT)
name: kdtls-device
protocol: genetlink-legacy
version: 1
uapi-header: linux/kdtls_device.h
doc: The peers of the network devices of type dtls.

attribute-sets:
  - name: allowed
    attributes:
      - name: family
        type: u16
        doc: AF_INET, AF_INET6, or AF_PACKET for a MAC address.
      - name: address
        type: binary
        doc: 4, 16 or 6 bytes. Bits past the prefix must be zero.
      - name: prefix-len
        type: u8
        doc: The whole address if absent. A MAC address has 48, or 0 for any.
  - name: peer
    attributes:
      - name: pad
        type: pad
      - name: ifindex
        type: u32
        doc: The device, in the netlink socket's namespace.
      - name: id
        type: u64
        doc: Counts from 1 on each device, and is never used again.
      - name: fd
        type: s32
        doc: The caller's descriptor for the peer's socket, a fallback peer or the device's lock.
      - name: allowed
        type: nest
        nested-attributes: allowed
        multi-attr: true
        doc: What the peer may send from, and what is sent to it. At least one.
      - name: data-type
        type: u8
        doc: The byte in front of each packet. Absent if there is none.
      - name: inode
        type: u64
        doc: The socket's, as in /proc/PID/fd. Absent if it is in another namespace.
      - name: mtu
        type: u32
        doc: The largest IP packet that the peer's path takes, but at least 1280.
      - name: idle-ms
        type: u64
        doc: Since the peer's last application record of any type, or since it was added.
      - name: rx-packets
        type: u64
      - name: rx-bytes
        type: u64
      - name: rx-empty
        type: u64
        doc: Records without a packet, which serve as keepalives.
      - name: rx-malformed
        type: u64
      - name: rx-spoofed
        type: u64
        doc: Packets from a source that the peer may not use.
      - name: rx-dropped
        type: u64
        doc: For want of memory, by the rules of ECN, or while the device was down.
      - name: tx-packets
        type: u64
      - name: tx-bytes
        type: u64
      - name: tx-too-big
        type: u64
      - name: tx-looped
        type: u64
        doc: Packets whose record would have gone into a dtls device.
      - name: tx-dropped
        type: u64
        doc: For a full queue, or for want of memory, a route or a key.
      - name: replaces
        type: u64
        doc: The ID of an earlier connection of the same peer, which may be detached already.
      - name: path-confirmed
        type: u32
        doc: The most content in a record that is known to cross the path. More is fragmented.
      - name: path-limit
        type: u32
        doc: The most that may cross it, and at least path-confirmed. It bounds the mtu.
      - name: append
        type: u64
        doc: Continues the list of reservations whose last message had this tag in more.
      - name: more
        type: u64
        doc: Any tag. The list continues in another message, and takes no effect yet.
      - name: last-spoofed
        type: nest
        nested-attributes: allowed
        doc: The address for which a packet last counted in rx-spoofed. Absent if there is none.
      - name: fallback
        type: flag
        doc: The peer has no socket, and a process reads and writes its packets.

operations:
  list:
    - name: peer-add
      doc: Attach an established socket.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, fd, allowed, data-type, replaces]
        reply:
          attributes: [id]
    - name: peer-set
      doc: Replace the list of the peer that either id or fd names.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, id, fd, allowed]
    - name: peer-del
      doc: Detach the peer that either id or fd names.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, id, fd]
    - name: peer-get
      doc: Describe the peer that either id or fd names, or list a device's peers.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, id, fd]
        reply: &peer
          attributes: [ifindex, id, allowed, data-type, inode, mtu, idle-ms, rx-packets,
                       rx-bytes, rx-empty, rx-malformed, rx-spoofed, rx-dropped,
                       tx-packets, tx-bytes, tx-too-big, tx-looped, tx-dropped,
                       path-confirmed, path-limit, last-spoofed, fallback]
      dump:
        request:
          attributes: [ifindex]
        reply: *peer
    - name: path-set
      doc: Tell what probes have shown of the path of the peer that either id or fd names.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, id, fd, path-confirmed, path-limit]
    - name: reserve
      doc: Replace the device's reserved prefixes.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, allowed, append, more]
    - name: lock
      doc: Take the device's advisory lock, which lasts until the new descriptor is closed.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex]
        reply:
          attributes: [fd]
    - name: fallback-open
      doc: Add a peer whose packets are read from and written to the new descriptor.
      attribute-set: peer
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [ifindex, allowed]
        reply:
          attributes: [id, fd]
