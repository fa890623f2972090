// SPDX-License-Identifier: MIT
/* What a session remembers of the peer's verified chain. */
#include <sys/param.h>

#include <openssl/x509v3.h>

#include "session.h"

#define DAY_SECONDS 86400

int64_t kdtls_date(const ASN1_TIME *date)
{
	static const struct tm epoch = { .tm_year = 70, .tm_mday = 1 };
	int days, seconds;
	struct tm parts;

	if (!date)
		return INT64_MAX;
	/* timegm() would stop at 2038 where time_t has 32 bits. */
	if (!ASN1_TIME_to_tm(date, &parts) || !OPENSSL_gmtime_diff(&days, &seconds, &epoch, &parts))
		return 1;
	return (int64_t)days * DAY_SECONDS + seconds;
}

/* OpenSSL 4.1 applies name constraints only to the subjectAltName. */
static bool bars_common_name(X509 *ca, X509 *leaf)
{
	int found;
	NAME_CONSTRAINTS *constraints = X509_get_ext_d2i(ca, NID_name_constraints, &found, NULL);
	bool bars = constraints ? NAME_CONSTRAINTS_check_CN(leaf, constraints) != X509_V_OK :
				  found != -1;

	NAME_CONSTRAINTS_free(constraints);
	return bars;
}

bool kdtls_proof_keep(SSL_SESSION *agreed, struct stack_st_X509 *chain, int64_t expiry)
{
	struct kdtls_proof proof = { .expiry = expiry };

	for (int i = 0; i < sk_X509_num(chain); i++) {
		X509 *cert = sk_X509_value(chain, i);
		int64_t not_after = kdtls_date(X509_get0_notAfter(cert));

		proof.expiry = MIN(proof.expiry, not_after);
		proof.common_name_barred |= i && bars_common_name(cert, sk_X509_value(chain, 0));
	}
	return SSL_SESSION_set1_ticket_appdata(agreed, &proof, sizeof(proof));
}

struct kdtls_proof kdtls_proof_of(SSL_SESSION *agreed)
{
	struct kdtls_proof proof = {};
	size_t len;
	void *kept;

	SSL_SESSION_get0_ticket_appdata(agreed, &kept, &len);
	if (len == sizeof(proof))
		memcpy(&proof, kept, len);
	return proof;
}
