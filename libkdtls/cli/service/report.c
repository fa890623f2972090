// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "common/deadline.h"
#include "common/json.h"
#include "service/report.h"
#include "util/clock.h"

int64_t report_seconds_since(int64_t then)
{
	return (kdtls_now_us() - then) / USEC_PER_SEC;
}

const char *report_duration(int64_t seconds, char text[REPORT_TEXT_SIZE])
{
	int minutes = seconds / 60;

	if (minutes >= 24 * 60)
		sprintf(text, "%d d %d h", minutes / (24 * 60), minutes / 60 % 24);
	else if (minutes >= 60)
		sprintf(text, "%d h %d min", minutes / 60, minutes % 60);
	else if (minutes)
		sprintf(text, "%d min %d s", minutes, (int)(seconds % 60));
	else
		sprintf(text, "%d s", (int)seconds);
	return text;
}

const char *report_date(time_t time, char text[REPORT_TEXT_SIZE])
{
	struct tm date;

	return time && gmtime_r(&time, &date) && strftime(text, REPORT_TEXT_SIZE, "%FT%TZ", &date) ?
		       text :
		       NULL;
}

const char *report_protocol(const struct dtls_info *info)
{
	return info->version == DTLS_PROTOCOL_1_3 ? "DTLS 1.3" : "DTLS 1.2";
}

const char *report_suite(const struct dtls_info *info)
{
	return kdtls_suite_name(info->suite) ?: "an unknown suite";
}

static uint64_t total_of(const struct handshake_failures *failures)
{
	return failures->untrusted + failures->refused_by_peer + failures->timed_out +
	       failures->other;
}

void report_json_role(const struct settings *settings, const char *listening, int64_t started_at)
{
	json_string("role", settings->is_server ? "server" : "client");
	json_string("listening", listening);
	json_string("host", settings->host);
	json_string("port", settings->port);
	json_integer("uptime_seconds", report_seconds_since(started_at));
}

void report_json_failures(const struct handshake_failures *failures)
{
	json_object("failed_handshakes");
	json_integer("total", total_of(failures));
	json_integer("untrusted", failures->untrusted);
	json_integer("refused_by_peer", failures->refused_by_peer);
	json_integer("timed_out", failures->timed_out);
	json_integer("other", failures->other);
	json_end();
}

void report_print_failures(FILE *file, const struct handshake_failures *failures)
{
	fprintf(file, "  failed handshakes: %" PRIu64, total_of(failures));
	if (total_of(failures))
		fprintf(file,
			" (%" PRIu64 " not trusted, %" PRIu64 " refused by the peer, %" PRIu64
			" timed out, %" PRIu64 " other)",
			failures->untrusted, failures->refused_by_peer, failures->timed_out,
			failures->other);
	fputc('\n', file);
}
