# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# The tunnels over the benchmark's link. The receiver's namespace has the server, and the
# sender's has its peers. A peer's addresses end in an odd number, which $peers lists, and it
# talks to the next even one. So plain routes lead each flow into its own peer's device, which
# is named after that number. The server's device is carry1.
. tests/bench/openconnect.sh

readonly TUNNEL_KEY=00112233445566778899aabbccddeeff

# at_both_ends LINES_FOR_IP
at_both_ends() {
	ip -n sender -batch - <<<"$1" && ip -n receiver -batch - <<<"$1"
}

# inner_address NAMESPACE DEVICE WORDS...
inner_address() {
	ip netns exec "$1" sysctl -q "net.ipv6.conf.$2.disable_ipv6=1" &&
		ip -n "$1" -batch - <<<"$(printf "address add %s dev $2\n" "${@:3}")
			link set $2 up"
}

address_server() {
	local peer addresses=()

	for peer in "${peers[@]}"; do
		addresses+=("198.51.100.$((peer + 1))/24")
	done
	inner_address receiver carry1 "${addresses[@]}"
}

address_peer() {
	inner_address sender "carry$1" "198.51.100.$1 peer 198.51.100.$(($1 + 1))"
}

delete_devices() {
	ip -n receiver link delete carry1 && printf 'link delete carry%d\n' "${peers[@]}" | ip -n sender -batch -
}

# start_end NAMESPACE AWAITED_WORD COMMAND...
start_end() {
	local log line

	exec {log}< <(exec ip netns exec "$1" "${@:3}" 2>&1)
	end_pids+=($!) end_logs+=("$log")
	while read -rt 60 -u "$log" line; do
		[[ $line != *"$2"* ]] || return 0
		[[ $line == *connecting* ]] || echo "$line" >&2
	done
	return 1
}

# An end has cleaned up when its log ends.
stop_ends() {
	local log

	kill "${end_pids[@]}" || return
	for log in "${end_logs[@]}"; do
		while read -rt 60 -u "$log"; do :; done
		exec {log}<&-
	done
	end_pids=() end_logs=()
}

# esp_addresses add|delete OWN_NUMBER PEER_NUMBER: the link has those of the first peer already.
esp_addresses() {
	(($2 <= 2)) || printf '%s\n' "address $1 192.0.2.$2/32 dev wire" \
		"neighbour $1 192.0.2.$3 lladdr 02:00:00:00:00:0$((2 - $3 % 2)) dev wire nud permanent"
}

# esp_states OWN_NUMBER PEER_NUMBER
esp_states() {
	local out="src 192.0.2.$1 dst 192.0.2.$2" in="src 192.0.2.$2 dst 192.0.2.$1"
	local protection="mode transport aead rfc4106(gcm(aes))" key=0x$TUNNEL_KEY

	esp_addresses add "$@"
	printf '%s\n' "xfrm state add $out proto esp spi 0x10$1 $protection $key$((10000000 + $1)) 128" \
		"xfrm state add $in proto esp spi 0x10$2 $protection $key$((10000000 + $2)) 128 replay-window 32" \
		"xfrm policy add $out dir out tmpl proto esp mode transport" \
		"xfrm policy add $in dir in tmpl proto esp mode transport"
}

# for_each_end COMMAND...: runs what "COMMAND... OWN_NUMBER PEER_NUMBER" prints, as a batch of ip.
for_each_end() {
	local peer

	for peer in "${peers[@]}"; do "$@" "$peer" $((peer + 1)); done | ip -n sender -batch - &&
		for peer in "${peers[@]}"; do "$@" $((peer + 1)) "$peer"; done | ip -n receiver -batch -
}

open_esp() {
	# Without it, ESP gets no GSO or GRO.
	modprobe esp4_offload && for_each_end esp_states
}

# What misses its policy leaves in the clear, at a fraction of the cost.
close_esp() {
	local used

	used=$(ip -n receiver -stats xfrm state | grep -c ' use [0-9]')
	((used >= ${#peers[@]})) || { echo "bench: only $used of ESP's states were used" >&2 && return 1; }
	at_both_ends $'xfrm policy flush\nxfrm state flush' && for_each_end esp_addresses delete
}

# wireguard_end NAMESPACE DEVICE_NUMBER OWN_KEY WORDS_OF_WG...
wireguard_end() {
	ip -n "$1" link add "carry$2" type wireguard &&
		ip netns exec "$1" wg set "carry$2" listen-port $((51820 + $2)) private-key /dev/stdin "${@:4}" <<<"$3"
}

open_wireguard() {
	local secret public key peer known=()

	secret=$(wg genkey) && public=$(wg pubkey <<<"$secret") || return
	for peer in "${peers[@]}"; do
		key=$(wg genkey) && known+=(peer "$(wg pubkey <<<"$key")" allowed-ips "198.51.100.$peer") &&
			wireguard_end sender "$peer" "$key" peer "$public" endpoint 192.0.2.2:51821 \
				allowed-ips "198.51.100.$((peer + 1))" && address_peer "$peer" || return
	done
	wireguard_end receiver 1 "$secret" "${known[@]}" && address_server
}

close_wireguard() {
	delete_devices
}

# The MTU leaves room for IP, UDP and a record.
open_tun() {
	local device=$'tuntap add carry1 mode tun\nlink set carry1 mtu '$((1500 - 20 - 8 - 22))

	modprobe tun && at_both_ends "$device" && address_peer 1 && address_server
}

close_tun() {
	delete_devices
}

# ovpn_end NAMESPACE OWN_NUMBER PEER_NUMBER: its default MTU is lower than IPv4 and UDP need.
ovpn_end() {
	ip -n "$1" link add carry1 mtu $((1500 - 20 - 8 - 24)) type ovpn &&
		start_end "$1" ready build/tests/bench/ovpn carry1 "192.0.2.$2" "192.0.2.$3"
}

open_ovpn() {
	modprobe ovpn && ovpn_end receiver 2 1 && ovpn_end sender 1 2 && address_peer 1 && address_server
}

close_ovpn() {
	delete_devices && stop_ends
}

# open_kdtls CASE
open_kdtls() {
	local suite=TLS_AES_128_GCM_SHA256 peer known=()

	[[ $1 != *chacha20 ]] || suite=TLS_CHACHA20_POLY1305_SHA256
	for peer in "${peers[@]}"; do
		known+=(--psk "peer$peer:$TUNNEL_KEY" --allow "peer$peer=198.51.100.$peer")
	done
	start_end receiver listening build/bin/kdtls tunnel server 192.0.2.2 4433 --dev carry1 \
		--ciphers $suite "${known[@]}" && address_server || return
	for peer in "${peers[@]}"; do
		start_end sender " up" build/bin/kdtls tunnel client 192.0.2.2 4433 --dev "carry$peer" \
			--ciphers $suite --psk "peer$peer:$TUNNEL_KEY" --allow "198.51.100.$((peer + 1))" &&
			address_peer "$peer" || return
	done
}

close_kdtls() {
	stop_ends
}

# is_bound NAMESPACE PORT
is_bound() {
	[[ $(ip netns exec "$1" ss -Hlun "sport = :$2") ]]
}

# start_socat NAMESPACE PORT ADDRESS ADDRESS: it says when it is ready only if it logs much more.
start_socat() {
	local until=$((SECONDS + 60))

	start_end "$1" starting sh -c 'echo starting && exec socat "$@"' socat "${@:3}" || return
	until is_bound "$1" "$2"; do
		((SECONDS < until)) || return
	done
}

# open_proxy CASE: from port 5000 to port 7000 of loopback. Both kinds use socat's best suite.
open_proxy() {
	local suite=ECDHE-ECDSA-AES128-GCM-SHA256 pki=build/tests/pki

	at_both_ends 'link set lo up' || return
	if [[ $1 == *socat ]]; then
		start_socat receiver 4433 "DTLS-SERVER:4433,cert=$pki/server.pem,key=$pki/server.key,verify=0,cipher=$suite" \
			UDP4:127.0.0.1:7000 &&
			start_socat sender 5000 UDP4-LISTEN:5000,bind=127.0.0.1 \
				"DTLS:192.0.2.2:4433,cafile=$pki/ca.pem,commonname=localhost"
	else
		start_end receiver listening build/bin/kdtls proxy server 192.0.2.2 4433 --to 127.0.0.1:7000 \
			--cert $pki/server.pem --key $pki/server.key --ciphers $suite &&
			start_end sender listening build/bin/kdtls proxy client 192.0.2.2 4433 --from 127.0.0.1:5000 \
				--ca $pki/ca.pem --name localhost
	fi
}

close_proxy() {
	stop_ends
}

# tunnel open|close CASE [ACTION]: the one that the case's name asks for, if any
tunnel() {
	local kind count=1 peers

	case $2 in
	esp | *-esp | *-esp/*) kind=esp ;;
	proxy-*) kind=proxy ;;
	*wireguard*) kind=wireguard ;;
	*-ovpn) kind=ovpn ;;
	*-openconnect*) kind=openconnect ;;
	*-kdtls*) kind=kdtls ;;
	iperf-*ssl*) kind=tun ;;
	*) return 0 ;;
	esac
	[[ $2 != */* ]] || count=${2#*/}
	mapfile -t peers < <(seq 1 2 $((2 * count)))
	"$1_$kind" "${@:2}"
}
