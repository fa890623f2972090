# SPDX-License-Identifier: MIT
#
# Looks things up in $results. Each clock gives a list of rows with a .cost, which is the input of
# the functions below.

def counted: [$results[][] | select(.instructions) | .cost = .instructions];
def timed: [$results[][] | select(.timed_on) | .cost = .nanoseconds];
# The model stands in for the case that it estimates.
def estimated: [$results[][] | select(.processor) | .cost = .nanoseconds | .name = .case | .case |= sub("-model"; "")];

def find($case; $bytes; $link): map(select(.case == $case and .bytes == $bytes and .link == $link))[0];
def cost($case; $bytes; $link): find($case; $bytes; $link).cost;
def ratio($own; $peer): if $own and $peer then $own / $peer else null end;
def in_order: reduce .[] as $each ([]; if index([$each]) then . else . + [$each] end);
def names($pattern): map(.case | capture($pattern).name) | in_order[];

def libraries($suffix): ["openssl", "wolfssl", "boringssl"] | map(. + $suffix);

# The costs of $own and of the cheapest of $peers. It is .partial if a peer was not measured.
def compare($own; $peers; $bytes; $link):
	[find($peers[]; $bytes; $link) // empty] as $measured | ($measured | min_by(.cost)) as $best
	| cost($own; $bytes; $link)
	| { own: ., peer: $best.cost, best: $best.case, ratio: ratio(.; $best.cost),
		partial: (($measured | length) < ($peers | length)) };
