# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# The benchmark's link, inside the guest: two namespaces joined by veth.

# configure_end NAMESPACE OWN_NUMBER PEER_NUMBER
configure_end() {
	# IPv6 would send its own packets at times of its own.
	ip netns exec "$1" sysctl -q net.ipv6.conf.wire.disable_ipv6=1 &&
		ip -n "$1" -batch - <<-END
			link set wire address 02:00:00:00:00:0$2 mtu 1500 up
			address add 192.0.2.$2/24 dev wire
			neighbour add 192.0.2.$3 lladdr 02:00:00:00:00:0$3 dev wire nud permanent
		END
}

create_link() {
	ip netns add sender && ip netns add receiver &&
		ip link add wire netns sender type veth peer wire netns receiver &&
		configure_end sender 1 2 && configure_end receiver 2 1
}

delete_link() {
	ip netns delete sender && ip netns delete receiver
}

# On 'whole' a batch crosses as one packet. On 'seg' it is split and merged
# again, as with a NIC.
shape_link() {
	local -A features=(
		[whole]="tso on tx-udp-segmentation on gro off"
		[seg]="tso off tx-udp-segmentation off gro on"
	)
	local namespace words

	read -ra words <<<"${features[$1]}"
	for namespace in sender receiver; do
		ip netns exec $namespace ethtool -K wire "${words[@]}" >/dev/null || return
	done
}
