/* SPDX-License-Identifier: GPL-2.0-only */
/* The private buffer in which a record is opened. */
#ifndef _KDTLS_SCRATCH_H
#define _KDTLS_SCRATCH_H

#include "core/record.h"

#define KDTLS_SCRATCH_LEN (KDTLS_CLASSIC_HEADER_LEN + DTLS_MAX_RX_CID + KDTLS_MAX_CIPHERTEXT)

/* It is one compound page. */
u8 *kdtls_scratch_get(void);
void kdtls_scratch_put(u8 *scratch);
void kdtls_scratch_free_all(void);

#endif /* _KDTLS_SCRATCH_H */
