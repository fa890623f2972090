// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <unistd.h>

#include <netlink/genl/genl.h>

#include <linux/kdtls_netlink.h>

#include "request.h"

static struct nla_policy request_policy[KDTLS_A_REQUEST_MAX + 1] = {
	[KDTLS_A_REQUEST_FD] = { .type = NLA_U32 },
	[KDTLS_A_REQUEST_ROLE] = { .type = NLA_U8 },
	[KDTLS_A_REQUEST_UID] = { .type = NLA_U32 },
	[KDTLS_A_REQUEST_PORT] = { .type = NLA_U64 },
	[KDTLS_A_REQUEST_TIMEOUT_MS] = { .type = NLA_U32 },
	[KDTLS_A_REQUEST_PEER_NAME] = { .type = NLA_STRING },
	[KDTLS_A_REQUEST_ALPN] = { .type = NLA_STRING },
	[KDTLS_A_REQUEST_SERVER_NAMES] = { .type = NLA_STRING },
	[KDTLS_A_REQUEST_CLIENT_ADDRESSES] = { .type = NLA_STRING },
};

static struct nla_policy key_policy[KDTLS_A_KEY_MAX + 1] = {
	[KDTLS_A_KEY_SERIAL] = { .type = NLA_U32 },
	[KDTLS_A_KEY_NAME] = { .type = NLA_STRING },
	[KDTLS_A_KEY_VERSION] = { .type = NLA_U64 },
	[KDTLS_A_KEY_UID] = { .type = NLA_U32 },
};

static bool add_key(struct key_list *list, struct nlattr *nest)
{
	struct nlattr *attrs[KDTLS_A_KEY_MAX + 1];

	if (list->count == DTLS_MAX_NAMED_KEYS ||
	    nla_parse_nested(attrs, KDTLS_A_KEY_MAX, nest, key_policy) ||
	    !attrs[KDTLS_A_KEY_SERIAL] || !attrs[KDTLS_A_KEY_NAME] || !attrs[KDTLS_A_KEY_VERSION])
		return false;
	list->keys[list->count++] = (struct named_key){
		.serial = nla_get_u32(attrs[KDTLS_A_KEY_SERIAL]),
		.owner = attrs[KDTLS_A_KEY_UID] ? nla_get_u32(attrs[KDTLS_A_KEY_UID]) : (uid_t)-1,
		.version = nla_get_u64(attrs[KDTLS_A_KEY_VERSION]),
		.name = nla_get_string(attrs[KDTLS_A_KEY_NAME]),
	};
	return true;
}

static bool parse_attribute(struct request *request, struct nlattr *attribute)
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
	case KDTLS_A_REQUEST_CLIENT_ADDRESSES:
		request->client_addresses = nla_get_string(attribute);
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
	int remaining = nlmsg_attrlen(message, GENL_HDRLEN);

	if (genlmsg_validate(message, 0, KDTLS_A_REQUEST_MAX, request_policy))
		return false;
	for (struct nlattr *attr = nlmsg_attrdata(message, GENL_HDRLEN); nla_ok(attr, remaining);
	     attr = nla_next(attr, &remaining)) {
		if (!parse_attribute(request, attr))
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

int request_set_error(struct kdtls_error *err, int errnum, const char *fmt, ...)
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

	/* Even for an expired certificate: on a socket, EKEYEXPIRED means its own key. */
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
