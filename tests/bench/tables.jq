# SPDX-License-Identifier: MIT
#
# Turns build/bench.json into Markdown. $figure is "instructions" or "nanoseconds".
# What was not measured is left out.

def targets: [
	["One 1,200-byte record a call", "kdtls", "openssl", 1200, "whole", 0.68],
	["One 64-byte record a call", "kdtls", "openssl", 64, "whole", 0.62],
	["Batches of 1,200 bytes", "kdtls-gso", "openssl-gso", 1200, "seg", 0.62],
	["Batches of 64 bytes", "kdtls-gso", "openssl-gso", 64, "seg", 0.52],
	["`sendmmsg` and `recvmmsg`, 1,200 bytes", "kdtls-mmsg", "openssl", 1200, "seg", 0.55],
	["Bulk writes", "kdtls-bulk", "ktls-bulk", 1200, "seg", 1.10],
	["`sendfile`", "kdtls-sendfile", "ktls-bulk", 1200, "seg", 1.10],
	["A tunnel, beside WireGuard", "iperf-kdtls", "iperf-wireguard", 1200, "seg", 0.45],
	["A tunnel, beside ESP", "iperf-kdtls", "iperf-esp", 1200, "seg", 1.10],
	["A full handshake, both ends", "kdtls-handshake", "openssl-handshake", 64, "loopback", 1.15],
	["A record among 100,000 connections", "kdtls-crowd/100000", "kdtls-crowd/10", 64, "loopback", 1.10]
];
def memory_target: 8192;

def grouped: if . then tostring | gsub("(?<digit>[0-9])(?=([0-9]{3})+$)"; "\(.digit),") else "" end;
def decimals($places):
	if . then pow(10; $places) as $scale | (. * $scale | round) as $n
		| "\($n / $scale | floor).\($n % $scale + $scale | tostring | .[1:])"
	else "" end;
def ratio($own; $peer): if $own and $peer then $own / $peer else null end;
def verdict($value; $limit): if $value <= $limit then "met" else "MISSED" end;
def cipher: if test("plain") then "None" elif test("wireguard|chacha20") then "ChaCha20-Poly1305" else "AES-128-GCM" end;
def spaces: if . > 0 then " " * . else "" end;

# The first $labels columns are text, and the others numbers.
def table($title; $labels; $head; rows):
	[rows | select(.[$labels:] | any(. != ""))] as $body | select($body != [])
	| ([$head] + $body | transpose | map([4, (.[] | length)] | max)) as $widths
	| def line: to_entries
		| map(($widths[.key] - (.value | length) | spaces) as $pad
			| if .key < $labels then .value + $pad else $pad + .value end)
		| "| \(join(" | ")) |";
	"### \($title)", "", ($head | line),
	($widths | to_entries | map("-" * (.value - 1) + if .key < $labels then "-" else ":" end) | line),
	($body[] | line), "";

map(select(.[$figure])) as $rows
| def find($case; $bytes; $link):
	$rows | map(select(.case == $case and .bytes == $bytes and .link == $link))[0];
def cost($case; $bytes; $link): find($case; $bytes; $link)[$figure];
def names($pattern):
	reduce ($rows[].case | capture($pattern).name) as $name ([]; if index([$name]) then . else . + [$name] end)
	| .[];
def beside($own; $peer): ($peer, $own | grouped), (ratio($own; $peer) | decimals(2));
def counted(cell): select($figure == "instructions") | cell;

def target_rows:
	(targets[] as [$work, $own, $peer, $bytes, $link, $limit]
		| ratio(cost($own; $bytes; $link); cost($peer; $bytes; $link)) // empty
		| [$work, "`\($own)` / `\($peer)`, \($link)", decimals(3),
			counted("\($limit | decimals(2)), \(verdict(.; $limit))")]),
	counted($rows[].kernel_bytes // empty | ["An idle connection", "Bytes of kernel memory", grouped,
		"\(memory_target | grouped), \(verdict(.; memory_target))"]);

def heading:
	($rows | map(select(.case | contains("@") | not))[0] // $rows[0]) as $first
	| if $figure == "instructions" then "Guest instructions on Linux \($first.kernel)."
	else "Nanoseconds of real time on Linux \($first.timed_kernel), " + {
		native: "which ran natively.",
		kvm: "under KVM.",
		emulator: "under emulation, where they mean nothing."
	}[$first.timed_on] end;

select($rows != [])
| heading, "",
table(if $figure == "instructions" then "Targets" else "Ratios" end; 2;
	["Work", "Ratio", "Measured", counted("Target")]; target_rows),
table("A message, sent and received"; 1;
	["Case", "64 B whole", "64 B seg", "1200 B whole", "1200 B seg", counted("System calls")];
	names("^(?!iperf-|.*-(echo|handshake))(?<name>[^/@]+)$") as $case
	| ["`\($case)`", ((64, 1200) as $bytes | cost($case; $bytes; "whole", "seg") | grouped),
		counted(find($case; 1200; "seg").syscalls | decimals(3))]),
table("One TCP stream of iperf3, per 1,200 bytes on seg"; 2;
	["Case", "Cipher", "Cost", "`iperf-kdtls` / this", counted("System calls")];
	names("^(?<name>iperf-[^@]+)$") as $case | cost($case; 1200; "seg") as $cost
	| ["`\($case)`", ($case | cipher), ($cost | grouped),
		(ratio(cost("iperf-kdtls"; 1200; "seg"); $cost) | decimals(2)),
		counted(find($case; 1200; "seg").syscalls | decimals(3))]),
table("A round trip, on whole"; 1; ["Case", "64 B", "1200 B"];
	names("^(?<name>.*-echo)$") as $case | ["`\($case)`", (cost($case; 64, 1200; "whole") | grouped)]),
table("Writes of each size, per 1,200 bytes"; 1;
	["Write", "kTLS, MTU 1500", "kdtls", "Ratio", "kTLS, MTU 9000", "kdtls", "Ratio"];
	names("-bulk/(?<name>[0-9]+)k") as $size
	| ["\($size) KiB", (("seg", "jumbo") as $link
		| beside(cost("kdtls-bulk/\($size)k"; 1200; $link); cost("ktls-bulk/\($size)k"; 1200; $link)))]),
table("Each suite"; 1; ["Suite", "`kdtls`, 64 B whole", "`kdtls`, 1200 B whole", "`kdtls-gso`, 1200 B seg"];
	names("^kdtls(-gso)?/(?<name>.*)") as $suite
	| [$suite, (cost("kdtls/\($suite)"; 64, 1200; "whole"), cost("kdtls-gso/\($suite)"; 1200; "seg") | grouped)]),
table("A full handshake, both ends"; 1; ["Version", "OpenSSL", "libkdtls", "Ratio"];
	(["1.3", ""], ["1.2", "/1.2"]) as [$version, $variant]
	| [$version, beside(cost("kdtls-handshake\($variant)"; 64; "loopback");
		cost("openssl-handshake\($variant)"; 64; "loopback"))]),
table("Many connections on one listener"; 1; ["Connections", "A 64-byte record", "Kernel bytes each"];
	names("-crowd/(?<name>.*)") as $count | find("kdtls-crowd/\($count)"; 64; "loopback")
	| [$count, .[$figure], .kernel_bytes | grouped]),
table("Other kernels, 1,200 bytes"; 2; ["Linux", "Cases", "Peer", "kdtls", "Ratio"];
	names("@(?<name>.*)") as $kernel
	| (["kdtls", "openssl", "whole"], ["kdtls-gso", "openssl-gso", "seg"], ["kdtls-bulk", "ktls-bulk", "seg"])
		as [$own, $peer, $link]
	| [($rows | map(select(.case | endswith("@\($kernel)")))[0] | .kernel // .timed_kernel),
		"`\($own)` / `\($peer)`, \($link)",
		beside(cost("\($own)@\($kernel)"; 1200; $link); cost("\($peer)@\($kernel)"; 1200; $link))])
