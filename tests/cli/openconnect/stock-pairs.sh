# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# Runs the script that sources this once for each pairing, SERVER/CLIENT. Each end is "ours", or the
# Debian release whose stock program it is. The runs mostly wait for timers, so they go side by side,
# each with mounts and network namespaces of its own. A script may set $pairings, and so may
# KDTLS_TEST_PAIRINGS: "trixie/trixie" tries the tests themselves on the stock pair.
#
# The network is that of tests/cli/net.

run_pairings() {
	local pairing line ended results=0 status=0
	local -A runs

	outputs=$(mktemp -d)
	trap 'rm -rf "$outputs"' EXIT
	for pairing; do
		KDTLS_TEST_PAIRING=$pairing "$0" >"$outputs/${pairing/\//-}" 2>&1 &
		runs[$pairing]=$!
	done
	for pairing; do
		wait "${runs[$pairing]}" || status=1
		ended=false
		while IFS= read -r line; do
			if [[ $line =~ ^((not )?ok)\ [0-9]+\ -\ (.*) ]]; then
				echo "${BASH_REMATCH[1]} $((++results)) - ${pairing%/*} server, ${pairing#*/} client: ${BASH_REMATCH[3]}"
			elif [[ $line == 1..* ]]; then
				ended=true
			else
				echo "$line"
			fi
		done <"$outputs/${pairing/\//-}"
		$ended || status=1
	done
	echo "1..$results"
	return $status
}

if [[ ! -v KDTLS_TEST_PAIRING ]]; then
	# shellcheck disable=SC2086 # these are words
	run_pairings ${KDTLS_TEST_PAIRINGS:-${pairings:-ours/ours ours/bookworm ours/trixie bookworm/ours trixie/ours}}
	exit
fi

source tests/cli/net/common.sh

server=${KDTLS_TEST_PAIRING%/*} client=${KDTLS_TEST_PAIRING#*/}
release=${server/ours/${client/ours/trixie}}
source tests/cli/openconnect/stock-ends.sh

# openconnect tries UDP again only once a minute.
patience=${KDTLS_TEST_PATIENCE:-150}
# The seconds between the probes for a dead peer
probe_interval=2

mkdir -p /run/netns && mount -t tmpfs tmpfs /run/netns && mount_stock "$release" || exit

# new_hub OPTION...: a new network, with a server that knows no session
new_hub() {
	rm -rf "$scratch/sessions"
	new_internet && inside hub nft -f - <<-END && hub_runs "$@"
		table inet count {
			counter udp_in {}; counter udp_out {}; counter tcp_in {}; counter tcp_out {}
			chain in {
				type filter hook input priority 0
				meta length > 1000 udp dport 4433 counter name udp_in
				meta length > 1000 tcp dport 4433 counter name tcp_in
			}
			chain out {
				type filter hook output priority 0
				meta length > 1000 udp sport 4433 counter name udp_out
				meta length > 1000 tcp sport 4433 counter name tcp_out
			}
		}
	END
}

new_pair() {
	new_hub "${by_certificate[@]}" && joins ann client && travels_over udp
}

# is_carried_by udp|tcp COMMAND...: while it succeeds, large packets enter and leave the hub on that
# transport, and none on the other.
is_carried_by() {
	local counters name used=()

	inside hub nft reset counters >/dev/null && "${@:2}" && counters=$(inside hub nft list counters) || return
	for name in {udp,tcp}_{in,out}; do
		[[ ! $counters =~ $name\ \{[[:space:]]*packets\ [1-9] ]] || used+=("$name")
	done
	[[ ${used[*]} == "$1_in $1_out" ]]
}

# Our ends must also say so.
travels_over() {
	local -A names=([udp]=DTLS [tcp]=TLS)

	await slowly is_carried_by "$1" answers ann -W 3 -s 1000 10.8.0.1 || return
	! is_ours server || await slowly reports hub "any(.peers[]; .transport == \"${names[$1]}\")" || return
	! is_ours client || await slowly reports ann ".peers[0].transport == \"${names[$1]}\""
}

# Starts a slow TCP stream in each direction that does not end.
start_streams() {
	start_iperf 10.8.0.1 --bidir --time 3600 --bitrate 400K --length 4K --pacing-timer 200000 --interval 0 && still_stream
}

# has_read NAME BYTES: sets $bytes_read.
has_read() {
	read -r _ bytes_read <"/proc/${pids[$1]}/io" && ((bytes_read > $2))
}

# The same two TCP connections go on, for more than a socket can have held back.
still_stream() {
	local end

	for end in sink source; do
		has_read $end 0 || { show $end && return 1; }
		await slowly has_read $end $((bytes_read + 32768)) || return
	done
}

block_udp() {
	narrow_path ann 65535 "meta l4proto udp"
}

open_path() {
	narrow_path ann 65535
}

# The session of the first login has lasted.
kept_session() {
	local before=${inner[ann]}

	comes_up ann && equal "${inner[ann]}" "$before"
}
