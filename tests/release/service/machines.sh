# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Two machines within the guest, "hub" and "ann". Each has systemd as its process 1, the network
# namespace of its name, and a writable root over the folders in $LAYERS.
source tests/cli/tunnel/common.sh

readonly ROOTS=/run/machines
patience=180
declare -A managers

make_machine() {
	local folder=$ROOTS/$1

	mkdir -p "$folder"/{root,upper,work} &&
		mount -t overlay -o "lowerdir=$LAYERS,upperdir=$folder/upper,workdir=$folder/work" \
			overlay "$folder/root" &&
		# The guest's terminals are not theirs.
		ln -s /dev/null "$folder/root/etc/systemd/system/getty@.service" &&
		ln -s /dev/null "$folder/root/etc/systemd/system/console-getty.service"
}

# Runs in the new namespaces. A read-only /sys tells networkd not to wait for udev.
# shellcheck disable=SC2016 # that shell expands these
readonly BECOME_MANAGER='cd "$0" && mount -t proc proc proc && mount -t sysfs -o ro sysfs sys &&
	mount -t cgroup2 cgroup2 sys/fs/cgroup && mount --rbind /dev dev && pivot_root . mnt &&
	umount -l /mnt && exec env -i container=test /lib/systemd/systemd --show-status=no'

power_on() {
	local group=/sys/fs/cgroup/$1$results

	# shellcheck disable=SC2016 # that shell expands these
	mkdir "$group" && run_in "$1" "$1" sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$group" \
		unshare --pid --kill-child --mount --cgroup --uts --ipc sh -c "$BECOME_MANAGER" "$ROOTS/$1/root"
}

# on MACHINE COMMAND...
on() {
	nsenter --target "${managers[$1]}" --all env -i PATH=/usr/sbin:/usr/bin "${@:2}" </dev/null
}

has_manager() {
	read -r "managers[$1]" <"/proc/${pids[$1]}/task/${pids[$1]}/children"
	# While it loads its units, a request can time out.
	[[ -S /proc/${managers[$1]}/root/run/systemd/private ]] && on "$1" systemctl show --property Version
}

# Both boot at once, and no unit may fail.
boot() {
	local machine

	power_on hub && power_on ann || return
	for machine in hub ann; do
		await has_manager $machine || { show $machine && return 1; }
		on $machine systemctl is-system-running --wait || { on $machine systemctl --failed && return 1; }
	done
}

# The signal asks systemd to power off.
shut_down() {
	kill -RTMIN+4 "${managers[@]}" && await has_ended hub && await has_ended ann && stop_all
}
