// SPDX-License-Identifier: MIT
/* A configuration's identity or trust, as the payload of a key for the agent. */
#include <openssl/pem.h>

#include "config.h"

struct psk_writer {
	BIO *out;
	bool failed;
};

/* A payload with "-----BEGIN " would be read as PEM, but no identity is shown with a space. */
static void write_psk(void *arg, const char *identity, const u8 *key, size_t len)
{
	char hex[2 * KDTLS_PSK_MAX + 1], shown[KDTLS_IDENTITY_SIZE];
	struct psk_writer *writer = arg;

	writer->failed |= !OPENSSL_buf2hexstr_ex(hex, sizeof(hex), NULL, key, len, '\0') ||
			  BIO_puts(writer->out, kdtls_identity_show(identity, shown)) <= 0 ||
			  BIO_puts(writer->out, ":") <= 0 || BIO_puts(writer->out, hex) <= 0 ||
			  BIO_puts(writer->out, "\n") <= 0;
	explicit_bzero(hex, sizeof(hex));
}

static int write_psks(BIO *out, const struct kdtls_config *config, struct kdtls_error *err)
{
	struct psk_writer writer = { .out = out, .failed = BIO_puts(out, "version 2\n") <= 0 };

	kdtls_psks_walk(config, write_psk, &writer);
	return writer.failed ? kdtls_fail_memory(err) : 0;
}

static bool write_credential(BIO *out, const struct kdtls_credential *credential)
{
	if (!PEM_write_bio_X509(out, credential->leaf))
		return false;
	for (int i = 0; i < sk_X509_num(credential->chain); i++) {
		if (!PEM_write_bio_X509(out, sk_X509_value(credential->chain, i)))
			return false;
	}
	return PEM_write_bio_PrivateKey(out, credential->key, NULL, NULL, 0, NULL, NULL);
}

static int write_identity(BIO *out, struct kdtls_config *config, struct kdtls_error *err)
{
	struct kdtls_config *checked;

	if (config->credential_count + !!config->first_psk != 1)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL, "%s; %s",
				  "an identity is one certificate, or else pre-shared keys",
				  "make a key for each");
	/* What OpenSSL has against a certificate shows only at the first use. */
	checked = kdtls_config_use(config, DTLS_ROLE_SERVER, err);
	if (!checked)
		return -1;
	kdtls_config_free(checked);
	if (config->first_psk)
		return write_psks(out, config, err);
	return write_credential(out, config->credentials) ? 0 : kdtls_fail_memory(err);
}

static int write_trust(BIO *out, const struct kdtls_config *config, struct kdtls_error *err)
{
	struct stack_st_X509 *certs;
	bool written;

	if (!config->cas)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL, "a trust key needs a CA");
	certs = X509_STORE_get1_all_certs(config->cas);
	written = certs;
	/* With its trust settings, if it has any: they may forbid a purpose. */
	for (int i = 0; written && i < sk_X509_num(certs); i++) {
		X509 *cert = sk_X509_value(certs, i);

		written = X509_trusted(cert) ? PEM_write_bio_X509_AUX(out, cert) :
					       PEM_write_bio_X509(out, cert);
	}
	kdtls_certs_free(certs);
	for (int i = 0; written && i < sk_X509_CRL_num(config->crls); i++)
		written = PEM_write_bio_X509_CRL(out, sk_X509_CRL_value(config->crls, i));
	return written ? 0 : kdtls_fail_memory(err);
}

static int copy_out(BIO *text, void *payload, size_t size, struct kdtls_error *err)
{
	size_t room = size < DTLS_MAX_KEY_PAYLOAD ? size : DTLS_MAX_KEY_PAYLOAD;
	size_t len = BIO_ctrl_pending(text);

	if (len > room)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EMSGSIZE,
				  "the key would hold %zu bytes, and there is room for %zu; %s",
				  len, room, "split the CAs or pre-shared keys among several keys");
	return BIO_read(text, payload, len);
}

int kdtls_config_key_payload(struct kdtls_config *config, int option, void *payload, size_t size,
			     struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	int result;
	BIO *text;

	if (!config || !payload || (option != DTLS_IDENTITY && option != DTLS_TRUST))
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL, "%s %s",
				  "a key's payload needs a configuration, a buffer,",
				  "and DTLS_IDENTITY or DTLS_TRUST");
	/* This kind is wiped as it grows and when it is freed. */
	text = BIO_new(BIO_s_secmem());
	if (!text)
		return kdtls_fail_memory(err);
	result = option == DTLS_IDENTITY ? write_identity(text, config, err) :
					   write_trust(text, config, err);
	if (!result)
		result = copy_out(text, payload, size, err);
	BIO_free(text);
	return result;
}
