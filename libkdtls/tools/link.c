// SPDX-License-Identifier: MIT
#include <fcntl.h>

#include "command.h"
#include "identity.h"

/* DTLS has no flow control, so a burst that does not fit is lost. */
#define RECEIVE_BUFFER (4 << 20)

static void print_fact(const struct kdtls_session *session, enum kdtls_fact fact, const char *label)
{
	const char *text = kdtls_session_fact(session, fact);
	char identity[KDTLS_IDENTITY_SIZE];

	if (!text)
		return;
	if (fact == KDTLS_FACT_PSK_IDENTITY)
		text = kdtls_identity_show(text, identity);
	else /* A subject has its own escapes. */
		text = escaped(text, fact == KDTLS_FACT_PEER_SUBJECT ? NULL : "\\,");
	fprintf(stderr, "%s%s", label, text);
}

struct dtls_info link_info(int fd)
{
	struct dtls_info info = { .state = DTLS_STATE_FAILED };
	socklen_t len = sizeof(info);

	getsockopt(fd, SOL_DTLS, DTLS_INFO, &info, &len);
	return info;
}

static void print_ids(int fd)
{
	struct dtls_info info = link_info(fd);

	if (!(info.flags & DTLS_INFO_CIDS))
		return;
	fprintf(stderr, ", connection IDs of %u bytes in and %u out%s", info.rx_cid_len,
		info.tx_cid_len, info.flags & DTLS_INFO_PATH_CHECKS ? ", path checks" : "");
}

void link_prepare(int fd)
{
	int size = RECEIVE_BUFFER, on = 1;

	fcntl(fd, F_SETFL, O_NONBLOCK);
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)))
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	setsockopt(fd, SOL_DTLS, DTLS_NOTIFY_MOVES, &on, sizeof(on));
}

void link_start(int fd, const char *peer, const struct kdtls_session *session)
{
	link_prepare(fd);
	fprintf(stderr, "kdtls: %s: %s", peer,
		kdtls_session_resumed(session) ? "connected (resumed)" : "connected");
	print_fact(session, KDTLS_FACT_PROTOCOL, ", ");
	print_fact(session, KDTLS_FACT_CIPHER, ", ");
	print_fact(session, KDTLS_FACT_GROUP, ", group ");
	print_ids(fd);
	print_fact(session, KDTLS_FACT_ALPN, ", ALPN ");
	print_fact(session, KDTLS_FACT_SERVER_NAME, ", name ");
	print_fact(session, KDTLS_FACT_PSK_IDENTITY, ", identity ");
	print_fact(session, KDTLS_FACT_PEER_SUBJECT, ", peer ");
	fputc('\n', stderr);
}

bool link_note_move(int fd, char peer[ADDRESS_TEXT_SIZE])
{
	char now[ADDRESS_TEXT_SIZE];
	struct dtls_path path;
	socklen_t len = sizeof(path);

	if (getsockopt(fd, SOL_DTLS, DTLS_MOVED, &path, &len))
		return !(link_info(fd).flags & DTLS_INFO_KEY_EXPIRING);
	format_peer(fd, now);
	/* It may only have called another of this machine's addresses. */
	if (strcmp(now, peer))
		warnx("%s: moved to %s", peer, now);
	strcpy(peer, now);
	return true;
}

size_t link_max_payload(int fd)
{
	socklen_t len = sizeof(int);
	int size;

	return getsockopt(fd, SOL_DTLS, DTLS_MAX_PAYLOAD, &size, &len) ? 0 : size;
}

bool link_is_dead(int fd)
{
	return link_info(fd).state != DTLS_STATE_ESTABLISHED;
}

void link_report_error(int fd, const char *peer, int errnum)
{
	struct dtls_info info = link_info(fd);

	if (errnum == ECONNRESET && info.flags & DTLS_INFO_ALERT_RECEIVED)
		warnx("%s: the peer ended the connection with alert %u; see its log", peer,
		      info.alert_received);
	else if (errnum == ECONNRESET)
		warnx("%s: the peer has connected anew", peer);
	else if (errnum == ECONNREFUSED)
		warnx("%s: connection refused, as the peer is gone; connect again", peer);
	else
		warnx("%s: %s", peer, strerror(errnum));
}

struct link_stats link_stats(int fd)
{
	struct link_stats stats = {};
	socklen_t len = sizeof(stats.of);

	getsockopt(fd, SOL_DTLS, DTLS_STATS, stats.of, &len);
	return stats;
}

uint64_t link_overruns(int fd)
{
	struct link_stats stats = link_stats(fd);

	return stats.of[DTLS_STAT_RX_QUEUE_DROPS] + stats.of[DTLS_STAT_RX_DATA_DROPS];
}
