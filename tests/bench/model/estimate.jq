# SPDX-License-Identifier: MIT
#
# Completes the timed rows of the model with the work that only the guest can show.
#
# The input is what was timed. $profiles has the kernel's share of each profiled row, and $linked
# names the module's functions that the model runs itself. Only the rows in $selection are kept.

def profile($case): "\($case) \(.bytes) \(.link)" as $row | first($profiles[] | select(.row == $row));
# A retpoline costs a mispredicted branch, as a return does where returns are mitigated.
def calls: .calls + .retpolines;
def instructions: .instructions | delpaths($linked | map(["\(.) [kdtls]"])) | add;
def zeroing: [.instructions | to_entries[] | select(.key | test("^(memset|clear_page)")).value] | add // 0;

# The module gets no credit for work that it saves. In particular the guest zeroes UDP's buffers,
# which the host's kernel may not do.
def beyond($own; $udp; amount): [0, ($own | amount) - ($udp | amount)] | max;

# An instruction is priced at what is left of plain UDP's time without its calls and system calls.
def prices:
	def row($case): first(.[] | select(.case == $case and .bytes == 64));
	(row("price-poll-closed").nanoseconds - row("price-poll-skipped").nanoseconds) as $call
	| (row("udp") | profile("udp")) as $udp
	| (row("udp").nanoseconds - 2 * row("price-syscall").nanoseconds - $call * ($udp | calls)) as $left
	| if $call <= 0 or $left <= 0 then error("the host's prices make no sense; is it too busy?") else . end
	| { $call, instruction: ($left / ($udp | instructions)), fpu: row("price-fpu").nanoseconds };

def complete($prices):
	(.case | ltrimstr("kdtls-model")) as $shape | profile("kdtls\($shape)") as $own | profile("udp\($shape)") as $udp
	| if ($own | instructions) == ($own.instructions | add) then error("the guest did not use the module's own ciphers") else . end
	| .timed_ns = .nanoseconds
	| .extra_calls = beyond($own; $udp; calls)
	| .extra_instructions = beyond($own; $udp; instructions - zeroing) + beyond($own; $udp; zeroing)
	| .calls_ns = .extra_calls * $prices.call
	| .instructions_ns = .extra_instructions * $prices.instruction
	| .nanoseconds += .calls_ns + .instructions_ns
	| .prices = $prices;

prices as $prices
| map(select("\(.case) \(.bytes) \(.link)" | IN($selection | split("\n")[])))
| map(if .case | startswith("kdtls-model") then complete($prices) else . end)
