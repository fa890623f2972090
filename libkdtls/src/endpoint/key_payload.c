// SPDX-License-Identifier: MIT
/* Serializing a configuration's identity or CAs as the payload of a keyring key, for kdtlsd. */
#include <openssl/pem.h>

#include "config/config.h"
#include "config/keypair.h"
#include "config/psk.h"
#include "handshake/ssl_ctx.h"
#include "util/pin_payload.h"
#include "util/signer_payload.h"

struct psk_writer {
	BIO *out;
	bool failed;
};

/* A payload with "-----BEGIN " would be read as PEM, but spaces in identities are escaped. */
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
	return writer.failed ? kdtls_error_nomem(err) : 0;
}

static bool write_keypair(BIO *out, const struct kdtls_keypair *keypair, bool is_external)
{
	if (is_external && BIO_puts(out, KDTLS_SIGNER_HEADER) <= 0)
		return false;
	if (keypair->leaf && !PEM_write_bio_X509(out, keypair->leaf))
		return false;
	for (int i = 0; i < sk_X509_num(keypair->chain); i++) {
		if (!PEM_write_bio_X509(out, sk_X509_value(keypair->chain, i)))
			return false;
	}
	if (is_external)
		return keypair->leaf || PEM_write_bio_PUBKEY(out, keypair->key);
	return PEM_write_bio_PrivateKey(out, keypair->key, NULL, NULL, 0, NULL, NULL);
}

static int write_identity(BIO *out, struct kdtls_config *config, struct kdtls_error *err)
{
	struct kdtls_config *checked;

	if (config->keypair_count + !!config->first_psk != 1)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"an identity is one certificate or raw key, or else pre-shared keys; make a key for each");
	/* OpenSSL checks a certificate only when the configuration is frozen. */
	checked = kdtls_config_acquire(config, DTLS_ROLE_SERVER, err);
	if (!checked)
		return -1;
	kdtls_config_free(checked);
	if (config->first_psk)
		return write_psks(out, config, err);
	return write_keypair(out, config->keypairs, config->has_signer) ? 0 :
									  kdtls_error_nomem(err);
}

static int write_pins(BIO *out, const struct kdtls_config *config, struct kdtls_error *err)
{
	bool written = BIO_puts(out, KDTLS_PINS_BEGIN) > 0;
	char hex[KDTLS_PIN_DIGITS + 1];

	if (config->cas || config->crls)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a trust key holds CAs and CRLs, or else fingerprints; leave out one kind");
	for (size_t i = 0; written && i < config->pin_count; i++)
		written = OPENSSL_buf2hexstr_ex(hex, sizeof(hex), NULL, config->pins[i],
						KDTLS_DIGEST_LEN, '\0') &&
			  BIO_puts(out, hex) > 0 && BIO_puts(out, "\n") > 0;
	return written && BIO_puts(out, KDTLS_PINS_END) > 0 ? 0 : kdtls_error_nomem(err);
}

static int write_trust(BIO *out, const struct kdtls_config *config, struct kdtls_error *err)
{
	struct stack_st_X509 *certs;
	bool written;

	if (config->pin_count)
		return write_pins(out, config, err);
	if (!config->cas)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL, "a trust key needs a CA");
	certs = X509_STORE_get1_all_certs(config->cas);
	written = certs;
	/* Keep any trust settings, since they may forbid a purpose. */
	for (int i = 0; written && i < sk_X509_num(certs); i++) {
		X509 *cert = sk_X509_value(certs, i);

		written = X509_trusted(cert) ? PEM_write_bio_X509_AUX(out, cert) :
					       PEM_write_bio_X509(out, cert);
	}
	kdtls_certs_free(certs);
	for (int i = 0; written && i < sk_X509_CRL_num(config->crls); i++)
		written = PEM_write_bio_X509_CRL(out, sk_X509_CRL_value(config->crls, i));
	return written ? 0 : kdtls_error_nomem(err);
}

static int copy_out(BIO *text, void *payload, size_t size, struct kdtls_error *err)
{
	size_t room = size < DTLS_MAX_KEY_PAYLOAD ? size : DTLS_MAX_KEY_PAYLOAD;
	size_t len = BIO_ctrl_pending(text);

	if (len > room)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EMSGSIZE,
			"the key would hold %zu bytes, and there is room for %zu; split the CAs, fingerprints or pre-shared keys among several keys",
			len, room);
	return BIO_read(text, payload, len);
}

int kdtls_config_key_payload(struct kdtls_config *config, int option, void *payload, size_t size,
			     struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	int result;
	BIO *text;

	if (!config || !payload || (option != DTLS_IDENTITY && option != DTLS_TRUST))
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a key's payload needs a configuration, a buffer, and DTLS_IDENTITY or DTLS_TRUST");
	/* A secure memory BIO is wiped when it grows and when it is freed. */
	text = BIO_new(BIO_s_secmem());
	if (!text)
		return kdtls_error_nomem(err);
	result = option == DTLS_IDENTITY ? write_identity(text, config, err) :
					   write_trust(text, config, err);
	if (!result)
		result = copy_out(text, payload, size, err);
	BIO_free(text);
	return result;
}
