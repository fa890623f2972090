// SPDX-License-Identifier: MIT
#include <errno.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdbool.h>
#include <unistd.h>

#include <netlink/genl/genl.h>

#include <linux/kdtls_netlink.h>

#include "request.h"

/* The longest that the kernel keeps. */
#define MAX_FACT 16384

static struct nla_policy request_policy[KDTLS_A_REQUEST_MAX + 1] = {
	[KDTLS_A_REQUEST_FD] = { .type = NLA_U32 },
	[KDTLS_A_REQUEST_ROLE] = { .type = NLA_U8 },
	[KDTLS_A_REQUEST_UID] = { .type = NLA_U32 },
	[KDTLS_A_REQUEST_PORT] = { .type = NLA_U64 },
	[KDTLS_A_REQUEST_TIMEOUT_MS] = { .type = NLA_U32 },
	[KDTLS_A_REQUEST_PEER_NAME] = { .type = NLA_STRING },
	[KDTLS_A_REQUEST_ALPN] = { .type = NLA_STRING },
	[KDTLS_A_REQUEST_SERVER_NAMES] = { .type = NLA_STRING },
};

static struct nla_policy key_policy[KDTLS_A_KEY_MAX + 1] = {
	[KDTLS_A_KEY_SERIAL] = { .type = NLA_U32 },
	[KDTLS_A_KEY_NAME] = { .type = NLA_STRING },
	[KDTLS_A_KEY_VERSION] = { .type = NLA_U64 },
};

static bool add_key(struct key_list *list, struct nlattr *nest)
{
	struct nlattr *found[KDTLS_A_KEY_MAX + 1];

	if (list->count == DTLS_MAX_NAMED_KEYS ||
	    nla_parse_nested(found, KDTLS_A_KEY_MAX, nest, key_policy) ||
	    !found[KDTLS_A_KEY_SERIAL] || !found[KDTLS_A_KEY_NAME] || !found[KDTLS_A_KEY_VERSION])
		return false;
	list->keys[list->count++] = (struct named_key){
		.serial = nla_get_u32(found[KDTLS_A_KEY_SERIAL]),
		.version = nla_get_u64(found[KDTLS_A_KEY_VERSION]),
		.name = nla_get_string(found[KDTLS_A_KEY_NAME]),
	};
	return true;
}

static bool take_attribute(struct request *request, struct nlattr *attribute)
{
	switch (nla_type(attribute)) {
	case KDTLS_A_REQUEST_ROLE:
		request->role = nla_get_u8(attribute);
		break;
	case KDTLS_A_REQUEST_UID:
		request->uid = nla_get_u32(attribute);
		break;
	case KDTLS_A_REQUEST_PORT:
		request->port = nla_get_u64(attribute);
		break;
	case KDTLS_A_REQUEST_TIMEOUT_MS:
		request->timeout_ms = nla_get_u32(attribute);
		break;
	case KDTLS_A_REQUEST_PEER_NAME:
		request->peer_name = nla_get_string(attribute);
		break;
	case KDTLS_A_REQUEST_ALPN:
		request->alpn = nla_get_string(attribute);
		break;
	case KDTLS_A_REQUEST_SERVER_NAMES:
		request->server_names = nla_get_string(attribute);
		break;
	case KDTLS_A_REQUEST_IDENTITY:
		return add_key(&request->identities, attribute);
	case KDTLS_A_REQUEST_TRUST:
		return add_key(&request->trust, attribute);
	}
	return true;
}

static bool parse(struct request *request)
{
	struct nlmsghdr *message = (struct nlmsghdr *)request->message;
	int left = nlmsg_attrlen(message, GENL_HDRLEN);

	if (genlmsg_validate(message, 0, KDTLS_A_REQUEST_MAX, request_policy))
		return false;
	for (struct nlattr *each = nlmsg_attrdata(message, GENL_HDRLEN); nla_ok(each, left);
	     each = nla_next(each, &left)) {
		if (!take_attribute(request, each))
			return false;
	}
	return request->role == DTLS_ROLE_CLIENT || request->role == DTLS_ROLE_SERVER;
}

struct request *request_new(const struct nlmsghdr *reply)
{
	struct nlattr *fd = nlmsg_find_attr((struct nlmsghdr *)reply, GENL_HDRLEN,
					    KDTLS_A_REQUEST_FD);
	struct request *request;

	if (!fd || nla_len(fd) != sizeof(int32_t)) {
		errno = EBADMSG;
		return NULL;
	}
	request = calloc(1, sizeof(*request) + reply->nlmsg_len);
	if (!request) {
		close(nla_get_u32(fd));
		errno = ENOMEM;
		return NULL;
	}
	request->fd = nla_get_u32(fd);
	memcpy(request->message, reply, reply->nlmsg_len);
	if (parse(request))
		return request;
	request_free(request);
	errno = EBADMSG;
	return NULL;
}

void request_free(struct request *request)
{
	if (request->fd >= 0)
		close(request->fd);
	free(request);
}

int request_error(struct kdtls_error *err, int errnum, const char *fmt, ...)
{
	va_list args;

	*err = (struct kdtls_error){ .kind = KDTLS_ERROR_SYSTEM, .errnum = errnum, .alert = -1 };
	va_start(args, fmt);
	vsnprintf(err->text, sizeof(err->text), fmt, args);
	va_end(args);
	return -1;
}

int request_verdict(const struct kdtls_error *err)
{
	int errnum = err->errnum;

	/* Not the library's EKEYEXPIRED, which on a socket is about its own keys. */
	if (err->kind == KDTLS_ERROR_VERIFY)
		errnum = EKEYREJECTED;
	else if (err->kind == KDTLS_ERROR_FILE)
		errnum = ENOKEY;
	else if (err->kind == KDTLS_ERROR_USAGE)
		errnum = EINVAL;
	else if (errnum == ENOMEM || errnum == EMFILE || errnum == ENFILE || errnum == ENOSPC)
		errnum = ENOBUFS;
	return errnum;
}

static int conclude(int fd, int errnum)
{
	return setsockopt(fd, SOL_DTLS, DTLS_AGENT_DONE, &errnum, sizeof(errnum));
}

void handle_refuse(int fd, const struct kdtls_error *err)
{
	conclude(fd, request_verdict(err));
}

static int set_facts(int fd, const struct kdtls_session *session)
{
	static const struct {
		enum kdtls_fact fact;
		int option;
	} texts[] = {
		{ KDTLS_FACT_ALPN, DTLS_ALPN },
		{ KDTLS_FACT_SERVER_NAME, DTLS_SERVER_NAME },
		{ KDTLS_FACT_PSK_IDENTITY, DTLS_PEER_PSK_IDENTITY },
		{ KDTLS_FACT_PEER_SUBJECT, DTLS_PEER_SUBJECT },
		{ KDTLS_FACT_PEER_FINGERPRINT, DTLS_PEER_FINGERPRINT },
	};
	const void *der;
	size_t len;

	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++) {
		const char *text = kdtls_session_fact(session, texts[i].fact);

		if (text && *text && setsockopt(fd, SOL_DTLS, texts[i].option, text, strlen(text)))
			return -1;
	}
	/* The fingerprint still tells who has a longer certificate. */
	der = kdtls_session_certificate(session, 0, &len);
	if (!der || len > MAX_FACT)
		return 0;
	return setsockopt(fd, SOL_DTLS, DTLS_PEER_CERTIFICATE, der, len);
}

int handle_establish(int fd, const struct kdtls_session *session, struct kdtls_error *err)
{
	if (set_facts(fd, session) || conclude(fd, 0))
		return request_error(err, errno, "cannot hand over the connection: %m");
	return 0;
}

const char *address_text(const struct sockaddr *address, socklen_t len,
			 char text[ADDRESS_TEXT_SIZE])
{
	char host[ADDRESS_TEXT_SIZE - sizeof("[]:65535")], port[sizeof("65535")];

	if (getnameinfo(address, len, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		snprintf(text, ADDRESS_TEXT_SIZE, "an unknown address");
	else
		snprintf(text, ADDRESS_TEXT_SIZE, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host,
			 port);
	return text;
}

const char *handle_address(int fd, enum dtls_role role, char text[ADDRESS_TEXT_SIZE])
{
	struct sockaddr_storage address = {};
	socklen_t len = sizeof(address);

	if (role == DTLS_ROLE_CLIENT)
		getpeername(fd, (struct sockaddr *)&address, &len);
	else
		getsockname(fd, (struct sockaddr *)&address, &len);
	return address_text((struct sockaddr *)&address, len, text);
}
