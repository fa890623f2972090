# SPDX-License-Identifier: MIT
#
# Turns the table of differences in kdtls(7) into initializers of struct refusal.

function row(level, name) {
	printf "{ \"%s\", %s, %s, \"%s\", %s },\n", use, level, name, name, error
}

/^\.SS Differences from UDP/ { in_section = 1 }
in_section && /^\.EE/ { exit }
in_section && /^Use / { in_table = 1; next }

in_table {
	first = 1
	if (!/^ /) {
		use = $1
		error = $2
		first = 3
	}
	for (i = first; i <= NF; i++) {
		if ($i ~ /^(IP|MCAST)_/)
			row("SOL_IP", $i)
		if ($i ~ /^(IPV6|MCAST)_/)
			row("SOL_IPV6", $i)
		if ($i ~ /^UDP/)
			row("SOL_UDP", $i)
		if ($i !~ /^(IP|IPV6|MCAST|UDP|UDPLITE)_/)
			row("SOL_SOCKET", $i)
	}
}
