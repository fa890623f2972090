// SPDX-License-Identifier: GPL-2.0-only
/* Converts allowed addresses and peers from and to the attributes of uapi/kdtls-device.yaml. */
#include <linux/etherdevice.h>
#include <net/genetlink.h>

#include "device/device.h"
#include "device/nlattr.h"

static const u16 families[KDTLS_ADDRESS_KINDS] = {
	[KDTLS_ADDRESS_IPV4] = AF_INET,
	[KDTLS_ADDRESS_IPV6] = AF_INET6,
	[KDTLS_ADDRESS_MAC] = AF_PACKET,
};

static int kdtls_device_nl_bad_attr(struct genl_info *info, const struct nlattr *entry,
				    const char *msg)
{
	NL_SET_BAD_ATTR(info->extack, entry);
	info->extack->_msg = msg;
	return -EINVAL;
}

static int kdtls_device_nl_parse_prefix(struct genl_info *info, bool ethernet,
					const struct nlattr *entry,
					struct kdtls_allowed_prefix *prefix)
{
	const struct nlattr *af = nla_find_nested(entry, KDTLS_DEVICE_A_ALLOWED_FAMILY);
	const struct nlattr *address = nla_find_nested(entry, KDTLS_DEVICE_A_ALLOWED_ADDRESS);
	const struct nlattr *prefix_len = nla_find_nested(entry, KDTLS_DEVICE_A_ALLOWED_PREFIX_LEN);
	unsigned int kind = 0, bits, len;

	if (!af || !address)
		return kdtls_device_nl_bad_attr(info, entry,
						"An entry needs a family and an address");
	while (families[kind] != nla_get_u16(af)) {
		if (++kind == KDTLS_ADDRESS_KINDS)
			return kdtls_device_nl_bad_attr(info, af, "Unknown address family");
	}
	if (nla_len(address) != kdtls_address_bytes(kind))
		return kdtls_device_nl_bad_attr(info, address,
						"The address's length does not fit its family");
	bits = nla_len(address) * BITS_PER_BYTE;
	len = prefix_len ? nla_get_u8(prefix_len) : bits;
	if (len > bits)
		return kdtls_device_nl_bad_attr(info, prefix_len,
						"The prefix is longer than the address");

	if (kind == KDTLS_ADDRESS_MAC && !ethernet)
		return kdtls_device_nl_bad_attr(info, entry,
						"A MAC address needs a device in Ethernet mode");
	if (kind == KDTLS_ADDRESS_MAC && len &&
	    (len < bits || !is_valid_ether_addr(nla_data(address))))
		return kdtls_device_nl_bad_attr(
			info, entry, "A MAC entry is one unicast address, or /0 for any");
	kdtls_allowed_prefix_set(prefix, kind, nla_data(address), len);
	if (memcmp(prefix->address, nla_data(address), nla_len(address)))
		return kdtls_device_nl_bad_attr(info, address,
						"The address has bits set past the prefix");
	return 0;
}

/* Parses the allowed addresses into *@list, which the caller must kvfree() even on failure. */
int kdtls_device_nl_parse_list(struct genl_info *info, bool ethernet,
			       struct kdtls_allowed_list **list)
{
	const struct nlattr *attr;
	unsigned int count = 0;
	int rem, err;

	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, rem)
		count += nla_type(attr) == KDTLS_DEVICE_A_PEER_ALLOWED;
	if (!count) {
		GENL_SET_ERR_MSG(info, "A peer needs at least one allowed source");
		return -EINVAL;
	}
	if (count > DTLS_LINK_MAX_ALLOWED) {
		BUILD_BUG_ON(DTLS_LINK_MAX_ALLOWED != 512);
		GENL_SET_ERR_MSG(info, "A list has at most 512 entries");
		return -E2BIG;
	}
	*list = kdtls_allowed_list_new(count);
	if (!*list)
		return -ENOMEM;

	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, rem) {
		if (nla_type(attr) != KDTLS_DEVICE_A_PEER_ALLOWED)
			continue;
		err = kdtls_device_nl_parse_prefix(info, ethernet, attr,
						   &(*list)->entries[--count].prefix);
		if (err)
			return err;
	}
	return 0;
}

static int kdtls_device_nl_put_prefix(struct sk_buff *skb, int type,
				      const struct kdtls_allowed_prefix *prefix)
{
	struct nlattr *nest = nla_nest_start(skb, type);

	if (!nest || nla_put_u16(skb, KDTLS_DEVICE_A_ALLOWED_FAMILY, families[prefix->kind]) ||
	    nla_put(skb, KDTLS_DEVICE_A_ALLOWED_ADDRESS, kdtls_address_bytes(prefix->kind),
		    prefix->address) ||
	    nla_put_u8(skb, KDTLS_DEVICE_A_ALLOWED_PREFIX_LEN, prefix->len))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

size_t kdtls_device_nl_peer_size(unsigned int entries)
{
	size_t entry = nla_total_size(nla_total_size(sizeof(u16)) + nla_total_size(sizeof(u8)) +
				      nla_total_size(KDTLS_ADDRESS_BYTES));

	/* One more entry is for the last spoofed address. */
	return KDTLS_DEVICE_A_PEER_MAX * nla_total_size_64bit(sizeof(u64)) + (entries + 1) * entry;
}

int kdtls_device_nl_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, KDTLS_DEVICE_A_PEER_PAD);
}

static int kdtls_device_nl_put_last_spoofed(struct sk_buff *skb, struct kdtls_device_peer *peer)
{
	struct kdtls_allowed_prefix address;

	spin_lock_bh(&peer->queue.lock);
	address = peer->last_spoofed;
	spin_unlock_bh(&peer->queue.lock);
	if (!address.len)
		return 0;
	return kdtls_device_nl_put_prefix(skb, KDTLS_DEVICE_A_PEER_LAST_SPOOFED, &address);
}

int kdtls_device_nl_put_peer_attrs(struct sk_buff *skb, struct kdtls_device_peer *peer,
				   const struct net *net)
{
	const struct kdtls_allowed_list *list = kdtls_peer_list(peer);
	unsigned int mtu = peer->fallback ? kdtls_mtu_of_fallback(peer) : READ_ONCE(peer->mtu);
	struct sock *sk = peer->fallback ? NULL : &peer->dsk->inet.sk;
	int i, err;

	BUILD_BUG_ON(KDTLS_DEVICE_A_PEER_RX_PACKETS + KDTLS_PEER_TX_DROPPED !=
		     KDTLS_DEVICE_A_PEER_TX_DROPPED);

	err = nla_put_u32(skb, KDTLS_DEVICE_A_PEER_IFINDEX, peer->device->dev->ifindex) ||
	      kdtls_device_nl_put_u64(skb, KDTLS_DEVICE_A_PEER_ID, peer->id) ||
	      nla_put_u32(skb, KDTLS_DEVICE_A_PEER_MTU, mtu ?: IPV6_MIN_MTU) ||
	      nla_put_u32(skb, KDTLS_DEVICE_A_PEER_PATH_CONFIRMED, peer->path_confirmed) ||
	      nla_put_u32(skb, KDTLS_DEVICE_A_PEER_PATH_LIMIT, peer->path_limit) ||
	      kdtls_device_nl_put_u64(skb, KDTLS_DEVICE_A_PEER_IDLE_MS,
				      jiffies64_to_msecs(jiffies - READ_ONCE(peer->last_rx)));
	if (!err && peer->type_len)
		err = nla_put_u8(skb, KDTLS_DEVICE_A_PEER_DATA_TYPE, peer->data_type);
	if (!err && peer->fallback)
		err = nla_put_flag(skb, KDTLS_DEVICE_A_PEER_FALLBACK);
	if (!err && sk && net_eq(sock_net(sk), net))
		err = kdtls_device_nl_put_u64(skb, KDTLS_DEVICE_A_PEER_INODE, sock_i_ino(sk));
	for (i = 0; i < KDTLS_PEER_STATS && !err; i++)
		err = kdtls_device_nl_put_u64(skb, KDTLS_DEVICE_A_PEER_RX_PACKETS + i,
					      atomic64_read(&peer->stats[i]));
	for (i = 0; i < list->count && !err; i++)
		err = kdtls_device_nl_put_prefix(skb, KDTLS_DEVICE_A_PEER_ALLOWED,
						 &list->entries[i].prefix);
	return err ?: kdtls_device_nl_put_last_spoofed(skb, peer);
}
