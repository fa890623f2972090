# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this

# find_release TITLE: sets $released to the folder that ./released prints, and $released_version.
# Otherwise it fails, after reporting TITLE as skipped or as failed.
find_release() {
	local status=0

	released=$(tests/release/upgrade/released) || status=$?
	case $status in
	0) released_version=$(sed -n 's/^VERSION := //p' "$released/tree/Makefile") ;;
	77) skip "$1" "$released" ;;
	*) expect "$1: the last release builds" false ;;
	esac
	return $status
}

# enter_guest TITLE: runs this script again in a guest, where $old is the release's built tree.
enter_guest() {
	if [[ ! -v KDTLS_TEST_RELEASE ]]; then
		find_release "$1" || { end_of_tests && exit; }
		KDTLS_VM_TIMEOUT=2400 tests/vm/run -- env KDTLS_TEST_RELEASE="$released" "$0" </dev/null
		exit
	fi
	old=$KDTLS_TEST_RELEASE/tree
}
