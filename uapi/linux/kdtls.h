/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT) */
/*
 * DTLS sockets: socket(AF_INET or AF_INET6, SOCK_DGRAM, IPPROTO_DTLS). See kdtls(7).
 *
 * Every struct has the same layout on 32-bit and 64-bit systems. Fields are only added at the
 * end, so the option length identifies the version. Unknown flags and nonzero reserved bytes
 * give EINVAL.
 */
#ifndef _UAPI_LINUX_KDTLS_H
#define _UAPI_LINUX_KDTLS_H

#include <linux/types.h>

#define IPPROTO_DTLS 254
#define SOL_DTLS 254

/* Socket options at SOL_DTLS. The value is an int unless a type is named. */
#define DTLS_ABI 1 /* get: DTLS_ABI_MAGIC | revision */
#define DTLS_INFO 2 /* get: struct dtls_info */
#define DTLS_STATS 3 /* get: __u64[], indexed by enum dtls_stat */
#define DTLS_MAX_PAYLOAD 4 /* get: the largest record payload that fits the path MTU */
#define DTLS_SEGMENT 5 /* as UDP_SEGMENT; also a control message (__u16) */
#define DTLS_GRO 6 /* as UDP_GRO; also a control message (int) */
#define DTLS_PADDING 7 /* pad records to a multiple of this; DTLS 1.2 needs a connection ID */
#define DTLS_REKEY 8 /* set: DTLS_REKEY_* flags */
#define DTLS_KEY_LIMITS 9 /* struct dtls_key_limits */
#define DTLS_RETRANSMIT_MS 10 /* the initial retransmission timeout of control messages */
#define DTLS_TICKET 11 /* get: dequeues the oldest NewSessionTicket body */
#define DTLS_LISTEN_VALIDATE 12 /* 1: the process reads ClientHellos and admits peers itself */
#define DTLS_SHARE_PORT 13 /* set: fd of a bound DTLS socket; carry its non-DTLS datagrams */
#define DTLS_FOLLOW 14 /* enum dtls_follow */
#define DTLS_NOTIFY_MOVES 15 /* 1: report EPOLLPRI while DTLS_MOVED has a path to return */
#define DTLS_MOVED 16 /* get: returns and clears the peer's new struct dtls_path */
#define DTLS_MOVE_LOCAL 17 /* set: fd of a bound DTLS socket; migrate to its address */
#define DTLS_MOVE_PEER 18 /* set: the peer's new struct sockaddr */
#define DTLS_NEW_CID 19 /* set: struct dtls_cid to send in a NewConnectionId */
#define DTLS_REQUEST_CIDS 20 /* set: the number of spare IDs to request from the peer */
#define DTLS_CIPHERS 21 /* get: struct dtls_ciphers */
#define DTLS_PACK 22 /* 1: the records of a batch share datagrams, up to the path MTU */
#define DTLS_FLOW_HASH 23 /* 1: a device's packets get the hash of their inner flow */
#define DTLS_ADOPT 24 /* set: struct dtls_adopt */

/* For the library that runs the handshake */
#define DTLS_HANDSHAKE 32 /* control message: __u32, DTLS_HANDSHAKE_* */
#define DTLS_TX_KEY 33 /* set: struct dtls_key */
#define DTLS_RX_KEY 34 /* set: struct dtls_key */
#define DTLS_PEER_VALIDATED 35 /* 1: the peer's address is validated; no amplification limit */
#define DTLS_ESTABLISH 36 /* set: 1 ends the handshake and establishes the socket */
#define DTLS_PATH 37 /* control message of a validating listener: struct dtls_path */
#define DTLS_RX_CID 38 /* struct dtls_cid: the connection ID in received records */
#define DTLS_TX_CID 39 /* struct dtls_cid: the connection ID in sent records */

/* Settings for the agent; see kdtls-agent(7). The value is text unless a type is named. */
#define DTLS_PEER_NAME 48 /* the name that the peer's certificate must contain */
#define DTLS_IDENTITY 49 /* set: the name of a key that authenticates the local end */
#define DTLS_TRUST 50 /* set: the name of a key against which the peer is verified */
#define DTLS_ALPN 51 /* comma-separated protocols; once established, the negotiated one */
#define DTLS_SERVER_NAME 52 /* names that a listener serves; once established, the SNI */
#define DTLS_HANDSHAKE_TIMEOUT_MS 53 /* int */
#define DTLS_CLIENT_ADDRESSES 58 /* comma-separated prefixes of the clients to serve */

/* Results of the handshake ("facts"), which can be read once the socket is established */
#define DTLS_PEER_SUBJECT 54 /* the subject of the peer's certificate, as in RFC 2253 */
#define DTLS_PEER_FINGERPRINT 55 /* the certificate's SHA-256 fingerprint, as AB:CD:... */
#define DTLS_PEER_CERTIFICATE 56 /* the certificate, in DER */
#define DTLS_PEER_PSK_IDENTITY 57 /* the identity of the peer's pre-shared key */

/* For the agent, on the handle of a request */
#define DTLS_AGENT_KEY 64 /* get: a key's payload; pass its __s32 serial in the buffer */
#define DTLS_AGENT_DONE 65 /* set: int, 0 for success or the errno of the failure */

/* The keyring key type for DTLS_IDENTITY and DTLS_TRUST */
#define DTLS_KEY_TYPE "dtls"
#define DTLS_MAX_KEY_PAYLOAD 32767
#define DTLS_MAX_NAMED_KEYS 32
/* A payload that contains this text is PEM. Any other payload holds pre-shared keys. */
#define DTLS_KEY_PEM_MARK "-----BEGIN "
/* A PEM payload that contains this text holds fingerprints. */
#define DTLS_KEY_PINS_MARK DTLS_KEY_PEM_MARK "KDTLS FINGERPRINTS "

#define DTLS_ABI_MAGIC 0x4b440000
#define DTLS_ABI_MAGIC_MASK 0x7fff0000
#define DTLS_ABI_REVISION 2

#define DTLS_MAX_RECORD 16384

/* The receive flag that selects handshake records. It has the value of MSG_OOB. */
#define MSG_DTLS_HANDSHAKE 0x1

/* Values of the DTLS_HANDSHAKE control message, which say what the data is */
#define DTLS_HANDSHAKE_DATAGRAM 0 /* records, sent as one datagram */
#define DTLS_HANDSHAKE_LAST_FLIGHT 1 /* DTLS 1.2: a datagram that is kept for retransmission */
#define DTLS_HANDSHAKE_TICKET 2 /* DTLS 1.3: a NewSessionTicket body */
#define DTLS_HANDSHAKE_ADMIT 3 /* on a listener: the ClientHello of a validated address */
#define DTLS_HANDSHAKE_ADMIT_UNPROVED 4 /* the same, for an address that is not validated */

#define DTLS_REKEY_PEER 0x1 /* also ask the peer to update its key */

#define DTLS_PROTOCOL_1_2 0xfefd
#define DTLS_PROTOCOL_1_3 0xfefc

enum dtls_role {
	DTLS_ROLE_CLIENT = 1,
	DTLS_ROLE_SERVER,
};

enum dtls_cipher {
	DTLS_CIPHER_AES_128_GCM = 1,
	DTLS_CIPHER_AES_256_GCM,
	DTLS_CIPHER_CHACHA20_POLY1305,
	DTLS_CIPHER_AES_128_CCM,
	/* DTLS 1.2 only */
	DTLS_CIPHER_AES_256_CCM,
	DTLS_CIPHER_AES_128_CCM_8,
	DTLS_CIPHER_AES_256_CCM_8,
};

/**
 * struct dtls_ciphers - the ciphers that the kernel supports, as masks of 1 << enum dtls_cipher
 * @dtls_1_2: the ciphers for DTLS 1.2
 * @dtls_1_3: the ciphers for DTLS 1.3, which also require the hash function of their suite
 */
struct dtls_ciphers {
	__u32 dtls_1_2;
	__u32 dtls_1_3;
};

/**
 * struct dtls_key - the key of one direction, which is set once and cannot be read back
 * @version: DTLS_PROTOCOL_*
 * @suite: the IANA number of the cipher suite, used only for reporting
 * @cipher: enum dtls_cipher
 * @role: enum dtls_role of the local end
 * @epoch: 1 in DTLS 1.2, and 3 in DTLS 1.3. After its receive key, a DTLS 1.3 server also
 *	installs the client's handshake traffic secret, with epoch 2
 * @secret_len: bytes used in @secret
 * @message_seq: in epoch 3, the message sequence number of this direction's Finished, plus
 *	one; otherwise 0
 * @record_limit: for the send key, the largest record payload that the peer accepts (at
 *	least 64), or 0 for DTLS_MAX_RECORD; for a receive key, 0
 * @flags: must be 0
 * @secret: the traffic secret in DTLS 1.3; the write key followed by the write IV in DTLS
 *	1.2. Unused bytes must be zero
 */
struct dtls_key {
	__u16 version;
	__u16 suite;
	__u8 cipher;
	__u8 role;
	__u8 epoch;
	__u8 secret_len;
	__u16 message_seq;
	__u16 record_limit;
	__u32 flags;
	__u8 secret[64];
};

enum dtls_adopt_step {
	DTLS_ADOPT_BEGIN = 1, /* takes over the UDP socket; incoming packets are queued */
	DTLS_ADOPT_DATA, /* queues a record that the library has decrypted and not delivered */
	DTLS_ADOPT_FINISH, /* establishes the connection */
};

/* How many sequence numbers an adopted key skips. wolfSSL ignores a jump of 2^33. */
#define DTLS_ADOPT_SKIP 0x80000000U

/**
 * struct dtls_adopt - one step in taking over a DTLS 1.2 session from a library
 * @step: enum dtls_adopt_step. The fields of the other steps are zero
 * @udp_fd: BEGIN: the session's connected UDP socket
 * @tx_seq: BEGIN: the sequence number that the library would send next
 * @tx_key: BEGIN: the send key
 * @rx_key: BEGIN: the receive key
 * @data: DATA: the address of the record's content
 * @data_len: DATA: its length
 * @alert: FINISH: the level and description of an alert that has ended the session, or zeros
 * @reserved: zero
 * @rx_seq: FINISH: one more than the highest sequence number that the library has received
 * @rx_missing: FINISH: bit n is set if it has not received @rx_seq - 1 - n
 */
struct dtls_adopt {
	__u32 step;
	__s32 udp_fd;
	__aligned_u64 tx_seq;
	struct dtls_key tx_key;
	struct dtls_key rx_key;
	__aligned_u64 data;
	__u32 data_len;
	__u8 alert[2];
	__u16 reserved;
	__aligned_u64 rx_seq;
	__aligned_u64 rx_missing;
};

/**
 * struct dtls_key_limits - the usage limits of one key
 * @blocks: the number of 16-byte cipher blocks after which a send key encrypts no more data
 * @forgeries: the number of records that may fail authentication under a receive key
 *
 * Zero, or a value above the default for the cipher, means that default.
 */
struct dtls_key_limits {
	__aligned_u64 blocks;
	__aligned_u64 forgeries;
};

/**
 * struct dtls_path - the addresses of a datagram, as IPv6 or IPv4-mapped addresses
 * @local: the local address
 * @peer: the peer's address
 * @scope: the interface of a link-local @peer, the peer's VRF on a listener that is not
 *	bound to a device, or 0
 * @peer_port: the peer's port
 * @reserved: zero
 */
struct dtls_path {
	__u8 local[16];
	__u8 peer[16];
	__u32 scope;
	__be16 peer_port;
	__u16 reserved;
};

#define DTLS_MAX_RX_CID 32

#define DTLS_CID_PATH_CHECKS 0x1 /* DTLS_TX_CID: the rrc extension was negotiated too */
#define DTLS_CID_IMMEDIATE 0x2 /* DTLS_NEW_CID: the peer must switch to the ID immediately */

/**
 * struct dtls_cid - a connection ID
 * @flags: DTLS_CID_*
 * @len: bytes used in @id; at most DTLS_MAX_RX_CID for a local ID
 * @random_len: how many bytes at the end of the ID the kernel fills in. Pass them as zero
 * @id: the ID. Unused bytes must be zero
 */
struct dtls_cid {
	__u16 flags;
	__u8 len;
	__u8 random_len;
	__u8 id[256];
};

/* When a connection follows a peer whose newest record came from another address */
enum dtls_follow {
	DTLS_FOLLOW_ALWAYS, /* after a path check if negotiated, and otherwise immediately */
	DTLS_FOLLOW_CHECKED, /* only after a path check */
	DTLS_FOLLOW_NEVER,
};

enum dtls_state {
	DTLS_STATE_UNCONNECTED,
	DTLS_STATE_LISTENING,
	DTLS_STATE_HANDSHAKE,
	DTLS_STATE_ESTABLISHED,
	DTLS_STATE_FAILED,
	DTLS_STATE_CLEARTEXT, /* after DTLS_SHARE_PORT */
};

#define DTLS_INFO_ALERT_RECEIVED 0x01 /* alert_received is valid */
#define DTLS_INFO_ALERT_SENT 0x02 /* alert_sent is valid */
#define DTLS_INFO_UNACKNOWLEDGED 0x04 /* a ticket, KeyUpdate or ID message awaits its ACK */
#define DTLS_INFO_KEY_EXPIRING 0x08 /* a key is near its limit and cannot be replaced */
#define DTLS_INFO_MOVED 0x10 /* DTLS_MOVED has a path to return */
#define DTLS_INFO_CIDS 0x20 /* connection IDs were negotiated */
#define DTLS_INFO_PATH_CHECKS 0x40 /* path checks were negotiated */
#define DTLS_INFO_CHECKING 0x80 /* a path check is in progress */
#define DTLS_INFO_BY_AGENT 0x100 /* the agent ran the handshake, and set the facts */

/**
 * struct dtls_info - the state of a socket
 * @state: enum dtls_state
 * @role: from the installed struct dtls_key, or 0
 * @cipher: from the installed struct dtls_key, or 0
 * @tickets: the number of session tickets that DTLS_TICKET can return
 * @version: from the installed struct dtls_key, or 0
 * @suite: from the installed struct dtls_key, or 0
 * @flags: DTLS_INFO_*
 * @alert_received: the description of the peer's closing or fatal alert
 * @alert_sent: the description of the closing or fatal alert that the kernel sent
 * @rx_cid_len: the length of the connection ID in received records
 * @tx_cid_len: the length of the connection ID in sent records
 * @error: the errno that ended the connection, in DTLS_STATE_FAILED
 * @last_rx_ms: milliseconds since the last authenticated record, or since the socket was
 *	created if there has been none
 * @tx_epoch: the epoch of the current send key, or 0
 * @rx_epoch: the peer's newest epoch, or 0
 * @tx_blocks: cipher blocks encrypted in @tx_epoch
 * @driver: the name of the cipher implementation, NUL-terminated
 * @spare_cids: the number of unused connection IDs from the peer; each move uses one
 * @reserved: zero
 */
struct dtls_info {
	__u8 state;
	__u8 role;
	__u8 cipher;
	__u8 tickets;
	__u16 version;
	__u16 suite;
	__u32 flags;
	__u8 alert_received;
	__u8 alert_sent;
	__u8 rx_cid_len;
	__u8 tx_cid_len;
	__u32 error;
	__u32 last_rx_ms;
	__aligned_u64 tx_epoch;
	__aligned_u64 rx_epoch;
	__aligned_u64 tx_blocks;
	char driver[64];
	__u8 spare_cids;
	__u8 reserved[7];
};

/* Counters of a socket (DTLS_STATS) and of a network namespace (netlink) */
enum dtls_stat {
	DTLS_STAT_HANDSHAKES, /* connections established */
	DTLS_STAT_TX_RECORDS, /* application records encrypted */
	DTLS_STAT_TX_BYTES, /* payload bytes in those records */
	DTLS_STAT_TX_BATCHES, /* the packets, GSO or not, that carried them */
	DTLS_STAT_TX_REKEYS, /* updates of the send key */
	DTLS_STAT_TX_RETRANSMITS, /* control records retransmitted */
	DTLS_STAT_TX_CLEARTEXT, /* datagrams sent after DTLS_SHARE_PORT */
	DTLS_STAT_RX_RECORDS, /* nonempty application records decrypted */
	DTLS_STAT_RX_BYTES, /* payload bytes in those records */
	DTLS_STAT_RX_BATCHES, /* packets queued, GRO or not */
	DTLS_STAT_RX_REKEYS, /* updates of the receive key */
	DTLS_STAT_RX_RESYNCS, /* recoveries of the sequence number after a long gap */
	DTLS_STAT_RX_CLEARTEXT, /* datagrams queued after DTLS_SHARE_PORT */
	DTLS_STAT_ICMP_ERRORS, /* ICMP errors that referred to a connection */
	DTLS_STAT_MOVES, /* changes of either end's address */
	DTLS_STAT_FAILED_PATH_CHECKS, /* path checks that ended without an answer */

	/* The reasons for a drop. Later counters follow them, whatever they count. */
	DTLS_STAT_TX_ERRORS, /* packets with no route or room, or that the IP layer dropped */
	DTLS_STAT_TX_UNPROVED, /* datagrams over the amplification limit */
	DTLS_STAT_RX_CHECKSUM, /* packets with a bad UDP checksum */
	DTLS_STAT_RX_BAD_ADDRESS, /* broadcast, multicast, or from an unanswerable source */
	DTLS_STAT_RX_JUNK, /* packets that are not DTLS, on a port without a cleartext socket */
	DTLS_STAT_RX_NO_CONNECTION, /* DTLS packets from an address that has no connection */
	DTLS_STAT_RX_UNKNOWN_CID, /* packets and records whose connection ID is wrong or missing */
	DTLS_STAT_RX_WRONG_DEVICE, /* packets from a device that SO_BINDTODEVICE excludes */
	DTLS_STAT_RX_ENDED, /* packets for a failed connection; records after close_notify */
	DTLS_STAT_RX_QUEUE_DROPS, /* packets dropped before decryption: the queue was full */
	DTLS_STAT_RX_INVALID, /* malformed records */
	DTLS_STAT_RX_NO_KEY, /* records of an epoch that has no key */
	DTLS_STAT_RX_FORGERIES, /* failed decryptions, including sequence number searches */
	DTLS_STAT_RX_REPLAYS, /* authentic, but duplicates or older than the replay window */
	DTLS_STAT_RX_UNEXPECTED, /* authentic, but of an unexpected type or content */
	DTLS_STAT_RX_DATA_DROPS, /* records dropped after decryption: the queue was full */
	DTLS_STAT_HELLO_DROPS, /* ClientHellos dropped: the listener's queue was full */
	DTLS_STAT_RX_FILTERED, /* records and cleartext datagrams that a socket filter dropped */

	DTLS_STAT_RX_LOST, /* records currently missing; decreases when one of them arrives */
	DTLS_STAT_RX_LATE, /* application records delivered out of order */
	__DTLS_STAT_COUNT
};

#endif /* _UAPI_LINUX_KDTLS_H */
