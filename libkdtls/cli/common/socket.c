// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include <kdtls.h>

#include "common/escape.h"
#include "common/socket.h"
#include "util/identity.h"
#include "util/sockaddr.h"

/* DTLS has no flow control, so a burst that does not fit is lost. */
#define LARGE_BUFFER (4 << 20)

static void print_conninfo(const struct kdtls_session *session, enum kdtls_fact item,
			   const char *label)
{
	const char *text = kdtls_session_fact(session, item);
	char identity[KDTLS_IDENTITY_SIZE];

	if (!text)
		return;
	if (item == KDTLS_FACT_PSK_IDENTITY)
		text = kdtls_identity_show(text, identity);
	else /* The library has already escaped a subject's special characters. */
		text = escaped(text, item == KDTLS_FACT_PEER_SUBJECT ? NULL : "\\,");
	fprintf(stderr, "%s%s", label, text);
}

struct dtls_info socket_info(int fd)
{
	struct dtls_info info = { .state = DTLS_STATE_FAILED };
	socklen_t len = sizeof(info);

	getsockopt(fd, SOL_DTLS, DTLS_INFO, &info, &len);
	return info;
}

static void print_cids(int fd)
{
	struct dtls_info info = socket_info(fd);

	if (!(info.flags & DTLS_INFO_CIDS))
		return;
	fprintf(stderr, ", connection IDs of %u bytes in and %u out%s", info.rx_cid_len,
		info.tx_cid_len, info.flags & DTLS_INFO_PATH_CHECKS ? ", path checks" : "");
}

void socket_enlarge_buffer(int fd, int option)
{
	int forced = option == SO_RCVBUF ? SO_RCVBUFFORCE : SO_SNDBUFFORCE, size = LARGE_BUFFER;

	if (setsockopt(fd, SOL_SOCKET, forced, &size, sizeof(size)))
		setsockopt(fd, SOL_SOCKET, option, &size, sizeof(size));
}

void socket_prepare(int fd)
{
	int on = 1;

	fcntl(fd, F_SETFL, O_NONBLOCK);
	socket_enlarge_buffer(fd, SO_RCVBUF);
	setsockopt(fd, SOL_DTLS, DTLS_NOTIFY_MOVES, &on, sizeof(on));
}

void socket_start(int fd, const char *peer, const struct kdtls_session *session)
{
	socket_prepare(fd);
	fprintf(stderr, "kdtls: %s: %s", peer,
		kdtls_session_resumed(session) ? "connected (resumed)" : "connected");
	print_conninfo(session, KDTLS_FACT_PROTOCOL, ", ");
	print_conninfo(session, KDTLS_FACT_CIPHER, ", ");
	print_conninfo(session, KDTLS_FACT_GROUP, ", group ");
	print_cids(fd);
	print_conninfo(session, KDTLS_FACT_ALPN, ", ALPN ");
	print_conninfo(session, KDTLS_FACT_SERVER_NAME, ", name ");
	print_conninfo(session, KDTLS_FACT_PSK_IDENTITY, ", identity ");
	print_conninfo(session, KDTLS_FACT_PEER_SUBJECT, ", peer ");
	if (!kdtls_session_fact(session, KDTLS_FACT_PEER_SUBJECT))
		print_conninfo(session, KDTLS_FACT_PEER_FINGERPRINT, ", raw key ");
	fputc('\n', stderr);
}

bool socket_check_migration(int fd, const char *label, char peer[KDTLS_SOCKADDR_TEXT_SIZE])
{
	char current[KDTLS_SOCKADDR_TEXT_SIZE];
	struct dtls_path path;
	socklen_t len = sizeof(path);

	if (getsockopt(fd, SOL_DTLS, DTLS_MOVED, &path, &len))
		return !(socket_info(fd).flags & DTLS_INFO_KEY_EXPIRING);
	kdtls_sockaddr_format_peer(fd, current);
	/* The peer's address is the same if it only switched to another of our local addresses. */
	if (strcmp(current, peer))
		warnx("%s%s: moved to %s", label, peer, current);
	strcpy(peer, current);
	return true;
}

size_t socket_max_payload(int fd)
{
	socklen_t len = sizeof(int);
	int size;

	return getsockopt(fd, SOL_DTLS, DTLS_MAX_PAYLOAD, &size, &len) ? 0 : size;
}

bool socket_is_dead(int fd)
{
	return socket_info(fd).state != DTLS_STATE_ESTABLISHED;
}

void socket_report_error(int fd, const char *peer, int errnum)
{
	struct dtls_info info = socket_info(fd);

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

struct socket_stats socket_stats(int fd)
{
	struct socket_stats stats = {};
	socklen_t len = sizeof(stats.counters);

	getsockopt(fd, SOL_DTLS, DTLS_STATS, stats.counters, &len);
	return stats;
}

uint64_t socket_overruns(int fd)
{
	struct socket_stats stats = socket_stats(fd);

	return stats.counters[DTLS_STAT_RX_QUEUE_DROPS] + stats.counters[DTLS_STAT_RX_DATA_DROPS];
}
