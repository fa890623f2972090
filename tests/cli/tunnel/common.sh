# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# Three namespaces: "hub" runs the server, and has a veth pair to each of "ann" and "bob". A
# tunnel process is named after its namespace. Inside the tunnel, hub is 10.8.0.1 and fd08::1,
# ann's addresses end in 2, and bob's in 3.
source tests/support/programs.sh

# Lease files go here.
export STATE_DIRECTORY=$scratch

declare -A numbers=([hub]=1 [ann]=2 [bob]=3)
declare -A hub_address=([ann]=192.0.2.1 [bob]=198.51.100.1)
keys=(--psk "ann:$psk" --psk "bob:${psk}ff")
anyone=(--allow 10.8.0.0/24 --allow fd08::/64)

# inside NAMESPACE COMMAND...
inside() {
	nsenter --net="/run/netns/$1" "${@:2}"
}

# run_in NAME NAMESPACE COMMAND...
run_in() {
	start "$1" nsenter --net="/run/netns/$2" "${@:3}"
}

# join NAMESPACE: links it to the hub. The link is called "wire" in NAMESPACE, and NAMESPACE
# at the hub.
join() {
	local network=${hub_address[$1]%.1} number=${numbers[$1]}

	ip netns add "$1" &&
		ip -n hub -batch - <<-END &&
			link add $1 up type veth peer wire netns $1
			address add $network.1/24 dev $1
			address add 2001:db8:$number::1/64 dev $1 nodad
		END
		ip -n "$1" -batch - <<-END
			link set lo up
			link set wire up
			address add $network.2/24 dev wire
			address add 2001:db8:$number::2/64 dev wire nodad
		END
}

delete_network() {
	local namespace

	stop_all
	for namespace in "${!numbers[@]}"; do
		[[ ! -e /run/netns/$namespace ]] || ip netns delete "$namespace"
	done
}
trap 'delete_network; rm -rf "$scratch"' EXIT

# new_network CLIENT...
new_network() {
	local client

	delete_network
	rm -f "$scratch"/*.leases
	ip netns add hub && ip -n hub link set lo up || return
	for client; do
		join "$client" || return
	done
}

# number NAMESPACE [DEVICE]: assigns the inner addresses.
number() {
	ip -n "$1" -batch - <<-END
		address replace 10.8.0.${numbers[$1]}/24 dev ${2:-dtls0}
		address replace fd08::${numbers[$1]}/64 dev ${2:-dtls0} nodad
	END
}

# start_server OPTION...
start_server() {
	run_in hub hub kdtls tunnel server :: 4433 "$@"
	prints hub listening
}

# start_client NAMESPACE OPTION...: $host overrides the server's address.
start_client() {
	run_in "$1" "$1" kdtls tunnel client "${host:-${hub_address[$1]}}" 4433 "${@:2}"
}

# connect NAMESPACE OPTION...
connect() {
	start_client "$@" && prints "$1" " up" && number "$1"
}

# new_tunnel OPTION...: from ann to the hub, with these options at both ends.
new_tunnel() {
	new_network ann && start_server "${keys[@]}" "${anyone[@]}" "$@" && number hub &&
		connect ann --psk "ann:$psk" "$@"
}

# answers NAMESPACE PING_ARGUMENT...
answers() {
	inside "$1" ping -nq -c 1 -W 1 "${@:2}" >/dev/null 2>&1
}

reaches() {
	await answers "$@" || { show hub && show "$1" && false; }
}

# times_up NAME: how often it has attached a peer.
times_up() {
	grep -cw up "$scratch/$1.err"
}

# exceeds NUMBER COMMAND...: whether COMMAND prints a larger number.
exceeds() {
	(($("${@:2}") > $1))
}

# link_counter NAMESPACE JQ_PATH
link_counter() {
	ip -n "$1" -json -stats -stats link show dtls0 | jq ".[0].stats64.$2"
}

# counter NAMESPACE NAME
counter() {
	inside "$1" kdtls stats --json | jq ".. | .$2? // empty"
}

# cannot_spoof NAMESPACE ADDRESS: packets that it sends with that spoofed source are dropped.
cannot_spoof() {
	local before

	before=$(link_counter hub rx.frame_errors)
	ip -n "$1" address replace "$2/32" dev dtls0 && ! answers "$1" -I "$2" 10.8.0.1 &&
		await exceeds "$before" link_counter hub rx.frame_errors
}

has_carrier() {
	[[ $(ip -n "$1" link show dtls0) == *LOWER_UP* ]]
}

lacks_carrier() {
	[[ $(ip -n "$1" link show dtls0) == *NO-CARRIER* ]]
}

lacks_device() {
	! ip -n "$1" link show dtls0 2>/dev/null
}

# ends NAME SIGNAL: on that signal it exits with status 0 and removes its device.
ends() {
	kill "-$2" "${pids[$1]}" && exits "$1" 0 && lacks_device "$1"
}

# start_iperf ADDRESS OPTION...: from ann to the hub
start_iperf() {
	run_in sink hub iperf3 --server --one-off --forceflush
	prints sink listening && run_in source ann iperf3 --json --client "$@"
}

# iperf_shows JQ_CONDITION: on the totals of the test, once that is over.
iperf_shows() {
	patience=$((3 * patience)) exits source 0 || return
	jq --exit-status "(.error | not) and (.end | $1)" "$scratch/source.out" ||
		{ jq '.error // (.end | del(.streams))' "$scratch/source.out" && false; }
}

# carries_tcp ADDRESS OPTION...: iperf3 stops counting when its last write returns.
carries_tcp() {
	start_iperf "$1" --bytes 4M --window 128K "${@:2}" &&
		iperf_shows '.sum_received.bytes > 3 * 1048576'
}

# carries_udp ADDRESS MOST_PERCENT_LOST
carries_udp() {
	start_iperf "$1" --udp --bitrate 2M --length 1200 --blockcount 400 &&
		iperf_shows ".sum_received | .packets > 300 and .lost_percent <= $2"
}

# Starts a stream that does not end, and waits until it flows.
flood() {
	start_iperf 10.8.0.1 --time 600 "$@" && await exceeds 1000000 link_counter hub rx.bytes
}

# watch NAME NAMESPACE DEVICE
watch() {
	run_in "$1" "$2" tcpdump -Z root -nlA --immediate-mode -i "$3"
	prints "$1" "listening on"
}

# A ping whose payload repeats this word
secret=SECRET
secret_ping=(-p 534543524554)

# narrow NAMESPACE LINK MTU [MATCH...]: silently drops incoming packets that exceed MTU or match.
narrow() {
	local match

	{
		echo "table inet $2"
		echo "delete table inet $2"
		# This priority runs before IP reassembly.
		echo "table inet $2 { chain path { type filter hook prerouting priority -450;"
		for match in "meta length > $3" "${@:4}"; do
			echo "iifname $2 $match drop"
		done
		echo "}; }"
	} | inside "$1" nft -f -
}

# narrow_path CLIENT MTU [MATCH...]: both ways. A veth pair would pass GSO packets on whole.
narrow_path() {
	ip -n hub link set "$1" gso_max_segs 1 && ip -n "$1" link set wire gso_max_segs 1 &&
		narrow hub "$1" "${@:2}" && narrow "$1" wire "${@:2}"
}

mtu_of() {
	local link

	link=$(ip -n "$1" link show dtls0) && [[ $link =~ mtu\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

is_mtu() {
	(($(mtu_of "$1") == $2))
}

# gets_mtu NAMESPACE MTU
gets_mtu() {
	await is_mtu "$@" || { mtu_of "$1" && show "$1" && false; }
}

# carries_tcp_both_ways ADDRESS: in turn, as iperf3's --bidir ends when either way has its bytes.
carries_tcp_both_ways() {
	local way

	for way in "" --reverse; do
		start_iperf "$1" --bytes 512K --window 32K $way &&
			iperf_shows '.sum_received.bytes > 262144' || return
	done
}

# The options of a client with the certificate NAME, for an unquoted expansion
certificate_options() {
	echo --ca "$pki/ca.pem" --name localhost --cert "$pki/$1.pem" --key "$pki/$1.key"
}

# connect_with_certificate NAMESPACE NAME
connect_with_certificate() {
	# shellcheck disable=SC2046 # these are words
	connect "$1" $(certificate_options "$2")
}

# is_refused NAMESPACE WORDS OPTION...
is_refused() {
	local before

	before=$(times_up hub)
	start_client "$1" "${@:3}" && prints "$1" "$2" && equal "$(times_up "$1")" 0 &&
		equal "$(times_up hub)" "$before" && lacks_carrier "$1"
}

# refuses_certificate NAMESPACE WORDS NAME
refuses_certificate() {
	# shellcheck disable=SC2046 # these are words
	is_refused "$1" "$2" $(certificate_options "$3")
}

# status NAMESPACE JQ_FILTER: on the first tunnel there.
status() {
	inside "$1" kdtls tunnel status --json | jq --raw-output --compact-output ".[0] | $2"
}

# status_is NAMESPACE JQ_FILTER VALUE
status_is() {
	equal "$(status "$1" "$2")" "$3"
}

times_printed() {
	grep -c -- "$2" "$scratch/$1.err"
}

# reload NAME [WORDS]: waits until it has printed WORDS, by default "reloaded", once more.
reload() {
	local words=${2:-reloaded} before

	before=$(times_printed "$1" "$words")
	kill -HUP "${pids[$1]}" || return
	await exceeds "$before" times_printed "$1" "$words" || { show "$1" && false; }
}

# addresses_of NAMESPACE: those of dtls0, with their lengths.
addresses_of() {
	ip -n "$1" -json address show dtls0 scope global |
		jq -r '[.[].addr_info[] | select(.local) | "\(.local)/\(.prefixlen)"] | join(" ")'
}
