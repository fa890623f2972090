// SPDX-License-Identifier: MIT
/* No change to a key may weaken the checks that a socket was set up with. */
#include "support/agent.h"

/* The kernel looks only at the PEM labels. */
#define PSKS "ann:00112233"
#define CA "-----BEGIN CERTIFICATE-----\n"
#define CA_AND_CRL "-----BEGIN CERTIFICATE-----\n-----BEGIN X509 CRL-----\n"
#define CERTIFICATE "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\n"

/* Both calls that renew a key give @error, and a refusal changes nothing. */
static void expect_renewal(const char *before, const char *after, int error)
{
	struct agent *agent = agent_start();
	int serial = add_text_key("key", before);

	FAILS(keyctl(KEYCTL_UPDATE, serial, after, strlen(after)), error);
	RETURNS(try_add_key("key", after, strlen(after), KEY_SPEC_SESSION_KEYRING),
		error ? -error : serial);
	expect_identity(agent, "key", error ? before : after);
	close(agent->fd);
}

TEST(a_key_keeps_its_kind, ONCE)
{
	static const char *const kinds[] = { PSKS, CERTIFICATE, CA, DTLS_KEY_PINS_MARK "1-----" };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(kinds); j++)
			expect_renewal(kinds[i], kinds[j], i == j ? 0 : EKEYREJECTED);
	}
	expect_renewal(PSKS, "bob:44556677", 0);
	expect_renewal(PSKS, PSKS "\n" CERTIFICATE, EKEYREJECTED);
	expect_renewal(CERTIFICATE, "-----BEGIN RSA PRIVATE KEY-----\n" CA CA, 0);
}

TEST(a_key_can_gain_crls_and_never_lose_them, ONCE)
{
	int serial;

	expect_renewal(CA, CA_AND_CRL, 0);
	serial = add_text_key("key", CA_AND_CRL CA_AND_CRL);
	FAILS(keyctl(KEYCTL_UPDATE, serial, CA, strlen(CA)), ENODATA);
	expect_renewal(CA_AND_CRL, CA, ENODATA);
}

static int name_key(int fd, int option, const char *name, const char *payload)
{
	int serial = add_text_key(name, payload);

	set_text(fd, option, name);
	return serial;
}

/* The agent first sees the listener when @serial is gone, as after its own restart. */
static void expect_after_revoking(int listener, int serial, int error)
{
	struct agent *agent = agent_registered();

	OK(listen(listener, 1));
	OK(keyctl(KEYCTL_REVOKE, serial));
	if (error)
		expect_no_request(agent);
	else
		agent_take(agent);
	set_nonblocking(listener);
	FAILS(accept(listener, NULL, NULL), error ?: EAGAIN);
	close(listener);
	close(agent->fd);
}

/* Returns the serial of the pre-shared keys. */
static int name_both_kinds(int fd)
{
	join_new_keyring();
	name_key(fd, DTLS_IDENTITY, "certificate", CERTIFICATE);
	return name_key(fd, DTLS_IDENTITY, "psks", PSKS);
}

TEST(a_listener_outlasts_its_psks_only_if_it_checks_certificates, ONCE)
{
	int fd = loopback_dtls_socket(), serial;

	expect_after_revoking(fd, name_both_kinds(fd), EKEYREVOKED);

	fd = loopback_dtls_socket();
	serial = name_both_kinds(fd);
	name_key(fd, DTLS_TRUST, "ca", CA);
	expect_after_revoking(fd, serial, 0);

	fd = loopback_dtls_socket();
	set_text(fd, DTLS_PEER_NAME, PEER_NAME);
	expect_after_revoking(fd, name_both_kinds(fd), 0);
}

/* Without them, the client would fall back on the system's root CAs. */
TEST(a_client_does_not_outlast_its_psks, ONCE)
{
	struct peer *peer = named_client();

	agent_start();
	OK(keyctl(KEYCTL_REVOKE, name_both_kinds(peer->dtls)));
	set_nonblocking(peer->dtls);
	FAILS(try_dial(peer), EKEYREVOKED);
}

static void expect_after_losing_trust(const char *payload, int error)
{
	int fd = loopback_dtls_socket();

	name_both_kinds(fd);
	name_key(fd, DTLS_TRUST, "kept", CA);
	expect_after_revoking(fd, name_key(fd, DTLS_TRUST, "lost", payload), error);
}

TEST(a_listener_outlasts_some_of_its_cas_but_no_crl, ONCE)
{
	expect_after_losing_trust(CA, 0);
	expect_after_losing_trust(CA_AND_CRL, EKEYREVOKED);
}
