/* SPDX-License-Identifier: MIT */
/* Whether the kernel module is loaded. */
#ifndef KDTLS_INSPECT_MODULE_H
#define KDTLS_INSPECT_MODULE_H

/* Warns if it is not, since that explains an empty result. */
void warn_if_module_missing(void);

#endif /* KDTLS_INSPECT_MODULE_H */
