// SPDX-License-Identifier: GPL-2.0-only
/* What a handshake has proved and agreed, kept for every process that gets the socket. */
#include "conn/facts.h"
#include "sock.h"

#define MAX_FACT_LEN SZ_16K

static const u8 fact_options[] = {
	DTLS_ALPN,
	DTLS_SERVER_NAME,
	DTLS_PEER_SUBJECT,
	DTLS_PEER_FINGERPRINT,
	DTLS_PEER_CERTIFICATE,
	DTLS_PEER_PSK_IDENTITY,
};

/**
 * struct kdtls_facts - all in one allocation, since an idle connection keeps them
 * @lens: in the order of fact_options; 0 for a fact that is not set
 * @bytes: the values in that order, with nothing between them
 */
struct kdtls_facts {
	u16 lens[ARRAY_SIZE(fact_options)];
	char bytes[];
};

static int kdtls_fact_index(int name)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(fact_options); i++) {
		if (fact_options[i] == name)
			return i;
	}
	return -1;
}

bool kdtls_is_fact_option(int name)
{
	return kdtls_fact_index(name) >= 0;
}

static unsigned int kdtls_fact_offset(const struct kdtls_facts *facts, unsigned int index)
{
	unsigned int offset = 0;

	while (index)
		offset += facts->lens[--index];
	return offset;
}

/* The caller has checked that this process runs the handshake. A @len of 0 clears the fact. */
int kdtls_fact_set(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	static const struct kdtls_facts none;
	const struct kdtls_facts *old = dsk->facts ?: &none;
	unsigned int index = kdtls_fact_index(name);
	unsigned int start = kdtls_fact_offset(old, index), end = start + old->lens[index];
	unsigned int rest = kdtls_fact_offset(old, ARRAY_SIZE(fact_options)) - end;
	struct kdtls_facts *facts;

	sock_owned_by_me(&dsk->inet.sk);

	if (len > MAX_FACT_LEN)
		return -EINVAL;
	facts = kvmalloc(struct_size(facts, bytes, start + len + rest), GFP_KERNEL_ACCOUNT);
	if (!facts)
		return -ENOMEM;
	if (copy_from_sockptr(facts->bytes + start, value, len)) {
		kvfree(facts);
		return -EFAULT;
	}
	*facts = *old;
	facts->lens[index] = len;
	if (dsk->facts) {
		memcpy(facts->bytes, dsk->facts->bytes, start);
		memcpy(facts->bytes + start + len, dsk->facts->bytes + end, rest);
		kvfree(dsk->facts);
	}
	dsk->facts = facts;
	return 0;
}

/* Returns NULL if the fact is not set. No NUL follows its *@len bytes. */
const char *kdtls_fact_find(struct kdtls_sock *dsk, int name, unsigned int *len)
{
	unsigned int index = kdtls_fact_index(name);

	sock_owned_by_me(&dsk->inet.sk);

	*len = dsk->facts ? dsk->facts->lens[index] : 0;
	return *len ? dsk->facts->bytes + kdtls_fact_offset(dsk->facts, index) : NULL;
}
