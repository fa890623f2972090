// SPDX-License-Identifier: GPL-2.0-only
#include <crypto/chacha.h>

const size_t size = sizeof(struct chacha_state);
