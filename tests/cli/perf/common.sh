# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the tests of kdtls perf, each in its own network namespace. They check counts and the
# effects of impairments, never speed.
[[ -v KDTLS_TEST_OWN_NETWORK ]] || KDTLS_TEST_OWN_NETWORK=1 exec unshare -n "$0"
source tests/support/programs.sh

ip link set lo up mtu 1500
key=(--psk "id:$psk")
result=$scratch/result

listen() {
	start server kdtls perf --listen ::1 $((++port)) "${key[@]}" --json "$@" &&
		prints server listening
}

perf() {
	kdtls perf ::1 $port "${key[@]}" --idle $patience "$@"
}

# measure OPTION...: one whole test, after which $result and server.out have only its lines.
measure() {
	: >"$scratch/server.out"
	perf --json --duration $patience "$@" >"$result" && prints server summary
}

# holds CONDITION: a jq expression on the client's summary. $lines are the client's
# intervals, and $far is the server's summary, which must agree with the client's.
holds() {
	cat "$result" "$scratch/server.out"
	jq -es --slurpfile far "$scratch/server.out" '$far[-1] as $far |
		map(select(.event == "interval")) as $lines | .[-1] |
		.event == "summary" and .tx == $far.rx and .rx == $far.tx and ('"$1)" "$result"
}
