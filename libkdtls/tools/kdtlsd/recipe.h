/* SPDX-License-Identifier: MIT */
/* How a request and the policy become a configuration of libkdtls. */
#ifndef KDTLSD_RECIPE_H
#define KDTLSD_RECIPE_H

#include "policy.h"
#include "request.h"

/* The payloads of a request's keys, in the order of its lists. */
struct payloads;

/* Calls on the handle @fd. The kernel refuses keys that this agent may not read. */
struct payloads *payloads_read(const struct request *request, int fd, struct kdtls_error *err);
/* Wipes them. Takes NULL. */
void payloads_free(struct payloads *payloads);

/* Whether the result could depend on @policy's CAs or roots. */
bool recipe_needs_system_trust(const struct request *request);
/* Text, to be freed, that is equal only for requests that may share the result; or NULL. */
char *recipe_describe(const struct request *request, const struct policy *policy);
/* Makes no call on a handle. */
struct kdtls_config *recipe_make(const struct request *request, const struct policy *policy,
				 const struct payloads *payloads, struct kdtls_error *err);

#endif /* KDTLSD_RECIPE_H */
