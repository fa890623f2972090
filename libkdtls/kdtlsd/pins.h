/* SPDX-License-Identifier: MIT */
/* Trust keys that hold fingerprints, as kdtls key add --fingerprint makes them. */
#ifndef KDTLSD_PINS_H
#define KDTLSD_PINS_H

#include <stdbool.h>

#include <kdtls.h>

bool pins_are_in(const char *payload, size_t len);
/* Returns false unless it has added at least one, and the payload holds nothing else. */
bool pins_add(struct kdtls_config *config, const char *payload, size_t len);

#endif /* KDTLSD_PINS_H */
