/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_PATH_H
#define _KDTLS_RX_PATH_H

#include "sock.h"

void kdtls_path_rehash(struct kdtls_sock *dsk);
void kdtls_path_migrate(struct kdtls_sock *dsk, const struct kdtls_flow *flow, u16 local_port);
void kdtls_path_confirm_migration(struct kdtls_sock *dsk, const struct kdtls_reader *reader);
bool kdtls_path_is_steady(const struct kdtls_sock *dsk, const struct kdtls_reader *reader);
void kdtls_path_note_record(struct kdtls_sock *dsk, const struct kdtls_reader *reader);
void kdtls_path_receive(struct kdtls_sock *dsk, const struct kdtls_reader *reader);

#endif /* _KDTLS_RX_PATH_H */
