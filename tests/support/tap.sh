# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For test scripts: 'expect TITLE COMMAND...' prints one TAP result, and 'end_of_tests' prints
# the plan. $scratch is a temporary folder that is deleted when the script exits.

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

# at_least COUNT WHAT TEXT...: whether the texts have that many non-empty lines in all.
at_least() {
	local found

	found=$(printf '%s\n' "${@:3}" | grep -c .)
	((found >= $1)) || { echo "found $found $2, expected at least $1" && false; }
}

end_of_tests() {
	echo "1..$results"
}
