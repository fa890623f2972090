// SPDX-License-Identifier: MIT
#include <err.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/batch.h"
#include "common/socket.h"
#include "connect/transfer.h"
#include "util/sockaddr.h"

void transfer_start(struct transfer *transfer, int fd, const struct kdtls_session *session,
		    bool pack)
{
	struct socket_stats stats = socket_stats(fd);

	*transfer = (struct transfer){
		.socket = fd,
		.handshake_tx_errors = stats.counters[DTLS_STAT_TX_ERRORS],
		.handshake_icmp_errors = stats.counters[DTLS_STAT_ICMP_ERRORS],
		.open_icmp_errors = stats.counters[DTLS_STAT_ICMP_ERRORS],
	};
	kdtls_sockaddr_format_peer(fd, transfer->peer);
	socket_start(fd, transfer->peer, session);
	/* Without it, recvmmsg() takes the records. */
	batch_enable_gro(fd);
	if (pack && !batch_enable_packing(fd))
		warn("%s: cannot set DTLS_PACK", transfer->peer);
}

void transfer_shut_down(struct transfer *transfer)
{
	transfer->open_icmp_errors = socket_stats(transfer->socket).counters[DTLS_STAT_ICMP_ERRORS];
	shutdown(transfer->socket, SHUT_WR);
}

bool transfer_has_gaps(const struct transfer *transfer)
{
	return socket_stats(transfer->socket).counters[DTLS_STAT_RX_LOST];
}

static const char *plural(unsigned long long count)
{
	return count > 1 ? "s" : "";
}

static bool check_end(const struct transfer *transfer)
{
	const char *problem = NULL;
	struct dtls_info info;
	char byte;
	int error;

	/* Clear any pending ICMP error, which recv() would report before queued records. */
	getsockopt(transfer->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	if (recv(transfer->socket, &byte, 1, MSG_PEEK) > 0)
		problem = "records that had arrived are lost, as they were never read";
	info = socket_info(transfer->socket);
	/* The alert number of close_notify is 0. */
	if (!problem && (!(info.flags & DTLS_INFO_ALERT_RECEIVED) || info.alert_received))
		problem = "ended without the peer's close_notify, so the last records may be lost";
	if (problem)
		warnx("%s: %s", transfer->peer, problem);
	return !problem;
}

/* A packet dropped before decryption counts as RX_LOST, if it held one of the peer's records. */
static bool check_received(const struct transfer *transfer, const struct socket_stats *stats)
{
	unsigned long long lost = stats->counters[DTLS_STAT_RX_LOST] +
				  stats->counters[DTLS_STAT_RX_DATA_DROPS];
	unsigned long long late = stats->counters[DTLS_STAT_RX_LATE];
	const char *peer = transfer->peer;

	if (lost && socket_overruns(transfer->socket))
		warnx("%s: %llu record%s lost, as data came too fast to be read; slow the sender",
		      peer, lost, plural(lost));
	else if (lost)
		warnx("%s: %llu record%s lost on the way here", peer, lost, plural(lost));
	if (late)
		warnx("%s: %llu record%s came late, so the output is out of order", peer, late,
		      plural(late));
	return !lost && !late;
}

static const char lost_locally[] =
	"%s: %llu packet%s lost before leaving this host, to a full queue or a firewall";

static bool check_sent(const struct transfer *transfer, const struct socket_stats *stats)
{
	unsigned long long dropped = stats->counters[DTLS_STAT_TX_ERRORS] -
				     transfer->handshake_tx_errors;
	unsigned long long icmp_errors = stats->counters[DTLS_STAT_ICMP_ERRORS];

	if (!stats->counters[DTLS_STAT_TX_RECORDS])
		return true;
	/*
	 * A peer that has closed its socket answers our close_notify with ICMP, which is no loss.
	 */
	if (icmp_errors > transfer->open_icmp_errors &&
	    socket_info(transfer->socket).flags & DTLS_INFO_ALERT_SENT)
		icmp_errors--;
	icmp_errors -= transfer->handshake_icmp_errors;
	if (dropped)
		warnx(lost_locally, transfer->peer, dropped, plural(dropped));
	if (icmp_errors)
		warnx("%s: %llu packet%s lost on the way there, as ICMP reports", transfer->peer,
		      icmp_errors, plural(icmp_errors));
	return !dropped && !icmp_errors;
}

bool transfer_end(struct transfer *transfer)
{
	/* This comes before the counters are read, since it decrypts the queued packets. */
	bool ok = check_end(transfer);
	struct socket_stats stats = socket_stats(transfer->socket);

	ok &= check_received(transfer, &stats);
	ok &= check_sent(transfer, &stats);
	close(transfer->socket);
	return ok;
}
