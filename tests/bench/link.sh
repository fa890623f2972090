# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# The benchmark's link: two namespaces joined by veth, and the tunnels over it.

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

# esp_end NAMESPACE OWN_NUMBER PEER_NUMBER
esp_end() {
	local out="src 192.0.2.$2 dst 192.0.2.$3" in="src 192.0.2.$3 dst 192.0.2.$2"
	local protection="mode transport aead rfc4106(gcm(aes))" key=0x00112233445566778899aabbccddeeff0000000

	ip -n "$1" -batch - <<-END
		xfrm state add $out proto esp spi 0x10$2 $protection $key$2 128
		xfrm state add $in proto esp spi 0x10$3 $protection $key$3 128 replay-window 32
		xfrm policy add $out dir out tmpl proto esp mode transport
		xfrm policy add $in dir in tmpl proto esp mode transport
	END
}

# wireguard_end NAMESPACE OWN_NUMBER PEER_NUMBER OWN_KEY PEER_KEY
wireguard_end() {
	ip -n "$1" link add guard type wireguard &&
		ip netns exec "$1" wg set guard listen-port 51820 private-key /dev/stdin \
			peer "$(wg pubkey <<<"$5")" endpoint "192.0.2.$3:51820" \
			allowed-ips "198.51.100.$3/32" <<<"$4" &&
		ip -n "$1" address add "198.51.100.$2/24" dev guard &&
		ip -n "$1" link set guard up
}

# inner_end NAMESPACE OWN_NUMBER: for the device "carry"
inner_end() {
	ip netns exec "$1" sysctl -q net.ipv6.conf.carry.disable_ipv6=1 &&
		ip -n "$1" address add "198.51.100.$2/24" dev carry
}

# tun_end NAMESPACE OWN_NUMBER: the MTU leaves room for IP, UDP and a record.
tun_end() {
	ip -n "$1" tuntap add carry mode tun && inner_end "$@" &&
		ip -n "$1" link set carry mtu $((1500 - 20 - 8 - 22)) up
}

# kdtls_end NAMESPACE OWN_NUMBER PEER_NUMBER ROLE SUITE AWAITED_WORD
kdtls_end() {
	local log line

	exec {log}< <(exec ip netns exec "$1" build/bin/kdtls tunnel "$4" 192.0.2.2 4433 --dev carry \
		--allow "198.51.100.$3" --psk bench:00112233445566778899aabbccddeeff --ciphers "$5" 2>&1)
	tunnel_pids+=($!) tunnel_logs+=("$log")
	while read -rt 60 -u "$log" line; do
		[[ $line != *"$6"* ]] || { inner_end "$@" && return; }
		[[ $line == *connecting* ]] || echo "$line" >&2
	done
	return 1
}

# Each end has removed its device when its log ends.
stop_kdtls() {
	local log

	kill "${tunnel_pids[@]}" || return
	for log in "${tunnel_logs[@]}"; do
		while read -rt 60 -u "$log"; do :; done
		exec {log}<&-
	done
}

# The tunnel that a case's name asks for, if any
open_tunnel() {
	local one other suite=TLS_AES_128_GCM_SHA256

	case $1 in
	*esp)
		# Without it, ESP gets no GSO or GRO.
		modprobe esp4_offload && esp_end sender 1 2 && esp_end receiver 2 1
		;;
	*wireguard)
		one=$(wg genkey) && other=$(wg genkey) &&
			wireguard_end sender 1 2 "$one" "$other" && wireguard_end receiver 2 1 "$other" "$one"
		;;
	iperf-*ssl*)
		modprobe tun && tun_end sender 1 && tun_end receiver 2
		;;
	iperf-kdtls*)
		[[ $1 != *chacha20 ]] || suite=TLS_CHACHA20_POLY1305_SHA256
		tunnel_pids=() tunnel_logs=()
		kdtls_end receiver 2 1 server $suite listening && kdtls_end sender 1 2 client $suite " up"
		;;
	esac
}

close_tunnel() {
	local namespace

	[[ $1 != iperf-kdtls* ]] || stop_kdtls || return
	for namespace in sender receiver; do
		case $1 in
		*esp) ip -n $namespace -batch - <<<$'xfrm policy flush\nxfrm state flush' ;;
		*wireguard) ip -n $namespace link delete guard ;;
		iperf-*ssl*) ip -n $namespace link delete carry ;;
		esac || return
	done
}

# run_case ACTION CASE BYTES: BATCH in the environment chooses the messages in a round.
run_case() {
	local status=0

	open_tunnel "$2" || return
	"$(tests/bench/programs <<<"$2")" "$@" ${BATCH:+"$BATCH"} || status=$?
	close_tunnel "$2" && return $status
}
