/* SPDX-License-Identifier: MIT */
/*
 * Sends and receives many records in few system calls, on a non-blocking DTLS socket. Each record
 * is one struct iovec. No call waits for more records, and none changes their boundaries or order.
 */
#ifndef KDTLS_COMMON_BATCH_H
#define KDTLS_COMMON_BATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <kdtls.h>

/* The most records in one GSO packet, or in one receive with DTLS_GRO. */
#define BATCH_RECORDS 64
/* The most that one message sends with DTLS_SEGMENT, or receives with DTLS_GRO. */
#define BATCH_MESSAGE_BYTES 65536
/* One record's buffer. The extra cache line keeps short records out of one cache set. */
#define BATCH_SLOT_BYTES (DTLS_MAX_RECORD + 64)

/**
 * struct batch - the result of a receive
 * @records: they point into static buffers, which the next receive on any socket overwrites
 * @count: how many there are; this may be above 0 even with @closed or @error
 * @closed: the peer's close_notify has arrived
 * @error: the errno that followed the records; EAGAIN if no more wait, or 0 if more may
 */
struct batch {
	struct iovec records[BATCH_RECORDS];
	unsigned int count;
	bool closed;
	int error;
};

/* Room for one DTLS_SEGMENT or DTLS_GRO control message, aligned as struct cmsghdr is. */
struct batch_control {
	size_t words[CMSG_SPACE(sizeof(int)) / sizeof(size_t)];
};

/*
 * Sends up to BATCH_RECORDS records, and returns how many the caller must not send again. If that
 * is less than @count, errno says why, and EAGAIN means to go on at POLLOUT. Records that this
 * host drops may count as sent; DTLS_STAT_TX_ERRORS shows those. No other thread may send on @fd.
 */
unsigned int batch_send(int fd, const struct iovec *records, unsigned int count);
/* Has the kernel cut @message into records of @size. */
void batch_set_segment(struct msghdr *message, struct batch_control *control, uint16_t size);

/* Enables DTLS_PACK. Returns false, with errno set, if that fails. */
bool batch_enable_packing(int fd);
/* Exits with a message if the module is too old for DTLS_PACK. */
void batch_require_packing(void);

/* Enables DTLS_GRO. Returns false, with errno set, if that fails. */
bool batch_enable_gro(int fd);
/* Receives what has arrived, but at most @room bytes. @room is at least DTLS_MAX_RECORD. */
void batch_receive(int fd, struct batch *batch, size_t room);
/* These make exactly one system call: recvmsg() with DTLS_GRO, and recvmmsg(). */
void batch_receive_gro(int fd, struct batch *batch);
void batch_receive_mmsg(int fd, struct batch *batch);

/* Returns the sum of the records' lengths. */
size_t batch_bytes(const struct iovec *records, unsigned int count);
/* Copies the records and their data into one block for free(). Returns NULL without memory. */
struct iovec *batch_copy(const struct iovec *records, unsigned int count);

#endif /* KDTLS_COMMON_BATCH_H */
