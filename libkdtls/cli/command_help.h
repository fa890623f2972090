/* SPDX-License-Identifier: MIT */
/* The output of "kdtls COMMAND --help". */
#ifndef KDTLS_COMMAND_HELP_H
#define KDTLS_COMMAND_HELP_H

#include "common/arguments.h"

void print_client_help(const struct arguments *args);
void print_server_help(const struct arguments *args);
void print_perf_help(const struct arguments *args);
void print_tunnel_help(const struct arguments *args);
void print_proxy_help(const struct arguments *args);
void print_key_help(const struct arguments *args);
void print_list_help(const struct arguments *args);
void print_stats_help(const struct arguments *args);
void print_suites_help(const struct arguments *args);
void print_doctor_help(const struct arguments *args);

#endif /* KDTLS_COMMAND_HELP_H */
