# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the tests of tests/vm/run itself: guests in which fault.ko causes a fault.
. tests/support/tap.sh

# Builds in a copy, since kbuild writes beside the source, and without BTF, which needs pahole.
build_fault_module() {
	kernel=$1
	cp -r tests/vm/fault "$scratch" &&
		make -s -C "$(tests/vm/kernel "$kernel")/build" M="$scratch/fault" \
			KDTLS_UAPI="$PWD/uapi" CONFIG_DEBUG_INFO_BTF_MODULES= modules
}

# start_guest NAME ARGUMENT...: leaves NAME.out, .err and .status in $scratch.
start_guest() {
	{
		tests/vm/run --kernel "$kernel" "${@:2}" >"$scratch/$1.out" 2>"$scratch/$1.err"
		echo $? >"$scratch/$1.status"
	} <&0 &
}

# start_fault KIND OPTION...: starts a guest whose command succeeds, but causes that fault.
start_fault() {
	start_guest "$@" --cpus 1 -- insmod "$scratch/fault/fault.ko" "kind=$1" </dev/null
}

# failed NAME PATTERN...: tests/vm/run failed that guest, and its messages match every pattern.
failed() {
	local pattern

	cat "$scratch/$1.err"
	equal "$(<"$scratch/$1.status")" 125 || return
	for pattern in "${@:2}"; do
		grep -q "$pattern" "$scratch/$1.err" || return
	done
}
