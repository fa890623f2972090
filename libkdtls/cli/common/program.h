/* SPDX-License-Identifier: MIT */
#ifndef KDTLS_COMMON_PROGRAM_H
#define KDTLS_COMMON_PROGRAM_H

/* Prepares the standard streams and SIGPIPE. Call it first in main(). */
void program_start(void);

#endif /* KDTLS_COMMON_PROGRAM_H */
