# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# For the tests of kdtls client and kdtls server on an impaired path. The path is the loopback
# device of the script's own network namespace.
[[ -v KDTLS_TEST_OWN_NETWORK ]] || KDTLS_TEST_OWN_NETWORK=1 exec unshare -n "$0"
source tests/support/programs.sh

ip link set lo up mtu 1500
# This suite's handshake is the cheapest.
key=(--psk "id:$psk" --groups X25519 --ciphers TLS_AES_128_GCM_SHA256:TLS_PSK_WITH_AES_128_CCM)
# The record of this line is the only one that $long_record matches.
printf -v long_line '%01000d' 0
long_record='udp length > 1000'

# drop HOOK MATCH...
drop() {
	nft "table inet path { chain $1 { type filter hook $1 priority 0; ${*:2} counter drop; }; }"
}

has_dropped() {
	[[ $(nft list table inet path) == *"packets "[1-9]* ]]
}

netem() {
	tc qdisc replace dev lo root netem "$@"
}

# check TITLE COMMAND...: runs one test, then stops its programs and removes its impairments.
check() {
	expect "$@"
	stop_all
	nft flush ruleset
	tc qdisc del dev lo root 2>/dev/null
}

# connect OPTION...: starts the client, and waits until both ends are connected.
connect() {
	start client kdtls client ::1 $port "${key[@]}" --wait 0 "$@"
	prints client connected && prints server connected
}

# ends NAME STATUS [WORDS]: it exits with that status and prints WORDS. Without WORDS, it must
# not report a loss.
ends() {
	exits "$1" "$2" || return
	if (($# > 2)); then
		prints_at_end "$1" "$3"
	else
		! grep lost "$scratch/$1.err"
	fi
}

prints_at_end() {
	has_printed "$@" || { echo "$1 did not print '$2'" && show "$1" && false; }
}

# closes STATUS [WORDS]: ends the client's input, and checks its exit as 'ends' does.
closes() {
	end_input client && ends client "$@"
}

# stops STATUS [WORDS]: sends SIGTERM to the server, and checks its exit as 'ends' does.
stops() {
	kill -TERM "${pids[server]}" && ends server "$@"
}

# wrote NAME TEXT
wrote() {
	equal "$(<"$scratch/$1.out")" "$2"
}

# lines COUNT LENGTH...: writes so many numbered lines to $file. They take the lengths in turn.
file=$scratch/file
lines() {
	awk -v count="$1" -v lengths="${*:2}" 'BEGIN {
		kinds = split(lengths, length_of)
		for (i = 0; i < count; i++)
			printf "%0" length_of[i % kinds + 1] - 1 "d\n", i
	}' >"$file"
}

# feed NAME: writes $file to its input.
feed() {
	cat "$file" >&"${inputs[$1]}"
}

has_all_of() {
	cmp -s "$file" "$scratch/$1.out"
}
