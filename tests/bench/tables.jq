# SPDX-License-Identifier: MIT
#
# Turns build/bench.json into Markdown: the costs, then the targets.

def targets: [
	{ case: "kdtls", peer: "openssl", bytes: 1200, link: "whole", limit: 0.80 },
	{ case: "kdtls-gso", peer: "openssl-gso", bytes: 1200, link: "seg", limit: 0.75 }
];

def grouped: tostring | sub("(?<head>[0-9])(?<tail>[0-9]{3})$"; "\(.head),\(.tail)");
def decimals($places):
	pow(10; $places) as $scale | (. * $scale | round) as $n
	| "\($n / $scale | floor).\($n % $scale + $scale | tostring | .[1:])";
def left($width): . + " " * ($width - length + 1) | .[:$width];
def right($width): " " * ($width + 1) + . | .[-$width:];
def line: "| \(join(" | ")) |";

def find($case; $bytes; $link):
	map(select(.case == $case and .bytes == $bytes and .link == $link))[0];

def cost_line($case): [
	("`\($case)`" | left(16)),
	((64, 1200) as $bytes | ("whole", "seg") as $link
		| find($case; $bytes; $link).instructions // "" | grouped | right(12)),
	(find($case; 1200; "seg").syscalls | decimals(3) | right(12))
] | line;

def target_line($target):
	(find($target.case; $target.bytes; $target.link).instructions // empty) as $own
	| (find($target.peer; $target.bytes; $target.link).instructions // empty) as $peer
	| [
		"`\($target.case)` / `\($target.peer)`, \($target.bytes) B \($target.link)",
		($own / $peer | decimals(3)),
		"\($target.limit | decimals(2)), \(if $own / $peer <= $target.limit then "met" else "MISSED" end)"
	] | line;

([("Case" | left(16)),
	("64 B whole", "64 B seg", "1200 B whole", "1200 B seg", "System calls" | right(12))] | line),
(["-" * 16, (range(5) | "-" * 11 + ":")] | line),
cost_line(map(select(.bytes == 1200 and .link == "whole").case)[]),
([target_line(targets[])] | select(length > 0) | "", "| Ratio | Measured | Target |", "|---|---:|---|", .[])
