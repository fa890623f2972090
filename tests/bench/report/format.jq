# SPDX-License-Identifier: MIT
#
# Numbers and tables in Markdown. A null gives an empty cell.

def grouped: if . then round | tostring | gsub("(?<digit>[0-9])(?=([0-9]{3})+$)"; "\(.digit),") else "" end;
def decimals($places):
	if . then pow(10; $places) as $scale | (fabs * $scale | round) as $n
		| "\(if . < 0 then "-" else "" end)\($n / $scale | floor).\($n % $scale + $scale | tostring | .[1:])"
	else "" end;
def code: if . then "`\(.)`" else "" end;
def spaces: if . > 0 then " " * . else "" end;

# The first $labels columns are text, and the others numbers. Rows and columns without a number go.
def grid($labels; $head; rows):
	[rows | select(.[$labels:] | any(. != ""))] | select(. != [])
	| [$head] + . | transpose | map(select(.[1:] | any(. != "")))
	| map([4, (.[] | length)] | max) as $widths
	| def line: to_entries
		| map(($widths[.key] - (.value | length) | spaces) as $pad
			| if .key < $labels then .value + $pad else $pad + .value end)
		| "| \(join(" | ")) |";
	transpose | (.[0] | line),
	($widths | to_entries | map("-" * (.value - 1) + if .key < $labels then "-" else ":" end) | line),
	(.[1:][] | line), "";

def table($title; $labels; $head; rows):
	[grid($labels; $head; rows)] | select(. != []) | "### \($title)", "", .[];
