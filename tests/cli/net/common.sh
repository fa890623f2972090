# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# For the tests of addresses, routes and DNS. The hub is ann's router, and bob is the internet. The
# server is at $host, which is not on ann's link. The script gets an /etc of its own, and openresolv.
if [[ ! -v KDTLS_TEST_OWN_MOUNTS ]]; then
	KDTLS_TEST_OWN_MOUNTS=1 exec unshare --mount "$0"
fi
source tests/cli/tunnel/common.sh

host=198.51.100.1
# The hub's link to ann, and her address on it
link=ann
link_address=192.0.2.2
ann=(--psk "ann:$psk" --address 10.8.0.2/24 --address fd08::2/64)
hub=("${keys[@]}" "${anyone[@]}" --address 10.8.0.1/24 --address fd08::1/64)
everything=(--route 0.0.0.0/0 --route ::/0)

own_files() {
	local openresolv layers=/run/kdtls-test-etc

	openresolv=$(realpath build/tests/cli/net/openresolv) && mkdir -p $layers &&
		mount -t tmpfs tmpfs $layers && mkdir $layers/{upper,work} &&
		mount -t overlay -o "lowerdir=$openresolv/etc:/etc,upperdir=$layers/upper,workdir=$layers/work" etc /etc &&
		mount -t overlay -o "lowerdir=$openresolv:/usr" usr /usr &&
		mkdir -p /run/resolvconf && mount -t tmpfs tmpfs /run/resolvconf &&
		rm -f /etc/resolv.conf && : >/etc/hosts &&
		printf 'nameserver 192.0.2.1\n' | resolvconf -a wire &&
		cp /etc/resolv.conf "$scratch/resolv.conf"
}
own_files || exit
export RES_OPTIONS="timeout:1 attempts:1"

new_internet() {
	new_network ann bob &&
		inside hub sysctl -q net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 &&
		ip -n bob route add default via 198.51.100.1 &&
		ip -n bob route add default via 2001:db8:3::1 &&
		ip -n ann route add default via 192.0.2.1 &&
		ip -n ann route add default via 2001:db8:2::1
}

# dial OPTION...: starts ann's client, after killing the last one.
dial() {
	start_client ann "$@" && prints ann " up"
}

# The kernel's own routes come and go with duplicate address detection.
routing_state() {
	ip -n ann -batch - <<<$'rule show\nroute show table all' | awk '!/proto kernel/ || /table [0-9]/'
	ip -n ann -6 rule show
	inside ann sysctl net.ipv4.conf.{all,default,wire} | cksum
	cat /etc/resolv.conf
}

# $state names the copy, if there are several.
remember_state() {
	routing_state >"$scratch/${state:-state}"
}

is_state() {
	diff <(sort "$scratch/${state:-state}") <(routing_state | sort)
}

# goes_by DEVICE ADDRESS...
goes_by() {
	local address

	for address in "${@:2}"; do
		[[ $(ip -n ann route get "$address" ipproto tcp dport 80 2>&1) == *" dev $1 "* ]] ||
			{ ip -n ann route get "$address" ipproto tcp dport 80; return 1; }
	done
}

quietly() {
	"$@" >/dev/null 2>&1
}

# comes_to_go_by DEVICE ADDRESS...
comes_to_go_by() {
	await quietly goes_by "$@" || goes_by "$@"
}

# Captures all that ann sends besides DTLS and link-local traffic, and the mark of capture_so_far().
# A fragmented packet is judged by its first fragment. With "inbound", libpcap would miss packets.
watch_wire() {
	local hub_mac

	read -r _ _ hub_mac _ < <(ip -n hub -brief link show "$link")
	run_in wire hub tcpdump -Z root -nl --immediate-mode -i "$link" "udp dst port 9 or
		(not ether src $hub_mac and (ip or ip6) and not udp dst portrange 4433-4434 and
		 not (ip and ip[6:2] & 0x1fff != 0) and
		 not (ip6 and ip6[6] = 44 and (ip6[42:2] & 0xfff8 != 0 or ip6[50:2] = 4433)) and
		 not src net fe80::/10 and not dst net ff02::/16 and
		 not (icmp6 and ip6[40] >= 133 and ip6[40] <= 136))"
	prints wire "listening on"
}

# Sets $captured, once tcpdump has caught up. Each mark has its own length.
marks=0
capture_so_far() {
	marks=$((marks + 1))
	inside hub bash -c "printf %${marks}s >/dev/udp/$link_address/9" &&
		prints wire ".9: UDP, length $marks" || return
	captured=$(sed '/\.9: UDP/d' "$scratch/wire.out")
}

nothing_leaked() {
	capture_so_far && equal "$captured" ""
}

# Sends UDP, TCP and ICMP to the internet, the gateway and the server, in both families. An echo reply
# is the one ICMP message whose type and code do not look like a port to a routing rule.
send_everywhere() {
	inside hub ping -nq -c 1 -W 0.1 "$link_address" >/dev/null
	# shellcheck disable=SC2016 # for the inner shell
	inside ann bash -c 'for address in 198.51.100.{1,2} 192.0.2.1 2001:db8:{2::1,3::1,3::2}; do
		: >/dev/tcp/$address/4433 &
		connects+=($!)
		echo >/dev/udp/$address/53
		echo >/dev/udp/$address/65535
		ping -nq -c 1 -W 0.1 $address
	done; kill "${connects[@]}"; true' >/dev/null 2>&1
}

leaks_nothing() {
	send_everywhere && nothing_leaked
}

reaches_internet() {
	reaches ann 198.51.100.2 && reaches ann 2001:db8:3::2
}
