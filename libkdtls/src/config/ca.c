// SPDX-License-Identifier: MIT
#include <openssl/x509v3.h>

#include "config/ca.h"
#include "config/crl.h"
#include "config/roots.h"
#include "util/hex.h"

int kdtls_ca_fail_mixed(struct kdtls_error *err)
{
	return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
			       "a configuration that shares another's CAs can have no others");
}

/*
 * OpenSSL would do this at the first handshake. If memory were short then, it would take the CA
 * for invalid from then on.
 */
static bool decode_extensions(X509 *cert)
{
	errno = 0;
	return X509_check_purpose(cert, -1, 0) == 1 || !kdtls_openssl_lacked_memory();
}

static bool add_anchor(struct kdtls_config *config, X509 *cert)
{
	u8 digest[KDTLS_DIGEST_LEN];

	if (!decode_extensions(cert))
		return false;
	if (!config->cas)
		config->cas = X509_STORE_new();
	/* Any certificate that the user names is a trust anchor, even if it is not self-signed. */
	return config->cas && X509_STORE_set_flags(config->cas, X509_V_FLAG_PARTIAL_CHAIN) &&
	       X509_digest(cert, EVP_sha256(), digest, NULL) &&
	       !kdtls_digest_add(config->policy_digest, "ca", digest, sizeof(digest), NULL) &&
	       X509_STORE_add_cert(config->cas, cert);
}

static int check_ca_file(const struct kdtls_objects *objects, struct kdtls_error *err)
{
	const struct kdtls_object *object;

	if (!kdtls_objects_find(objects, KDTLS_OBJECT_CRL) &&
	    !kdtls_objects_require(objects, KDTLS_OBJECT_CERTIFICATE, err))
		return -1;
	for (object = objects->first; object; object = object->next) {
		const char *unsupported = object->crl ? kdtls_crl_unsupported(object->crl) : NULL;

		if (object->key)
			return kdtls_object_fail_misplaced(object, err);
		if (unsupported)
			return kdtls_object_fail(object, unsupported,
						 "that cannot be checked, so use the CA's full CRL",
						 err);
	}
	return 0;
}

static int add_ca_file(struct kdtls_config *config, const struct kdtls_file *file,
		       struct kdtls_error *err)
{
	struct kdtls_objects objects __cleanup(kdtls_objects_release) = {};
	const struct kdtls_object *object;

	if (kdtls_objects_parse(&objects, file, err) || check_ca_file(&objects, err))
		return -1;
	if (config->shares_cas)
		return kdtls_ca_fail_mixed(err);
	/* The CRLs go first, so that a failure leaves no CA without them. */
	for (object = objects.first; object; object = object->next) {
		if (object->crl && !kdtls_crls_add(&config->crls, object->crl))
			return kdtls_error_nomem(err);
	}
	for (object = objects.first; object; object = object->next) {
		if (object->cert && !add_anchor(config, object->cert))
			return kdtls_error_nomem(err);
	}
	return 0;
}

int kdtls_config_add_ca(struct kdtls_config *config, const char *path, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) || kdtls_file_read(&file, path, "CA", err))
		return -1;
	return add_ca_file(config, &file, err);
}

int kdtls_config_add_ca_data(struct kdtls_config *config, const char *name, const void *data,
			     size_t len, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) ||
	    kdtls_file_copy(&file, name, "CA", data, len, err))
		return -1;
	return add_ca_file(config, &file, err);
}

int kdtls_config_add_fingerprint(struct kdtls_config *config, const char *sha256,
				 struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	u8 pin[KDTLS_DIGEST_LEN];
	size_t len = sizeof(pin);
	const char *problem;
	void *pins;

	if (kdtls_config_check_mutable(config, err))
		return -1;
	problem = kdtls_hex_decode(sha256 ?: "", ": \t\r\n", pin, &len);
	if (problem || len != sizeof(pin))
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "the fingerprint %s; give the 64 hex digits of a SHA-256",
				       problem ?: "is too short");
	pins = reallocarray(config->pins, config->pin_count + 1, sizeof(pin));
	if (!pins)
		return kdtls_error_nomem(err);
	config->pins = pins;
	if (kdtls_digest_add(config->policy_digest, "pin", pin, sizeof(pin), err))
		return -1;
	memcpy(config->pins[config->pin_count++], pin, sizeof(pin));
	return 0;
}

static int compare_pins(const void *a, const void *b)
{
	return memcmp(a, b, KDTLS_DIGEST_LEN);
}

void kdtls_ca_sort_pins(struct kdtls_config *config)
{
	if (config->pin_count)
		qsort(config->pins, config->pin_count, KDTLS_DIGEST_LEN, compare_pins);
}

bool kdtls_ca_has_pin(const struct kdtls_config *config, const u8 digest[KDTLS_DIGEST_LEN])
{
	return bsearch(digest, config->pins, config->pin_count, KDTLS_DIGEST_LEN, compare_pins);
}

static bool client_uses_system_roots(const struct kdtls_config *config)
{
	return !kdtls_config_has_trust(config) && !config->first_psk && !config->skip_verify;
}

int kdtls_ca_load_system_roots(struct kdtls_config *config, struct kdtls_error *err)
{
	if (config->system_roots || !client_uses_system_roots(config))
		return 0;
	return kdtls_roots_load(config, err);
}

int kdtls_ca_check_crls(const struct kdtls_config *config, struct kdtls_error *err)
{
	if (!config->crls || config->system_roots)
		return 0;
	if (!config->cas)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a CRL has no effect without a CA; add the CA's certificate too");
	if (config->skip_verify)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a CRL has no effect if peers are not verified; turn the insecure option off, or remove the CRL");
	return 0;
}

int kdtls_ca_check_peer_name(const struct kdtls_config *config, enum dtls_role role,
			     const char *name, struct kdtls_error *err)
{
	bool checks_chain = config->cas ||
			    (role == DTLS_ROLE_CLIENT && client_uses_system_roots(config));

	/* To OpenSSL, an empty name matches anything and a leading dot any subdomain. */
	if (name && (!*name || *name == '.' || strlen(name) > KDTLS_MAX_NAME))
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "'%.64s' is not a host name or an IP address", name);
	if (config->skip_verify)
		return 0;
	if (role == DTLS_ROLE_CLIENT && checks_chain && !name)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "a client must name its server, or trust it by fingerprint");
	if (role == DTLS_ROLE_SERVER && !checks_chain && name)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a server can check its clients' name only against a CA; add one");
	return 0;
}
