# SPDX-License-Identifier: MIT
#
# The README's figures, and the chart's.

def library_name: { openssl: "OpenSSL", wolfssl: "wolfSSL", boringssl: "BoringSSL" }[sub("-.*"; "")];
def headline_cells:
	if .ratio then "\(.peer | grouped) (\(.best | library_name))", (.own | grouped), "**\(.ratio | decimals(2))**"
	else "", "", "" end;

def headline:
	counted as $counted | estimated as $estimated
	| def share($own; $peer; $bytes; $link): $counted | compare($own; [$peer]; $bytes; $link).ratio | decimals(2);
	grid(1; ["Records", "Instructions: best library", "kdtls", "Ratio", "Nanoseconds: best library", "kdtls, estimated", "Ratio"];
		(["1,200 B, one a call", "", 1200, "whole"], ["64 B, one a call", "", 64, "whole"],
			["1,200 B, 32 a call", "-gso", 1200, "seg"], ["64 B, 32 a call", "-gso", 64, "seg"],
			["64 B, 32 a call, packed", "-pack", 64, "seg"]) as [$work, $suffix, $bytes, $link]
		| [$work, ($counted, $estimated | compare("kdtls\($suffix)"; libraries($suffix); $bytes; $link) | headline_cells)]),
	($estimated | select(any(.case == "kdtls")) | "The times are for \(host)."),
	"Bulk writes take \(share("kdtls-bulk"; "ktls-bulk"; 1200; "seg")) times the instructions of the kernel's TLS."
		+ " A TCP stream in the tunnel takes \(share("iperf-kdtls"; "iperf-esp"; 1200; "seg")) times",
	"those of IPsec, \(share("iperf-kdtls@latest"; "iperf-ovpn@latest"; 1200; "seg")) times those of OpenVPN's kernel driver,"
		+ " and \(share("iperf-kdtls"; "iperf-wolfssl-gso"; 1200; "seg")) times those of wolfSSL on a TUN",
	"device. One small packet at a time takes \(share("sparse-kdtls"; "sparse-esp"; 64; "seg")) times those of IPsec,"
		+ " and \(share("sparse-kdtls@latest"; "sparse-ovpn@latest"; 64; "seg")) times those of that driver.",
	"A handshake takes \(share("kdtls-handshake"; "openssl-handshake"; 64; "loopback")) times those of"
		+ " OpenSSL, and \(share("kdtls-handshake"; "wolfssl-handshake"; 64; "loopback")) times those of wolfSSL.",
	([target_rows[] | select(test(", (met|MISSED)$"))]
		| "Of the benchmark's \(length) [targets](docs/performance.md#targets), \(map(select(endswith("met"))) | length) are met."), "";

# For gnuplot: a name, a cost and a colour
def bars:
	map(select(.bytes == 1200 and .link == "seg" and (.case | test(message_cases)))) | sort_by(-.cost)[]
	| "\(.name // .case) \(.cost | round) \(if .case | startswith("kdtls") then 1 else 2 end)";
def count_bars: counted | bars;
def time_bars: estimated | bars;
