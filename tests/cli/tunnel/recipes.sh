# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Runs the commands of docs/tunnel-recipes.md as they stand. Each machine is a namespace and a
# folder of the same name. Their eth0 share a bridge in "outside", which is also their default router.
source tests/cli/tunnel/common.sh

page=docs/tunnel-recipes.md
# The machine that the page calls "client", and the variables of each machine's commands
client=client
declare -A variables

# add_namespace NAME NUMBER
add_namespace() {
	numbers[$1]=$2
	rm -rf "${scratch:?}/$1" && mkdir "$scratch/$1" && ip netns add "$1" && ip -n "$1" link set lo up
}

# add_machine NAME NUMBER: its outer addresses end in NUMBER.
add_machine() {
	add_namespace "$@" && ip -n outside link add "to$2" up master wire type veth peer eth0 netns "$1" &&
		ip -n "$1" -batch - <<-END
			link set eth0 up
			address add 192.0.2.$2/24 dev eth0
			address add 2001:db8::$2/64 dev eth0 nodad
			route add default via 192.0.2.254
			route add default via 2001:db8::254
		END
}

# Whatever the outside sends to an inner address goes to the server.
new_outside() {
	delete_network
	add_namespace outside 254 && ip -n outside -batch - <<-END && add_machine server 1
		link add wire up address 02:00:00:00:00:fe type bridge mcast_snooping 0
		address add 192.0.2.254/24 dev wire
		address add 2001:db8::254/64 dev wire nodad
		route add 10.8.0.0/16 via 192.0.2.1
		route add fd08::/16 via 2001:db8::1
	END
}

# commands HEADING: each as "MACHINE# COMMAND", with any further lines, and then a NUL.
# The prompt "$" counts as "#".
commands() {
	awk -v heading="$1" '
		/^#/ { sub(/^#+ /, ""); within = $0 == heading; next }
		!within || !sub(/^    /, "") { next }
		/^[a-z]*[$] / { sub(/[$]/, "#") }
		{ printf("%s%s", !count++ ? "" : /^[a-z]*# / ? "\0" : "\n", $0) }
		END { if (count) printf("\0") }' $page
}

# Stands in for the real one, between the machines' folders.
scp() {
	local arguments=("${@/#server:/../server/}")

	cp "${arguments[@]/#client:/../$CLIENT/}"
}
export -f scp

# run_on MACHINE COMMAND: one that stays is named after its machine, and is waited for.
run_on() {
	local word=" up" shell

	read -ra shell <<<"${variables[$1]:-}"
	shell=(env -C "$scratch/$1" "${shell[@]}" "CLIENT=$client" "NAME=$client"
		"SERVER_PID=${pids[server]:-}" bash -c)
	echo "$1# $2"
	if [[ $2 != *'&' ]]; then
		inside "$1" "${shell[@]}" "$2"
		return
	fi
	[[ $1 != server ]] || word=listening
	run_in "$1" "$1" "${shell[@]}" "exec ${2%&}"
	prints "$1" "$word"
}

# follow HEADING [MACHINE...]: runs that section's commands. "both" means these machines, if given.
follow() {
	local steps step machine machines both=("${@:2}")

	((${#both[@]})) || both=(server "$client")
	mapfile -d '' steps < <(commands "$1")
	at_least 1 "commands under '$1'" "${steps[@]}" || return
	for step in "${steps[@]}"; do
		case ${step%%#*} in
		both) machines=("${both[@]}") ;;
		client) machines=("$client") ;;
		*) machines=("${step%%#*}") ;;
		esac
		for machine in "${machines[@]}"; do
			run_on "$machine" "${step#*# }" || return
		done
	done
}

new_link() {
	new_outside && add_machine client 2 && follow "The guard" && follow "Configure the link" &&
		follow "Start the link"
}

# guard_drops MACHINE CHAIN
guard_drops() {
	inside "$1" nft --json list chain inet guard "$2" | jq '[.. | .packets? // empty] | add'
}

remove_guard() {
	inside "$1" nft delete table inet guard
}

# pings_received NAMESPACE
pings_received() {
	inside "$1" nstat --ignore --noupdate --zeros IcmpInEchos Icmp6InEchos |
		awk '{ sum += $2 } END { print sum }'
}

# is_kept_out CHAIN RECEIVER PING_ARGUMENT...: a ping from outside is dropped by that chain of the
# server's guard, and reaches RECEIVER once the guard is gone.
is_kept_out() {
	local dropped received

	follow "The guard" server >/dev/null && dropped=$(guard_drops server "$1") &&
		received=$(pings_received "$2") && ! answers outside "${@:3}" &&
		await exceeds "$dropped" guard_drops server "$1" &&
		equal "$(pings_received "$2")" "$received" && remove_guard server &&
		await gets_through "$received" "${@:2}" && follow "The guard" server >/dev/null
}

# gets_through RECEIVED_BEFORE RECEIVER PING_ARGUMENT...
gets_through() {
	answers outside "${@:3}"
	exceeds "$1" pings_received "$2"
}

# as_outsider ADDRESS COMMAND...: while the outside has ADDRESS too.
as_outsider() {
	local status=0

	ip -n outside address add "$1" dev lo || return
	"${@:2}" || status=$?
	ip -n outside address delete "$1" dev lo 2>/dev/null && return $status
}

# Records all that crosses the outer network with an inner address or for an overlay's port.
watch_outside() {
	run_in watcher outside tcpdump -Z root -nl --immediate-mode -i wire "(ip or ip6) and
		(net 10.8.0.0/16 or net fd08::/16 or dst port (9 or 4789 or 6081 or 16385))"
	prints watcher "listening on"
}

# A last datagram shows that the watcher has caught up.
saw_no_plaintext() {
	inside server bash -c 'echo >/dev/udp/192.0.2.254/9' && prints watcher "> 192.0.2.254.9:" &&
		equal "$(grep -v '> 192.0.2.254.9:' "$scratch/watcher.out")" ""
}

# shut_down MACHINE SIGNAL
shut_down() {
	local -A statuses=([KILL]=137)

	kill "-$2" "${pids[$1]}" && exits "$1" "${statuses[$2]:-0}"
}
