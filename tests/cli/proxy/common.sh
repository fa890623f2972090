# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# A chain of four programs: "talker", the proxies "client" and "server", and "service".

# A namespace of its own frees a test from undoing its changes.
[[ -v KDTLS_TEST_HAS_NETWORK ]] || KDTLS_TEST_HAS_NETWORK=1 exec unshare --net "$0"
source tests/support/programs.sh

ip link set lo up
helpers=build/tests/cli/proxy
key=(--psk "ann:$psk")

# With $header set, it demands PROXY headers.
start_service() {
	start service $helpers/service 7000 ${header:+header} && prints service listening
}

# start_server OPTION...
start_server() {
	start server kdtls proxy server :: 4433 --to 127.0.0.1:7000 "$@" && prints server listening
}

# start_client OPTION...: also starts the talker. $from and $via choose other addresses.
start_client() {
	start client kdtls proxy client "${via:-127.0.0.1}" 4433 --from "${from:-127.0.0.1}:5000" "$@" &&
		prints client listening && start_talker $helpers/talker 127.0.0.1 5000
}

# start_talker COMMAND...
start_talker() {
	said=0
	start talker "$@"
}

# talk WORD...: has the talker do that, and waits until it has.
talk() {
	say talker "$*" || return
	prints talker "done $((++said))" || { show client && show server && false; }
}

# status_of ROLE FILTER
status_of() {
	kdtls proxy status --json | jq -c ".[] | select(.role == \"$1\") | $2"
}

# status_is ROLE FILTER VALUE
status_is() {
	equal "$(status_of "$1" "$2")" "$3"
}

# status_becomes ROLE FILTER VALUE
status_becomes() {
	await status_is "$@" >/dev/null || status_is "$@"
}

has_logged() {
	(($(grep -cF -- "$2" "$scratch/$1.err") >= $3))
}

# reload NAME TEXT: waits for one more line with TEXT.
reload() {
	local count

	count=$(grep -cF -- "$2" "$scratch/$1.err")
	kill -HUP "${pids[$1]}" || return
	await has_logged "$1" "$2" $((count + 1)) || { show "$1" && false; }
}

ends() {
	kill -TERM "${pids[$1]}" && exits "$1" 0
}

on_lan() {
	nsenter --net="/proc/${pids[lan]}/ns/net" "$@"
}

# start_on_lan NAME COMMAND...
start_on_lan() {
	start "$1" nsenter --net="/proc/${pids[lan]}/ns/net" "${@:2}"
}

# The LAN also has 198.51.100.2, which is on no network of this side.
make_lan() {
	start lan unshare --net sh -c 'echo ready; exec cat' && prints lan ready && ip -batch - <<-END &&
		link add wire type veth peer wire netns ${pids[lan]}
		address add 192.0.2.1/24 dev wire
		address add 192.0.2.9/24 dev wire
		address add 2001:db8::1/64 dev wire nodad
		address add 2001:db8::9/64 dev wire nodad
		address add fe80::1/64 dev wire nodad
		link set wire up
		route add default via 192.0.2.2
	END
		on_lan ip -batch - <<-END
			link set lo up
			address add 192.0.2.2/24 dev wire
			address add 198.51.100.2/32 dev wire
			address add 2001:db8::2/64 dev wire nodad
			address add fe80::2/64 dev wire nodad
			link set wire up
			route add 192.0.2.9 dev wire src 192.0.2.2
		END
}
