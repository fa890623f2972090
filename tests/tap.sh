# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For test scripts: 'expect TITLE COMMAND...' prints one result, and
# 'end_of_tests' the plan. $scratch is a folder that goes with the script.

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
results=0

expect() {
	local title=$1
	shift

	results=$((results + 1))
	if "$@" >"$scratch/diagnosis" 2>&1; then
		echo "ok $results - $title"
	else
		echo "not ok $results - $title"
		sed 's/^/# /' "$scratch/diagnosis"
	fi
}

skip() {
	results=$((results + 1))
	echo "ok $results - $1 # SKIP $2"
}

equal() {
	[[ $1 == "$2" ]] || { printf 'got:      %s\nexpected: %s\n' "$1" "$2" && false; }
}

end_of_tests() {
	echo "1..$results"
}
