/* SPDX-License-Identifier: MIT */
/* The cipher suites that the tests use. */
#ifndef PEERS_SUITES_H
#define PEERS_SUITES_H

#include "core/cipher.h"

struct suite {
	const char *name;
	u16 id;
	enum dtls_cipher cipher;
};

/* Ends with a NULL name. */
extern const struct suite suites[];

const struct suite *suite_find(u16 id);

static inline bool suite_is_1_3(const struct suite *suite)
{
	return !strstr(suite->name, "_WITH_");
}

#endif /* PEERS_SUITES_H */
