/* SPDX-License-Identifier: MIT */
/* Makes untrusted text safe to print. */
#ifndef KDTLS_COMMON_ESCAPE_H
#define KDTLS_COMMON_ESCAPE_H

/* Returns @text as kdtls_escape() escapes it, in a buffer that the next call overwrites. */
const char *escaped(const char *text, const char *also);

#endif /* KDTLS_COMMON_ESCAPE_H */
