# SPDX-License-Identifier: MIT
#
# The tables of each clock.

def cipher: if test("plain") then "None" elif test("wireguard|chacha20") then "ChaCha20-Poly1305" else "AES-128-GCM" end;
def beside($own; $peer): ($peer, $own | grouped), (ratio($own; $peer) | decimals(2));
def shapes: map([.bytes, .link]) | in_order | sort_by(.[0]);
def batch_note: map(.batch // empty)[0] | if . then " A round has \(.) messages." else "" end;

# A row for each case that matches, and a column for each size and link
def matrix($title; $pattern; cell):
	map(select(.case | test($pattern))) | shapes as $shapes
	| table($title; 1; ["Case", ($shapes[] | "\(.[0]) B \(.[1] | select(. != "none") // "")" | rtrimstr(" "))];
		names("(?<name>.*)") as $case
		| [(map(select(.case == $case))[0] | .name // .case | code),
			($shapes[] as [$bytes, $link] | find($case; $bytes; $link) | cell)]);

def message_cases: "^(?!iperf-|sparse-|roundtrip-|proxy-|price-|.*-(echo|handshake|busy|cipher))[^/@]+$";

def against_libraries:
	table("Beside the best library"; 3; ["Case", "Messages", "Best library", "Its cost", "kdtls", "Ratio"];
		(["kdtls", ""], ["kdtls-mmsg", "-gso"], ["kdtls-gso", "-gso"], ["kdtls-pack", "-pack"], ["kdtls-busy", "-busy"])
			as [$own, $suffix]
		| (map(select(.case == $own)) | shapes[]) as [$bytes, $link]
		| (find($own; $bytes; $link) | .name // .case) as $name
		| compare($own; libraries($suffix); $bytes; $link) | select(.ratio)
		| [($name | code), "\($bytes) B \($link)", (.best | code) + if .partial then ", of those run" else "" end,
			beside(.own; .peer)]);

# A row for each work and kernel, except what the table of iperf3 has. Only costs on the same kernel are compared.
def tunnel_table:
	table("Tunnels side by side, on seg"; 3;
		["Work", "Cases", "Linux", "ESP", "WireGuard", "ovpn", "kdtls", "kdtls / ESP", "kdtls / ovpn"];
		{ iperf: "TCP", sparse: "One packet at a time", roundtrip: "A round trip" } as $works
		| (map(. + (.case | capture("^(?<work>iperf|sparse|roundtrip)-(esp|wireguard|ovpn|kdtls)(?<peers>/[0-9]+)?(?<at>@.*)?$"))
			| [.work, .peers // "", .at // "", .bytes, .kernel // .timed_kernel]) | in_order[])
			as [$work, $peers, $at, $bytes, $kernel]
		| select($work + $peers + $at != "iperf")
		| [cost("\($work)-\("esp", "wireguard", "ovpn", "kdtls")\($peers)\($at)"; $bytes; "seg")] as $costs
		| ["\($works[$work]), \($bytes | grouped) B\(if $peers == "" then "" else ", \($peers[1:]) peers" end)",
			("\($work)-*\($peers)\($at)" | code), ($kernel | split(".")[:2] | join(".")), ($costs[] | grouped),
			(ratio($costs[3]; $costs[0, 2]) | decimals(2))]);

# Each row is compared with the stock pair on the same transport.
def openconnect_table:
	table("One TCP stream through OpenConnect, per 1,200 bytes on seg"; 4;
		["Case", "Client", "Server", "Transport", "Cost", "Client's share", "Server's share", "This / stock pair"];
		names("^(?<name>iperf-.*openconnect.*)") as $case | find($case; 1200; "seg") as $row
		| (if $case | endswith("-tcp") then ["TLS", "-tcp"] else ["DTLS", ""] end) as [$transport, $suffix]
		| def program($role; $stock): if $case | test("-kdtls-openconnect(-tcp|-\($role))?$") then "kdtls" else $stock end;
		[($case | code), program("client"; "openconnect"), program("server"; "ocserv"), $transport, ($row.cost | grouped),
			($row.client_percent | if . then (., 100 - .) * $row.cost / 100 | grouped else "", "" end),
			(ratio($row.cost; cost("iperf-openconnect\($suffix)"; 1200; "seg")) | decimals(2))]);

def cost_tables:
	matrix("A message, sent and received"; message_cases; .cost | grouped),
	table("One TCP stream of iperf3, per 1,200 bytes on seg"; 2;
		["Case", "Cipher", "Cost", "`iperf-kdtls` / this", "System calls"];
		names("^(?!.*-openconnect)(?<name>iperf-[^@/]+)$") as $case | find($case; 1200; "seg") as $row
		| [($case | code), ($case | cipher), ($row.cost | grouped),
			(ratio(cost("iperf-kdtls"; 1200; "seg"); $row.cost) | decimals(2)), ($row.syscalls | decimals(3))]),
	tunnel_table,
	openconnect_table,
	matrix("A datagram through both ends of a proxy"; "^proxy-"; .cost | grouped),
	matrix("A round trip"; "-echo$"; .cost | grouped),
	matrix("An echo server with 64 peers, per request"; "-busy$"; .cost | grouped),
	table("Writes of each size, per 1,200 bytes"; 1;
		["Write", "kTLS, MTU 1500", "kdtls", "Ratio", "kTLS, MTU 9000", "kdtls", "Ratio"];
		names("-bulk/(?<name>[0-9]+)k") as $size
		| ["\($size) KiB", (("seg", "jumbo") as $link
			| beside(cost("kdtls-bulk/\($size)k"; 1200; $link); cost("ktls-bulk/\($size)k"; 1200; $link)))]),
	(map(select(.case | test("^(kdtls|kdtls-gso|[a-z]+ssl)/")) | .column = [(.case | sub("/.*"; "")), .bytes, .link])
		| (map(.column) | in_order) as $columns
		| table("Each suite"; 1; ["Suite", ($columns[] | "`\(.[0])`, \(.[1]) B \(.[2])")];
			names("/(?<name>.*)") as $suite
			| [$suite, ($columns[] as [$case, $bytes, $link] | cost("\($case)/\($suite)"; $bytes; $link) | grouped)])),
	table("A full handshake, both ends"; 1; ["Version", "wolfSSL", "BoringSSL", "OpenSSL", "libkdtls", "libkdtls / OpenSSL"];
		(["1.3", ""], ["1.2", "/1.2"]) as [$version, $variant]
		| def handshake($by): cost("\($by)-handshake\($variant)"; 64; "loopback");
		[$version, (handshake("wolfssl", "boringssl") | grouped), beside(handshake("kdtls"); handshake("openssl"))]),
	table("The server's share of a handshake, with the defaults"; 1;
		["Handshake", "wolfSSL", "BoringSSL, which has no cookie", "OpenSSL", "libkdtls", "libkdtls / OpenSSL", "kdtlsd"];
		names("-server/(?<name>.*)") as $variant
		| def share($by): cost("\($by)-server/\($variant)"; 64; "loopback");
		[($variant | sub("-psk"; ", PSK") | sub("-"; ", ")), (share("wolfssl", "boringssl") | grouped),
			beside(share("kdtls"); share("openssl")), (share("kdtlsd") | grouped)]),
	table("Many connections on one listener"; 1; ["Connections", "Bytes", "A record", "Kernel bytes each"];
		.[] | (.case | capture("-crowd/(?<count>.*)").count) as $count
		| [($count | tonumber), .bytes, .cost, .kernel_bytes | grouped]),
	table("Other kernels"; 2; ["Linux", "Cases", "Peer", "kdtls", "Ratio"];
		. as $rows | .[] | . as $own | (.case | capture("^kdtls(?<shape>.*)@(?<kernel>.*)")) as {$shape, $kernel}
		| (if $shape == "-bulk" then "ktls" else "wolfssl" end + $shape) as $peer
		| [.kernel // .timed_kernel, "`kdtls\($shape)` / `\($peer)`, \(.bytes) B \(.link)",
			beside(.cost; $rows | cost("\($peer)@\($kernel)"; $own.bytes; $own.link))]);

def first_row: map(select(.case | contains("@") | not))[0] // .[0];

def count_caption: "Guest instructions on Linux \(first_row.kernel).\(batch_note)", "";
def count_tables:
	cost_tables,
	(map(select(.kernel_calls)) | matrix("Kernel function calls for a message"; ""; .kernel_calls | decimals(1)));

def counts:
	counted | select(. != [])
	| count_caption, against_libraries, count_tables,
	(map(select(.link == "seg")) | matrix("System calls for a message"; message_cases; .syscalls | decimals(3)));

def real_time:
	timed | select(. != [])
	| "Nanoseconds of real time on Linux \(first_row.timed_kernel), " + {
		native: "which ran natively.",
		kvm: "under KVM.",
		emulator: "under emulation, where they mean nothing."
	}[first_row.timed_on] + batch_note, "", against_libraries, cost_tables;

def host: "\(.[0].processor) with Linux \(.[0].kernel)" + (map(.vector_bits // empty)[0] | if . then ", where kdtls uses vectors of \(.) bits" else "" end);

def estimate_caption: "Nanoseconds on \(host). The `kdtls-model` rows are **estimates**; the others are measured.\(batch_note)", "";
def estimate_tables:
	matrix("A message, sent and received"; message_cases; .cost | grouped),
	matrix("Encrypting and decrypting alone"; "-cipher$"; .cost | grouped),
	table("What each estimate consists of"; 2;
		["Case", "Messages", "Timed", "More calls", "Their time", "More instructions", "Their time"];
		.[] | select(.timed_ns)
		| [(.name | code), "\(.bytes) B \(.link)", (.timed_ns | grouped), (.extra_calls | decimals(1)),
			(.calls_ns, .extra_instructions, .instructions_ns | grouped)]),
	table("This host's prices"; 1; ["Work", "Nanoseconds"];
		map(.prices // empty)[0]
		| ["A kernel function's call and return", (.call | decimals(2))],
		["Any other kernel instruction", (.instruction | decimals(3))],
		["Saving and restoring the vector registers", (.fpu | decimals(1))]);

def estimate: estimated | select(. != []) | estimate_caption, against_libraries, estimate_tables;
