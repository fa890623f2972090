/* SPDX-License-Identifier: MIT */
/* Negotiating connection IDs (CIDs) and the return routability check (RRC). */
#ifndef LIBKDTLS_HANDSHAKE_CID_H
#define LIBKDTLS_HANDSHAKE_CID_H

#include "handshake/session.h"

int kdtls_hs_cid_setup(struct kdtls_config *config, struct kdtls_error *err);
/* Stops an unauthenticated peer from changing its address without a path check. */
int kdtls_hs_cid_restrict_migration(struct kdtls_session *session);
/* Whether an epoch 2 record has the negotiated CID, or no CID if none was negotiated. */
bool kdtls_hs_cid_matches(const struct kdtls_session *session, const struct kdtls_header *header,
			  const u8 *record);

#endif /* LIBKDTLS_HANDSHAKE_CID_H */
