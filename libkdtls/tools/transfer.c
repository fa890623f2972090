// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "transfer.h"

void transfer_start(struct transfer *transfer, int fd, const struct kdtls_session *session)
{
	struct link_stats stats = link_stats(fd);

	*transfer = (struct transfer){
		.socket = fd,
		.handshake_tx_errors = stats.of[DTLS_STAT_TX_ERRORS],
		.handshake_icmp_errors = stats.of[DTLS_STAT_ICMP_ERRORS],
		.open_icmp_errors = stats.of[DTLS_STAT_ICMP_ERRORS],
	};
	format_peer(fd, transfer->peer);
	link_start(fd, transfer->peer, session);
}

void transfer_shut_down(struct transfer *transfer)
{
	transfer->open_icmp_errors = link_stats(transfer->socket).of[DTLS_STAT_ICMP_ERRORS];
	shutdown(transfer->socket, SHUT_WR);
}

bool transfer_has_gaps(const struct transfer *transfer)
{
	return link_stats(transfer->socket).of[DTLS_STAT_RX_LOST];
}

/* Returns whether @count is 0. */
static bool check_count(const struct transfer *transfer, uint64_t count, const char *unit,
			const char *fate)
{
	if (count)
		warnx("%s: %" PRIu64 " %s%s %s", transfer->peer, count, unit, count > 1 ? "s" : "",
		      fate);
	return !count;
}

static bool check_end(const struct transfer *transfer)
{
	const char *fault = NULL;
	struct dtls_info info;
	char byte;
	int error;

	/* A pending ICMP error would hide the records. */
	getsockopt(transfer->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	if (recv(transfer->socket, &byte, 1, MSG_PEEK) > 0)
		fault = "records that had arrived are lost, as they were never read";
	info = link_info(transfer->socket);
	/* The description of close_notify is 0. */
	if (!fault && (!(info.flags & DTLS_INFO_ALERT_RECEIVED) || info.alert_received))
		fault = "ended without the peer's close_notify, so the last records may be lost";
	if (fault)
		warnx("%s: %s", transfer->peer, fault);
	return !fault;
}

/* A packet that was dropped unopened shows as a gap, if it held a record of the peer's. */
static bool check_received(const struct transfer *transfer, const struct link_stats *stats)
{
	uint64_t lost = stats->of[DTLS_STAT_RX_LOST] + stats->of[DTLS_STAT_RX_DATA_DROPS];
	bool whole;

	whole = check_count(transfer, lost, "record",
			    link_overruns(transfer->socket) ?
				    "lost, as data came too fast to be read; slow the sender" :
				    "lost on the way here");
	return check_count(transfer, stats->of[DTLS_STAT_RX_LATE], "record",
			   "came late, so the output is out of order") &&
	       whole;
}

static bool check_sent(const struct transfer *transfer, const struct link_stats *stats)
{
	uint64_t dropped = stats->of[DTLS_STAT_TX_ERRORS] - transfer->handshake_tx_errors;
	uint64_t bounced = stats->of[DTLS_STAT_ICMP_ERRORS];
	bool whole;

	if (!stats->of[DTLS_STAT_TX_RECORDS])
		return true;
	/* A peer that has closed its socket refuses this end's close_notify, which is no loss. */
	if (bounced > transfer->open_icmp_errors &&
	    link_info(transfer->socket).flags & DTLS_INFO_ALERT_SENT)
		bounced--;
	bounced -= transfer->handshake_icmp_errors;
	whole = check_count(transfer, dropped, "packet",
			    "lost before leaving this host, to a full queue or a firewall");
	return check_count(transfer, bounced, "packet", "lost on the way there, as ICMP reports") &&
	       whole;
}

bool transfer_end(struct transfer *transfer)
{
	/* First, since it opens the packets that still wait. */
	bool whole = check_end(transfer);
	struct link_stats stats = link_stats(transfer->socket);

	whole &= check_received(transfer, &stats);
	whole &= check_sent(transfer, &stats);
	close(transfer->socket);
	return whole;
}
