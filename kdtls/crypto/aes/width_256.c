// SPDX-License-Identifier: GPL-2.0-only
#define KDTLS_VEC_BITS 256
#define KDTLS_VEC_NAME(name) name##_256

#include "crypto/aes/entry.h"
