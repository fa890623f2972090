// SPDX-License-Identifier: MIT
/* Taking over from GnuTLS, which gives its keys and the numbers of its latest records. */
#include <fcntl.h>
#include <poll.h>

#include "offload/transport.h"

static const struct kdtls_glue_gnutls *glue_of(const struct kdtls_handover *handover)
{
	return (const struct kdtls_glue_gnutls *)handover->glue;
}

/* Copies a direction's secret. Returns the number after its latest record, or 0 if it has none. */
static u64 read_state(struct kdtls_handover *handover, bool receiving)
{
	struct dtls_key *key = receiving ? &handover->begin.rx_key : &handover->begin.tx_key;
	struct kdtls_glue_state state;
	u64 number;

	if (glue_of(handover)->state(handover->glue->session, receiving, &state) ||
	    state.key_len != handover->cipher->key_len ||
	    state.key_len + state.iv_len != key->secret_len)
		return 0;
	memcpy(key->secret, state.key, state.key_len);
	memcpy(key->secret + state.key_len, state.iv, state.iv_len);
	number = get_unaligned_be64(state.number);
	return number & KDTLS_LAST_SEQ ? number : 0;
}

static unsigned int timeout_ms(const struct kdtls_handover *handover)
{
	return glue_of(handover)->timeout_ms(handover->glue->session);
}

/*
 * GnuTLS will not repeat its last flight before its timer has run out, so until then the kernel
 * cannot get a copy. But none is needed once the peer has sent something other than a handshake.
 */
static int await_peer(struct kdtls_handover *handover, struct kdtls_error *err)
{
	struct pollfd udp = { .fd = handover->glue->udp_fd, .events = POLLIN };
	unsigned int left;
	ssize_t len;
	u8 type;

	while ((left = timeout_ms(handover))) {
		len = recv(udp.fd, &type, 1, MSG_PEEK | MSG_DONTWAIT);
		if (len == 1 && (type == KDTLS_APPLICATION_DATA || type == KDTLS_ALERT))
			break;
		if (fcntl(udp.fd, F_GETFL) & O_NONBLOCK)
			return kdtls_error_set(
				err, KDTLS_ERROR_AGAIN, EAGAIN,
				"the peer may not have the last flight; try again after its first data, or in %u ms",
				left);
		/* Whatever else is first in the queue hides the rest, so only the time can help. */
		poll(&udp, len < 0 && !(udp.revents & ~POLLIN), left);
	}
	return 0;
}

/* An empty record moves the window, and has no other effect. */
static bool is_new(struct kdtls_handover *handover, u64 seq)
{
	const struct kdtls_glue_gnutls *glue = glue_of(handover);
	unsigned int before = glue->discarded(glue->common.session);

	return kdtls_transport_feed(handover, KDTLS_APPLICATION_DATA, seq, "", 0) &&
	       glue->discarded(glue->common.session) == before;
}

static void find_window(struct kdtls_handover *handover)
{
	/* The latest record need not be the highest. */
	u64 latest = (read_state(handover, true) & KDTLS_LAST_SEQ) - 1;

	kdtls_handover_scan(handover, latest, is_new);
	/* With GNUTLS_NO_REPLAY_PROTECTION, even the records that it has delivered look new. */
	if (is_new(handover, latest))
		handover->finish.rx_missing = 0;
}

static int take_over(struct kdtls_handover *handover, struct kdtls_error *err)
{
	u64 tx = read_state(handover, false), rx = read_state(handover, true);

	if ((tx & KDTLS_LAST_SEQ) == KDTLS_LAST_SEQ || (rx & KDTLS_LAST_SEQ) == KDTLS_LAST_SEQ)
		return kdtls_handover_refuse(KDTLS_GLUE_CLOSED, err);
	/* With False Start, GnuTLS reports success before it has the peer's Finished. */
	if (!tx || tx >> 48 != rx >> 48)
		return kdtls_handover_refuse(KDTLS_GLUE_HANDSHAKE, err);
	if (kdtls_handover_set_number(handover, tx, err))
		return -1;
	if (kdtls_handover_sent_last_flight(handover) &&
	    rx == kdtls_number_1_2(KDTLS_EPOCH_1_2, 1) && await_peer(handover, err))
		return -1;
	if (kdtls_handover_load_keys(handover, err) || kdtls_handover_begin(handover, err))
		return -1;

	glue_of(handover)->detach(handover->glue->session);
	if (kdtls_handover_drain(handover)) {
		find_window(handover);
		if (!timeout_ms(handover))
			kdtls_handover_ask_flight(handover);
	}
	return kdtls_handover_finish(handover, err);
}

int kdtls_glue_offload_gnutls(const struct kdtls_glue_gnutls *glue, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_handover *handover = kdtls_handover_new(&glue->common, err);

	return handover ? kdtls_handover_end(handover, take_over(handover, err)) : -1;
}
