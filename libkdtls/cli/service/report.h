/* SPDX-License-Identifier: MIT */
/* The parts that the status reports of the tunnel and the proxy share. */
#ifndef KDTLS_SERVICE_REPORT_H
#define KDTLS_SERVICE_REPORT_H

#include <stdint.h>
#include <stdio.h>
#include <time.h>

#include "common/listen.h"
#include "service/settings.h"

#define REPORT_TEXT_SIZE 32

/* @then is from kdtls_now_us(). */
int64_t report_seconds_since(int64_t then);
const char *report_duration(int64_t seconds, char text[REPORT_TEXT_SIZE]);
/* RFC 3339, or NULL for the time 0 */
const char *report_date(time_t time, char text[REPORT_TEXT_SIZE]);

const char *report_protocol(const struct dtls_info *info);
const char *report_suite(const struct dtls_info *info);

/* Writes the JSON members for the role. @listening may be NULL. */
void report_json_role(const struct settings *settings, const char *listening, int64_t started_at);
void report_json_failures(const struct handshake_failures *failures);
/* Prints one line. */
void report_print_failures(FILE *file, const struct handshake_failures *failures);

#endif /* KDTLS_SERVICE_REPORT_H */
