# SPDX-License-Identifier: MIT
#
# Turns what ./guest prints into build/bench.json, with the rows in $order.

reduce (inputs | capture("^(?<name>[^ ]+) (?<value>.*)")) as $line ({};
	if $line.name == "row" then .row = $line.value
	else .figures[.row][$line.name] = ($line.value | fromjson) end)
| .figures as $figures
| [$order | split("\n")[] | select($figures[.]) | split(" ") as [$case, $bytes, $link]
	| { case: $case, bytes: ($bytes | tonumber), link: $link } + $figures[.]]
