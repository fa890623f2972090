# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# The benchmark's link: two namespaces joined by veth.
. tests/bench/tunnels.sh

# configure_end NAMESPACE OWN_NUMBER PEER_NUMBER
configure_end() {
	# IPv6 would send its own packets at times of its own.
	ip netns exec "$1" sysctl -q net.ipv6.conf.wire.disable_ipv6=1 &&
		ip -n "$1" -batch - <<-END
			link set wire address 02:00:00:00:00:0$2 up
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
# again, as with a NIC. 'jumbo' is 'seg' with an MTU of 9000. Cases on 'loopback'
# make a namespace of their own, and those on 'none' use no socket.
shape_link() {
	local -A features=(
		[whole]="tso on tx-udp-segmentation on gro off"
		[seg]="tso off tx-udp-segmentation off gro on"
	)
	local namespace words mtu=1500

	[[ $1 != loopback && $1 != none ]] || return 0
	[[ $1 != jumbo ]] || mtu=9000
	read -ra words <<<"${features[${1/jumbo/seg}]}"
	for namespace in sender receiver; do
		ip -n $namespace link set wire mtu $mtu &&
			ip netns exec $namespace ethtool -K wire "${words[@]}" >/dev/null || return
	done
}

# run_case ACTION CASE BYTES: BATCH in the environment chooses the messages in a round.
run_case() {
	local status=0 programs

	programs=$(tests/bench/programs <<<"$2") && tunnel open "$2" || return
	"${programs%%$'\n'*}" "$@" ${BATCH:+"$BATCH"} || status=$?
	tunnel close "$2" "$1" && return $status
}
