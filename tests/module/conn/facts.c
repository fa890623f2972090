// SPDX-License-Identifier: MIT
/* Facts that a socket's owner sets, having run the handshake itself. */
#include "support/agent.h"
#include "support/peer.h"

static const int facts[] = {
	DTLS_PEER_FINGERPRINT, DTLS_ALPN,	  DTLS_PEER_PSK_IDENTITY,
	DTLS_SERVER_NAME,      DTLS_PEER_SUBJECT, DTLS_PEER_CERTIFICATE,
};

TEST(the_owner_sets_facts_between_the_keys_and_the_establishment, EACH_VERSION)
{
	static const char *const values[] = { "AB:CD", "h3", "sensor", "a.test", "CN=a b", "DER" };
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);
	int fd = peer->dtls;

	/* Such a socket could still be handed to the agent, whose word the fact would become. */
	FAILS(try_set_text(fd, DTLS_PEER_SUBJECT, "CN=early"), ENOKEY);
	FAILS(try_set_text(fd, DTLS_ALPN, "early"), EISCONN);
	peer_install_keys(peer);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		set_text(fd, facts[i], "a value that is replaced");
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		set_text(fd, facts[i], values[i]);
	FAILS(try_get(fd, DTLS_PEER_SUBJECT), ENOTCONN);

	set_int(fd, SOL_DTLS, DTLS_ESTABLISH, 1);
	assert_false(has_flag(fd, DTLS_INFO_BY_AGENT));
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		FAILS(try_set_text(fd, facts[i], "late"), EISCONN);
		expect_option(fd, facts[i], values[i]);
	}
}

TEST(a_refused_fact_changes_nothing_and_an_empty_one_clears, ONCE)
{
	int fd = peer_keyed(DTLS_ROLE_SERVER)->dtls;
	u8 *value = scratch(16384);

	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		OK(setsockopt(fd, SOL_DTLS, facts[i], pattern + i, 16384));
		FAILS(setsockopt(fd, SOL_DTLS, facts[i], pattern, 16385), EINVAL);
		FAILS(setsockopt(fd, SOL_DTLS, facts[i], NULL, 5), EFAULT);
	}
	set_text(fd, facts[0], "");
	set_int(fd, SOL_DTLS, DTLS_ESTABLISH, 1);
	FAILS(try_get(fd, facts[0]), ENODATA);
	for (size_t i = 1; i < ARRAY_SIZE(facts); i++) {
		get_option(fd, SOL_DTLS, facts[i], value, 16384);
		assert_memory_equal(value, pattern + i, 16384);
	}
}
