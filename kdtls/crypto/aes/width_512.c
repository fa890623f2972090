// SPDX-License-Identifier: GPL-2.0-only
#define KDTLS_VEC_BITS 512
#define KDTLS_VEC_NAME(name) name##_512

#include "crypto/aes/entry.h"
