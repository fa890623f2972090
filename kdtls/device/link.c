// SPDX-License-Identifier: GPL-2.0-only
/* The link type "dtls": a device's creation, settings, advisory lock and deletion. */
#include <linux/anon_inodes.h>
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/if_arp.h>
#include <linux/module.h>
#include <net/addrconf.h>
#include <net/ip_tunnels.h>

#include "compat/netdev.h"
#include "device/device.h"
#include "tx/encrypt.h"
#include "udp/output.h"

#define OFFLOADS                                                                       \
	(NETIF_F_SG | NETIF_F_HW_CSUM | NETIF_F_HIGHDMA | NETIF_F_TSO | NETIF_F_TSO6 | \
	 NETIF_F_TSO_ECN)

/* Each segment grows by its headers and the record's. If by more, the rest is a second batch. */
#define GSO_BYTES (KDTLS_MAX_UDP_PAYLOAD - KDTLS_GSO_SEGMENTS * 96)

static int kdtls_link_init(struct net_device *dev)
{
	struct kdtls_device *device = netdev_priv(dev);
	int err;

	xa_init_flags(&device->peers, XA_FLAGS_ACCOUNT);
	kdtls_mtu_init(device);
	dev->tstats = netdev_alloc_pcpu_stats(struct pcpu_sw_netstats);
	if (!dev->tstats)
		return -ENOMEM;
	err = kdtls_allowed_init(&device->allowed);
	if (err)
		goto free_stats;
	err = kdtls_fdb_init(device);
	if (err)
		goto destroy_allowed;
	err = gro_cells_init(&device->gro_cells, dev);
	if (err)
		goto destroy_fdb;
	return 0;

destroy_fdb:
	kdtls_fdb_destroy(device);
destroy_allowed:
	kdtls_allowed_destroy(&device->allowed);
free_stats:
	free_percpu(dev->tstats);
	return err;
}

static void kdtls_link_uninit(struct net_device *dev)
{
	struct kdtls_device *device = netdev_priv(dev);
	struct kdtls_device_peer *peer;
	unsigned long id;

	mutex_lock(&kdtls_device_mutex);
	device->closed = true;
	xa_for_each(&device->peers, id, peer) {
		kdtls_peer_detach(peer);
		cond_resched();
	}
	kdtls_allowed_discard_staged(&device->allowed);
	kdtls_allowed_commit_staged(&device->allowed);
	if (device->lock_file)
		device->lock_file->private_data = NULL;
	mutex_unlock(&kdtls_device_mutex);
	cancel_delayed_work_sync(&device->path_poll);
	/* The device has been down for an RCU grace period, so no more packets enter the cells. */
	gro_cells_destroy(&device->gro_cells);
}

/* Runs an RCU grace period after kdtls_link_uninit(). */
static void kdtls_link_free(struct net_device *dev)
{
	struct kdtls_device *device = netdev_priv(dev);

	kdtls_fdb_destroy(device);
	kdtls_allowed_destroy(&device->allowed);
	xa_destroy(&device->peers);
	free_percpu(dev->tstats);
}

static int kdtls_link_set_mac_address(struct net_device *dev, void *address)
{
	return dev->type == ARPHRD_ETHER ? eth_mac_addr(dev, address) : -EOPNOTSUPP;
}

static const struct net_device_ops kdtls_link_netdev_ops = {
	.ndo_init = kdtls_link_init,
	.ndo_uninit = kdtls_link_uninit,
	.ndo_start_xmit = kdtls_device_xmit,
	.ndo_features_check = kdtls_tso_features_check,
	.ndo_change_mtu = kdtls_mtu_change,
	.ndo_set_mac_address = kdtls_link_set_mac_address,
	.ndo_get_stats64 = dev_get_tstats64,
};

static const struct ethtool_ops kdtls_link_ethtool_ops = {
	.get_link = ethtool_op_get_link,
	.get_ts_info = ethtool_op_get_ts_info,
};

static const struct device_type kdtls_link_type = { .name = DTLS_LINK_KIND };

/* Returns NULL for a device of another type. */
struct kdtls_device *kdtls_device_of(const struct net_device *dev)
{
	return dev->netdev_ops == &kdtls_link_netdev_ops ? netdev_priv(dev) : NULL;
}

static int kdtls_link_unlock(struct inode *inode, struct file *file)
{
	struct kdtls_device *device;

	mutex_lock(&kdtls_device_mutex);
	device = file->private_data;
	if (device)
		device->lock_file = NULL;
	mutex_unlock(&kdtls_device_mutex);
	return 0;
}

static const struct file_operations kdtls_link_lock_fops = {
	.owner = THIS_MODULE,
	.release = kdtls_link_unlock,
};

/* Returns the file that holds the lock, or -EBUSY. */
struct file *kdtls_link_lock(struct kdtls_device *device)
{
	struct file *file;

	lockdep_assert_held(&kdtls_device_mutex);

	if (device->lock_file)
		return ERR_PTR(-EBUSY);
	file = anon_inode_getfile("[kdtls-device]", &kdtls_link_lock_fops, device, O_RDONLY);
	if (!IS_ERR(file))
		device->lock_file = file;
	return file;
}

/* Starts as Ethernet: the mode is not known yet, and the core needs room for a MAC address. */
static void kdtls_link_setup(struct net_device *dev)
{
	struct kdtls_device *device = netdev_priv(dev);

	device->dev = dev;
	ether_setup(dev);
	SET_NETDEV_DEVTYPE(dev, &kdtls_link_type);
	dev->netdev_ops = &kdtls_link_netdev_ops;
	dev->ethtool_ops = &kdtls_link_ethtool_ops;
	dev->needs_free_netdev = true;
	dev->priv_destructor = kdtls_link_free;
	dev->max_mtu = KDTLS_SAFE_RECORD - sizeof(u8) - ETH_HLEN;

	dev->priv_flags &= ~IFF_TX_SKB_SHARING;
	dev->priv_flags |= IFF_NO_QUEUE | IFF_LIVE_ADDR_CHANGE;
	dev->features |= OFFLOADS;
	dev->hw_features |= OFFLOADS;
	dev->vlan_features |= OFFLOADS;
	kdtls_netdev_set_lltx(dev);
	netif_set_tso_max_segs(dev, KDTLS_GSO_SEGMENTS);
	netif_set_tso_max_size(dev, GSO_BYTES);
	netif_keep_dst(dev);
}

static void kdtls_link_setup_ip_mode(struct net_device *dev)
{
	dev->type = ARPHRD_NONE;
	dev->flags = IFF_POINTOPOINT | IFF_NOARP;
	dev->header_ops = &ip_tunnel_header_ops;
	dev->hard_header_len = 0;
	dev->min_header_len = 0;
	dev->addr_len = 0;
}

static bool kdtls_link_wants_ethernet(struct nlattr *data[])
{
	return data && data[IFLA_DTLS_MODE] &&
	       nla_get_u8(data[IFLA_DTLS_MODE]) == DTLS_LINK_ETHERNET;
}

static int kdtls_link_validate(struct nlattr *tb[], struct nlattr *data[],
			       struct netlink_ext_ack *extack)
{
	const struct nlattr *address = tb[IFLA_ADDRESS];

	if (address && (nla_len(address) != ETH_ALEN || !is_valid_ether_addr(nla_data(address)))) {
		NL_SET_ERR_MSG_ATTR(extack, address, "Not a valid Ethernet address");
		return -EADDRNOTAVAIL;
	}
	return 0;
}

static int kdtls_link_create(struct net_device *dev, struct nlattr *tb[], struct nlattr *data[],
			     struct netlink_ext_ack *extack)
{
	struct kdtls_device *device = netdev_priv(dev);

	device->ethernet = kdtls_link_wants_ethernet(data);
	if (!device->ethernet && tb[IFLA_ADDRESS]) {
		NL_SET_ERR_MSG_ATTR(extack, tb[IFLA_ADDRESS], "A device in IP mode has no address");
		return -EINVAL;
	}
	if (!device->ethernet)
		kdtls_link_setup_ip_mode(dev);
	else if (!tb[IFLA_ADDRESS])
		eth_hw_addr_random(dev);
	if (tb[IFLA_MTU])
		device->user_mtu = dev->mtu;
	netif_carrier_off(dev);
	return register_netdevice(dev);
}

static size_t kdtls_link_get_size(const struct net_device *dev)
{
	return nla_total_size(sizeof(u8));
}

static int kdtls_link_fill_info(struct sk_buff *skb, const struct net_device *dev)
{
	const struct kdtls_device *device = netdev_priv(dev);

	return nla_put_u8(skb, IFLA_DTLS_MODE,
			  device->ethernet ? DTLS_LINK_ETHERNET : DTLS_LINK_IP);
}

static const struct nla_policy kdtls_link_policy[IFLA_DTLS_MAX + 1] = {
	[IFLA_DTLS_UNSPEC] = { .strict_start_type = IFLA_DTLS_MODE },
	[IFLA_DTLS_MODE] = NLA_POLICY_MAX(NLA_U8, DTLS_LINK_ETHERNET),
};

KDTLS_DEFINE_NEWLINK_OP(kdtls_link_create);

static struct rtnl_link_ops kdtls_link_ops __read_mostly = {
	.kind = DTLS_LINK_KIND,
	.priv_size = sizeof(struct kdtls_device),
	.maxtype = IFLA_DTLS_MAX,
	.policy = kdtls_link_policy,
	.setup = kdtls_link_setup,
	.validate = kdtls_link_validate,
	.newlink = kdtls_link_create_op,
	.get_size = kdtls_link_get_size,
	.fill_info = kdtls_link_fill_info,
};

static int kdtls_link_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct kdtls_device *device = kdtls_device_of(netdev_notifier_info_to_dev(info));
	struct inet6_dev *ipv6;

	if (!device)
		return NOTIFY_DONE;
	if (event == NETDEV_CHANGEUPPER)
		kdtls_mtu_schedule_update(device);
	/* A device is down before it is deleted or changes its namespace. */
	if (event == NETDEV_UP || event == NETDEV_CHANGE || event == NETDEV_DOWN)
		kdtls_icmp_follow_carrier(device);
	/* No peer allows a random link-local address, so its packets would count as spoofed. */
	if (event == NETDEV_REGISTER && !device->ethernet) {
		ipv6 = __in6_dev_get(device->dev);
		if (ipv6)
			WRITE_ONCE(ipv6->cnf.addr_gen_mode, IN6_ADDR_GEN_MODE_NONE);
	}
	return NOTIFY_DONE;
}

/* Runs after IPv6's notifier, which creates the device's inet6_dev. */
static struct notifier_block kdtls_link_notifier = {
	.notifier_call = kdtls_link_netdev_event,
	.priority = -1,
};

int __init kdtls_device_register(void)
{
	int err;

	kdtls_loop_init();
	kdtls_peer_workqueue = alloc_workqueue("kdtls-peer", WQ_PERCPU, 0);
	if (!kdtls_peer_workqueue) {
		pr_err("cannot create the peers' workqueue\n");
		return -ENOMEM;
	}
	err = kdtls_mtu_workqueue_create();
	if (err) {
		pr_err("cannot create the MTU workqueue: %pe\n", ERR_PTR(err));
		goto destroy_peer_queue;
	}
	err = register_netdevice_notifier(&kdtls_link_notifier);
	if (err) {
		pr_err("cannot register the netdevice notifier: %pe\n", ERR_PTR(err));
		goto destroy_queue;
	}
	err = kdtls_device_netlink_register();
	if (err) {
		pr_err("cannot register the netlink family kdtls-device: %pe\n", ERR_PTR(err));
		goto unregister_notifier;
	}
	err = rtnl_link_register(&kdtls_link_ops);
	if (err) {
		pr_err("cannot register the link type: %pe\n", ERR_PTR(err));
		goto unregister_netlink;
	}
	return 0;

unregister_netlink:
	kdtls_device_netlink_unregister();
unregister_notifier:
	unregister_netdevice_notifier(&kdtls_link_notifier);
destroy_queue:
	kdtls_mtu_workqueue_destroy();
destroy_peer_queue:
	destroy_workqueue(kdtls_peer_workqueue);
	return err;
}

/* Deletes every device. */
void kdtls_device_unregister(void)
{
	kdtls_device_netlink_unregister();
	rtnl_link_unregister(&kdtls_link_ops);
	unregister_netdevice_notifier(&kdtls_link_notifier);
	kdtls_mtu_workqueue_destroy();
	destroy_workqueue(kdtls_peer_workqueue);
	rcu_barrier();
}

MODULE_ALIAS_RTNL_LINK(DTLS_LINK_KIND);
