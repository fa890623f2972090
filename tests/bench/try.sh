# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the tests that run rows without measuring them.
. tests/support/tap.sh
. tests/bench/link.sh

# The rows expect their messages in order, as the benchmark has one CPU. ESP has a queue for
# each CPU, so the second message of a sender that has just moved can overtake its first.
taskset --cpu-list --pid 0 $$ >/dev/null || exit

shopt -s extglob

# The module that a peer needs
declare -A needs=([ktls]=tls [esp]=esp4_offload [wireguard]=wireguard)

# try_on LINK PATTERN...: the rows that name no kernel
try_on() {
	local link=$1 name bytes module

	expect "the link can be $link" shape_link "$link"
	while read -r name bytes _; do
		module=${name#@(iperf|sparse|roundtrip)-}
		module=${needs[${module%%[-/]*}]:-}
		if [[ $module ]] && ! modprobe -q "$module"; then
			skip "$name on $link" "this kernel has no module $module"
		else
			expect "$name on $link" run_case try "$name" "$bytes" </dev/null
		fi
	done < <(LINK=$link tests/bench/rows "${@:2}" | grep -v @)
}
