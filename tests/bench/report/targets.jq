# SPDX-License-Identifier: MIT
#
# What kdtls should cost, as a ratio to a peer, in instructions and in time.

def best($suffix): ["The best library", libraries($suffix)];
def only($name; $case): [$name, [$case]];

# Work, case, peers, bytes, link, and the most instructions and time
def ratio_targets: [
	["Batches of 1,200 B, whole", "kdtls-gso", best("-gso"), 1200, "whole", 0.58, 0.52],
	["Batches of 64 B, whole", "kdtls-gso", best("-gso"), 64, "whole", 0.30],
	["Batches of 1,200 B, seg", "kdtls-gso", best("-gso"), 1200, "seg", 0.66, 0.72],
	["Batches of 64 B, seg", "kdtls-gso", best("-gso"), 64, "seg", 0.52, 0.75],
	["Packed batches of 64 B, whole", "kdtls-pack", best("-pack"), 64, "whole"],
	["Packed batches of 64 B, seg", "kdtls-pack", best("-pack"), 64, "seg"],
	["One 1,200 B record a call", "kdtls", best(""), 1200, "whole", 0.78, 1.00],
	["One 64 B record a call", "kdtls", best(""), 64, "whole", 0.75, 1.05],
	["`sendmmsg` and `recvmmsg`, 1,200 B, seg", "kdtls-mmsg", only("wolfSSL with GSO"; "wolfssl-gso"), 1200, "seg", 0.80],
	["Echo server, 64 peers, 64 B", "kdtls-busy", only("wolfSSL on one socket"; "wolfssl-busy"), 64, "loopback", 0.81],
	["Bulk writes, seg", "kdtls-bulk", only("kTLS"; "ktls-bulk"), 1200, "seg", 0.80],
	["`sendfile`, seg", "kdtls-sendfile", only("kTLS's `sendfile`"; "ktls-sendfile"), 1200, "seg", 0.80],
	["CCM_8, one 1,200 B record", "kdtls/1.2-aes128ccm8", only("OpenSSL"; "openssl/1.2-aes128ccm8"), 1200, "whole", 0.70],
	["ChaCha20, one 1,200 B record", "kdtls/1.3-chacha20", only("wolfSSL"; "wolfssl/1.3-chacha20"), 1200, "whole", 0.85],
	["The cipher alone, in runs of 1,200 B", "kdtls-cipher", only("OpenSSL's EVP"; "evp-cipher"), 1200, "none", null, 0.50],
	["The cipher alone, in runs of 64 B", "kdtls-cipher", only("OpenSSL's EVP"; "evp-cipher"), 64, "none", null, 0.20],
	["A TCP stream in a tunnel", "iperf-kdtls", only("WireGuard"; "iperf-wireguard"), 1200, "seg", 0.45],
	["A TCP stream in a tunnel", "iperf-kdtls", only("ESP"; "iperf-esp"), 1200, "seg", 0.75],
	["A TCP stream in an OpenConnect tunnel", "iperf-kdtls-openconnect", only("openconnect and ocserv"; "iperf-openconnect"), 1200, "seg", 0.35],
	["The same with UDP blocked", "iperf-kdtls-openconnect-tcp", only("openconnect and ocserv"; "iperf-openconnect-tcp"), 1200, "seg", 1.00],
	["One 64 B packet at a time in a tunnel", "sparse-kdtls", only("ESP"; "sparse-esp"), 64, "seg", 0.95],
	["Bursts of 1,200 B through a proxy", "proxy-kdtls", only("socat"; "proxy-socat"), 1200, "seg", 0.60],
	["One 1,200 B datagram at a time through a proxy", "proxy-sparse-kdtls", only("socat"; "proxy-sparse-socat"), 1200, "seg", 0.60],
	["A full handshake", "kdtls-handshake", only("OpenSSL"; "openssl-handshake"), 64, "loopback", 1.05],
	["A record among 100,000 connections", "kdtls-crowd/100000", only("One among 10"; "kdtls-crowd/10"), 64, "loopback", 1.10]
];
def memory_target: 5120;
def server_target: 3100000;

def verdict($value; $limit; $partial):
	if $value > $limit then "MISSED" elif $partial then "not all peers run" else "met" end;
def judged($limit):
	(.ratio | decimals(3)),
	if .ratio and $limit then "\($limit | decimals(2)), \(verdict(.ratio; $limit; .partial))" else "" end;

def at_most($limit): grouped, "\($limit | grouped), \(verdict(.; $limit; false))", "", "";

def target_rows:
	(counted as $counted | estimated as $estimated
		| ratio_targets[] as [$work, $own, [$against, $peers], $bytes, $link, $instructions, $time]
		| [$work, $against, ($counted | compare($own; $peers; $bytes; $link) | judged($instructions)),
			($estimated | compare($own; $peers; $bytes; $link) | judged($time))]),
	(counted | cost("kdtls-server/1.3"; 64; "loopback") // empty
		| ["The server's share of a default handshake", "Instructions", at_most(server_target)]),
	(counted[].kernel_bytes // empty | ["An idle connection", "Bytes of kernel memory", at_most(memory_target)]);

# The targets are for the usual batch.
def targets:
	select(all($results[][]; .batch | not))
	| table("Targets"; 2; ["Work, both ends", "Against", "Instructions", "Target", "Time, estimated", "Target"]; target_rows);
