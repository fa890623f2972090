// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <netinet/in.h>
#include <unistd.h>

#include <core/message.h>

#include "kernel/socket.h"
#include "offload/transport.h"

/* A peer that has sent more records than this is past repeating its Finished. */
#define MAX_REPEATS 16
#define FINISHED_LEN 12
/* Reads that give nothing: more than a datagram has records */
#define MAX_IDLE_READS 4096

static const struct {
	int kind;
	int errnum;
	const char *text;
} obstacles[] = {
	[KDTLS_GLUE_HANDSHAKE] = { KDTLS_ERROR_USAGE, EINPROGRESS,
				   "the session is in a handshake, or has failed" },
	[KDTLS_GLUE_CLOSED] = { KDTLS_ERROR_USAGE, EPIPE,
				"the session is closed, has failed, or has been offloaded before" },
	[KDTLS_GLUE_CORKED] = { KDTLS_ERROR_USAGE, EBUSY,
				"the session holds corked data; uncork it first" },
	[KDTLS_GLUE_COMPRESSED] = { KDTLS_ERROR_PROTOCOL, EOPNOTSUPP,
				    "the kernel cannot compress records; turn compression off" },
	[KDTLS_GLUE_TRANSPORT] = { KDTLS_ERROR_USAGE, EPROTOTYPE,
				   "the session must read and write one UDP socket directly" },
	[KDTLS_GLUE_MEMORY] = { KDTLS_ERROR_SYSTEM, ENOMEM, "out of memory" },
};

int kdtls_handover_refuse(enum kdtls_glue_obstacle obstacle, struct kdtls_error *err)
{
	return kdtls_error_set(err, obstacles[obstacle].kind, obstacles[obstacle].errnum, "%s",
			       obstacles[obstacle].text);
}

static int check_session(const struct kdtls_glue *glue, struct kdtls_error *err)
{
	if (glue->obstacle)
		return kdtls_handover_refuse(glue->obstacle, err);
	if (glue->version != DTLS_PROTOCOL_1_2)
		return kdtls_error_set(err, KDTLS_ERROR_PROTOCOL, EOPNOTSUPP,
				       "only DTLS 1.2 can be offloaded, and the session has %s",
				       glue->version_name ?: "another version");
	if (!kdtls_cipher_find(glue->cipher, DTLS_PROTOCOL_1_2))
		return kdtls_error_set(
			err, KDTLS_ERROR_PROTOCOL, EOPNOTSUPP,
			"the cipher %s cannot be offloaded; choose AES-GCM, AES-CCM or ChaCha20-Poly1305",
			glue->cipher_name ?: "of the session");
	return 0;
}

/* Makes a DTLS socket of the UDP socket's family, which blocks if that one does. */
static int open_socket(int udp_fd, struct kdtls_error *err)
{
	struct sockaddr_storage peer;
	socklen_t len = sizeof(int);
	int protocol, family, fd;

	if (getsockopt(udp_fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &len) ||
	    getsockopt(udp_fd, SOL_SOCKET, SO_DOMAIN, &family, &len))
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, errno,
				       "cannot use descriptor %d: %m", udp_fd);
	if (protocol != IPPROTO_UDP || (family != AF_INET && family != AF_INET6))
		return kdtls_handover_refuse(KDTLS_GLUE_TRANSPORT, err);
	len = sizeof(peer);
	if (getpeername(udp_fd, (struct sockaddr *)&peer, &len))
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, errno,
				       "the UDP socket is not connected; connect it to the peer");

	fd = kdtls_socket(family, err);
	if (fd >= 0)
		fcntl(fd, F_SETFL, fcntl(udp_fd, F_GETFL) & O_NONBLOCK);
	return fd;
}

struct kdtls_handover *kdtls_handover_new(const struct kdtls_glue *glue, struct kdtls_error *err)
{
	int fd = check_session(glue, err) ?: open_socket(glue->udp_fd, err);
	struct kdtls_handover *handover;

	if (fd < 0)
		return NULL;
	handover = calloc(1, sizeof(*handover));
	if (!handover) {
		close(fd);
		kdtls_error_nomem(err);
		return NULL;
	}

	handover->glue = glue;
	handover->fd = fd;
	handover->cipher = kdtls_cipher_find(glue->cipher, DTLS_PROTOCOL_1_2);
	handover->begin.step = DTLS_ADOPT_BEGIN;
	handover->begin.udp_fd = glue->udp_fd;
	handover->begin.rx_key = (struct dtls_key){
		.version = DTLS_PROTOCOL_1_2,
		.suite = glue->suite,
		.cipher = glue->cipher,
		.role = glue->is_server ? DTLS_ROLE_SERVER : DTLS_ROLE_CLIENT,
		.epoch = KDTLS_EPOCH_1_2,
		.secret_len = kdtls_cipher_secret_len(handover->cipher, DTLS_PROTOCOL_1_2),
	};
	handover->begin.tx_key = handover->begin.rx_key;
	if (glue->record_limit < DTLS_MAX_RECORD)
		handover->begin.tx_key.record_limit = glue->record_limit;
	handover->finish.step = DTLS_ADOPT_FINISH;
	kdtls_transport_enter(handover);
	return handover;
}

int kdtls_handover_end(struct kdtls_handover *handover, int failed)
{
	int fd = handover->fd, errnum = errno;

	kdtls_transport_leave(handover);
	kdtls_traffic_keys_clear(&handover->tx);
	kdtls_traffic_keys_clear(&handover->rx);
	explicit_bzero(handover, sizeof(*handover));
	free(handover);
	if (failed)
		close(fd);
	errno = errnum;
	return failed ? -1 : fd;
}

int kdtls_handover_load_keys(struct kdtls_handover *handover, struct kdtls_error *err)
{
	const struct dtls_adopt *begin = &handover->begin;

	if (!kdtls_traffic_keys_init_1_2(&handover->tx, handover->cipher, begin->tx_key.secret) ||
	    !kdtls_traffic_keys_init_1_2(&handover->rx, handover->cipher, begin->rx_key.secret))
		return kdtls_error_set(err, KDTLS_ERROR_SYSTEM, ENOKEY,
				       "cannot set up the cipher %s: %s",
				       handover->glue->cipher_name, kdtls_openssl_reason());
	return 0;
}

static int adopt(struct kdtls_handover *handover, const struct dtls_adopt *step)
{
	return kdtls_kernel_set(handover->fd, DTLS_ADOPT, step, sizeof(*step));
}

static int explain(const struct kdtls_handover *handover, int errnum, struct kdtls_error *err)
{
	switch (errnum) {
	case EPIPE:
		return kdtls_handover_refuse(KDTLS_GLUE_CLOSED, err);
	case EPROTOTYPE:
		return kdtls_handover_refuse(KDTLS_GLUE_TRANSPORT, err);
	case ENOPROTOOPT:
		return kdtls_error_set(
			err, KDTLS_ERROR_MODULE, EPROTONOSUPPORT,
			"the kdtls module is too old to offload; run 'kdtls doctor'");
	case ENOENT:
		return kdtls_error_set(err, KDTLS_ERROR_MODULE, errnum,
				       "the kernel lacks the cipher %s; load its crypto modules",
				       handover->glue->cipher_name);
	case EINVAL:
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, errnum,
			"the UDP socket is in another network namespace, or its address is not unicast");
	case EKEYEXPIRED:
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, errnum,
				       "the session's key may be used up; offload it sooner");
	case EOPNOTSUPP:
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, errnum,
			"the UDP socket has an IPsec policy or hardware receive timestamps, or belongs to a tunnel or a BPF map");
	default:
		errno = errnum;
		return kdtls_error_errno(err, "the kernel cannot take over the UDP socket");
	}
}

int kdtls_handover_set_number(struct kdtls_handover *handover, u64 number, struct kdtls_error *err)
{
	if (number >> 48 != KDTLS_EPOCH_1_2)
		return kdtls_error_set(err, KDTLS_ERROR_PROTOCOL, EOPNOTSUPP,
				       "a session that has renegotiated cannot be offloaded");
	handover->begin.tx_seq = number & KDTLS_LAST_SEQ;
	return 0;
}

int kdtls_handover_begin(struct kdtls_handover *handover, struct kdtls_error *err)
{
	int result = adopt(handover, &handover->begin);

	kdtls_transport_clear(handover);
	return result ? explain(handover, -result, err) : 0;
}

/* Gives the kernel the last flight, if that is what the library has just sent. */
static void keep_flight(struct kdtls_handover *handover)
{
	struct kdtls_plaintext plain;
	struct kdtls_header header;
	size_t offset = 0;
	u8 *record;

	while (!handover->has_flight &&
	       (record = kdtls_transport_next(handover, &offset, &header))) {
		int len = header.len + header.body_len;

		if (header.type != KDTLS_HANDSHAKE && header.type != KDTLS_CHANGE_CIPHER_SPEC)
			continue;
		if (header.epoch) {
			if (!kdtls_hs_decrypt_1_2(&handover->tx, &header, record, &plain))
				break;
			record = handover->content;
			len = kdtls_plaintext_write(&plain, DTLS_PROTOCOL_1_2, record);
			/* It ends with the Finished, which is too short to be fragmented. */
			handover->has_flight = true;
		}
		/* Without memory it is lost, which a flight can be anyway. */
		kdtls_kernel_send(handover->fd, DTLS_HANDSHAKE_LAST_FLIGHT, record, len);
	}
	kdtls_transport_clear(handover);
}

bool kdtls_handover_drain(struct kdtls_handover *handover)
{
	struct dtls_adopt step = { .step = DTLS_ADOPT_DATA, .data = (uintptr_t)handover->content };
	struct dtls_adopt *finish = &handover->finish;
	ssize_t len = 0;

	kdtls_transport_offer(handover, 0);
	for (int idle = 0; len >= 0 && !handover->starved && idle < MAX_IDLE_READS; idle += !len) {
		len = kdtls_transport_read(handover);
		step.data_len = len;
		/* A lack of memory costs the record, and not the connection. */
		if (len > 0)
			adopt(handover, &step);
		/* One of the records may have been a repeated Finished. */
		keep_flight(handover);
	}
	if (len >= 0)
		return true;

	finish->alert[1] = KDTLS_GLUE_ALERT(len);
	finish->alert[0] = finish->alert[1] ? KDTLS_ALERT_FATAL : KDTLS_ALERT_WARNING;
	finish->rx_seq = KDTLS_LAST_SEQ + 1;
	return false;
}

/* It asks in rising order, so that a question that moves the window spoils no later answer. */
void kdtls_handover_scan(struct kdtls_handover *handover, u64 known, kdtls_is_new_fn *is_new)
{
	u64 seq = known < KDTLS_LIBRARY_WINDOW ? 0 : known - KDTLS_LIBRARY_WINDOW + 1;
	struct dtls_adopt *finish = &handover->finish;
	u64 missing = 0;

	for (; seq <= known + KDTLS_LIBRARY_WINDOW && seq <= KDTLS_LAST_SEQ; seq++) {
		missing = missing << 1 | (seq != known && is_new(handover, seq));
		if (!(missing & 1)) {
			finish->rx_seq = seq + 1;
			finish->rx_missing = missing;
		}
	}
}

void kdtls_handover_ask_flight(struct kdtls_handover *handover)
{
	u8 finished[KDTLS_FRAGMENT_HEADER_LEN + FINISHED_LEN] = {
		[0] = KDTLS_FINISHED,
		[3] = FINISHED_LEN,
		[KDTLS_FRAGMENT_HEADER_LEN - 1] = FINISHED_LEN,
	};
	u64 next = handover->finish.rx_seq;

	if (!kdtls_handover_sent_last_flight(handover) || handover->has_flight ||
	    next > MAX_REPEATS)
		return;
	/* Its number is above all that a scan has used. */
	kdtls_transport_feed(handover, KDTLS_HANDSHAKE, next + KDTLS_LIBRARY_WINDOW, finished,
			     sizeof(finished));
	keep_flight(handover);
}

int kdtls_handover_finish(struct kdtls_handover *handover, struct kdtls_error *err)
{
	int result;

	/*
	 * After the last number of all, the library takes every record for a replay. In OpenSSL
	 * that outlasts any change of transport or flags, and marks the session as offloaded.
	 * GnuTLS is marked by its send number instead, and setting that resets its window.
	 */
	kdtls_transport_feed(handover, KDTLS_APPLICATION_DATA, KDTLS_LAST_SEQ, "", 0);
	result = handover->finish.rx_seq ? adopt(handover, &handover->finish) : -EPROTO;
	if (!result)
		return 0;
	errno = -result;
	return kdtls_error_set(err, KDTLS_ERROR_SYSTEM, ECONNABORTED,
			       "the session was lost while it was being offloaded: %m");
}
