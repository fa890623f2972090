// SPDX-License-Identifier: MIT
/*
 * ovpn DEVICE OWN_ADDRESS PEER_ADDRESS
 *
 * Gives a device of the kernel's OpenVPN driver one peer over UDP, with fixed AES-128-GCM keys, as
 * OpenVPN would after its handshake. It prints "ready", and holds the socket until it is killed.
 */
#include <arpa/inet.h>
#include <net/if.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <stdio.h>
#include <unistd.h>

#include "../support/must.h"
/* Only the latest kernel's headers have it, so rules.mk gives its path. */
#include OVPN_HEADER

#define PORT 1194
#define PEER_ID 1
#define AES_128_KEY 16

static struct nl_sock *netlink;
static int family;

static int succeed(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, nl_geterror(result));
	return result;
}

static int bound_socket(in_addr_t own)
{
	struct sockaddr_in address = { AF_INET, htons(PORT), { own }, {} };
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");

	must(bind(fd, (struct sockaddr *)&address, sizeof(address)), "bind");
	return fd;
}

/* A message has a page, so its few attributes always fit. */
static struct nl_msg *new_request(int command, const char *device)
{
	struct nl_msg *request = nlmsg_alloc();

	if (!request)
		errx(1, "out of memory");
	genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, 0, command, OVPN_FAMILY_VERSION);
	nla_put_u32(request, OVPN_A_IFINDEX, if_nametoindex(device));
	return request;
}

static void add_peer(const char *device, int fd, in_addr_t peer)
{
	struct nl_msg *request = new_request(OVPN_CMD_PEER_NEW, device);
	struct nlattr *nest = nla_nest_start(request, OVPN_A_PEER);

	nla_put_u32(request, OVPN_A_PEER_ID, PEER_ID);
	nla_put_u32(request, OVPN_A_PEER_SOCKET, fd);
	nla_put_u32(request, OVPN_A_PEER_REMOTE_IPV4, peer);
	nla_put_u16(request, OVPN_A_PEER_REMOTE_PORT, htons(PORT));
	nla_nest_end(request, nest);
	succeed(nl_send_sync(netlink, request), "adding the peer");
}

/* Both ends make a direction's key from the address of its sender. */
static void put_key(struct nl_msg *request, int direction, in_addr_t sender)
{
	in_addr_t key[AES_128_KEY / sizeof(sender)] = { sender };
	struct nlattr *nest = nla_nest_start(request, direction);

	nla_put(request, OVPN_A_KEYDIR_CIPHER_KEY, sizeof(key), key);
	nla_put(request, OVPN_A_KEYDIR_NONCE_TAIL, OVPN_NONCE_TAIL_SIZE, key);
	nla_nest_end(request, nest);
}

static void add_keys(const char *device, in_addr_t own, in_addr_t peer)
{
	struct nl_msg *request = new_request(OVPN_CMD_KEY_NEW, device);
	struct nlattr *nest = nla_nest_start(request, OVPN_A_KEYCONF);

	nla_put_u32(request, OVPN_A_KEYCONF_PEER_ID, PEER_ID);
	nla_put_u32(request, OVPN_A_KEYCONF_SLOT, OVPN_KEY_SLOT_PRIMARY);
	nla_put_u32(request, OVPN_A_KEYCONF_KEY_ID, 0);
	nla_put_u32(request, OVPN_A_KEYCONF_CIPHER_ALG, OVPN_CIPHER_ALG_AES_GCM);
	put_key(request, OVPN_A_KEYCONF_ENCRYPT_DIR, own);
	put_key(request, OVPN_A_KEYCONF_DECRYPT_DIR, peer);
	nla_nest_end(request, nest);
	succeed(nl_send_sync(netlink, request), "adding the keys");
}

int main(int argc, char **argv)
{
	struct in_addr own, peer;

	if (argc != 4 || !inet_aton(argv[2], &own) || !inet_aton(argv[3], &peer))
		errx(2, "usage: ovpn DEVICE OWN_ADDRESS PEER_ADDRESS");
	netlink = nl_socket_alloc();
	if (!netlink)
		errx(1, "out of memory");
	succeed(genl_connect(netlink), "netlink");
	family = succeed(genl_ctrl_resolve(netlink, OVPN_FAMILY_NAME), OVPN_FAMILY_NAME);
	add_peer(argv[1], bound_socket(own.s_addr), peer.s_addr);
	add_keys(argv[1], own.s_addr, peer.s_addr);
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
