# SPDX-License-Identifier: MIT
#
# What the README, docs/performance.md and its chart show: no target, and no table that follows from another.

def peer_name:
	{ openssl: "OpenSSL", wolfssl: "wolfSSL", boringssl: "BoringSSL", esp: "IPsec", wireguard: "WireGuard" }[
		sub("^(iperf|sparse)-"; "") | sub("-.*"; "")];
def headline_cells($unit):
	if .ratio then (.own | grouped) + $unit, "\(.peer | grouped)\($unit) (\(.best | peer_name))", "**\(.ratio | decimals(2))**"
	else "", "", "" end;

def page_headline:
	counted as $counted | estimated as $estimated
	| def against($own; $peers; $bytes; $link): $counted | compare($own; $peers; $bytes; $link) | select(.ratio);
	def times: "\(.ratio | decimals(2)) times";
	def tunnels($work): ["esp", "wireguard", "openssl-gso", "wolfssl-gso"] | map("\($work)-\(.)");
	grid(1; ["Records", "kdtls, estimated time", "Best library", "Ratio", "kdtls, instructions", "Best library", "Ratio"];
		(["1,200 B, one per call", "", 1200, "whole"], ["64 B, one per call", "", 64, "whole"],
			["1,200 B, 32 per call", "-gso", 1200, "seg"], ["64 B, 32 per call", "-gso", 64, "seg"],
			["64 B, 32 per call, sharing datagrams", "-pack", 64, "seg"]) as [$work, $suffix, $bytes, $link]
		| def cells($unit): compare("kdtls\($suffix)"; libraries($suffix); $bytes; $link) | headline_cells($unit);
		[$work, ($estimated | cells(" ns")), ($counted | cells(""))]),
	($estimated | select(any(.case == "kdtls")) | "The times are for \(host)."),
	"A ratio below 1 means that kdtls is cheaper. The following comparisons count instructions only:", "",
	(against("kdtls-bulk"; ["ktls-bulk"]; 1200; "seg")
		| "- A bulk transfer costs \(times) as much as with the kernel's TLS over TCP."),
	(against("iperf-kdtls"; tunnels("iperf"); 1200; "seg")
		| "- A TCP stream through `kdtls tunnel` costs \(times) as much as through the best other tunnel (\(.best | peer_name))."),
	(against("sparse-kdtls"; tunnels("sparse"); 64; "seg")
		| "- A single small packet costs \(times) as much as through the best other tunnel (\(.best | peer_name))."),
	(against("iperf-kdtls-openconnect"; ["iperf-openconnect"]; 1200; "seg")
		| "- A TCP stream with `kdtls-openconnect` at both ends costs \(times) as much as with openconnect and ocserv."),
	(against("kdtls-handshake"; libraries("-handshake"); 64; "loopback")
		| "- A full handshake costs \(times) as much as with the best library (\(.best | peer_name))."),
	"";

def page_estimate: estimated | estimate_caption, estimate_tables;
def page_counts: counted | count_caption, count_tables;

# For gnuplot: a name, a cost and a colour
def bars:
	map(select(.bytes == 1200 and .link == "seg" and (.case | test(message_cases)))) | sort_by(-.cost)[]
	| "\(.name // .case) \(.cost | round) \(if .case | startswith("kdtls") then 1 else 2 end)";
def count_bars: counted | bars;
def time_bars: estimated | bars;
