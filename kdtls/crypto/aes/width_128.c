// SPDX-License-Identifier: GPL-2.0-only
#define KDTLS_VEC_BITS 128
#define KDTLS_VEC_NAME(name) name##_128

#include "crypto/aes/entry.h"
