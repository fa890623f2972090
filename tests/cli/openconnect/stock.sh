# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# Debian's unmodified ocserv and openconnect, for the tests and the benchmark. A release's programs
# run as "chroot $stock/RELEASE PROGRAM", where the test certificates have their usual relative path.

stock=/run/kdtls-stock
stock_ocserv=(ocserv --foreground --log-stderr --config /etc/ocserv/test.conf)

# mount_stock RELEASE: its /usr, and a copy of what the programs need of the rest
mount_stock() {
	local root=$stock/$1 shipped=build/tests/cli/openconnect/stock/$1

	mkdir -p "$root" && mount -t tmpfs -o mode=755 tmpfs "$root" &&
		mkdir -p "$root"/{build/tests/pki,dev,etc/{alternatives,pam.d},proc,run,tmp,usr,var/lib/ocserv/run} &&
		cp -a "$shipped"/{bin,lib,lib64,sbin} "$root" && cp -a "$shipped/var/run" "$root/var" &&
		cp -a "$shipped"/etc/{group,ld.so.cache,nsswitch.conf,ocserv,passwd,shadow} "$root/etc" &&
		cp -a "$shipped/etc/alternatives/awk" "$root/etc/alternatives" &&
		mount --bind -o ro "$shipped/usr" "$root/usr" && mount --bind -o ro build/tests/pki "$root/build/tests/pki" &&
		mount --bind /dev "$root/dev" && mount -t proc proc "$root/proc" &&
		echo "nameserver 192.0.2.1" >"$root/etc/resolv.conf" || return
	[[ -e /dev/net/tun ]] || modprobe tun
}

unmount_stock() {
	umount --lazy "$stock/$1"
}

# configure_ocserv RELEASE LINE...: Debian's settings, with a login by certificate on port 4433.
# A line replaces all earlier ones of its name, but not those among the arguments. A bare name
# only removes them.
configure_ocserv() {
	local folder=$stock/$1/etc/ocserv pki=/build/tests/pki

	replace_settings 'auth = certificate' 'cert-user-oid = 2.5.4.3' 'tcp-port = 4433' 'udp-port = 4433' \
		"server-cert = $pki/server.pem" "server-key = $pki/server.key" "ca-cert = $pki/ca.pem" \
		ipv4-netmask route dns default-domain <"$folder/ocserv.conf" | replace_settings "${@:2}" >"$folder/test.conf"
}

replace_settings() {
	local IFS='|'

	grep -Ev "^(#|$|(${*%% *}) *=)" && printf '%s\n' "$@" | grep '='
}

# openconnect_options ADDRESS: how openconnect finds and checks the server there.
openconnect_options() {
	echo "--cafile=build/tests/pki/ca.pem --resolve=localhost:$1 https://localhost:4433"
}

# openconnect_identity NAME
openconnect_identity() {
	echo "--certificate=build/tests/pki/$1.pem --sslkey=build/tests/pki/$1.key"
}
