# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# expect_cheap_crowd COUNT SUITE [ids]: the tests of idle connections on one listener.
. tests/support/tap.sh

readonly KERNEL_BYTES=6144
# The rest of the guest also runs a few timers and work items.
readonly BACKGROUND=100

# at_most FIGURE LIMIT
at_most() {
	echo "$report"
	awk -v name="$1" -v limit="$2" '$1 == name { ok = $2 <= limit } END { exit !ok }' <<<"$report"
}

still_working() {
	echo "$report"
	grep -qx "still-working $1" <<<"$report"
}

expect_cheap_crowd() {
	local title="$*" report

	report=$(unshare --mount sh -c 'mount -t tracefs tracefs /sys/kernel/tracing 2>/dev/null
		exec "$@"' - build/tests/module/scale/idle "$@" 2>&1)
	grep -v '^ ' <<<"$report" | xargs echo "# $title:"
	expect "$title: each works after its rest" still_working "$1"
	expect "$title: none takes user memory" at_most user-bytes-each 0
	if [[ -e /sys/kernel/debug/kmemleak ]]; then
		skip "$title: each takes at most 6 KiB" "the debug kernel enlarges every object"
	else
		expect "$title: each takes at most 6 KiB" at_most kernel-bytes-each $KERNEL_BYTES
	fi
	if grep -qw tracefs /proc/filesystems; then
		expect "$title: none has a timer armed" at_most timers-in-all $BACKGROUND
		expect "$title: none runs a worker" at_most idle-works-in-all $BACKGROUND
	else
		skip "$title: none has a timer or runs a worker" "this kernel has no tracing"
	fi
}
