# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154 # the variables are shared with the scripts that source this
#
# Starts either end of an OpenConnect tunnel, in the namespaces of tests/cli/tunnel/common.sh. $server
# and $client are each "ours", or a Debian release for its stock program. The programs of $release must
# be mounted; our client has its openconnect log in. The server is at $host, and every client calls its
# device dtls0.
source tests/cli/openconnect/stock.sh

root=$stock/$release
by_certificate=("--ca=$pki/ca.pem")
declare -A inner inner6
# This only assigns the addresses. The stock script takes seconds, at every reconnection.
# shellcheck disable=SC2016 # for openconnect's shell
script='[ $reason != connect ] || printf "%s dev dtls0\n" "link set up mtu $INTERNAL_IP4_MTU" \
	"address add $INTERNAL_IP4_ADDRESS/24" "address add $INTERNAL_IP6_NETMASK" | ip -batch -'

# is_ours server|client
is_ours() {
	[[ ${!1} == ours ]]
}

# hub_runs OPTION...: starts the server again as it was, or with other options. Those that begin
# with "--" are for ours, as one word each, and the others are lines for ocserv.
hub_runs() {
	local option ours=() lines=()

	(($# == 0)) || hub_options=("$@")
	for option in "${hub_options[@]}"; do
		if [[ $option == --* ]]; then ours+=("$option"); else lines+=("$option"); fi
	done
	if is_ours server; then
		run_in hub hub kdtls-openconnect server :: 4433 "${identity[@]}" --pool 10.8.0.0/24 --pool fd08::/64 \
			--sessions "$scratch/sessions" --keepalive "$probe_interval" "${ours[@]}" && prints hub listening
	else
		configure_ocserv "$release" 'ipv4-network = 10.8.0.0/24' 'ipv6-network = fd08::/64' \
			'ipv6-subnet-prefix = 128' "dpd = $probe_interval" 'log-level = 3' "${lines[@]}" &&
			run_in hub hub chroot "$root" "${stock_ocserv[@]}" && prints hub "sec-mod initialized"
	fi
}

# login_command OPTION...: prints a command that logs in, and prints the cookie.
login_command() {
	echo "chroot $root openconnect --authenticate $(openconnect_options "$host") $*"
}

# our_client NAMESPACE OPTION...: ocserv's IPv6 address has no prefix that would lead to the hub.
our_client() {
	local route=()

	is_ours server || route=(--route fd08::1)
	run_in "$1" "$1" kdtls-openconnect client "$host" 4433 --keepalive "$probe_interval" "${route[@]}" "${@:2}"
}

# with_cookie NAMESPACE OPTION...: starts the client with the login in $scratch/NAMESPACE.login.
with_cookie() {
	if is_ours client; then
		our_client "$1" --cookie-on-stdin "${@:2}" && say "$1" "$(<"$scratch/$1.login")"
	else
		# shellcheck disable=SC2046 # these are words
		run_in "$1" "$1" chroot "$root" openconnect --interface=dtls0 --script="$script" --cookie-on-stdin \
			$(openconnect_options "$host") "${@:2}" &&
			say "$1" "$(sed -n "s/^COOKIE='\(.*\)'$/\1/p" "$scratch/$1.login")"
	fi && end_input "$1"
}

# log_in NAMESPACE OPTION...: it reads any passwords from standard input.
log_in() {
	# shellcheck disable=SC2046 # these are words
	inside "$1" $(login_command "${@:2}") >"$scratch/$1.login"
}

# log_in_as NAMESPACE CERTIFICATE
log_in_as() {
	log_in "$1" --non-inter "$(openconnect_identity "$2")"
}

has_addresses() {
	has_ended "$1" || [[ $(ip -n "$1" -brief address show dtls0 2>&1) =~ (10\.8\.0\.[0-9]+).*\ (fd08:[0-9a-f:]+) ]]
}

# comes_up NAMESPACE: sets its $inner and $inner6.
comes_up() {
	await slowly has_addresses "$1" && ! has_ended "$1" && inner[$1]=${BASH_REMATCH[1]} inner6[$1]=${BASH_REMATCH[2]} &&
		await slowly answers "$1" 10.8.0.1
}

# joins NAMESPACE CERTIFICATE OPTION...: the client cannot log in a second time.
joins() {
	log_in_as "$1" "$2" && with_cookie "$1" "${@:3}" && comes_up "$1"
}

# slowly COMMAND...: for await, if the command takes several programs.
slowly() {
	"$@" || { read -rt 1 -u "$silence"; false; }
}

# reports NAMESPACE JQ_CONDITION
reports() {
	inside "$1" kdtls-openconnect status --json | jq --exit-status ".[0] | $2" >/dev/null
}

show_logs() {
	local name

	for name in hub ann; do
		[[ ! -e $scratch/$name.err ]] || tail -n 25 "$scratch/$name".{out,err} | cut -c1-220
	done
}

explained() {
	"$@" || { show_logs && false; }
}

# check TITLE COMMAND...: as expect, with the programs' logs after a failure. KDTLS_TEST_ONLY
# is a regular expression for the titles to run.
check() {
	local started=$SECONDS

	[[ $1 =~ ${KDTLS_TEST_ONLY:-.} ]] || return 0
	expect "$1" explained "${@:2}"
	echo "# $((SECONDS - started)) s"
}
