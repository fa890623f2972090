# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
#
# For tests that install things. $root is a fresh Debian 12 with the kernel $release and its
# headers. It is deleted when the script exits.

if ((EUID == 0)) && [[ ! -v KDTLS_TEST_OWN_MOUNTS ]] && unshare --mount true 2>/dev/null; then
	KDTLS_TEST_OWN_MOUNTS=1 exec unshare --mount "$0"
fi

source tests/support/tap.sh

if [[ ! -v KDTLS_TEST_OWN_MOUNTS ]]; then
	skip "installing into a Debian root" "this needs root, and the right to mount"
	end_of_tests
	exit
fi

unset MAKEFLAGS MFLAGS MAKELEVEL
root=$scratch/root
version=$(sed -n 's/^VERSION := //p' Makefile)
trap 'umount -lq "$root"; rm -rf --one-file-system "$scratch"' EXIT

# require TITLE COMMAND...: like expect, for a step that the rest cannot do without.
require() {
	expect "$1" noting_failure "${@:2}"
	[[ ! -v step_failed ]] || { end_of_tests && exit 1; }
}

noting_failure() {
	"$@" || { step_failed=1 && false; }
}

# INITRD=No: the guest boots with an initramfs of its own.
in_root() {
	unshare --pid --kill-child --mount-proc --root="$root" /usr/bin/env -i HOME=/root \
		PATH=/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive INITRD=No "$@"
}

make_root() {
	local base

	base=$(tests/vm/root bookworm linux-image-amd64 linux-headers-amd64 tiny-initramfs \
		ca-certificates gcc libc6-dev mount pkgconf) &&
		mkdir "$root" "$scratch"/{upper,work} &&
		mount -t overlay -o "lowerdir=$base,upperdir=$scratch/upper,workdir=$scratch/work" \
			overlay "$root" &&
		cp --remove-destination /etc/{hosts,resolv.conf} "$root/etc" &&
		printf 'APT::%s;\n' 'Get::Assume-Yes true' 'Install-Recommends false' \
			>"$root/etc/apt/apt.conf.d/unattended" &&
		in_root apt-get -qq update --error-on=any &&
		release=$(ls "$root/lib/modules")
}

# boot RELEASE COMMAND...
boot() {
	tests/vm/run --root "$root" --release "$1" --cpus 1 -- "${@:2}" </dev/null
}

# has_module RELEASE VERSION: DKMS says so, and modprobe would find it.
has_module() {
	in_root dkms status -k "$1" | grep -Fx "kdtls/$2, $1, x86_64: installed" &&
		equal "$(in_root modinfo -k "$1" -F version kdtls)" "$2"
}

# No file has kdtls in its name, and no module index mentions it.
leaves_nothing() {
	equal "$(find "$root/" -iname '*kdtls*')" "" &&
		! grep -l kdtls "$root"/lib/modules/*/modules.* "$root/var/lib/dpkg/status" \
			"$root/etc/ld.so.cache"
}

# offline TARGET [FOLDER]: makes packages in $scratch/build, with no network after the fetching.
offline() {
	local make=(make -C "${2:-.}" BUILD="$scratch/build")

	"${make[@]}" -s dist && unshare --net "${make[@]}" "$1"
}
