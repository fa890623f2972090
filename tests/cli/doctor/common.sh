# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Assertions on the report of kdtls doctor. The script defines 'doctor', which runs the
# command on the system under test.
source tests/support/tap.sh

# lines_match LABEL PATTERN...: the report's lines with this label are these, and no others.
lines_match() {
	local label=$1 line
	shift

	while read -r line; do
		[[ $line == "$label: "* ]] || continue
		# shellcheck disable=SC2053 # it is a pattern
		[[ $# != 0 && ${line#*: } == $1 ]] || { echo "expected $label: ${1:-none}" && return 1; }
		shift
	done <<<"$report"
	(($# == 0)) || { echo "missing $label: $1" && false; }
}

# examine STATUS
examine() {
	local status=0

	report=$(doctor 2>&1) || status=$?
	echo "$report"
	equal $status "$1"
}

finds() {
	examine 1 && lines_match problem "$@" && lines_match "all is well"
}

finds_all_well() {
	examine 0 && lines_match problem && lines_match "all is well" "${1:-*}"
}

suggests_fixes() {
	lines_match fix "$@"
}

mentions() {
	[[ $report == *"$1"* ]] || { echo "no mention of: $1" && false; }
}

# Prints the report's fixes as a script.
fixes() {
	local line

	while read -r line; do
		[[ $line != "fix: "* ]] || { line=${line#fix: } && echo "${line#sudo }"; }
	done <<<"$report"
}

# put PATH LINE...: writes a file of the system in $root.
# shellcheck disable=SC2154 # the script sets $root
put() {
	[[ -d $root${1%/*} ]] || mkdir -p "$root${1%/*}"
	printf '%s\n' "${@:2}" >"$root$1"
}

fake_secure_boot_variable() {
	local variables=$root/sys/firmware/efi/efivars

	mkdir -p "$variables" &&
		printf '\6\0\0\0\1' >"$variables/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
}
