// SPDX-License-Identifier: MIT
#include <openssl/x509v3.h>

#include "config/ca.h"
#include "config/crl.h"
#include "config/roots.h"
#include "util/folder.h"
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

/**
 * struct batch - what one call adds, gathered first so that a bad file adds nothing
 * @config: its destination
 * @only_crls: the files must hold no certificate
 * @certs: or NULL
 * @crls: or NULL
 */
struct batch {
	struct kdtls_config *config;
	bool only_crls;
	struct stack_st_X509 *certs;
	struct stack_st_X509_CRL *crls;
};

static void release_batch(struct batch *batch)
{
	kdtls_certs_free(batch->certs);
	kdtls_crls_free(batch->crls);
}

static int gather_object(struct batch *batch, const struct kdtls_object *object,
			 struct kdtls_error *err)
{
	const char *unsupported = object->crl ? kdtls_crl_unsupported(object->crl) : NULL;

	if (object->key)
		return kdtls_object_fail_misplaced(object, err);
	if (unsupported)
		return kdtls_object_fail(object, unsupported,
					 "that cannot be checked, so use the CA's full CRL", err);
	if (object->crl)
		return kdtls_crls_add(&batch->crls, object->crl) ? 0 : kdtls_error_nomem(err);
	if (batch->only_crls)
		return kdtls_object_fail(object, "a certificate",
					 "remove it, or name the file as a CA file", err);
	batch->certs = batch->certs ?: sk_X509_new_null();
	if (!batch->certs || !X509_add_cert(batch->certs, object->cert, X509_ADD_FLAG_UP_REF))
		return kdtls_error_nomem(err);
	return 0;
}

static int gather_file(void *arg, struct kdtls_file *file, struct kdtls_error *err)
{
	struct kdtls_objects objects __cleanup(kdtls_objects_release) = {};
	struct batch *batch = arg;

	file->password = batch->config->password;
	if (kdtls_objects_parse(&objects, file, err))
		return -1;
	if (!kdtls_objects_find(&objects, KDTLS_OBJECT_CRL) &&
	    !kdtls_objects_find(&objects, KDTLS_OBJECT_PUBLIC_KEY) &&
	    !kdtls_objects_require(&objects,
				   batch->only_crls ? KDTLS_OBJECT_CRL : KDTLS_OBJECT_CERTIFICATE,
				   err))
		return -1;
	for (const struct kdtls_object *object = objects.first; object; object = object->next) {
		if (gather_object(batch, object, err))
			return -1;
	}
	return 0;
}

/* The store keeps the first copy of a certificate, which must be the one with trust settings. */
static int compare_certs(const struct x509_st *const *a, const struct x509_st *const *b)
{
	return X509_cmp(*a, *b) ?: X509_trusted(*b) - X509_trusted(*a);
}

static int compare_crls(const struct X509_crl_st *const *a, const struct X509_crl_st *const *b)
{
	return X509_CRL_match(*a, *b);
}

static bool have_same_settings(const X509 *a, const X509 *b)
{
	u8 *a_der = NULL, *b_der = NULL;
	int len = i2d_X509_AUX(a, &a_der);
	bool same = len > 0 && i2d_X509_AUX(b, &b_der) == len && !memcmp(a_der, b_der, len);

	OPENSSL_free(a_der);
	OPENSSL_free(b_der);
	return same;
}

static int fail_conflict(const char *path, const X509 *cert, struct kdtls_error *err)
{
	char name[128] = "a CA";

	X509_NAME_oneline(X509_get_subject_name(cert), name, sizeof(name));
	return kdtls_error_set(
		err, KDTLS_ERROR_FILE, EINVAL,
		"the CA folder %s has %s twice, with different trust settings; keep only one", path,
		name);
}

/* Sorts by content and drops repeats, so that names and links do not change the policy digest. */
static int normalize(struct batch *batch, const char *path, struct kdtls_error *err)
{
	if (batch->certs)
		sk_X509_set_cmp_func(batch->certs, compare_certs);
	if (batch->crls)
		sk_X509_CRL_set_cmp_func(batch->crls, compare_crls);
	sk_X509_sort(batch->certs);
	sk_X509_CRL_sort(batch->crls);
	for (int i = sk_X509_CRL_num(batch->crls) - 1; i > 0; i--) {
		if (!X509_CRL_match(sk_X509_CRL_value(batch->crls, i - 1),
				    sk_X509_CRL_value(batch->crls, i)))
			X509_CRL_free(sk_X509_CRL_delete(batch->crls, i));
	}
	for (int i = sk_X509_num(batch->certs) - 1; i > 0; i--) {
		X509 *kept = sk_X509_value(batch->certs, i - 1);
		X509 *copy = sk_X509_value(batch->certs, i);

		if (X509_cmp(kept, copy))
			continue;
		if (X509_trusted(copy) && !have_same_settings(kept, copy))
			return fail_conflict(path, copy, err);
		X509_free(sk_X509_delete(batch->certs, i));
	}
	return 0;
}

static int commit(const struct batch *batch, struct kdtls_error *err)
{
	struct kdtls_config *config = batch->config;

	if (config->shares_cas)
		return kdtls_ca_fail_mixed(err);
	/* The CRLs go first, so that a failure leaves no CA without them. */
	if (!kdtls_crls_add_all(&config->crls, batch->crls))
		return kdtls_error_nomem(err);
	for (int i = 0; i < sk_X509_num(batch->certs); i++) {
		if (!add_anchor(config, sk_X509_value(batch->certs, i)))
			return kdtls_error_nomem(err);
	}
	return 0;
}

static int add_path(struct kdtls_config *config, const char *path, bool only_crls,
		    struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct batch batch __cleanup(release_batch) = { .config = config, .only_crls = only_crls };
	struct kdtls_file file __cleanup(kdtls_file_release) = {};
	const char *what = only_crls ? "CRL" : "CA";
	int failed;

	if (kdtls_config_check_mutable(config, err))
		return -1;
	if (kdtls_is_folder(path))
		failed = kdtls_folder_read(path, what, gather_file, &batch, err) ?:
				 normalize(&batch, path, err);
	else
		failed = kdtls_file_read(&file, path, what, err) ?: gather_file(&batch, &file, err);
	return failed ?: commit(&batch, err);
}

int kdtls_config_add_ca(struct kdtls_config *config, const char *path, struct kdtls_error *err)
{
	return add_path(config, path, false, err);
}

int kdtls_config_add_crl(struct kdtls_config *config, const char *path, struct kdtls_error *err)
{
	return add_path(config, path, true, err);
}

int kdtls_config_add_ca_data(struct kdtls_config *config, const char *name, const void *data,
			     size_t len, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct batch batch __cleanup(release_batch) = { .config = config };
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) ||
	    kdtls_file_copy(&file, name, "CA", data, len, err) || gather_file(&batch, &file, err))
		return -1;
	return commit(&batch, err);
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
