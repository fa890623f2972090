/* SPDX-License-Identifier: MIT */
/* The TLS alerts that the programs' hooks return. */
#ifndef KDTLS_COMMON_ALERT_H
#define KDTLS_COMMON_ALERT_H

#define ALERT_ACCESS_DENIED 49
#define ALERT_UNRECOGNIZED_NAME 112
#define ALERT_NO_APPLICATION_PROTOCOL 120

#endif /* KDTLS_COMMON_ALERT_H */
