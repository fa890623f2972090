# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# The OpenConnect tunnels of tunnels.sh. Each end is Debian 13's stock program or kdtls-openconnect,
# with its defaults. The server's address is 198.51.100.1, and its client's is the next.
. tests/cli/openconnect/stock.sh

readonly STOCK_RELEASE=trixie INNER_NETWORK=198.51.100.0/30

# runs_ours server|client CASE
runs_ours() {
	[[ $2 =~ -kdtls-openconnect(-tcp|-$1)?$ ]]
}

# start_openconnect_server CASE STOCK_ROOT
start_openconnect_server() {
	local pki=build/tests/pki

	if runs_ours server "$1"; then
		start_end receiver listening build/bin/kdtls-openconnect server 192.0.2.2 4433 --dev carry1 \
			--cert $pki/server.pem --key $pki/server.key --ca $pki/ca.pem --pool $INNER_NETWORK \
			--sessions "$2/tmp/sessions" --leases "$2/tmp/leases"
	else
		# Otherwise it draws an address, and may find none in so small a network.
		mkdir "$2/users" && echo "explicit-ipv4 = 198.51.100.2" >"$2/users/client" &&
			configure_ocserv $STOCK_RELEASE "ipv4-network = $INNER_NETWORK" "config-per-user = /users/" &&
			start_end receiver "sec-mod initialized" chroot "$2" "${stock_ocserv[@]}"
	fi
}

# start_openconnect_client CASE STOCK_ROOT
start_openconnect_client() {
	local openconnect

	openconnect="chroot $2 openconnect --non-inter $(openconnect_options 192.0.2.2) $(openconnect_identity client)"
	if runs_ours client "$1"; then
		start_end sender " up" build/bin/kdtls-openconnect client 192.0.2.2 4433 --dev carry1 \
			--login-command "$openconnect --authenticate"
	else
		# shellcheck disable=SC2086 # these are words
		start_end sender "Configured as" $openconnect --interface=carry1
	fi
}

# Prints the bytes that the server's TCP connections have received.
bytes_over_tls() {
	ip netns exec receiver ss -Htin 'sport = :4433' | grep -oP 'bytes_received:\K[0-9]+' | awk '{ sum += $1 } END { print sum + 0 }'
}

# is_carried CASE: a large ping is answered, on the transport of the case.
is_carried() {
	local before

	before=$(bytes_over_tls) && ip netns exec sender ping -nq -c 1 -W 1 -s 1200 198.51.100.1 >/dev/null 2>&1 &&
		{ [[ $1 == *-tcp ]] || (($(bytes_over_tls) - before < 1200)); }
}

# A routing rule blocks UDP, since a firewall would add to the cost of every packet.
open_openconnect() {
	local root=$stock/$STOCK_RELEASE until=$((SECONDS + 120))

	mount_stock $STOCK_RELEASE || return
	[[ $1 != *-tcp ]] || ip -n receiver rule add ipproto udp sport 4433 blackhole || return
	{ start_openconnect_server "$1" "$root" && start_openconnect_client "$1" "$root"; } 2>"$root/tmp/log" ||
		{ cat "$root/tmp/log" >&2 && return 1; }
	until is_carried "$1"; do
		((SECONDS < until)) || { echo "bench: $1 carries no ping" >&2 && return 1; }
		sleep 0.2
	done
}

# used_its_transport CASE
used_its_transport() {
	local sent percent

	sent=$(ip netns exec sender cat /sys/class/net/carry1/statistics/tx_bytes) &&
		percent=$((100 * $(bytes_over_tls) / sent)) || return
	if [[ $1 == *-tcp ]]; then ((percent >= 90)); else ((percent == 0)); fi ||
		{ echo "bench: TLS carried $percent% of the bytes of $1" >&2 && false; }
}

# thread_link NAMESPACE 0|1
thread_link() {
	ip netns exec "$1" sh -c "echo $2 >/sys/class/net/wire/threaded"
}

# run_time PID...: prints the nanoseconds that all their threads have run.
run_time() {
	local pid file time sum=0

	for pid; do
		for file in "/proc/$pid"/task/*/schedstat; do
			read -r time _ <"$file" && sum=$((sum + time))
		done
	done
	echo $sum
}

# share_ends CASE: prints the client's part of the cost, from a stream of its own. Usually the kernel
# receives a packet within the sender's call. Here each end of the link has a thread for that, whose
# time is that end's. So is that of the module's workers, unless both ends use them.
share_ends() {
	local client server streams=() client_time server_time

	! { runs_ours client "$1" && runs_ours server "$1"; } || return 0
	# The sender's thread is the older, also if both are left from an earlier row.
	thread_link sender 1 && thread_link receiver 1 &&
		client=$(pgrep --oldest '^napi/wire-') && server=$(pgrep --newest '^napi/wire-') || return
	ip netns exec receiver iperf3 --interval=0 --server >/dev/null 2>&1 &
	streams+=($!)
	sleep 1
	ip netns exec sender iperf3 --interval=0 --time=0 --client 198.51.100.1 >/dev/null 2>&1 &
	streams+=($!)
	sleep 1
	client+=" $(ip netns pids sender)" server+=" $(ip netns pids receiver)"
	! runs_ours client "$1" || client+=" $(pgrep '^kworker/')"
	! runs_ours server "$1" || server+=" $(pgrep '^kworker/')"
	# shellcheck disable=SC2086 # these are words
	{
		client_time=$(run_time $client) server_time=$(run_time $server)
		sleep 0.75
		client_time=$(($(run_time $client) - client_time)) server_time=$(($(run_time $server) - server_time))
	}
	kill -KILL "${streams[@]}" || return
	wait "${streams[@]}" 2>/dev/null
	thread_link sender 0 && thread_link receiver 0 &&
		echo "client_percent $(((200 * client_time / (client_time + server_time) + 1) / 2))"
}

# close_openconnect CASE ACTION
close_openconnect() {
	local status=0

	used_its_transport "$1" && { [[ $2 != instructions ]] || share_ends "$1"; } || status=$?
	[[ $1 != *-tcp ]] || ip -n receiver rule delete ipproto udp sport 4433 blackhole || return
	stop_ends && unmount_stock $STOCK_RELEASE && return $status
}
