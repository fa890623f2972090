/* SPDX-License-Identifier: MIT */
/* SIGINT and SIGTERM as events for a poll loop. */
#ifndef KDTLS_COMMON_SIGNALS_H
#define KDTLS_COMMON_SIGNALS_H

/* Blocks both signals, and returns a signalfd that receives them. */
int catch_signals(void);
/* Reads the signalfd, which must be readable. Returns the number of signals so far. */
unsigned int read_signal(int signals);

#endif /* KDTLS_COMMON_SIGNALS_H */
