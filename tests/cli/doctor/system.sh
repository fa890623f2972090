# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Sets up, in $root, a system that a script in the guest may break. It has the real kernel,
# module and programs, and private copies of /etc, /lib/modules, /usr/src and /var. From then
# on the kernel loads modules with that system's modprobe.

# QEMU reuses translated code only at the same address, so setarch makes each start cheaper.
[[ -v KDTLS_TEST_OWN_MOUNTS ]] || KDTLS_TEST_OWN_MOUNTS=1 exec setarch -R unshare --mount "$0" "$@"

source tests/cli/doctor/common.sh

root=/run/doctor
release=$(uname -r)
modules=/lib/modules/$release
module=$modules/updates/kdtls.ko
built_module=$(modinfo -n kdtls)
# The doctor runs unprivileged, unless a test changes this.
user=65534
wrapper=()

inside() {
	chroot $root "$@"
}

doctor() {
	"${wrapper[@]}" chroot --userspec="$user:$user" $root /opt/bin/kdtls doctor
}

apply_fixes() {
	inside sh -exc "$(fixes)"
}

unload() {
	[[ ! -d /sys/module/kdtls ]] || rmmod kdtls
}

use_own_modprobe() {
	echo /run/doctor-modprobe >/proc/sys/kernel/modprobe
}

make_system() {
	local folder folders borrowed=()

	mkdir -p $root
	mount -t tmpfs -o mode=755 tmpfs $root
	mkdir -p $root/{host,proc,sys,dev,etc/modprobe.d,opt/{bin,lib},run/tmp,var/lib,usr/src} \
		"$root/usr${module%/*}"
	mount --bind / $root/host
	for folder in proc sys dev; do
		mount --bind /$folder $root/$folder
	done
	ln -s usr/{bin,sbin,lib,lib64} $root
	ln -s /host/usr/{bin,sbin,lib64,libexec,share} $root/usr
	folders=(/usr/lib/{*-linux-gnu,gcc,ssl})
	ln -s "${folders[@]/#//host}" $root/usr/lib
	ln -s /host/etc/{alternatives,ssl} $root/etc
	# Share the host's other top-level folders, since the checkout and the cache may be in
	# any of them.
	for folder in /*; do
		[[ -e $root$folder || -L $root$folder || $folder == /boot ]] || borrowed+=("/host$folder")
	done
	ln -s "${borrowed[@]}" $root
	cp build/bin/kdtls $root/opt/bin
	cp build/lib/libkdtls.so.0 build/tests/cli/doctor/old_abi.so $root/opt/lib
	put /etc/os-release ID=debian
	cp "$built_module" "$root$module"
	inside depmod 2>/dev/null

	# The kernel starts it outside this mount namespace, and the doctor looks for it inside.
	printf '#!/bin/sh\nexec /usr/sbin/chroot /proc/%d/root%s /sbin/modprobe "$@"\n' $$ $root \
		>/run/doctor-modprobe
	chmod +x /run/doctor-modprobe
	cp /run/doctor-modprobe $root/run
	use_own_modprobe
}

# Load every cipher now: the doctor asks for all of them, and the new system has no module but
# kdtls.
kdtls doctor >/dev/null
make_system
