/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT) */
/*
 * DTLS sockets: socket(AF_INET or AF_INET6, SOCK_DGRAM, IPPROTO_DTLS).
 *
 * Every struct has one layout on 32 and 64 bits and only ever grows at its
 * end: the option length is its version. Unknown flags and non-zero reserved
 * bytes give EINVAL.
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
#define DTLS_MAX_PAYLOAD 4 /* get: the largest record that is not fragmented */
#define DTLS_SEGMENT 5 /* as UDP_SEGMENT; also a control message (__u16) */
#define DTLS_GRO 6 /* as UDP_GRO; also a control message (int) */
#define DTLS_PADDING 7 /* pad records of DTLS 1.3, or with an ID, to a multiple of this */
#define DTLS_REKEY 8 /* set: DTLS_REKEY_* flags */
#define DTLS_KEY_LIMITS 9 /* struct dtls_key_limits */
#define DTLS_RETRANSMIT_MS 10 /* the first timeout of a control message */
#define DTLS_TICKET 11 /* get: takes the oldest NewSessionTicket body */
#define DTLS_LISTEN_VALIDATE 12 /* 1: the process reads hellos, and admits peers to accept */
#define DTLS_SHARE_PORT 13 /* set: a bound DTLS socket, whose other datagrams this one carries */
#define DTLS_FOLLOW 14 /* enum dtls_follow */
#define DTLS_NOTIFY_MOVES 15 /* 1: EPOLLPRI while DTLS_MOVED has a path to give */
#define DTLS_MOVED 16 /* get: takes the struct dtls_path that the peer last turned up on */
#define DTLS_MOVE_LOCAL 17 /* set: a bound DTLS socket, to whose address this one moves */
#define DTLS_MOVE_PEER 18 /* set: the peer's new struct sockaddr */
#define DTLS_NEW_CID 19 /* set: struct dtls_cid, for a NewConnectionId */
#define DTLS_REQUEST_CIDS 20 /* set: how many a RequestConnectionId asks for */
#define DTLS_CIPHERS 21 /* get: struct dtls_ciphers */
#define DTLS_PACK 22 /* 1: the records of a batch share datagrams, up to the path MTU */
#define DTLS_FLOW_HASH 23 /* 1: a device's packets get the hash of their inner flow */
#define DTLS_ADOPT 24 /* set: struct dtls_adopt */

/* For the library that runs the handshake */
#define DTLS_HANDSHAKE 32 /* control message: __u32, DTLS_HANDSHAKE_* */
#define DTLS_TX_KEY 33 /* set: struct dtls_key */
#define DTLS_RX_KEY 34 /* set: struct dtls_key */
#define DTLS_PEER_VALIDATED 35 /* 1: the peer has proved its address */
#define DTLS_ESTABLISH 36 /* set: 1 ends the handshake for good */
#define DTLS_PATH 37 /* control message of a validating listener: struct dtls_path */
#define DTLS_RX_CID 38 /* struct dtls_cid: the ID in what this end receives */
#define DTLS_TX_CID 39 /* struct dtls_cid: the ID in what it sends */

/* For a socket whose handshake the agent runs. The value is text unless a type is named. */
#define DTLS_PEER_NAME 48 /* what the peer's certificate must name */
#define DTLS_IDENTITY 49 /* set: adds the key of this name, as who this end is */
#define DTLS_TRUST 50 /* set: adds the key of this name, as whom this end trusts */
#define DTLS_ALPN 51 /* protocols, with commas between; once established, the chosen one */
#define DTLS_SERVER_NAME 52 /* names that a listener serves; once established, the SNI */
#define DTLS_HANDSHAKE_TIMEOUT_MS 53 /* int */
#define DTLS_CLIENT_ADDRESSES 58 /* prefixes whose clients a listener serves, with commas between */

/* Facts, which whoever runs the handshake sets. They can be read once it is established. */
#define DTLS_PEER_SUBJECT 54 /* of the peer's certificate, as in RFC 2253 */
#define DTLS_PEER_FINGERPRINT 55 /* its SHA-256, as AB:CD:... */
#define DTLS_PEER_CERTIFICATE 56 /* its DER */
#define DTLS_PEER_PSK_IDENTITY 57 /* whose pre-shared key the peer holds */

/* For the agent, on the descriptor that it is handed */
#define DTLS_AGENT_KEY 64 /* get: the payload of the key whose __s32 serial the buffer holds */
#define DTLS_AGENT_DONE 65 /* set: int, 0 or the errno that ends the request */

/* The type of the keyring's keys that DTLS_IDENTITY and DTLS_TRUST name */
#define DTLS_KEY_TYPE "dtls"
#define DTLS_MAX_KEY_PAYLOAD 32767
#define DTLS_MAX_NAMED_KEYS 32
/* A payload that has this text is PEM, and any other holds pre-shared keys. */
#define DTLS_KEY_PEM_MARK "-----BEGIN "
/* PEM that has this text holds fingerprints. */
#define DTLS_KEY_PINS_MARK DTLS_KEY_PEM_MARK "KDTLS FINGERPRINTS "

#define DTLS_ABI_MAGIC 0x4b440000
#define DTLS_ABI_MAGIC_MASK 0x7fff0000
#define DTLS_ABI_REVISION 2

#define DTLS_MAX_RECORD 16384

/* The receive flag that asks for handshake records; it has MSG_OOB's value. */
#define MSG_DTLS_HANDSHAKE 0x1

/* What a send with the DTLS_HANDSHAKE control message carries */
#define DTLS_HANDSHAKE_DATAGRAM 0 /* records, sent as one datagram */
#define DTLS_HANDSHAKE_LAST_FLIGHT 1 /* DTLS 1.2: the same, and kept for resending */
#define DTLS_HANDSHAKE_TICKET 2 /* DTLS 1.3: a NewSessionTicket body */
#define DTLS_HANDSHAKE_ADMIT 3 /* a listener: the hello of a peer that has proved its address */
#define DTLS_HANDSHAKE_ADMIT_UNPROVED 4 /* the same, of one that has not */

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
 * struct dtls_ciphers - what the running kernel can do, as 1 << enum dtls_cipher
 * @dtls_1_2: the ciphers that a DTLS 1.2 key can have
 * @dtls_1_3: those of DTLS 1.3, which also need their suite's hash
 */
struct dtls_ciphers {
	__u32 dtls_1_2;
	__u32 dtls_1_3;
};

/**
 * struct dtls_key - one direction's key, set once and never readable
 * @version: DTLS_PROTOCOL_*
 * @suite: the IANA number of the cipher suite, for reports only
 * @cipher: enum dtls_cipher
 * @role: enum dtls_role of this end
 * @epoch: 1 in DTLS 1.2. 3 in DTLS 1.3, or 2 for the client's handshake secret,
 *	which a server installs for receiving after the epoch 3 one
 * @secret_len: bytes used in @secret
 * @message_seq: in epoch 3, one more than that of this direction's Finished;
 *	otherwise 0
 * @record_limit: for sending, the most content that the peer takes in a record
 *	(at least 64), or 0 for DTLS_MAX_RECORD; for receiving, 0
 * @flags: none yet
 * @secret: the traffic secret in DTLS 1.3; the write key and then the write IV
 *	in DTLS 1.2. The rest is zero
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
	DTLS_ADOPT_BEGIN = 1, /* takes over the UDP socket; received packets wait */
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
 * struct dtls_key_limits - how far one key is used
 * @blocks: 16-byte cipher blocks after which a send key seals no more data
 * @forgeries: records that may fail to authenticate under a receive key
 *
 * Zero, or a value above the default for the cipher, means that default.
 */
struct dtls_key_limits {
	__aligned_u64 blocks;
	__aligned_u64 forgeries;
};

/**
 * struct dtls_path - the addresses that a datagram came by; IPv4 ones are mapped
 * @local: this end's address
 * @peer: the peer's
 * @scope: the interface of a link-local @peer, or 0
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
#define DTLS_CID_IMMEDIATE 0x2 /* DTLS_NEW_CID: the peer must use it at once */

/**
 * struct dtls_cid - a connection ID
 * @flags: DTLS_CID_*
 * @len: bytes used in @id; for one of this end's, DTLS_MAX_RX_CID at most
 * @random_len: how many of the last of those the kernel chooses. They are zero here
 * @id: the ID. The rest is zero
 */
struct dtls_cid {
	__u16 flags;
	__u8 len;
	__u8 random_len;
	__u8 id[256];
};

/* When a connection follows a peer whose newest record came from another address */
enum dtls_follow {
	DTLS_FOLLOW_ALWAYS, /* after a path check if those were negotiated, or else at once */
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
#define DTLS_INFO_KEY_EXPIRING 0x08 /* a reason for EPOLLPRI */
#define DTLS_INFO_MOVED 0x10 /* DTLS_MOVED has a path to give */
#define DTLS_INFO_CIDS 0x20 /* connection IDs were negotiated */
#define DTLS_INFO_PATH_CHECKS 0x40 /* and so were path checks */
#define DTLS_INFO_CHECKING 0x80 /* one is under way */
#define DTLS_INFO_BY_AGENT 0x100 /* the agent ran the handshake, and set the facts */

/**
 * struct dtls_info - the state of a socket
 * @state: enum dtls_state
 * @role: as installed, or 0
 * @cipher: as installed, or 0
 * @tickets: how many DTLS_TICKET can take
 * @version: as installed, or 0
 * @suite: as installed, or 0
 * @flags: DTLS_INFO_*
 * @alert_received: the description of the peer's closing or fatal alert
 * @alert_sent: the description of this end's closing or fatal alert
 * @rx_cid_len: of the connection ID in what this end receives
 * @tx_cid_len: of that in what it sends
 * @error: the errno that ended the connection, in DTLS_STATE_FAILED
 * @last_rx_ms: milliseconds since the last authenticated record, or else
 *	since the socket was made
 * @tx_epoch: the epoch that seals, or 0
 * @rx_epoch: the peer's newest epoch, or 0
 * @tx_blocks: cipher blocks sealed in @tx_epoch
 * @driver: the name of the code that runs the AEAD, NUL-terminated
 * @spare_cids: unused IDs from the peer, one of which each move takes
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
	DTLS_STAT_TX_RECORDS, /* application records sealed */
	DTLS_STAT_TX_BYTES, /* their content */
	DTLS_STAT_TX_BATCHES, /* the packets, GSO or not, that carried them */
	DTLS_STAT_TX_REKEYS,
	DTLS_STAT_TX_RETRANSMITS, /* control records sent again */
	DTLS_STAT_TX_CLEARTEXT, /* datagrams sent after DTLS_SHARE_PORT */
	DTLS_STAT_RX_RECORDS, /* non-empty application records opened */
	DTLS_STAT_RX_BYTES, /* their content */
	DTLS_STAT_RX_BATCHES, /* packets queued, GRO or not */
	DTLS_STAT_RX_REKEYS,
	DTLS_STAT_RX_RESYNCS, /* lost sequence numbers found again */
	DTLS_STAT_RX_CLEARTEXT, /* datagrams queued after DTLS_SHARE_PORT */
	DTLS_STAT_ICMP_ERRORS,
	DTLS_STAT_MOVES, /* changes of either end's address */
	DTLS_STAT_FAILED_PATH_CHECKS, /* that ended without an answer */

	/* The reasons for a drop. Later counters follow them, whatever they count. */
	DTLS_STAT_TX_ERRORS, /* packets with no route or room, or that the IP layer dropped */
	DTLS_STAT_TX_UNPROVED, /* datagrams over three times what an unproved address sent */
	DTLS_STAT_RX_CHECKSUM, /* packets with a bad UDP checksum */
	DTLS_STAT_RX_BAD_ADDRESS, /* packets to a group, or from where no answer can go */
	DTLS_STAT_RX_JUNK, /* packets that are not DTLS, and that no socket takes in the clear */
	DTLS_STAT_RX_NO_CONNECTION, /* DTLS packets from an address that has no connection */
	DTLS_STAT_RX_UNKNOWN_CID, /* packets and records whose connection ID is wrong or missing */
	DTLS_STAT_RX_WRONG_DEVICE, /* packets that SO_BINDTODEVICE rules out */
	DTLS_STAT_RX_ENDED, /* packets for a failed connection; records after close_notify */
	DTLS_STAT_RX_QUEUE_DROPS, /* packets dropped unopened for lack of room */
	DTLS_STAT_RX_INVALID, /* malformed records */
	DTLS_STAT_RX_NO_KEY, /* records of an epoch that has no key */
	DTLS_STAT_RX_FORGERIES, /* failed decryptions, trials included */
	DTLS_STAT_RX_REPLAYS, /* authentic, but seen before or too old */
	DTLS_STAT_RX_UNEXPECTED, /* authentic, but of a type or content that has no place */
	DTLS_STAT_RX_DATA_DROPS, /* records opened, then dropped for lack of room */
	DTLS_STAT_HELLO_DROPS, /* hellos that a listener had no room for */
	DTLS_STAT_RX_FILTERED, /* records and cleartext datagrams that a socket filter refused */

	DTLS_STAT_RX_LOST, /* records that are missing now; falls when one of them arrives */
	DTLS_STAT_RX_LATE, /* application records opened after one that was sent later */
	__DTLS_STAT_COUNT
};

#endif /* _UAPI_LINUX_KDTLS_H */
