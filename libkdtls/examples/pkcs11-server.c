// SPDX-License-Identifier: MIT
/*
 * A server whose private key stays in a PKCS #11 token: a smart card, an HSM, or a TPM through
 * tpm2-pkcs11. It greets each client. A token is slow and signs one digest at a time, so a
 * thread of its own does that, and the other handshakes go on meanwhile.
 *
 *	cc pkcs11-server.c -o pkcs11-server -pthread -ldl \
 *		$(pkg-config --cflags p11-kit-1) $(pkg-config --cflags --libs kdtls)
 *	pkcs11-server 4433 chain.pem /usr/lib/softhsm/libsofthsm2.so my-token my-key <pin-file
 *
 * The key, for ECDSA, RSA or EdDSA, must not ask for the PIN again at each signature.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>
#include <p11-kit/pkcs11.h>

#define MAX_SLOTS 256
#define MAX_SIGNATURE 2048

struct hash {
	const char *name;
	CK_RSA_PKCS_PSS_PARAMS pss;
	unsigned char oid_end;
};

static const struct hash hashes[] = {
	{ "SHA256", { CKM_SHA256, CKG_MGF1_SHA256, 32 }, 1 },
	{ "SHA384", { CKM_SHA384, CKG_MGF1_SHA384, 48 }, 2 },
	{ "SHA512", { CKM_SHA512, CKG_MGF1_SHA512, 64 }, 3 },
};

/* One call of C_Sign(). It is smaller than PIPE_BUF, so a pipe carries it whole. */
struct job {
	struct kdtls_answer *answer;
	CK_MECHANISM mechanism;
	size_t len;
	unsigned char data[512];
};

/* After the signing thread has started, no other thread uses the token. */
static CK_FUNCTION_LIST *module;
static CK_SESSION_HANDLE token;
static CK_OBJECT_HANDLE key;
static int queue[2];

static void check(CK_RV result, const char *action)
{
	if (result == CKR_PIN_INCORRECT)
		errx(1, "the PIN is wrong");
	if (result != CKR_OK)
		errx(1, "cannot %s: PKCS #11 error %#lx", action, result);
}

static void load_module(const char *path)
{
	CK_C_INITIALIZE_ARGS args = { .flags = CKF_OS_LOCKING_OK };
	void *library = dlopen(path, RTLD_NOW);
	CK_C_GetFunctionList list = library ? dlsym(library, "C_GetFunctionList") : NULL;

	if (!list)
		errx(1, "%s", dlerror());
	check(list(&module), "use the module");
	check(module->C_Initialize(&args), "start the module");
}

static CK_SLOT_ID find_token(const char *label)
{
	CK_SLOT_ID slots[MAX_SLOTS];
	CK_ULONG count = MAX_SLOTS;
	CK_TOKEN_INFO info;
	char padded[sizeof(info.label) + 1];
	int len = snprintf(padded, sizeof(padded), "%-32s", label);

	check(module->C_GetSlotList(CK_TRUE, slots, &count), "list the tokens");
	for (CK_ULONG i = 0; i < count && len == sizeof(info.label); i++) {
		if (module->C_GetTokenInfo(slots[i], &info) == CKR_OK &&
		    !memcmp(info.label, padded, len))
			return slots[i];
	}
	errx(1, "no token has the label %s", label);
}

/* The PIN is not a command-line argument, since other users can read those. */
static void log_in(CK_SLOT_ID slot)
{
	char pin[256];

	setbuf(stdin, NULL);
	if (!fgets(pin, sizeof(pin), stdin))
		errx(1, "standard input has no PIN");
	check(module->C_OpenSession(slot, CKF_SERIAL_SESSION, NULL, NULL, &token),
	      "open the token");
	check(module->C_Login(token, CKU_USER, (CK_UTF8CHAR *)pin, strcspn(pin, "\r\n")), "log in");
	explicit_bzero(pin, sizeof(pin));
}

static void find_key(char *label)
{
	CK_OBJECT_CLASS class = CKO_PRIVATE_KEY;
	CK_ATTRIBUTE wanted[] = { { CKA_CLASS, &class, sizeof(class) },
				  { CKA_LABEL, label, strlen(label) } };
	CK_OBJECT_HANDLE found[2];
	CK_ULONG count;

	check(module->C_FindObjectsInit(token, wanted, 2), "search the token");
	check(module->C_FindObjects(token, found, 2, &count), "search the token");
	check(module->C_FindObjectsFinal(token), "search the token");
	if (count != 1)
		errx(1, "%s private key has the label %s", count ? "more than one" : "no", label);
	key = found[0];
}

/* Writes an unsigned number as a DER INTEGER, and returns its end. */
static unsigned char *put_integer(unsigned char *out, const unsigned char *number, size_t len)
{
	for (; len > 1 && !*number; len--)
		number++;
	*out++ = 0x02;
	*out++ = len + (*number >> 7);
	if (*number >> 7)
		*out++ = 0;
	memcpy(out, number, len);
	return out + len;
}

/* A token gives ECDSA's r and s side by side, but DTLS wants a DER SEQUENCE of them. */
static size_t encode_ecdsa(unsigned char *signature, size_t len)
{
	unsigned char body[MAX_SIGNATURE + 6], *end, *out = signature;

	end = put_integer(body, signature, len / 2);
	end = put_integer(end, signature + len / 2, len / 2);
	len = end - body;
	*out++ = 0x30;
	if (len > 127)
		*out++ = 0x81;
	*out++ = len;
	memcpy(out, body, len);
	return out + len - signature;
}

static void *run_jobs(void *unused)
{
	unsigned char signature[MAX_SIGNATURE + 9];
	struct job job;

	(void)unused;
	while (read(queue[0], &job, sizeof(job)) == sizeof(job)) {
		CK_RV result = module->C_SignInit(token, &job.mechanism, key);
		CK_ULONG len = MAX_SIGNATURE;

		if (result == CKR_OK)
			result = module->C_Sign(token, job.data, job.len, signature, &len);
		if (result != CKR_OK)
			warnx("cannot sign: PKCS #11 error %#lx", result);
		else if (job.mechanism.mechanism == CKM_ECDSA)
			len = encode_ecdsa(signature, len);
		errno = EIO;
		kdtls_answer_send(job.answer, result == CKR_OK ? (int)len : -1, signature);
	}
	err(1, "cannot read the queue");
}

/* CKM_RSA_PKCS only pads, so the digest needs the start of a DigestInfo: RFC 8017 9.2. */
static void put_digest_info(struct job *job, const struct hash *hash)
{
	unsigned char start[] =
		"\x30?\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02?\x05\x00\x04?";

	job->len = sizeof(start) - 1;
	start[1] = job->len - 2 + hash->pss.sLen;
	start[14] = hash->oid_end;
	start[18] = hash->pss.sLen;
	memcpy(job->data, start, job->len);
}

static int make_job(struct job *job, const struct kdtls_sign_request *request)
{
	const struct hash *hash = NULL;

	for (size_t i = 0; request->hash && i < sizeof(hashes) / sizeof(*hashes); i++) {
		if (!strcmp(hashes[i].name, request->hash))
			hash = &hashes[i];
	}
	if (request->algorithm == KDTLS_SIGN_ECDSA) {
		job->mechanism.mechanism = CKM_ECDSA;
	} else if (request->algorithm == KDTLS_SIGN_EDDSA) {
		job->mechanism.mechanism = CKM_EDDSA;
	} else if (request->algorithm == KDTLS_SIGN_RSA_PSS && hash) {
		job->mechanism = (CK_MECHANISM){ CKM_RSA_PKCS_PSS, (void *)&hash->pss,
						 sizeof(hash->pss) };
	} else if (request->algorithm == KDTLS_SIGN_RSA_PKCS1 && hash) {
		job->mechanism.mechanism = CKM_RSA_PKCS;
		put_digest_info(job, hash);
	} else {
		return -1;
	}
	if (request->len > sizeof(job->data) - job->len)
		return -1;
	memcpy(job->data + job->len, request->data, request->len);
	job->len += request->len;
	return 0;
}

/* The signing hook. If the queue is full, the handshake fails with EAGAIN. */
static int sign(void *arg, const struct kdtls_session *session,
		const struct kdtls_sign_request *request, unsigned char *signature, size_t size)
{
	struct job job = { 0 };

	(void)arg, (void)signature, (void)size;
	if (make_job(&job, request)) {
		errno = EOPNOTSUPP;
		return -1;
	}
	job.answer = kdtls_session_defer(session);
	if (job.answer && write(queue[1], &job, sizeof(job)) < 0)
		kdtls_answer_send(job.answer, -1, NULL);
	return -1;
}

static void start_thread(void)
{
	pthread_t thread;

	if (pipe(queue) || fcntl(queue[1], F_SETFL, O_NONBLOCK))
		err(1, "cannot make the queue");
	errno = pthread_create(&thread, NULL, run_jobs, NULL);
	if (errno)
		err(1, "cannot start a thread");
}

/* Anyone can make a handshake fail, so only local failures are logged. */
static void report(void *arg, const struct sockaddr *peer, socklen_t peer_len,
		   const struct kdtls_error *error)
{
	(void)arg, (void)peer, (void)peer_len;
	if (error->kind == KDTLS_ERROR_SYSTEM || error->kind == KDTLS_ERROR_USAGE)
		warnx("%s", error->text);
}

int main(int argc, char **argv)
{
	struct kdtls_listener *listener = NULL;
	struct kdtls_config *config;
	struct kdtls_error error;
	int fd;

	if (argc != 6)
		errx(2, "usage: pkcs11-server PORT CHAIN MODULE TOKEN-LABEL KEY-LABEL <PIN-FILE");
	load_module(argv[3]);
	log_in(find_token(argv[4]));
	find_key(argv[5]);
	start_thread();

	config = kdtls_config_new(&error);
	if (config && !kdtls_config_add_signer(config, argv[2], sign, NULL, &error))
		listener = kdtls_listen(config, NULL, argv[1], &error);
	if (!listener)
		errx(1, "%s", error.text);
	kdtls_listener_on_failure(listener, report, NULL);
	fputs("listening\n", stderr);

	while ((fd = kdtls_accept(listener, -1, NULL, &error)) >= 0) {
		if (write(fd, "welcome\n", 8) < 0)
			warn("cannot greet a client");
		close(fd);
	}
	errx(1, "%s", error.text);
}
