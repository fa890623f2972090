/* SPDX-License-Identifier: MIT */
/* kdtls doctor. It returns the exit status. */
#ifndef KDTLS_DOCTOR_DOCTOR_H
#define KDTLS_DOCTOR_DOCTOR_H

#include "common/arguments.h"

int run_doctor(const struct arguments *args);

#endif /* KDTLS_DOCTOR_DOCTOR_H */
